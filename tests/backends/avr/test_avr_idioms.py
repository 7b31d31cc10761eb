"""What particular shapes of code must cost, and the corners that random functions seldom reach."""

from __future__ import annotations

import random
from dataclasses import replace

import pytest

from lwcc.backends.avr import opcodes as op
from lwcc.backends.registry import find_device, target_for
from lwcc.compiler.ir.limbs import evaluate
from lwcc.compiler.ir.limbs.calls import Buffer, Fault
from lwcc.compiler.ir.limbs.form import AtLeast, Cursor, Data, Function, Imm, Kind, Loop, LoopPhi, Space, Step
from lwcc.compiler.ir.machine.form import Instruction
from lwcc.compiler.limbs.emitter import Emitter

DATA, KEYS, LENGTH = Cursor("data"), Cursor("keys"), Cursor("bytes", Space.NONE)
CALL_AND_RETURN = 8


def load(emitter: Emitter, cursor: Cursor) -> int:
    return emitter.add(Step(Kind.LOAD, cursor=cursor, size=1, stride=1), 1)[0]


def on_state(width: int, change, name: str = "test") -> Function:
    """A function that loads `width` bytes, passes them through `change(emitter, state)` and stores them."""
    emitter = Emitter(8)
    state = change(emitter, [load(emitter, DATA) for _ in range(width)])
    emitter.advance(DATA, -width)
    for value in state:
        emitter.add(Step(Kind.STORE, args=(value,), cursor=DATA, size=1, stride=1))
    return Function(name, name, (DATA, KEYS), emitter.take(0))


def add_key(emitter: Emitter, state):
    return [emitter.op(Kind.XOR, value, load(emitter, KEYS)) for value in state]


def rounds(count: int, one_round):
    def change(emitter: Emitter, state):
        variables, finals, start = emitter.fresh(len(state)), emitter.fresh(len(state)), len(emitter.items)
        following = one_round(emitter, variables)
        emitter.items.append(Loop(tuple(map(LoopPhi, variables, state, following, finals)), emitter.take(start), count))
        return finals

    return change


def buffers(size: int = 320) -> list[Buffer]:
    dice = random.Random(7)
    return [Buffer(bytearray(dice.randbytes(size))) for _ in range(2)]


def checked_run(unit, function: Function):
    got, wanted = buffers(), buffers()
    evaluate.call({function.symbol: function}, function.symbol, wanted, 8)
    run = unit.call(function.symbol, got)
    assert got == wanted
    return run


def cycles_of_a_round(target, width: int, one_round) -> int:
    functions = [on_state(width, rounds(count, one_round)) for count in (2, 3)]
    two, three = (checked_run(target.link([target.build(each, "fast")]), each).cycles for each in functions)
    return three - two


def test_a_look_up_sets_one_address_byte(target):
    table = Data("box", random.Random(1).randbytes(256), 1, indexed=True)

    def substitute(emitter, state):
        return [emitter.add(Step(Kind.LOOKUP, args=(value,), size=1, data=table), 1)[0] for value in state]

    assert cycles_of_a_round(target, 8, substitute) <= 8 * 4 + 3


def test_a_key_byte_is_loaded_straight_into_the_table_pointer(target):
    table = Data("box", random.Random(1).randbytes(256), 1, indexed=True)

    def substitute(emitter, state):
        return [emitter.add(Step(Kind.LOOKUP, args=(x,), size=1, data=table), 1)[0] for x in add_key(emitter, state)]

    assert cycles_of_a_round(target, 8, substitute) <= 8 * 6 + 3


def test_a_rotation_ends_in_the_carry_of_a_sum(target):
    def mix(emitter, state):
        return [*emitter.word(Kind.ADD, emitter.word(Kind.ROTL, state[:2], amount=1), state[2:]), *state[2:]]

    assert cycles_of_a_round(target, 4, mix) <= 4 + 3


def test_doubling_in_a_field_takes_three_cycles(target):
    def double(emitter, state):
        reduction = emitter.op(Kind.AND, emitter.op(Kind.SPREAD, state[0], amount=7), Imm(0x4D))
        return [emitter.op(Kind.XOR, emitter.op(Kind.SHL, state[0], amount=1), reduction)]

    assert cycles_of_a_round(target, 1, double) <= 3 + 3


def test_a_long_loop_closes_in_three_cycles(target):
    def two_keys(emitter, state):
        return add_key(emitter, add_key(emitter, state))

    assert cycles_of_a_round(target, 16, two_keys) <= 32 * 3 + 3


def test_a_loop_beyond_the_reach_of_rjmp(target, compare_with_simavr):
    def churn(emitter, state):
        for _ in range(280):
            state = [*state[4:], *emitter.word(Kind.ADD, emitter.word(Kind.ROTL, state[:4], amount=1), state[4:])]
        return state

    for one_round in (churn, lambda emitter, state: add_key(emitter, churn(emitter, state))):
        function = on_state(8, rounds(2, one_round))
        unit = target.link([target.build(function, "fast")])
        assert "    jmp " in unit.source([], "test.h")
        checked_run(unit, function)
        compare_with_simavr(unit, function.symbol, buffers())


def test_a_carry_survives_spills_to_a_large_frame(target, compare_with_simavr):
    function = on_state(300, lambda emitter, state: emitter.word(Kind.ADD, state[:150], state[:149:-1]) * 2)
    routine = target.build(function, "fast")
    unit = target.link([routine])
    assert routine.stack > 256
    checked_run(unit, function)
    compare_with_simavr(unit, function.symbol, buffers())


def test_small_routines_loop_over_registers_and_share_their_saves(target, compare_with_simavr):
    def falling_key(emitter, state):
        emitter.advance(KEYS, len(state))
        falling = Step(Kind.LOAD, cursor=KEYS, size=1, stride=-1)
        return [emitter.op(Kind.XOR, value, emitter.add(falling, 1)[0]) for value in state[::-1]][::-1]

    functions = [on_state(16, add_key, "up"), on_state(16, falling_key, "down")]
    routines = [target.build(function, "small") for function in functions]
    unit = target.link(routines)
    assert unit.code_bytes <= 140 < sum(routine.size for routine in routines)
    for function, routine in zip(functions, routines, strict=True):
        assert checked_run(unit, function).stack <= routine.stack
        compare_with_simavr(unit, function.symbol, buffers(), also=["up", "down"])


def test_a_lean_routine_saves_only_what_it_must(target):
    function = on_state(8, rounds(4, add_key))
    assert checked_run(target.link([target.build(function, "lean")]), function).stack == 2


@pytest.mark.parametrize("unit_bytes", [8, 12, 80])
def test_a_bad_length_is_refused_before_anything_is_saved(target, unit_bytes):
    plain = on_state(24, add_key)
    loop = Loop(
        (), (*plain.body, Step(Kind.ADVANCE, cursor=LENGTH, offset=-unit_bytes)), 1, AtLeast(LENGTH, unit_bytes)
    )
    function = replace(plain, parameters=(DATA, KEYS, LENGTH), body=(loop,), length_unit=unit_bytes)
    unit, arguments = target.link([target.build(function, "fast")]), buffers()
    for length in (1, unit_bytes - 1, 256 * unit_bytes + 4):
        assert unit.call("test", [*arguments, length])[1:3] == (2, -1)
    assert arguments == buffers()
    assert unit.call("test", [*arguments, 2 * unit_bytes]).result == 0


def test_a_wide_program_counter_costs_a_byte_and_two_cycles():
    large = target_for(find_device("avr", "atmega2560"))
    routine = large.build(Function("test", "test", (), ()), "fast")
    assert large.link([routine]).call("test", [])[:2] == (routine.cycles, routine.stack) == (CALL_AND_RETURN + 2, 3)


@pytest.mark.parametrize("register", [1, 2, 17, 29])
def test_the_executor_holds_code_to_the_abi(target, register):
    routine = target.build(Function("test", "test", (), ()), "fast")
    broken = replace(routine, code=(Instruction(op.INC, (register,), (register,)), *routine.code))
    with pytest.raises(Fault, match=f"does not restore r{register}"):
        target.link([broken]).call("test", [])
