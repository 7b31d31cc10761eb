from __future__ import annotations

import random
from itertools import count

import pytest

from lwcc.compiler.ir.limbs import evaluate
from lwcc.compiler.ir.limbs.calls import Buffer
from lwcc.compiler.ir.limbs.form import Cursor, Function, Imm, Kind, Loop, LoopPhi, Step, steps
from lwcc.compiler.limbs.pending_rotations import count_uses, leave_rotations_pending

DATA, KEYS = Cursor("data"), Cursor("keys")
BINARY = (Kind.XOR, Kind.XOR, Kind.AND, Kind.OR, Kind.ANDN, Kind.ORN, Kind.ADD, Kind.SUB, Kind.ROTR_BY)


def holds_byte(kind, constant):
    return constant < 256 * (constant & -constant)


class Writer:
    def __init__(self, bits=32):
        self.bits, self.code, self.fresh = bits, [], count()

    def __call__(self, kind, *args, **details):
        self.code.append(Step(kind, (next(self.fresh),), args, **details))
        return self.code[-1].results[0]

    def rotl(self, value, amount):
        return self(Kind.ROTL, value, amount=amount)

    def key(self):
        return self(Kind.LOAD, size=self.bits // 8, cursor=KEYS, stride=self.bits // 8)

    def loop(self, state, one_round, trips=3):
        outer, self.code = self.code, []
        variables, finals = ([next(self.fresh) for _ in state] for _ in range(2))
        carried = tuple(map(LoopPhi, variables, state, one_round(self, *variables), finals))
        self.code = [*outer, Loop(carried, tuple(self.code), trips)]
        return finals

    def whole(self, width, work):
        size = self.bits // 8
        state = work([self(Kind.LOAD, size=size, cursor=DATA, offset=size * i) for i in range(width)])
        stores = [Step(Kind.STORE, (), (v,), offset=size * i, size=size, cursor=DATA) for i, v in enumerate(state)]
        return (*self.code, *stores)


def output(body, bits):
    data, keys = (Buffer(bytearray(random.Random(size).randbytes(size))) for size in (32, 4096))
    evaluate.call({"f": Function("f", "f", (DATA, KEYS), body)}, "f", [data, keys], bits)
    return data.content


def real_rotations(block):
    """Those that are not the one rotated operand of one operation."""
    uses, rotations = count_uses(block), {step.results[0] for step in steps(block) if step.kind is Kind.ROTL}
    free = set()
    for step in steps(block):
        if step.kind in (*BINARY[:-1], Kind.NOT):
            free.update([arg for arg in step.args if arg in rotations and uses[arg] == 1][-1:])
    return len(rotations - free)


def random_steps(dice, w, state, depth):
    state, bits = list(state), w.bits
    for _ in range(dice.choice([3, 12, 30])):
        a, b = dice.choice(state), dice.choice([*state, *state, Imm(dice.getrandbits(dice.choice([4, 8, bits])))])
        start = dice.randrange(bits)
        size, roll = dice.randint(1, bits - start), dice.randrange(12)
        if roll == 0 and depth < 2:
            state[1:] = w.loop(state[1:], lambda w, *inner: random_steps(dice, w, [state[0], *inner], depth + 1)[1:])
        elif roll < 5:
            state[dice.randrange(len(state))] = w.rotl(a, dice.randrange(1, bits))
        elif roll < 10:
            state[dice.randrange(len(state))] = w(dice.choice(BINARY), *dice.sample([a, b], 2))
        else:
            kind = dice.choice([Kind.NOT, Kind.SHL, Kind.SHR, Kind.SPREAD, Kind.EXTRACT, Kind.INSERT, Kind.COPY])
            details = {"amount": start or 1, "size": min(size, bits - 1), "offset": dice.randint(0, bits - size)}
            value = w(kind, *[a, b][: 1 + (kind is Kind.INSERT)], **({} if kind is Kind.COPY else details))
            state[dice.randrange(len(state))] = w(Kind.XOR, value, dice.choice([w.key(), *state]))
    return state


@pytest.mark.parametrize("bits", [16, 32])
def test_random_code_keeps_its_meaning(bits):
    for seed in range(100):
        dice, w = random.Random(seed), Writer(bits)
        body = w.whole(dice.randint(2, 5), lambda state, dice=dice, w=w: random_steps(dice, w, state, 0))
        assert output(leave_rotations_pending(body, bits, holds_byte, for_size=seed % 2), bits) == output(body, bits), (
            seed
        )


def add_rotate_xor(w, x, y):
    x = w(Kind.XOR, w(Kind.ADD, w.rotl(x, 25), y), w.key())
    return x, w(Kind.XOR, w.rotl(y, 2), x)


def its_inverse(w, x, y):
    y = w.rotl(w(Kind.XOR, y, x), 30)
    return w.rotl(w(Kind.SUB, w(Kind.XOR, x, w.key()), y), 7), y


def and_of_rotations(w, x, y):
    mixed = w(Kind.XOR, w(Kind.AND, w.rotl(x, 3), w.rotl(x, 11)), w.rotl(x, 5))
    return w(Kind.XOR, w(Kind.XOR, y, mixed), w.key()), x


def rotated_sums(w, x, y):
    x = w(Kind.ADD, x, y)
    y = w(Kind.XOR, w.rotl(y, 9), x)
    return w.rotl(x, 14), y


def rotated_rows(w, x, y):
    x, y = w(Kind.XOR, x, w.key()), w(Kind.XOR, y, w.key())
    return w.rotl(w(Kind.ANDN, x, y), 1), w.rotl(w(Kind.NOT, w(Kind.OR, x, y)), 12)


@pytest.mark.parametrize("one_round", [add_rotate_xor, its_inverse, and_of_rotations, rotated_sums, rotated_rows])
def test_rounds_need_no_real_rotation(one_round):
    w = Writer()
    body = w.whole(2, lambda state: w.loop(state, one_round, trips=20))
    rewritten = leave_rotations_pending(body, 32, holds_byte)
    assert output(rewritten, 32) == output(body, 32)
    assert [real_rotations(item.body) for item in rewritten if isinstance(item, Loop)] == [0]

    smallest = leave_rotations_pending(body, 32, holds_byte, for_size=True)
    assert output(smallest, 32) == output(body, 32)
    assert real_rotations(smallest) <= 2

    def unrolled(state):
        for _ in range(10):
            state = one_round(w, *state)
        return state

    w = Writer()
    assert real_rotations(leave_rotations_pending(w.whole(2, unrolled), 32, holds_byte)) <= 2  # for the stores
