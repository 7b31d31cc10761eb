"""The recipes for shifts compute the right thing in every style, at no more than the known best prices."""

from __future__ import annotations

import itertools
import random

import pytest

from lwcc.backends.avr.draft import Recipe, Style
from lwcc.backends.avr.opcodes import AvrCpu
from lwcc.backends.avr.recipes import recipe_for
from lwcc.compiler.ir.limbs.evaluate import compute
from lwcc.compiler.ir.limbs.form import Cursor, Imm, Kind, Space, Step

STYLES = [Style(byte_cycles, multiplies, False) for byte_cycles in (0.01, 1000) for multiplies in (True, False)]


def run(recipe: Recipe, inputs: list[int]) -> list[int | None]:
    cpu, values = AvrCpu(range(0), seed=sum(inputs)), dict(enumerate(inputs))
    for opcode, defs, uses, immediates in recipe.actions:
        results = opcode.meaning(cpu, *(u.value if isinstance(u, Imm) else values[u] for u in uses), *immediates)
        values |= {
            local: value & 0xFF
            for local, value in zip(defs, results if len(defs) > 1 else [results] * len(defs), strict=True)
        }
    return [out.value if isinstance(out, Imm) else values.get(out) for out in recipe.outputs]


def whole(kind: Kind, limbs: int, amount: int = 0) -> Step:
    return Step(kind, tuple(range(100, 100 + limbs)), tuple(range(limbs)), amount)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("kind", [Kind.ROTL, Kind.SHL, Kind.SHR])
def test_shifts(kind, style):
    dice = random.Random(1)
    for limbs, amount, clean, gaps in itertools.product((1, 2, 3, 4, 6), range(1, 8), (True, False), (0, 0.3, 0.3)):
        results = tuple(None if dice.random() < gaps else at for at in range(limbs))
        args = tuple(Imm(dice.choice([0, 0xB5])) if dice.random() < gaps else at for at in range(limbs))
        step = Step(kind, results, args, amount, clean=clean)
        recipe, inputs = recipe_for(step, args, style)
        defined = [0xFF] * limbs
        if not clean and kind is not Kind.ROTL:
            defined[0 if kind is Kind.SHL else -1] = 0xFF & (0xFF << amount if kind is Kind.SHL else 0xFF >> amount)
        for _ in range(6):
            word = [arg.value if isinstance(arg, Imm) else dice.randrange(256) for arg in args]
            got, wanted = run(recipe, [word[at] for at in inputs]), compute(step, word, 8)
            assert all((got[at] ^ wanted[at]) & defined[at] == 0 for at in results if at is not None), step


@pytest.mark.parametrize(
    ("limbs", "ceilings"),
    [(1, [2, 4, 4, 1, 3, 4, 3]), (2, [3, 6, 7, 7, 7, 7, 4]), (4, [5, 10, 14, 14, 14, 11, 6])],
)
def test_rotation_prices(target, limbs, ceilings):
    for amount, ceiling in enumerate(ceilings, 1):
        assert target.price(whole(Kind.ROTL, limbs, amount)).cycles <= ceiling


def test_nothing_is_paid_for_neutral_constants_or_unread_results(target):
    assert target.price(Step(Kind.XOR, (1,), (0, Imm(0)))) == (0, 0)
    assert target.price(Step(Kind.AND, (1,), (Imm(0xFF), 0))) == (0, 0)
    assert target.price(Step(Kind.XOR, (1,), (0, Imm(0xFF)))) == (1, 2)
    assert target.price(Step(Kind.ADD, (4, 5, None), (0, 1, 2, Imm(0), 3, 3))) == (1, 2)
    assert target.price(Step(Kind.ROTL, (None, 4, None, None), (0, 1, 2, 3), amount=1)) == (2, 4)


def test_only_real_addressing_modes_have_a_price(target):
    def has_price(space: Space, offset: int, stride: int) -> bool:
        step = Step(Kind.LOAD, (0,), offset=offset, size=1, cursor=Cursor("keys", space), stride=stride)
        return target.price(step) is not None

    modes = [(0, 0), (0, 1), (0, -1), (63, 0), (64, 0), (-1, 0)]
    assert [has_price(Space.RAM, *mode) for mode in modes] == [True, True, True, True, False, False]
    assert [has_price(Space.FLASH, *mode) for mode in modes] == [True, True, False, False, False, False]
