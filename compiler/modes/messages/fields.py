"""Finding that a function of a block and a key is their product in GF(2^n), however it is spelled."""

from __future__ import annotations

import random
from collections.abc import Sequence
from functools import reduce
from operator import xor
from typing import NamedTuple

from lwcc.compiler.ir.graph.form import ONE, ZERO, Graph, Op

# Two maps of degree 2 that differ do so at a quarter of all points. So these miss it with a chance below 2^-200.
_TRIALS = 512


class Field(NamedTuple):
    """In `order`, bit i is the coefficient of x^i, or of x^(n - 1 - i) if it is reflected."""

    order: tuple[int, ...]  # of the bits of the block, the key and the result alike
    is_reflected: bool
    remainder: int  # x^n, with x^i at bit i

    @property
    def bits(self) -> int:
        return len(self.order)


def field_of(graph: Graph) -> Field | None:
    size = len(graph.block)
    if not size == len(graph.key) == len(graph.result) or not _is_quadratic(graph):
        return None
    units = [1 << at for at in range(size)]
    squares = dict(zip(units, _products(graph, units, units), strict=True))

    def squarings(unit: int) -> int:
        """That stay single bits. Only x gets through all the powers of two."""
        seen = set()
        while unit in squares and unit not in seen:
            seen.add(unit)
            unit = squares[unit]
        return len(seen)

    times_x = dict(zip(units, _products(graph, [max(units, key=squarings)] * size, units), strict=True))
    powers = [unit for unit in units if squares[unit] == unit][:1]
    while powers and powers[-1] in times_x and len(powers) <= size:
        powers.append(times_x[powers[-1]])
    if len(powers) <= size or len({*powers[:size]}) < size:
        return None
    places = [power.bit_length() - 1 for power in powers[:size]]

    def coefficients(value: int) -> int:
        return sum((value >> place & 1) << at for at, place in enumerate(places))

    dice, remainder = random.Random(size), coefficients(powers[size])
    blocks, keys = ([dice.getrandbits(size) for _ in range(_TRIALS)] for _ in range(2))
    for block, key, result in zip(blocks, keys, _products(graph, blocks, keys), strict=True):
        if _product(coefficients(block), coefficients(key), size, remainder) != coefficients(result):
            return None
    is_reflected = places[1] < places[0]
    return Field(tuple(places[::-1] if is_reflected else places), is_reflected, remainder)


def _is_quadratic(graph: Graph) -> bool:
    degrees = {ZERO: 0, ONE: 0} | dict.fromkeys(graph.block + graph.key, 1)
    for node in graph.nodes:
        operands = [[degrees[bit] for bit in wires] for wires in node.operands]
        if node.op is Op.LINEAR:
            degrees |= dict.fromkeys(node.bits, max(operands[0]))
        elif node.op in (Op.XOR, Op.AND):
            degrees.update(zip(node.bits, map(max if node.op is Op.XOR else int.__add__, *operands), strict=True))
        else:
            return False
    return max(degrees[bit] for bit in graph.result) == 2


def _products(graph: Graph, blocks: Sequence[int], keys: Sequence[int]) -> list[int]:
    """All at once, each in its own bit of an integer."""
    size = len(graph.block)
    lanes = {ZERO: 0, ONE: (1 << len(blocks)) - 1}
    lanes.update(zip(graph.block + graph.key, _transposed(blocks, size) + _transposed(keys, size), strict=True))
    for node in graph.nodes:
        first, *others = ([lanes[bit] for bit in wires] for wires in node.operands)
        if node.op is Op.LINEAR:
            made = [reduce(xor, (lane for at, lane in enumerate(first) if row >> at & 1), 0) for row in node.matrix]
        else:
            made = [a ^ b if node.op is Op.XOR else a & b for a, b in zip(first, others[0], strict=True)]
        lanes.update(zip(node.bits, made, strict=True))
    return _transposed([lanes[bit] for bit in graph.result], len(blocks))


def _transposed(rows: Sequence[int], width: int) -> list[int]:
    return [sum((row >> column & 1) << at for at, row in enumerate(rows)) for column in range(width)]


def _product(a: int, b: int, size: int, remainder: int) -> int:
    total = 0
    for at in reversed(range(size)):
        total <<= 1
        total ^= (total >> size) * (1 << size | remainder) ^ (a >> at & 1) * b
    return total
