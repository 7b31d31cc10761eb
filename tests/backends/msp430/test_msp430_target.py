"""Whole functions: their meaning, their figures, and ceilings on what the idioms cost."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import replace

import pytest
from random_limbs import Case, check_target, check_unit, lengths, random_case

from lwcc.backends.msp430.target import Msp430Target
from lwcc.compiler.ir.limbs import form as limbs
from lwcc.compiler.ir.limbs.calls import Buffer
from lwcc.compiler.ir.limbs.evaluate import compute
from lwcc.compiler.ir.limbs.form import AtLeast, Cursor, Data, Function, Imm, Item, Kind, Loop, LoopPhi, Space, Step

DATA, KEYS, LENGTH = Cursor("data", alignment=2), Cursor("keys", alignment=2), Cursor("bytes", Space.NONE)
CALL_AND_RETURN = 8


def load(value: int, offset: int, cursor: Cursor = DATA, size: int = 2) -> Step:
    return Step(Kind.LOAD, (value,), offset=offset, size=size, cursor=cursor)


def store(value: int, offset: int, cursor: Cursor = DATA, size: int = 2) -> Step:
    return Step(Kind.STORE, (), (value,), offset=offset, size=size, cursor=cursor)


def checked(target: Msp430Target, body: Sequence[Item], variant: str = "fast", data: Cursor = DATA) -> tuple[int, int]:
    """The cycles and bytes of a body that computes what it should, leaving out the call and the return."""
    function = Function("sample", "sample", (data, KEYS), tuple(body))
    routine = target.build(function, variant)
    unit = target.link([routine])
    check_unit(unit, Case((function,), 1), 16, variant)
    run = unit.call("sample", [Buffer(bytearray(512)), Buffer(bytearray(512))])
    assert routine.cycles == run.cycles
    assert routine.stack - run.stack in ((0, 2) if variant == "small" else (0,))  # it may call shared code
    return int(routine.cycles) - CALL_AND_RETURN, routine.size - 2


@pytest.mark.parametrize("seed", range(50))
def test_random_functions(target: Msp430Target, seed: int) -> None:
    check_target(target, seed)


@pytest.mark.parametrize("seed", range(100, 112))
def test_random_functions_on_the_simulators(target: Msp430Target, seed: int, compare_with_simulators) -> None:
    case = random_case(target, seed)
    called = {step.symbol for step in limbs.steps(case.functions[0].body)}
    variant = target.variants[seed % len(target.variants)]
    unit = target.link([target.build(f, variant) for f in case.functions if f.exported or f.symbol in called])
    compare_with_simulators(unit, "random_main", case.arguments(random.Random(seed), lengths(case)[-1]))


@pytest.mark.parametrize("count", [1, 2, 3, 4])
@pytest.mark.parametrize("kind", [Kind.ROTL, Kind.SHL, Kind.SHR])
def test_every_shift_is_right_and_costs_its_price(target: Msp430Target, kind: Kind, count: int) -> None:
    before, after = tuple(range(count)), tuple(range(count, 2 * count))
    loads = [load(value, 2 * at, KEYS) for at, value in enumerate(before)]
    stores = [store(value, 2 * at) for at, value in enumerate(after)]
    for amount in range(1, 16):
        step = Step(kind, after, before, amount)
        price = target.price(step)
        cycles, fast_bytes = checked(target, [*loads, step, *stores])
        saving = 5 * max(0, count - 3)
        assert cycles <= price.cycles + 6 * count + saving
        assert checked(target, [*loads, step, *stores], "small")[1] <= fast_bytes + 4 * (count > 2)  # to save a counter


@pytest.mark.parametrize("kind", [Kind.ROTL, Kind.SHL, Kind.SHR])
@pytest.mark.parametrize(("count", "junk_at"), [(2, 0), (2, 1), (3, 0), (3, 1), (3, 2)])
def test_junk_in_a_word_spoils_only_its_own_bits(target: Msp430Target, kind: Kind, count: int, junk_at: int) -> None:
    before, after = tuple(range(count)), tuple(range(count, 2 * count))
    inputs = [Step(Kind.JUNK, (at,)) if at == junk_at else load(at, 2 * at, KEYS) for at in before]
    for amount in range(1, 16):
        step = Step(kind, after, before, amount)
        spoilt = compute(step, [0xFFFF * (at == junk_at) for at in before], 16)
        masks = [Step(Kind.AND, (10 + at,), (after[at], Imm(~spoilt[at] & 0xFFFF))) for at in before]
        for variant in ("fast", "small"):
            checked(target, [*inputs, step, *masks, *(store(10 + at, 2 * at) for at in before)], variant)


@pytest.mark.parametrize(
    ("count", "cycles"),
    [(1, [2, 4, 6, 8, 7, 5, 3, 1, 3, 5, 7, 8, 6, 4, 2]), (2, [3, 6, 9, 12, 14, 12, 9, 6, 9, 12, 15, 12, 9, 6, 3])],
)
def test_rotations_stay_cheap(target: Msp430Target, count: int, cycles: list[int]) -> None:
    for amount, ceiling in enumerate(cycles, 1):
        assert target.price(Step(Kind.ROTL, (2, 3)[:count], (0, 1)[:count], amount)).cycles <= ceiling


@pytest.mark.parametrize("step", [4, -4])
def test_round_keys_stream_into_their_readers(target: Msp430Target, step: int) -> None:
    trip = (
        load(4, 0, KEYS),
        load(5, 2, KEYS),
        Step(Kind.ADD, (6, 7), (2, 3, 4, 5)),
        Step(Kind.ADVANCE, offset=step, cursor=KEYS),
    )

    def cycles(trips: int) -> int:
        loop = Loop((LoopPhi(2, 0, 6, 8), LoopPhi(3, 1, 7, 9)), trip, trips)
        start = Step(Kind.ADVANCE, offset=200, cursor=KEYS)
        return checked(target, [load(0, 0), load(1, 2), start, loop, store(8, 0), store(9, 2)])[0]

    assert cycles(21) - cycles(20) == 2 + 2 + 3 + (step < 0)


@pytest.mark.parametrize("seed", range(60))
def test_random_expressions_on_bytes(target: Msp430Target, seed: int) -> None:
    """Masks, swaps and values with one reader are what folding lives on, and random functions have few."""
    dice, body = random.Random(seed), list[Step]()
    data = DATA._replace(alignment=dice.choice([1, 2]))
    masks = [0xFF, 0xFF, 0xFF00, 0xFF00, 0x1FE, 0x100, 1, 0xFE, 0x0F0F, 0xF0F0]

    def emit(kind: Kind, *args: int | Imm) -> int:
        body.append(Step(kind, (len(body),), args, amount=int(kind is Kind.SHL)))
        return len(body) - 1

    def tree(depth: int) -> int:
        roll, known = dice.random(), [step.results[0] for step in body if step.results]
        if known and roll < 0.08:
            return dice.choice(known)
        if depth == 0 or roll < 0.2:
            body.append(load(len(body), dice.choice([0, 2, 4]), dice.choice([data, KEYS]), dice.choice([1, 2])))
            return len(body) - 1
        if roll < 0.45:
            return emit(dice.choice([Kind.AND, Kind.AND, Kind.AND, Kind.ADD]), tree(depth - 1), Imm(dice.choice(masks)))
        if roll < 0.65:
            return emit(dice.choice([Kind.SWAP_BYTES, Kind.SWAP_BYTES, Kind.SHL, Kind.NOT]), tree(depth - 1))
        kind = dice.choice([Kind.XOR, Kind.XOR, Kind.OR, Kind.OR, Kind.AND, Kind.ANDN, Kind.ADD, Kind.SUB])
        return emit(kind, tree(depth - 1), tree(depth - 1))

    for number in range(30):
        offset = dice.choice([0, 2, 4, 6 + 2 * number, 6 + 2 * number])
        body.append(store(tree(dice.randint(1, 4)), offset, data, dice.choice([1, 2, 2])))
    checked(target, body, data=data)


def test_memory_is_updated_in_place(target: Msp430Target) -> None:
    body = [load(0, 6), load(1, 0, KEYS), Step(Kind.XOR, (2,), (0, 1)), store(2, 6)]
    assert checked(target, body) == (5, 4)
    counting = [load(0, 7, size=1), Step(Kind.ADD, (1,), (0, Imm(1))), store(1, 7, size=1)]
    assert checked(target, counting) == (4, 4)


@pytest.mark.parametrize("alignment", [1, 2])
@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("kept", [False, True])
@pytest.mark.parametrize("kind", [Kind.ADD, Kind.SUB, Kind.XOR, Kind.OR, Kind.AND, Kind.ANDN])
def test_updates_by_bytes(target: Msp430Target, alignment: int, big_endian: bool, kept: bool, kind: Kind) -> None:
    data = DATA._replace(alignment=alignment)
    order = Kind.SWAP_BYTES if big_endian else Kind.COPY
    for operands in [(Imm(1), Imm(0)), (Imm(0x100), Imm(0xFF)), (Imm(0xFEDC), Imm(0xFF00)), (8, 9)]:
        body = [load(0, 0, data), load(1, 2, data), load(8, 0, KEYS), load(9, 2, KEYS)]
        body += [Step(order, (2,), (0,)), Step(order, (3,), (1,))]
        if kind in (Kind.ADD, Kind.SUB):
            body.append(Step(kind, (4, 5), (2, 3, *operands)))
        else:
            body += [Step(kind, (4 + at,), (2 + at, operand)) for at, operand in enumerate(operands)]
        body += [Step(order, (6,), (4,)), Step(order, (7,), (5,)), store(6, 0, data), store(7, 2, data)]
        cycles, _ = checked(target, body + [store(0, 8, data), store(3, 10, data)] * kept, data=data)
        if not kept and kind not in (Kind.AND, Kind.ANDN) and (isinstance(operands[0], Imm) or not big_endian):
            assert cycles <= 4 + 4 * 5


@pytest.mark.parametrize(("mask", "cycles"), [(0xFF00, 2), (0x00FF, 2), (0x0FF0, 4)])
def test_fields_of_two_limbs_are_merged(target: Msp430Target, mask: int, cycles: int) -> None:
    fields = [Step(Kind.AND, (2,), (0, Imm(mask))), Step(Kind.AND, (3,), (1, Imm(mask ^ 0xFFFF)))]
    inputs = [load(4, 0), load(5, 2), Step(Kind.SWAP_BYTES, (0,), (4,)), Step(Kind.SWAP_BYTES, (1,), (5,))]
    assert checked(target, [*inputs, *fields, Step(Kind.OR, (6,), (2, 3)), store(6, 0)])[0] <= 6 + cycles + 4


@pytest.mark.parametrize("renamed", [False, True])
def test_a_byte_rotation_in_a_loop_needs_no_move(target: Msp430Target, renamed: bool) -> None:
    def cycles(trips: int) -> int:
        trip = (Step(Kind.ROTL, (4, 5), (3, 2) if renamed else (2, 3), 8),)
        loop = Loop((LoopPhi(2, 0, 4, 6), LoopPhi(3, 1, 5, 7)), trip, trips)
        return checked(target, [load(0, 0), load(1, 2), loop, store(6, 0), store(7, 2)])[0]

    assert cycles(11) - cycles(10) == 6 + 3


def test_stepping_a_length_also_tests_it(target: Msp430Target) -> None:
    trip = (load(0, 0, KEYS), store(0, 0), *(Step(Kind.ADVANCE, offset=2, cursor=cursor) for cursor in (KEYS, DATA)))
    loop = Loop((), (Step(Kind.ADVANCE, offset=-1, cursor=LENGTH), *trip), 9, AtLeast(LENGTH, 1), entered=True)
    assert checked(target, [Step(Kind.POINT, offset=9, cursor=LENGTH), loop]) == (2 + 9 * (5 + 1 + 3), 14)


def test_a_load_does_not_pass_a_store_that_may_change_it(target: Msp430Target) -> None:
    alias = DATA._replace(name="alias")
    pointing = Step(Kind.POINT, offset=4, cursor=alias, source=DATA)
    body = [pointing, load(0, 4), load(1, 0, KEYS), store(1, 0, alias), Step(Kind.XOR, (2,), (0, 1)), store(2, 4)]
    assert checked(target, body)[0] <= 17


def test_look_ups_of_bytes_need_no_masks(target: Msp430Target) -> None:
    table = Data("table", random.Random(0).randbytes(256), 1, indexed=True)
    body = [
        load(0, 0, KEYS, size=1),
        load(1, 1, KEYS, size=1),
        Step(Kind.LOOKUP, (2,), (0,), size=1, data=table),
        Step(Kind.ADD, (3,), (1, 2)),
        Step(Kind.AND, (4,), (3, Imm(0xFF))),
        Step(Kind.LOOKUP, (5,), (4,), size=1, data=table),
        store(5, 0, size=1),
    ]
    assert checked(target, body)[0] <= 2 + 2 + 3 + 6


@pytest.mark.parametrize("amount", [1, 2, 3])
def test_a_scaled_byte_is_masked_before_it_is_shifted(target: Msp430Target, amount: int) -> None:
    scaling = [Step(Kind.SHL, (1,), (0,), amount, clean=False), Step(Kind.AND, (2,), (1, Imm(0xFF << amount)))]
    assert checked(target, [load(0, 0), *scaling, store(2, 2), store(0, 4)])[0] == 2 + 1 + amount + 8


def test_a_byte_instruction_needs_no_mask_before_it(target: Msp430Target) -> None:
    high_byte = [load(0, 0), Step(Kind.SWAP_BYTES, (1,), (0,)), Step(Kind.AND, (2,), (1, Imm(0xFF)))]
    body = [*high_byte, load(3, 0, KEYS, size=1), Step(Kind.XOR, (4,), (2, 3)), store(4, 2)]
    assert checked(target, body)[0] == 2 + 1 + 2 + 4


def test_a_spread_bit_masks_without_being_inverted(target: Msp430Target) -> None:
    masking = [Step(Kind.SPREAD, (3,), (0,), 2), Step(Kind.AND, (4,), (1, 3)), Step(Kind.AND, (5,), (3, 2))]
    body = [*(load(at, 2 * at, KEYS) for at in range(3)), *masking, store(4, 0), store(5, 2)]
    assert checked(target, body)[0] == 6 + 2 + 2 + 8


def test_a_constant_moves_to_an_idle_register(target: Msp430Target) -> None:
    trip = (Step(Kind.ADD, (2,), (1, Imm(0x1234))),)
    cycles, _ = checked(target, [load(0, 0), Loop((LoopPhi(1, 0, 2, 3),), trip, 100), store(3, 0)])
    assert cycles <= 100 * 4 + 10


def test_lean_code_saves_no_register_for_a_constant(target: Msp430Target) -> None:
    trip = tuple(Step(Kind.ADD, (2 + at,), (1 + at, Imm(0x100 + at))) for at in range(6))
    function = Function("sample", "sample", (DATA,), (load(0, 0), Loop((LoopPhi(1, 0, 7, 8),), trip, 100), store(8, 0)))
    fast, lean = target.build(function, "fast"), target.build(function, "lean")
    assert lean.stack == 2 < fast.stack
    assert fast.cycles < lean.cycles


def test_a_long_loop_gets_a_long_jump(target: Msp430Target, compare_with_simulators) -> None:
    trip = [Step(Kind.ADD, (2 + at,), (1 + at, Imm(100 + at))) for at in range(300)]
    body = (load(0, 0), Loop((LoopPhi(1, 0, 301, 302),), tuple(trip), 3), store(302, 0))
    assert checked(target, body)[1] > 1024
    walking = (*body, Step(Kind.ADVANCE, offset=-2, cursor=LENGTH))
    function = Function("far", "far", (DATA, LENGTH), (Loop((), walking, 2, AtLeast(LENGTH, 2)),))
    for length in (0, 4):
        compare_with_simulators(target.link([target.build(function, "fast")]), "far", [Buffer(bytearray(2)), length])


@pytest.mark.parametrize("unit", [2, 6, 8, 12, 16, 80])
def test_a_bad_length_is_refused_before_anything_is_saved(target: Msp430Target, unit: int) -> None:
    wide = [*(load(at, 2 * at) for at in range(10)), *(store(at, 18 - 2 * at) for at in range(10))]
    function = replace(Function("mode", "mode", (DATA, LENGTH), tuple(wide)), length_unit=unit)
    linked = target.link([target.build(function, "fast")])
    for length in (0, 1, unit - 1, unit, unit + 1, 7 * unit, 0xFFFF):
        buffer = Buffer(bytearray(range(20)))
        run = linked.call("mode", [buffer, length])
        if length % unit:
            assert (run.result, run.stack, buffer.content) == (-1, 2, bytearray(range(20)))
        else:
            assert (run.result, buffer.content[0]) == (0, 18)
