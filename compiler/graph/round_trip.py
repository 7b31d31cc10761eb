"""The search for a key and a block on which one graph does not undo another.

Many inputs run at once, and then a SAT solver looks for what chance would miss. Both do a counted amount of work, so
finding nothing proves nothing.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

from lwcc.compiler.graph.bit_level import Logic, evaluate, gate_count, has_gates, in_lanes, transposed
from lwcc.compiler.ir.graph.form import Graph

_WORK, _MEMORY_BITS = 1 << 34, 1 << 29  # gates times inputs, and wires times inputs
_FEWEST_LANES, _MOST_LANES = 1 << 6, 1 << 20
_WORD_BITS = (1, 4, 8, 16, 32, 64)
_MOST_SOLVER_GATES, _PROPAGATIONS = 20_000, 1_000_000
_TRUE = 1  # a literal

Trial = tuple[int, int]  # a key and a block


class Mismatch(NamedTuple):
    key: int
    block: int
    is_common: bool  # whether most inputs show it, so that the key hardly matters


def find_mismatch(first: Graph, second: Graph, trials: Sequence[Trial] = ()) -> Mismatch | None:
    """Where `second` does not give back the block that `first` took. `trials` are the first to be tried."""
    gates = gate_count(first) + gate_count(second)
    lanes = min(_MOST_LANES, _WORK // gates, _MEMORY_BITS // max(first.bit_count, second.bit_count))
    if found := _simulate(first, second, trials, max(lanes, _FEWEST_LANES)):
        return found
    if gates <= _MOST_SOLVER_GATES and all(map(has_gates, first.nodes + second.nodes)):
        return _solve(first, second)
    return None


def _differences(first: Graph, second: Graph, logic: Logic, inputs: list[int]) -> list[int]:
    key, block = inputs[: len(first.key)], inputs[len(first.key) :]
    return list(map(logic.xor, block, evaluate(second, logic, key, evaluate(first, logic, key, block))))


def _mismatch(graph: Graph, bits: Sequence[int], is_common: bool) -> Mismatch:
    block, key = divmod(transposed(bits, 1)[0], 1 << len(graph.key))
    return Mismatch(key, block, is_common)


def _simulate(first: Graph, second: Graph, trials: Sequence[Trial], lanes: int) -> Mismatch | None:
    inputs = _inputs(len(first.key), len(first.block), trials, lanes)
    wrong = reduce(int.__or__, _differences(first, second, in_lanes(lanes), inputs))
    if not wrong:
        return None
    lane = (wrong & -wrong).bit_length() - 1
    return _mismatch(first, [wire >> lane & 1 for wire in inputs], is_common=2 * wrong.bit_count() > lanes)


def _inputs(key_bits: int, block_bits: int, trials: Sequence[Trial], lanes: int) -> list[int]:
    """The wires of the key and then of the block. The lanes that no pattern takes are random."""
    dice, width = random.Random(0), key_bits + block_bits
    listed = [*trials, *_extremes(key_bits, block_bits, lanes // 16, dice)][: lanes // 4]
    counted = min(block_bits, (lanes // 4).bit_length() - 1)
    share = lanes // (4 * len(_WORD_BITS))
    parts = [(len(listed), transposed([key | block << key_bits for key, block in listed], width))]
    parts.append((1 << counted, _counting(key_bits, block_bits, counted, dice)))
    parts += [(share, _sparse(key_bits, n, share, dice) + _sparse(block_bits, n, share, dice)) for n in _WORD_BITS]
    rest = lanes - sum(count for count, _ in parts)
    wires = [dice.getrandbits(rest) for _ in range(width)]
    for count, part in reversed(parts):
        wires = [wire << count | low for wire, low in zip(wires, part, strict=True)]
    return wires


def _extremes(key_bits: int, block_bits: int, most: int, dice: random.Random) -> list[Trial]:
    """All zeros, all ones and a random value in every pairing, and those with one bit changed."""
    keys, blocks = ((0, (1 << bits) - 1, dice.getrandbits(bits)) for bits in (key_bits, block_bits))
    pairs, width = list(product(keys, blocks)), key_bits + block_bits
    changed = [1 << at for at in dice.sample(range(width), min(width, most // len(pairs)))]
    flips = [divmod(change, 1 << block_bits) for change in (0, *changed)]
    return [(key ^ of_key, block ^ of_block) for of_key, of_block in flips for key, block in pairs]


def _counting(key_bits: int, block_bits: int, counted: int, dice: random.Random) -> list[int]:
    """One key, with every value of the block's lowest bits."""
    ones, low = 1, list[int]()
    for at in range(counted):
        low, ones = [*(wire | wire << (1 << at) for wire in low), ones << (1 << at)], ones | ones << (1 << at)
    fixed = [ones * dice.getrandbits(1) for _ in range(key_bits + block_bits - counted)]
    return fixed[:key_bits] + low + fixed[key_bits:]


def _sparse(bits: int, word_bits: int, lanes: int, dice: random.Random) -> list[int]:
    """Most words are all zeros or all ones, which makes long carries and equal words."""

    def seldom() -> int:
        return dice.getrandbits(lanes) & dice.getrandbits(lanes)

    wires, usual = [], dice.getrandbits(lanes)
    for start in range(0, bits, word_bits):
        fill, is_random = usual ^ (seldom() & dice.getrandbits(lanes)), seldom()
        wires += [fill ^ (is_random & dice.getrandbits(lanes)) for _ in range(min(word_bits, bits - start))]
    return wires


class _Clauses:
    """Gates on literals. Equal gates are one, and constants fold."""

    def __init__(self, inputs: int) -> None:
        self.clauses, self._last = [[_TRUE]], _TRUE + inputs
        self._gates: dict[tuple[str, int, int], int] = {}

    def xor(self, a: int, b: int) -> int:
        sign, (a, b) = -1 if a * b < 0 else 1, sorted((abs(a), abs(b)))
        if a in (b, _TRUE):
            return -sign * (_TRUE if a == b else b)
        if ("xor", a, b) not in self._gates:
            self._gates["xor", a, b] = out = self._last = self._last + 1
            self._gates["xor", a, out], self._gates["xor", b, out] = b, a
            self.clauses += [[-a, -b, -out], [a, b, -out], [a, -b, out], [-a, b, out]]
        return sign * self._gates["xor", a, b]

    def both(self, a: int, b: int) -> int:
        a, b = sorted((a, b), key=abs)
        if a in (-b, -_TRUE):
            return -_TRUE
        if a in (b, _TRUE):
            return b
        if ("and", a, b) not in self._gates:
            self._gates["and", a, b] = out = self._last = self._last + 1
            self.clauses += [[a, -out], [b, -out], [-a, -b, out]]
        return self._gates["and", a, b]


def _solve(first: Graph, second: Graph) -> Mismatch | None:
    from pysat.solvers import Glucose4  # late, since few specs come here

    inputs = [_TRUE + 1 + at for at in range(len(first.key) + len(first.block))]
    gates = _Clauses(len(inputs))
    differences = _differences(first, second, Logic(-_TRUE, _TRUE, gates.xor, gates.both), inputs)
    with Glucose4(bootstrap_with=[*gates.clauses, differences]) as solver:
        solver.prop_budget(_PROPAGATIONS)
        if not solver.solve_limited():
            return None
        model = set(solver.get_model())
    return _mismatch(first, [int(literal in model) for literal in inputs], is_common=False)
