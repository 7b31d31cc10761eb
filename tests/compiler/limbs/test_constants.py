"""Loops whose constants differ from trip to trip."""

import random

import pytest
from limb_target import real_target, run_kernel

from lwcc.compiler.encode.library import Library
from lwcc.compiler.ir.limbs.form import Imm, Kind, Space, tables_of
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.prices import Prices
from lwcc.compiler.limbs.reroll import Roller, Rolling

TRIPS = 40
DICE = random.Random(0)
WORDS = [DICE.getrandbits(32) for _ in range(TRIPS)]


@pytest.fixture
def library():
    target = real_target("armv7m")
    return Library(Prices(target.traits, target.price, 3), "toy", Space.FLASH, 0.01)


def tables_after_rolling(library, columns, adds_to_key=False):
    emitter = Emitter(32)
    state, key = inputs = emitter.fresh(2)
    for row in zip(*columns, strict=True):
        for turn, constant in enumerate(row, 1):
            term = emitter.op(Kind.ADD, key, Imm(constant)) if adds_to_key else Imm(constant)
            state = emitter.op(Kind.ADD, emitter.op(Kind.ROTL, emitter.op(Kind.XOR, state, term), amount=turn), key)
    kernel = Kernel(inputs, tuple(emitter.items), (state,))
    rolled = Roller(kernel, library.prices, library.constants).finished(Rolling(1))
    assert len(rolled.body) < TRIPS
    assert run_kernel(rolled, 32, WORDS[:2]) == run_kernel(kernel, 32, WORDS[:2])
    return tables_of(rolled.body)


@pytest.mark.parametrize(
    ("columns", "row_bytes"),
    [
        ([WORDS], 4),
        ([[word & 0x3F000 | 0x80000001 for word in WORDS]], 1),
        ([[word & 0x700070 | 0x30005 for word in WORDS]], 1),
        ([WORDS, [word ^ 0x1234567 for word in WORDS]], 4),
        ([WORDS, [(word << 3 | word >> 29) & 0xFFFFFFFF for word in WORDS]], 4),
    ],
)
def test_a_table_holds_only_what_cannot_be_derived(library, columns, row_bytes):
    (table,) = tables_after_rolling(library, columns)
    assert len(table.content) <= TRIPS * row_bytes


def test_the_opposite_direction_reads_the_same_table_backwards(library):
    assert tables_after_rolling(library, [WORDS]) == tables_after_rolling(library, [WORDS[::-1]])


def test_a_counter_that_is_added_to_the_key_needs_no_table(library):
    columns = [[step * trip for trip in range(1, TRIPS)] for step in (193, 165, 81, 197)]
    assert not tables_after_rolling(library, columns, adds_to_key=True)
