"""Layouts for code without tables, each on a cipher that needs it. `compile` checks the results."""

import random

import pytest
from limb_target import library_for
from random_specs import loaded

import lwcc
from lwcc.compiler import _native

BOXES = [random.Random(seed).sample(range(16), 16) for seed in range(8)]


def encryption(text, arch="armv7m"):
    options = lwcc.Options(arch=arch, opt="speed", no_tables=True, emit=["encrypt"], effort=0.2)
    return lwcc.compile(lwcc.Cipher(loaded(text)), options)


@pytest.mark.parametrize("arch", ["msp430", "armv7m", "rv32"])
def test_unlike_s_boxes_share_one_circuit(arch):
    text = f"""
        const S = {BOXES} as u4[8][16]
        encrypt(x: u32[2] little, key: u32[8] little) {{
            for k in key {{
                let cells = (x[0] + k) as u4[8]
                x = [x[1] ^ (([S[i][cells[i]] for i in 0..8] as u32) <<< 7), x[0]]
            }}
            return x
        }}"""
    made = encryption(text, arch)
    assert "constant masks" in made.candidates[0].strategy and not made.secret_tables
    assert arch != "armv7m" or made.functions["encrypt"].cycles < 8 * 80


def test_an_order_of_cells_absorbs_the_shuffle_of_a_generalised_feistel_cipher():
    options = lwcc.Options(arch="armv7m", opt="speed", emit=["encrypt"])
    made = lwcc.compile(lwcc.load("twine80"), options)
    assert "annealed order" in made.candidates[0].strategy and made.functions["encrypt"].cycles < 36 * 33


def test_annealing_makes_a_cycle_of_cells_one_rotation():
    cycle = random.Random(0).sample(range(8), 8)
    moves = list(zip(cycle, cycle[1:] + cycle[:1], strict=True))
    prices = [0] + [1] * 7, 2, 0, 1
    cost, (order,) = _native.order_cells([(1, 0, 0, False, moves)], prices, [list(range(8))], 30_000)
    assert len({(order[to] - order[source]) % 8 for source, to in moves}) == 1
    assert sorted(order) == list(range(8)) and cost == 2


def test_a_circulant_costs_the_same_whichever_way_it_turns():
    def weight(sense):
        def slice_of(number):
            turns = [(number, sense * turn % 16) for turn in (4, 8, 12)]
            return [[(0xFFFF, [*turns, ((number - 1) % 8, 0), ((number - 1) % 8, sense * 4 % 16)])]]

        return library_for("msp430").recipes.linear([slice_of(number) for number in range(8)], 8, None)[1]

    assert max(weight(1), weight(-1)) < 1.15 * min(weight(1), weight(-1))
