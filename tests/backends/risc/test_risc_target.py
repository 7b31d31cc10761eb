"""Whole functions, against the interpreter of limb operations and against the real toolchains."""

import os
import random
import re

import pytest
from random_limbs import check_unit, lengths, random_case

from lwcc.backends.registry import find_device, target_for
from lwcc.compiler.encode.keys import REQUESTS
from lwcc.compiler.ir.limbs.calls import Buffer
from lwcc.compiler.ir.limbs.evaluate import call
from lwcc.compiler.ir.limbs.form import Cursor, Function, Imm, Kind, Space, Step, steps
from lwcc.compiler.limbs.emitter import Emitter

DATA = Cursor("data", alignment=4)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RISC_SEEDS", "8"))))
def test_random_functions_agree_with_the_interpreter_and_with_unicorn(target, seed, compare_with_unicorn):
    case, variant = random_case(target, seed), target.variants[seed % len(target.variants)]
    reached = {"random_main", *(step.symbol for step in steps(case.functions[0].body))}
    unit = target.link([target.build(function, variant) for function in case.functions if function.symbol in reached])
    check_unit(unit, case, 32, f"seed {seed}")
    compare_with_unicorn(unit, "random_main", case.arguments(random.Random(seed), lengths(case)[-1]))


@pytest.mark.parametrize("block_bytes", [1, 2, 3, 8, 12, 255, 256])
def test_only_whole_blocks_are_accepted(target, block_bytes):
    function = Function("f", "f", (Cursor("bytes", Space.NONE),), (), length_unit=block_bytes)
    unit = target.link([target.build(function, "fast")])
    for length in range(2 * block_bytes + 2):
        assert unit.call("f", [length]).result == (-1 if length % block_bytes else 0)


def held_to_the_interpreter(target, body, words, compare_with_unicorn):
    function, content = Function("f", "f", (DATA,), tuple(body)), random.Random(0).randbytes(4 * words)
    unit, ours, wanted = target.link([target.build(function, "fast")]), *(Buffer(bytearray(content)) for _ in "ab")
    compare_with_unicorn(unit, "f", [ours])
    call({"f": function}, "f", [wanted], 32)
    assert ours == wanted
    return unit


@pytest.mark.parametrize("steps_in_loop", [40, 170, 420])
def test_long_loops_full_of_constants(target, steps_in_loop, compare_with_unicorn):
    emitter, dice = Emitter(32), random.Random(steps_in_loop)

    def trip(state):
        (value,) = state
        for _ in range(steps_in_loop):
            value = emitter.op(Kind.ADD, emitter.op(Kind.ROTL, value, amount=5), Imm(dice.getrandbits(32)))
        return [value]

    emitter.store(DATA, 0, 4, emitter.repeat(2, [emitter.load(DATA, 0, 4)], trip, "long")[0])
    held_to_the_interpreter(target, emitter.items, 1, compare_with_unicorn)


def test_a_frame_beyond_the_reach_of_offsets(target, compare_with_unicorn):
    """Every value of a chain is needed again, in reverse, after the chain's end."""
    emitter, count = Emitter(32), 560 if target.device.arch == "rv32" else 280
    chain = [emitter.load(DATA, 0, 4)]
    for _ in range(count):
        chain.append(emitter.op(Kind.ADD, emitter.op(Kind.SHR, chain[-1], amount=3), chain[-1]))
    total = chain.pop()
    for value in reversed(chain):
        total = emitter.op(Kind.XOR, emitter.op(Kind.ADD, total, value), value)
    emitter.store(DATA, 0, 4, total)
    unit = held_to_the_interpreter(target, emitter.items, 1, compare_with_unicorn)
    assert unit.call("f", [Buffer(bytearray(4))]).stack > 4 * (count - 30)


@pytest.mark.parametrize(("start", "stride", "joins"), [(0, 8, True), (3, 8, True), (0, 7, False)])
def test_narrow_round_keys_are_read_by_words_where_those_stay_aligned(start, stride, joins):
    target, keys, emitter = target_for(find_device("rv32")), Cursor("keys", alignment=4), Emitter(32)

    def trip(state):
        (value,) = state
        for at in range(7):
            value = emitter.op(Kind.ADD, emitter.op(Kind.SHL, value, amount=1), emitter.load(keys, at, 1))
        emitter.advance(keys, stride)
        return [emitter.op(Kind.AND, value, Imm(0xFF))]

    emitter.advance(keys, start)
    emitter.store(DATA, 0, 1, emitter.repeat(3, [Imm(1)], trip, "round")[0])
    function, content = Function("f", "f", (DATA, keys), tuple(emitter.items)), random.Random(0).randbytes(28)
    unit = target.link([target.build(function, "fast")])
    ours, wanted = ([Buffer(bytearray(4)), Buffer(bytearray(content))] for _ in "ab")
    unit.call("f", ours)
    call({"f": function}, "f", wanted, 32)
    assert ours == wanted and unit.source([], "f.h").count("lbu") == (3 if joins else 7)


def test_a_repeated_step_is_done_once(target, compare_with_unicorn):
    emitter = Emitter(32)
    value = emitter.load(DATA, 0, 4)
    for at in (0, 4):
        emitter.store(DATA, at, 4, emitter.op(Kind.NOT, emitter.op(Kind.SHR, value, amount=5)))
    source = held_to_the_interpreter(target, emitter.items, 2, compare_with_unicorn).source([], "f.h")
    assert len(re.findall(r"\b(not|mvns)\b", source.partition("\nf:")[2])) == 1


def test_the_survey_is_charged_one_load_for_a_word_of_round_key(target):
    assert target.price(Step(Kind.LOAD, (0,), size=4, cursor=REQUESTS)).cycles == 2
