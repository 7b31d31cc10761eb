"""The final check must notice code that is wrong in any of the ways that it is there for."""

from dataclasses import replace

import pytest
from limb_target import LimbTarget, real_target
from random_specs import loaded

import lwcc
from lwcc.compiler.checks.block import check
from lwcc.compiler.errors import CheckError
from lwcc.compiler.ir.limbs.form import If, Imm, Kind, Loop, steps
from lwcc.compiler.search.limits import search_within_limits
from lwcc.output.request import make_request

SPEC = """
encrypt(x: u16[2] little, key: u16[2] little) {
    for r in 0..3 {
        x = [x[1], ((x[0] >>> 7) + x[1]) ^ key[0]]
        key = [key[1] + (key[0] <<< 3), key[0] ^ r]
    }
    return x
}
"""
CIPHERING = ("key_schedule", "encrypt", "decrypt", "cbc_encrypt", "cbc_decrypt", "ctr")


@pytest.fixture(scope="module")
def built():
    job = make_request(loaded(SPEC), lwcc.Options(arch="msp430", opt="speed")).job
    result = search_within_limits(job, real_target("msp430"), lambda _: None)
    return job, result.candidate, result.unit


class Tampered:
    """A unit whose calls of one function pass through `spoil` afterwards."""

    def __init__(self, unit, symbol, spoil):
        self.unit, self.symbol, self.spoil = unit, symbol, spoil

    def call(self, symbol, arguments):
        done = self.unit.call(symbol, arguments)
        return (self.spoil(done, *arguments) or done) if symbol == self.symbol else done


def assert_rejected(built, name, spoil, reason):
    job, best, unit = built
    with pytest.raises(CheckError, match=f"the generated {name} failed its check: .*{reason}"):
        check(job, best.plan, Tampered(unit, job.symbols[name], spoil))


def flip(buffer):
    if buffer.content:
        buffer.content[0] ^= 1


def test_sound_code_passes(built):
    job, best, unit = built
    assert set(check(job, best.plan, unit)) >= set(CIPHERING)


@pytest.mark.parametrize("name", CIPHERING)
def test_one_wrong_bit(built, name):
    assert_rejected(built, name, lambda done, written, *_: flip(written), "wrong")


@pytest.mark.parametrize("name", ["cbc_encrypt", "cbc_decrypt", "ctr"])
def test_a_wrong_iv_or_counter_afterwards(built, name):
    assert_rejected(built, name, lambda done, data, keys, state, length: flip(state), "IV or counter")


def test_a_wrong_partial_block(built):
    assert_rejected(built, "ctr", lambda done, data, keys, state, length: flip(data) if length % 4 else None, "wrong")


def test_wrong_only_on_misaligned_buffers(built):
    assert_rejected(built, "encrypt", lambda done, block, keys: flip(block) if block.misalignment else None, "wrong")


def test_an_odd_length_that_is_not_refused(built):
    assert_rejected(built, "cbc_encrypt", lambda done, *_: done._replace(result=0), "returned 0")


def test_cycles_that_depend_on_the_data(built):
    def leak(done, block, keys):
        return done._replace(cycles=done.cycles + int.from_bytes(block.content))

    assert_rejected(built, "encrypt", leak, "cycles depend")


def with_step(block, old, new):
    def changed(item):
        if isinstance(item, Loop):
            return replace(item, body=with_step(item.body, old, new))
        if isinstance(item, If):
            return If(item.condition, with_step(item.then, old, new), with_step(item.otherwise, old, new))
        return new if item is old else item

    return tuple(map(changed, block))


def test_any_one_corrupted_addition_or_store(built):
    job, best, _ = built
    target, functions = LimbTarget(real_target("msp430")), [routine.function for routine in best.routines]
    victims = [(f, step) for f in functions for step in steps(f.body) if step.kind in (Kind.ADD, Kind.STORE)]
    assert len(victims) > 20
    for function, step in victims:
        wrong = step._replace(args=(Imm(0x5A5A),) * len(step.args))
        corrupted = replace(function, body=with_step(function.body, step, wrong))
        unit = target.link([target.build(corrupted if each is function else each, "") for each in functions])
        with pytest.raises(CheckError):
            check(job, best.plan, unit)
