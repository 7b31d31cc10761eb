"""Recognising a binary matrix as a matrix over GF(2^n)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from lwcc.compiler import tuning


@dataclass(frozen=True)
class FieldMatrix:
    """The sum over d of x^d times `powers[d]`, each a binary matrix that only adds whole cells."""

    cell_bits: int
    reduction: int  # what x^cell_bits comes to
    powers: tuple[tuple[int, ...], ...]


@cache
def as_field_matrix(matrix: tuple[int, ...], width: int) -> FieldMatrix | None:
    for cell in tuning.FIELD_CELL_BITS:
        if len(matrix) % cell == 0 == width % cell and (found := _over(matrix, width, cell)):
            return found
    return None


def _over(matrix: Sequence[int], width: int, cell: int) -> FieldMatrix | None:
    """A block multiplies by its first column if each column is x times the one before."""
    factors, reductions = {}, set()
    for row in range(0, len(matrix), cell):
        for start in range(0, width, cell):
            columns = [sum((matrix[row + i] >> start + j & 1) << i for i in range(cell)) for j in range(cell)]
            factors[row, start] = columns[0]
            for before, after in pairwise(columns):
                remainder = after ^ before << 1 & (1 << cell) - 1
                if before >> cell - 1:
                    reductions.add(remainder)
                elif remainder:
                    return None
    if len(reductions) != 1:
        return None
    powers = tuple(
        tuple(
            sum((factors[i - i % cell, start] >> degree & 1) << start + i % cell for start in range(0, width, cell))
            for i in range(len(matrix))
        )
        for degree in range(max(factors.values()).bit_length())
    )
    return FieldMatrix(cell, reductions.pop(), powers)
