"""A changed cipher is as good as the original: it costs only what its S-box and rotations explain."""

import random
from dataclasses import replace
from functools import cache

import pytest

import lwcc
from lwcc.backends.registry import find_device, target_for
from lwcc.compiler.circuits.circuit import cost
from lwcc.compiler.circuits.search import search_sbox
from lwcc.compiler.ir.graph.form import Table
from lwcc.compiler.ir.limbs.form import Kind, Step
from lwcc.compiler.tuning import CIRCUIT_EFFORT

ORIGINAL = {
    "S": [6, 5, 12, 10, 1, 14, 7, 9, 11, 0, 3, 13, 8, 15, 4, 2],
    "rot1": 1,
    "rot2": 12,
    "rot3": 13,
    "rounds": 25,
}
ROTATIONS = ("rot1", "rot2", "rot3")
SLICES = {"avr": 2, "msp430": 1, "armv7m": 1}  # limbs to a row
SLACK = 1.05


def rotation_cycles(target, turn):
    """Of a 16-bit row, at the target's own price."""
    limbs, amount = SLICES[target.device.arch], turn % target.traits.limb_bits
    if target.traits.free_rotations or not amount:
        return 0
    return target.price(Step(Kind.ROTL, (2, 3)[:limbs], (0, 1)[:limbs], amount)).cycles


def explained(arch, settings):
    """The cycles of one round's S-boxes and rotations."""
    target = target_for(find_device(arch))
    model = replace(target.traits.gates, slices=SLICES[arch])
    circuit = search_sbox(Table(4, 4, tuple(settings["S"])), model, CIRCUIT_EFFORT)[0]
    return cost(circuit, model) + sum(rotation_cycles(target, settings[name]) for name in ROTATIONS)


@cache
def original_cycles(arch):
    return measured(arch, ORIGINAL)


def measured(arch, settings):
    options = lwcc.Options(arch=arch, opt="speed", emit=["encrypt"], aligned=True)
    return lwcc.compile(lwcc.load("rectangle128", settings=settings), options).functions["encrypt"].cycles


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 10))])
@pytest.mark.parametrize("arch", SLICES)
def test_other_rotations_rounds_and_box(arch, seed):
    dice = random.Random(seed)
    changed = {"S": dice.sample(range(16), 16), "rounds": dice.randint(18, 31)}
    changed |= zip(ROTATIONS, dice.sample(range(1, 16), 3), strict=True)
    original = original_cycles(arch) / ORIGINAL["rounds"]
    expected = original + explained(arch, changed) - explained(arch, ORIGINAL)
    assert measured(arch, changed) / changed["rounds"] <= SLACK * expected
