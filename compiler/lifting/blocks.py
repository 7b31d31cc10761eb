"""The order of a matrix's rows and columns.

A region's sums do not say where a permutation of cells ends and the matrix begins. A result takes the position of the
operand with its number, so the best order keeps each cell in its row, and gives all columns of the state one matrix.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, permutations

from lwcc.compiler.circuits.truth import set_bits
from lwcc.compiler.ir.graph.form import Bit, Wires

_MOST_CELLS_PERMUTED = 4
_OUT_OF_ROW = 0.5  # less than a diagonal


@dataclass(frozen=True, eq=False)
class Block:
    operands: Wires
    results: Wires
    terms: Mapping[Bit, frozenset[Bit]]  # of each result
    order: Mapping[Bit, int]  # of the results in the spec

    @classmethod
    def joined(cls, blocks: Sequence[Block]) -> Block:
        terms = {bit: own for block in blocks for bit, own in block.terms.items()}
        order = {bit: place for block in blocks for bit, place in block.order.items()}
        operands = sorted(chain(*(block.operands for block in blocks)))
        return cls(tuple(operands), tuple(sorted(order, key=order.__getitem__)), terms, order)

    def reordered(self, order: Mapping[Bit, int]) -> Block:
        return replace(self, results=tuple(sorted(order, key=order.__getitem__)), order=order)

    @cached_property
    def matrix(self) -> tuple[int, ...]:
        masks = {bit: 1 << at for at, bit in enumerate(self.operands)}
        return tuple(sum(map(masks.__getitem__, self.terms[bit])) for bit in self.results)


def is_circulant(matrix: Sequence[int]) -> bool:
    return _diagonals(tuple(matrix)) == matrix[0].bit_count()


def aligned(layer: Sequence[Block], cell_bits: int) -> tuple[float, Sequence[Block]]:
    """The blocks of one layer, which come in the spec's order of operands and results; and a weight to compare by."""
    width = len(layer[0].operands)
    if not cell_bits or width % cell_bits or any(len(block.operands) != width for block in layer):
        return _weight(layer), layer
    cell_bits = max(cell_bits, width // _MOST_CELLS_PERMUTED) if width <= 32 else cell_bits
    order = {bit: place for block in layer for bit, place in block.order.items()}
    operands = _in_rows(sorted(chain(*(block.operands for block in layer))), cell_bits, width)
    results = _in_rows(sorted(order, key=order.__getitem__), cell_bits, width)
    in_rows = [replace(block, operands=operands(block.operands), results=results(block.results)) for block in layer]
    best = min(layer, in_rows, key=_weight)
    if width == _MOST_CELLS_PERMUTED * cell_bits:
        matched = [_with_fewest_diagonals(block, cell_bits) for block in layer]
        if 2 * _weight(matched) < _weight(best):
            return _weight(matched) + _OUT_OF_ROW, matched
    return _weight(best), best


def _in_rows(state: Sequence[Bit], cell_bits: int, column_bits: int) -> Callable[[Wires], Wires]:
    """Sorts bits by their rows, for a state that is listed column by column."""
    rows = {bit: (at % column_bits // cell_bits, at) for at, bit in enumerate(state)}
    return lambda wires: tuple(sorted(wires, key=rows.__getitem__))


def _weight(layer: Sequence[Block]) -> int:
    return sum(map(_diagonals, {block.matrix for block in layer}))


@lru_cache(maxsize=1024)
def _diagonals(matrix: tuple[int, ...]) -> int:
    return len({(column - row) % len(matrix) for row, mask in enumerate(matrix) for column in set_bits(mask)})


def _with_fewest_diagonals(block: Block, cell_bits: int) -> Block:
    return replace(block, operands=tuple(block.operands[at] for at in _best_columns(block.matrix, cell_bits)))


@lru_cache(maxsize=64)
def _best_columns(matrix: tuple[int, ...], cell_bits: int) -> tuple[int, ...]:
    def cost(columns: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
        moved = tuple(sum((row >> old & 1) << new for new, old in enumerate(columns)) for row in matrix)
        return _diagonals(moved), moved

    cells = [range(start, start + cell_bits) for start in range(0, len(matrix), cell_bits)]
    return min((tuple(chain(*order)) for order in permutations(cells)), key=cost)
