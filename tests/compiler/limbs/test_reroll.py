import random

import pytest
from limb_target import library_for, run_kernel
from random_specs import ARCHITECTURES

from lwcc.compiler.ir.limbs.form import Cursor, Imm, Kind, Loop, steps, walk
from lwcc.compiler.limbs.cleanup import clean
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.lanes import side_by_side
from lwcc.compiler.limbs.reroll import Roller, Rolling

KEYS, LOG = Cursor("keys"), Cursor("log")
MEMORY_BYTES = 512


def periodic_kernel(seed, bits, rounds, irregular=False, stores=True):
    """Random rounds with keys, and constants that are fixed, counted or arbitrary."""
    emitter, size, varying = Emitter(bits), bits // 8, random.Random(seed)
    inputs = emitter.fresh(varying.randint(2, 5))
    state, loaded, odd_round = list(inputs), 0, varying.randrange(rounds) if irregular else -1
    for r in range(rounds):
        dice = random.Random(2 * seed + (r == odd_round))
        for number in range(6):
            i, j = dice.sample(range(len(state)), 2)
            source = dice.choice(["key", "fixed", "counted", "arbitrary", "state", "state"])
            if source == "key":
                other, loaded = emitter.load(KEYS, loaded * size, size), loaded + 1
            else:
                constants = {"fixed": 0x5A, "counted": 3 * r + number, "arbitrary": varying.getrandbits(bits)}
                other = Imm(constants[source]) if source in constants else state[j]
            state[i] = emitter.op(dice.choice([Kind.XOR, Kind.ADD, Kind.SUB]), state[i], other)
            if dice.random() < 0.4:
                state[i], state[j] = emitter.word(Kind.ROTL, [state[i], state[j]], amount=dice.randrange(1, bits))
        if stores:
            emitter.store(LOG, (rounds - 1 - r if seed % 2 else r) * size, size, state[0])
        state = state[1:] + state[:1]
    return Kernel(inputs, tuple(emitter.items), tuple(state))


def roller_for(kernel, library):
    return Roller(kernel, library.prices, library.constants)


def loops(kernel):
    return [item for item in walk(kernel.body) if isinstance(item, Loop)]


def assert_every_rolling_agrees(kernel, library):
    dice, bits, roller = random.Random(0), library.prices.bits, roller_for(kernel, library)
    inputs = [dice.getrandbits(bits) for _ in kernel.inputs]
    memories = {KEYS: dice.randbytes(MEMORY_BYTES), LOG: bytes(MEMORY_BYTES)}
    expected = run_kernel(kernel, bits, inputs, memories)
    for rolling in roller.choices():
        rolled = roller.roll(rolling)
        assert run_kernel(rolled, bits, inputs, memories) == expected, rolling
        assert run_kernel(clean(rolled, bits), bits, inputs, memories) == expected, rolling


@pytest.mark.parametrize("irregular", [False, True])
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_every_rolling_computes_what_the_straight_kernel_does(arch, irregular):
    library = library_for(arch)
    for seed, rounds in enumerate([1, 2, 3, 4, 5, 7, 9, 12, 13, 17]):
        assert_every_rolling_agrees(periodic_kernel(seed, library.prices.bits, rounds, irregular), library)


@pytest.mark.parametrize("seed", range(8))
def test_a_periodic_kernel_gets_a_loop(seed):
    kernel = periodic_kernel(seed, 16, rounds=20)
    rolled = roller_for(kernel, library_for("msp430")).roll(Rolling(1))
    assert max(loop.trips for loop in loops(rolled)) >= 18
    assert len(list(steps(rolled.body))) < len(kernel.body) / 4


def test_unrolling_divides_the_trips_and_straight_code_has_no_loop():
    roller = roller_for(periodic_kernel(0, 8, rounds=20), library_for("avr"))
    (single,), (double,) = (loops(roller.roll(Rolling(factor))) for factor in (1, 2))
    assert double.trips == single.trips // 2
    assert not loops(roller.roll(Rolling(0)))


def test_a_loop_may_consume_values_that_were_all_computed_before_it():
    """Their distance points at a step of the period that has no result."""
    emitter = Emitter(8)
    inputs = emitter.fresh(2)
    waiting = [emitter.op(Kind.ADD, inputs[1], Imm(1))]
    for amount in range(1, 7):
        emitter.op(Kind.NOT, waiting[0])
        emitter.op(Kind.ROTL, waiting[0], amount=amount)
        emitter.store(LOG, 20, 1, emitter.op(Kind.ROTL, waiting[0], amount=amount))
        emitter.op(Kind.SHL, waiting[0], amount=amount)
        emitter.op(Kind.SHR, waiting[0], amount=amount)
    waiting.append(emitter.op(Kind.SUB, inputs[1], Imm(9)))
    period = len(emitter.items) - 1
    for delay in range(period):
        padded = Emitter(8, 1000)
        padded.items = [*emitter.items, *(emitter.items[1]._replace(results=(500 + i,)) for i in range(delay))]
        state = inputs[0]
        for trip, value in enumerate(waiting):
            state = padded.op(Kind.XOR, state, value)
            for i in range(period // 2):
                state = padded.op(Kind.ROTL, state, amount=1 + i * i % 7)
                padded.store(LOG, 40 + trip * (period // 2) + i, 1, state)
        assert_every_rolling_agrees(Kernel(inputs, tuple(padded.items), (state,)), library_for("avr"))


@pytest.mark.parametrize("lanes", [2, 3])
@pytest.mark.parametrize("rolling", [Rolling(0), Rolling(1), Rolling(2)], ids=str)
def test_lanes_keep_their_blocks_apart_and_share_each_load(rolling, lanes):
    dice, library = random.Random(3), library_for("msp430")
    memories = {KEYS: dice.randbytes(MEMORY_BYTES)}
    for seed in range(6):
        kernel = roller_for(periodic_kernel(seed, 16, rounds=9, stores=False), library).roll(rolling)
        blocks = [[dice.getrandbits(16) for _ in kernel.inputs] for _ in range(lanes)]
        wide = side_by_side(kernel, lanes)
        expected = [limb for block in blocks for limb in run_kernel(kernel, 16, block, memories)[:-1]]
        assert run_kernel(wide, 16, [limb for block in blocks for limb in block], memories)[:-1] == expected
        assert len({sum(step.kind is Kind.LOAD for step in steps(each.body)) for each in (kernel, wide)}) == 1
