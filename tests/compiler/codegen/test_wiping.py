"""Wiping, on real toolchains and independent simulators, which know every flag and nothing of the back ends."""

import random
from dataclasses import replace

import pytest
from limb_target import real_target
from platforms import installed
from random_specs import ARCHITECTURES, loaded

import lwcc
from lwcc import Options

pytestmark = pytest.mark.usefixtures("quick_circuits")

NARROW = """
encrypt(x: u16[2] little, key: u16[2] little) {
    for r in 0..3 {
        x = [x[1], ((x[0] >>> 7) + x[1]) ^ key[0]]
        key = [key[1] + (key[0] <<< 3), key[0] ^ r]
    }
    return x
}
"""
# Its state fits no machine's registers, so secrets are spilt.
WIDE = """
encrypt(x: u32[20] little, key: u32 little) {
    for i in 0..40 {
        x[i % 20] += x[(i + 19) % 20] ^ key
    }
    return x
}
"""


def compiled(text, **options):
    cipher = lwcc.Cipher(loaded(text))
    return cipher, lwcc.compile(cipher, Options(**options))


def left_behind(arch, cipher, code, seed):
    """The registers and the dead stack after each function, on a machine that always starts with the same junk."""
    platform, dice, left = installed(arch), random.Random(seed), {}
    image = platform.build(code.files, [figures.symbol for figures in code.functions.values()])
    assert image.code_bytes == code.code_bytes
    machine = platform.machine(image)
    execute, outcomes = machine._execute, []
    machine._execute = lambda *arguments: outcomes.append(execute(*arguments)) or outcomes[-1]
    secret, plain = dice.randbytes(cipher.key_bytes), dice.randbytes(cipher.block_bytes)
    key, block, iv, keys = map(machine.place, (secret, plain, plain, bytes(code.keys_bytes)))
    calls = {"key_schedule": (keys, key), "encrypt": (block, keys), "cbc_encrypt": (iv, keys, block, len(plain))}
    for name, figures in code.functions.items():
        call = machine.call(figures.symbol, *calls[name])
        assert figures.cycles in (None, call.cycles) and call.stack == figures.stack
        assert name != "cbc_encrypt" or call.result == 0
        assert name != "encrypt" or machine.read(block, len(plain)) == cipher.encrypt(secret, plain)
        left[name] = outcomes[-1].registers, machine.read(image.memory.ram.stop - call.stack, call.stack)
    return left


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize(
    ("text", "opt", "emit"),
    [
        (NARROW, "speed", "key_schedule,encrypt,cbc_encrypt"),
        (NARROW, "size", "key_schedule,encrypt,cbc_encrypt"),
        (WIDE, "speed", "key_schedule,encrypt"),
    ],
    ids=["straight", "shared", "spilt"],
)
def test_nothing_left_depends_on_secrets_and_figures_stay_exact(arch, text, opt, emit):
    cipher, code = compiled(text, arch=arch, opt=opt, emit=emit, wipe=True)
    assert left_behind(arch, cipher, code, 1) == left_behind(arch, cipher, code, 2)


def stacks(arch, cipher, code, seed):
    return {name: stack for name, (_, stack) in left_behind(arch, cipher, code, seed).items()}


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize(
    ("text", "opt", "emit"),
    [(WIDE, "speed", "key_schedule,encrypt"), (WIDE, "size", "key_schedule,encrypt,cbc_encrypt")],
    ids=["spilt", "called"],
)
def test_by_default_the_stack_keeps_no_secret(arch, text, opt, emit):
    cipher, code = compiled(text.replace("20", "32").replace("19", "31"), arch=arch, opt=opt, emit=emit, effort=0.05)
    assert stacks(arch, cipher, code, 1) == stacks(arch, cipher, code, 2)


@pytest.mark.parametrize("arch", ["avr", "msp430", "armv7m", "armv6m"])
def test_no_wipe_leaves_the_spills(arch):
    cipher, code = compiled(WIDE, arch=arch, opt="speed", emit="key_schedule,encrypt", no_wipe=True)
    assert stacks(arch, cipher, code, 1)["encrypt"] != stacks(arch, cipher, code, 2)["encrypt"]


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_function_that_spills_nothing_pays_nothing(arch):
    options = {"arch": arch, "opt": "speed", "emit": "encrypt"}
    (_, usual), (_, bare) = compiled(NARROW, **options), compiled(NARROW, **options, no_wipe=True)
    assert (usual.code_bytes, usual.functions["encrypt"].cycles) == (bare.code_bytes, bare.functions["encrypt"].cycles)


def test_the_check_notices_spills_that_a_back_end_does_not_own_up_to(monkeypatch):
    monkeypatch.setattr("lwcc.compiler.codegen.wiping._WipingTarget._leaves_secrets", lambda *_: False)
    with pytest.raises(lwcc.CheckError, match="what it leaves in the stack depends on the key"):
        compiled(WIDE, arch="armv7m", emit="encrypt")


def test_wipe_contradicts_no_wipe():
    with pytest.raises(lwcc.InputError, match="--wipe contradicts --no-wipe"):
        compiled(NARROW, arch="avr", wipe=True, no_wipe=True)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_without_wipe_secrets_are_left_in_registers(arch):
    cipher, code = compiled(NARROW, arch=arch, opt="speed", emit="key_schedule,encrypt")
    assert left_behind(arch, cipher, code, 1)["encrypt"] != left_behind(arch, cipher, code, 2)["encrypt"]


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_check_notices_a_wipe_that_is_too_shallow(arch, monkeypatch):
    wiper = type(real_target(arch).wiper)
    entry = wiper.entry
    monkeypatch.setattr(wiper, "entry", lambda self, function, wipe: entry(self, function, wipe._replace(depth=4)))
    with pytest.raises(lwcc.CheckError, match="what it leaves in the stack depends on the key"):
        compiled(WIDE, arch=arch, emit="encrypt", wipe=True)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_check_notices_registers_that_are_not_cleared(arch, monkeypatch):
    wiper = type(real_target(arch).wiper)
    entry = wiper.entry

    def careless(*arguments):
        routine = entry(*arguments)
        kept = [line for line in routine.code if not line.opcode.syntax.startswith(("mov", "clr"))]
        return replace(routine, code=tuple(kept))

    monkeypatch.setattr(wiper, "entry", careless)
    with pytest.raises(lwcc.CheckError, match=r"what it leaves in r\d+.* depends on the key"):
        compiled(NARROW, arch=arch, opt="speed", emit="encrypt", wipe=True)


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize(("limit", "figure"), [("max_code", "code_bytes"), ("max_ram", "ram_bytes")])
def test_limits_count_the_wiping(arch, limit, figure):
    options = {"arch": arch, "emit": "encrypt", "wipe": True}
    with pytest.raises(lwcc.LimitError) as refusal:
        compiled(NARROW, **options, **{limit: 1})
    _, code = compiled(NARROW, **options, **{limit: refusal.value.least})
    assert getattr(code, figure) == refusal.value.least


@pytest.mark.parametrize("options", [{"arch": "portable"}, {"arch": "avr", "lang": "c"}])
def test_c_is_refused(options):
    with pytest.raises(lwcc.InputError, match="--wipe needs assembly"):
        compiled(NARROW, wipe=True, **options)
