"""The executor of C text: what it computes is what a compiler's code does, and what C leaves undefined it refuses."""

from __future__ import annotations

import random
import subprocess
from pathlib import Path

import pytest
from random_limbs import check_target

from lwcc.backends.c.executor.program import Program, Programs
from lwcc.backends.c.executor.types import Machine
from lwcc.backends.c.target import CTarget
from lwcc.backends.registry import ARCHITECTURES, find_device
from lwcc.compiler.ir.limbs.calls import Buffer, Fault
from lwcc.compiler.ir.limbs.form import Space
from lwcc.harness.platforms.registry import platform_for
from lwcc.harness.tools import HOST_CC

WIDE = Machine("wide", 32, 32, ("__GNUC__",))
AVR = Machine("AVR", 16, 16, ("__GNUC__", "__AVR__"))
BIG = Machine("big", 32, 32, (), "big")
INCLUDES = "#include <stddef.h>\n#include <stdint.h>\n"
OPERANDS = "uint8_t a = p[0], b = p[1]; uint16_t c = (uint16_t)(p[2] * 251u); uint32_t d = p[3] * 0x01234567ul;"
LEAVES = ("a", "b", "c", "d", "1", "7", "255", "0x8000", "40000", "3u", "0xfedcba98", "p[4]")
SIGNS = ("+", "-", "*", "^", "&", "|", "<<", ">>", "%", "<", ">=", "==", "!=", "&&")


def function(body: str, above: str = "") -> str:
    return f"{INCLUDES}{above}\nvoid f(uint8_t *p)\n{{\n{body}\n}}\n"


def run(text: str, machine: Machine, content: bytes = bytes(range(200, 216)), **options) -> bytes:
    buffer = Buffer(bytearray(content), **options)
    Program(text, {}, machine).call("f", [buffer])
    return bytes(buffer.content)


def random_expression(dice: random.Random, depth: int) -> str:
    """Often without parentheses, so that precedence counts."""
    if not depth:
        return dice.choice(LEAVES)
    a, b = (random_expression(dice, dice.randrange(depth)) for _ in range(2))
    opening = dice.choice(["(", "(", "~(", "-(", "(uint8_t)(", "(uint16_t)(", "(uint32_t)(", "(uint64_t)(", "(int)("])
    plain = f"{a} {dice.choice(SIGNS)} {b}"
    return plain if dice.random() < 0.4 else f"{opening}{plain})"


def defined_expressions(machine: Machine, start: bytes, count: int) -> str:
    """A function that stores the upper and lower bits of many, each of which the executor finds defined."""
    dice, lines = random.Random(0), []
    while len(lines) < count:
        stores = (f"p[{8 + 4 * len(lines) + i}] = (uint8_t)(x >> {shift});" for i, shift in enumerate((0, 8, 24, 56)))
        line = f"x = (uint64_t)({random_expression(dice, 3)}); {' '.join(stores)}"
        try:
            run(function(f"{OPERANDS} uint64_t x; {line}"), machine, start)
        except Fault as fault:
            assert any(word in str(fault) for word in ("overflows", "shifted", "by zero")), fault
        else:
            lines.append(line)
    return function("\n".join([OPERANDS, "uint64_t x;", *lines]))


def test_expressions_agree_with_a_compiler_where_int_has_32_bits(tmp_path: Path) -> None:
    if HOST_CC.find() is None:
        pytest.skip("needs a C compiler")
    start = bytes([0xF3, 5, 0xC9, 0xA1, 0x80]).ljust(8 + 4 * 150, b"\0")
    text = defined_expressions(WIDE, start, 150)
    main = f"int main(void) {{ uint8_t p[] = {{{str(list(start))[1:-1]}}}; f(p); fwrite(p, sizeof p, 1, stdout); }}"
    (tmp_path / "f.c").write_text(f"{text}#include <stdio.h>\n{main}\n")
    HOST_CC.run("-w", "-fsanitize=undefined", "-fno-sanitize-recover=all", tmp_path / "f.c", "-o", tmp_path / "f")
    assert subprocess.run([tmp_path / "f"], capture_output=True, check=True).stdout == run(text, WIDE, start)


def test_expressions_agree_with_a_compiler_where_int_has_16_bits() -> None:
    platform = platform_for("avr")
    if platform.missing():
        pytest.skip("needs avr-gcc and libsimavr")
    start = bytes([0xF3, 5, 0xC9, 0xA1, 0x80]).ljust(8 + 4 * 150, b"\0")
    text = defined_expressions(AVR, start, 150)
    chip = platform.machine(platform.build({"f.c": text}, ["f"], ["-O0", "-w"]))
    address = chip.place(start)
    chip.call("f", address)
    assert chip.read(address, len(start)) == run(text, AVR, start)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_random_functions_run_as_their_limb_code_does(arch: str) -> None:
    """These are the cases that test_c_target.py gives to a compiler."""
    for seed in range(4):
        check_target(CTarget(find_device(arch)), seed)


TABLE = "static const uint8_t t[8] = {1, 2};"
FLASH = '#include <avr/pgmspace.h>\nstatic const uint8_t t[2] __attribute__((section(".progmem.t"))) = {1, 2};'
WORD = "typedef uint32_t __attribute__((may_alias)) word;"


@pytest.mark.parametrize(
    ("machine", "above", "body", "reason"),
    [
        (WIDE, "", "p[0] = (uint8_t)(p[1] << 24);", "32 bits overflows"),
        (AVR, "", "p[0] = (uint8_t)(p[1] << 8);", "16 bits overflows"),
        (AVR, "", "p[0] = (uint8_t)(p[1] >> 16);", "16 bits is shifted by 16"),
        (WIDE, "", "uint32_t x = 1; x >>= p[0];", "shifted by 200"),
        (WIDE, "", "uint16_t x = 0xffff; p[0] = (uint8_t)(x * x);", "overflows"),
        (WIDE, "", "p[0] = (uint8_t)(~p[1] << 1);", "negative"),
        (WIDE, "", "uint8_t x; if (p[0] == 0) x = 1; p[0] = x;", "before it has a value"),
        (WIDE, "", "uint8_t x[2]; x[0] = 1; p[0] = x[1];", "no value yet"),
        (WIDE, "", "p[16] = 0;", "outside its 16 bytes"),
        (WIDE, "", "p[0] = p[-1];", "outside"),
        (WIDE, TABLE, "p[0] = t[p[0]];", "outside its 8 bytes"),
        (WIDE, TABLE, "t[0] = 0;", "cannot be assigned"),
        (WIDE, TABLE, "p = t;", "pointers do not match"),
        (WIDE, TABLE, "*(uint8_t *)t = 0;", "constant"),
        (WIDE, TABLE + WORD, "p[0] = (uint8_t)*(const word *)t;", "aligned"),
        (WIDE, WORD, "*(word *)(p + 2) = 0;", "aligned"),
        (WIDE, "", "*(uint32_t *)p = 0;", "another type"),
        (AVR, FLASH, "p[0] = t[0];", "is in flash"),
        (AVR, FLASH, "p[0] = pgm_read_byte(&p[1]);", "is in RAM"),
        (WIDE, "#include <avr/pgmspace.h>", "", "would stop"),
        (BIG, WORD, "", "only GNU C"),
        (WIDE, "", "p[0] = q[0];", "`q` is not declared"),
        (WIDE, "", "uint8_t x; uint16_t x;", "declared twice"),
        (WIDE, "", "static uint8_t x;", "not reentrant"),
        (WIDE, "", "p[0] = 1", "`;` is missing"),
        (WIDE, "void g(void);", "g();", "not defined"),
        (WIDE, "int g(void) { }", "g();", "without its result"),
        (WIDE, "", "f(p);", "never end"),
    ],
)
def test_what_is_wrong_or_undefined_is_refused(machine: Machine, above: str, body: str, reason: str) -> None:
    with pytest.raises(Fault, match=reason):
        run(function(body, above), machine)


def test_an_endless_loop_is_stopped(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("lwcc.backends.c.executor.program._MOST_STATEMENTS", 1000)
    with pytest.raises(Fault, match="does not return"):
        run(function("for (uint_fast8_t i = 0; i != 256; i++) p[0] = 0;"), WIDE)


def test_keys_in_flash_are_out_of_a_plain_pointers_reach_only_on_an_avr() -> None:
    text = function("(void)p[0];")
    run(text, WIDE, space=Space.FLASH)
    with pytest.raises(Fault, match="is in flash"):
        run(text, AVR, space=Space.FLASH)


@pytest.mark.parametrize(
    ("other", "body"),
    [
        (AVR, "p[0] = (uint8_t)((uint32_t)(0u - 1) >> 16);"),
        (BIG, "union { uint8_t bytes[2]; uint16_t word; } x; x.word = 1; p[0] = x.bytes[0];"),
        (BIG, "#ifdef __GNUC__\np[0] = 1;\n#elif !defined(__AVR__)\np[0] = 2;\n#else\np[0] = 1;\n#endif"),
    ],
)
def test_machines_must_agree(other: Machine, body: str) -> None:
    with pytest.raises(Fault, match=f"on wide and on {other.name} differ"):
        Programs(function(body), {}, [WIDE, other]).call("f", [Buffer(bytearray(1))])
