"""Recognising a binary matrix as a matrix over GF(2^n), and multiplying cells by x."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from lwcc.compiler.ir.limbs.form import Imm, Kind, Operand, Value
from lwcc.compiler.limbs.emitter import Emitter


@dataclass(frozen=True)
class FieldMatrix:
    """The sum over d of x^d times `powers[d]`, each a binary matrix that only adds whole cells."""

    cell_bits: int
    reduction: int  # what x^cell_bits comes to
    powers: tuple[tuple[int, ...], ...]

    def times_x(self, emitter: Emitter, limb: Operand, starts: int) -> Value:
        """Each cell of the limb; `starts` marks their lowest bits."""
        top = self.cell_bits - 1
        if self.cell_bits == emitter.bits:
            carried = emitter.op(Kind.AND, emitter.op(Kind.SPREAD, limb, amount=top), Imm(self.reduction))
            return emitter.op(Kind.XOR, emitter.op(Kind.SHL, limb, amount=1), carried)
        tops = emitter.op(Kind.AND, limb, Imm(starts << top))
        (filled,) = emitter.word(Kind.SUB, [tops], [emitter.op(Kind.SHR, tops, amount=top)])
        if self.reduction >> top:
            filled = emitter.op(Kind.OR, filled, tops)
        shifted = emitter.op(Kind.SHL, emitter.op(Kind.AND, limb, Imm((starts << top) - starts)), amount=1)
        return emitter.op(Kind.XOR, shifted, emitter.op(Kind.AND, filled, Imm(starts * self.reduction)))


@cache
def as_field_matrix(matrix: tuple[int, ...], width: int) -> FieldMatrix | None:
    for cell in (4, 8):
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
