"""Expanding the MACRO steps that read a whole table of constants in order, so that no address is secret.

Each adds up the rows that a secret selects. A row has one limb for each result.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lwcc.compiler.ir.limbs.form import Cursor, Imm, Kind, Operand, Space, Step
from lwcc.compiler.limbs.emitter import Emitter

MATRIX, TABLE = "matrix", "table"
_MOST_TRIPS = 128  # of one loop

Word = Sequence[Operand]


class Scan:
    def __init__(self, step: Step, emitter: Emitter) -> None:
        self.step, self.emitter, self.count = step, emitter, len(step.results)
        self.rows = Cursor("rows", Space.FLASH, emitter.bits // 8)

    def expand(self) -> Word:
        self.emitter.add(Step(Kind.POINT, cursor=self.rows, data=self.step.data))
        return (self._matrix() if self.step.symbol == MATRIX else self._table())[: self.count]

    def _matrix(self) -> Word:
        """A row for each bit of the operand: its limbs from the lowest, and their bits from the highest."""
        emitter, count = self.emitter, self.count

        def one_bit(state: Word) -> Word:
            return [*self._add_row(state[:count], state[count]), emitter.op(Kind.SHL, state[count], amount=1)]

        def one_limb(state: Word) -> Word:
            total = emitter.repeat(emitter.bits, state[: count + 1], one_bit, "column")
            return [*total[:count], *state[count + 1 :], Imm(0)]

        return emitter.repeat(len(self.step.args), [*[Imm(0)] * count, *self.step.args], one_limb, "columns")

    def _table(self) -> Word:
        """A row is the XOR of an entry and the one before. The complement of the index counts up, and is negative
        until its own row has passed."""
        emitter, count = self.emitter, self.count
        one = [Imm(1), *[Imm(0)] * (len(self.step.args) - 1)]

        def one_row(state: Word) -> Word:
            return [*self._add_row(state[:count], state[-1]), *emitter.word(Kind.ADD, state[count:], one)]

        def rows(trips: int) -> Callable[[Word], Word]:
            if trips <= _MOST_TRIPS:
                return lambda state: emitter.repeat(trips, state, one_row, "entry")
            return lambda state: emitter.repeat(trips // _MOST_TRIPS, state, rows(_MOST_TRIPS), "entries")

        return rows(1 << self.step.size)([*[Imm(0)] * count, *(emitter.op(Kind.NOT, arg) for arg in self.step.args)])

    def _add_row(self, total: Word, chooser: Operand) -> Word:
        """If the chooser's highest bit is set."""
        emitter, size = self.emitter, self.emitter.bits // 8
        mask = emitter.op(Kind.SPREAD, chooser, amount=emitter.bits - 1)
        added = [
            emitter.op(Kind.XOR, limb, emitter.op(Kind.AND, emitter.load(self.rows, at * size, size), mask))
            for at, limb in enumerate(total)
        ]
        emitter.advance(self.rows, size * len(total))
        return added
