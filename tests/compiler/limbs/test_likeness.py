from dataclasses import replace

import pytest

from lwcc.compiler.ir.limbs.form import Cursor, Function, Imm, Kind
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.limbs.likeness import likeness

DATA = Cursor("data")


def function(first_value=0, note="", trips=3, amount=1, constant=5, offset=0, crossed=False):
    emitter = Emitter(8, first_value)
    emitter.note = note

    def trip(state):
        a, b = state[::-1] if crossed else state
        return [emitter.op(Kind.ROTL, a, amount=amount), emitter.op(Kind.XOR, b, Imm(constant))]

    for at, limb in enumerate(emitter.repeat(trips, [emitter.load(DATA, at, 1) for at in (0, 1)], trip, "round")):
        emitter.store(DATA, offset + at, 1, limb)
    return Function("f", "f", (DATA,), emitter.take(0))


def test_numbers_and_notes_make_no_difference():
    assert likeness(function(first_value=40, note="other")) == likeness(function())


@pytest.mark.parametrize("change", [{"trips": 4}, {"amount": 2}, {"constant": 6}, {"offset": 1}, {"crossed": True}])
def test_all_else_does(change):
    assert likeness(function(**change)) != likeness(function())


def test_so_does_the_symbol():
    assert likeness(replace(function(), symbol="g")) != likeness(function())
