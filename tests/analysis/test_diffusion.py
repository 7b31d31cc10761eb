"""Rounds to full diffusion."""

import random

import pytest

from lwcc.analysis.explore.security_tasks import Design
from lwcc.analysis.security.diffusion import _sliced, _transposed, full_diffusion
from lwcc.compiler.ir.graph.evaluate import compute
from lwcc.compiler.ir.graph.form import Node, Op, Table
from lwcc.dsl.load import read


def diffusion(spec, **settings):
    design = Design(read(spec), settings, "rounds")
    figure = full_diffusion(design.reduced, design.rounds())
    return figure.value, figure.status


@pytest.mark.parametrize(
    ("instance", "rounds"), [("aes128", 2), ("present80", 3), ("rectangle128", 4), ("twine80", 8), ("idea", 1)]
)
def test_the_designers_figures(instance, rounds):
    assert diffusion(instance) == (rounds, "optimal")


def test_a_carry_too_long_to_happen_does_not_count():
    rounds, status = diffusion("speck64_128", beta="1")  # whose wires would allow 3 rounds
    assert status == "bound" and rounds > 3


def test_a_cipher_that_never_diffuses(tmp_path):
    assert diffusion("rectangle128", rot1="0", rot2="0", rot3="0") == (None, "optimal")
    linear = "for r in 0..rounds { x ^= (x <<< 1) ^ (x <<< 2) ^ key }\n return x"  # wired throughout, but it cancels
    (tmp_path / "sums.lwc").write_text(
        f"cipher sums\nparam rounds = 9\nencrypt(x: u8 big, key: u8 big) {{\n{linear}\n}}"
    )
    assert diffusion(tmp_path / "sums.lwc") == (None, "bound")


@pytest.mark.parametrize("op", [each for each in Op if each is not Op.PRODUCT])  # which no round holds
def test_many_samples_at_once_are_the_interpreter_s(op):
    dice = random.Random(0)
    node = Node(op, (), (0,) * 4, None, Table(4, 4, tuple(dice.sample(range(16), 16))), (3, 6, 13, 8))
    first, last = ([dice.randrange(16) for _ in range(100)] for _ in range(2))
    results = _sliced(node, _transposed(first, 4), _transposed(last, 4), (1 << 100) - 1)
    assert _transposed(results, 100) == [
        compute(op, p, 4, node.table, node.matrix) for p in zip(first, last, strict=True)
    ]
