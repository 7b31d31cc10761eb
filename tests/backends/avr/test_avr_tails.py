"""Loops that are left in the middle, on random rounds whose last is cut short."""

import random

import pytest

from lwcc.compiler.ir.limbs import evaluate
from lwcc.compiler.ir.limbs.calls import Buffer
from lwcc.compiler.ir.limbs.form import Cursor, Function, Imm, Kind, Loop, LoopPhi, Step, steps
from lwcc.compiler.limbs.emitter import Emitter

DATA, KEYS = Cursor("data"), Cursor("keys")
VARIANTS = ("fast", "balanced", "small", "lean")


def load(emitter, cursor):
    return emitter.add(Step(Kind.LOAD, cursor=cursor, size=1, stride=1), 1)[0]


def mixed(emitter, state, seed, length, odd_step=None):
    dice, state = random.Random(seed), list(state)
    for number in range(length):
        i, j = dice.sample(range(len(state)), 2)
        kind, choice, amount = dice.choice([Kind.XOR, Kind.ADD, Kind.SUB]), dice.random(), dice.randrange(1, 8)
        if number == odd_step:
            state[i] = emitter.op(Kind.XOR, state[i], Imm(0x35))
        elif choice < 0.25:
            state[i] = emitter.op(kind, state[i], load(emitter, KEYS))
        elif choice < 0.5:
            state[i], state[j] = emitter.word(Kind.ROTL, [state[i], state[j]], amount=amount)
        else:
            state[i] = emitter.op(kind, state[i], emitter.op(Kind.AND, state[j], state[j - 1]))
    return state


def cut_short(seed, width, trips, has_tail, odd_step=None):
    """The function, and how many bytes of keys it reads."""
    emitter = Emitter(8)
    state, variables, finals = [load(emitter, DATA) for _ in range(width)], emitter.fresh(width), emitter.fresh(width)
    start = len(emitter.items)
    following = mixed(emitter, variables, seed, 24)
    carried = tuple(map(LoopPhi, variables, state, following[1:] + following[:1], finals))
    loop = Loop(carried, emitter.take(start), trips, has_tail=has_tail)
    emitter.items.append(loop)
    state = mixed(emitter, finals, seed, 16, odd_step)
    emitter.advance(DATA, -width)
    for value in state:
        emitter.add(Step(Kind.STORE, args=(value,), cursor=DATA, size=1, stride=1))
    function = Function("test", "test", (DATA, KEYS), emitter.take(0))
    in_all, in_loop = (sum(step.cursor == KEYS for step in steps(block)) for block in (function.body, loop.body))
    return function, in_all + (trips - 1) * in_loop


def buffers(width, key_bytes):
    """No longer than they must be, so that a read past the last key is a fault."""
    return [Buffer(bytearray(random.Random(size).randbytes(size))) for size in (width, key_bytes)]


def checked(target, variant, function, width, key_bytes):
    unit = target.link([target.build(function, variant)])
    got, wanted = buffers(width, key_bytes), buffers(width, key_bytes)
    evaluate.call({"test": function}, "test", wanted, 8)
    unit.call("test", got)
    assert got == wanted
    return unit


@pytest.mark.parametrize("seed", range(40))
def test_a_tail_gives_the_same_result_however_soon_it_differs(target, seed):
    dice = random.Random(seed)
    width, trips = dice.choice([3, 8, 16, 30]), dice.choice([2, 3, 20, 254, 255, 256])
    function, key_bytes = cut_short(seed, width, trips, has_tail=True, odd_step=dice.choice([None, *range(16)]))
    checked(target, VARIANTS[seed % len(VARIANTS)], function, width, key_bytes)


@pytest.mark.parametrize("seed", range(4))
def test_a_tail_that_repeats_the_round_takes_little_room(target, compare_with_simavr, seed):
    (apart, key_bytes), (folded, _) = (cut_short(seed, 8, 10, has_tail) for has_tail in (False, True))
    larger, smaller = (checked(target, "fast", function, 8, key_bytes) for function in (apart, folded))
    assert smaller.code_bytes < 0.8 * larger.code_bytes
    compare_with_simavr(smaller, "test", buffers(8, key_bytes))
