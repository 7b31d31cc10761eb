"""A product in GF(2^n) with a key, by Horner's rule over the block: a bit at a time, or a byte through two tables."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from lwcc.compiler.encode.library import Library
from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.form import ZERO, Op
from lwcc.compiler.ir.limbs.form import Cursor, Imm, Kind, Operand, Step
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.modes.messages.fields import Field
from lwcc.compiler.modes.messages.segments import on_limbs

_ENTRIES = 16  # in a table, which is for half a byte
_MOST_TABLED_BYTES = 16  # of an entry, so that its offset fits in a byte

Word = Sequence[Operand]


class CarrylessProduct:
    """Its round keys are the key as it is, or its multiples by each low and each high half of a byte."""

    def __init__(self, field: Field, library: Library, wants_tables: bool) -> None:
        self.field, self.library, self.bits = field, library, library.prices.bits
        self.bytes, self.word = field.bits // 8, self.bits // 8
        fits = self.bytes in (8, _MOST_TABLED_BYTES) and field.remainder.bit_length() + 8 <= field.bits
        self.has_secret_table = wants_tables and fits
        self.keys_bytes = self.bytes * (2 * _ENTRIES if self.has_secret_table else 1)
        self.description = "tables of the key's multiples" if self.has_secret_table else "1 bit at a time"
        self._offsets = range(0, self.bytes, self.word)

    def schedule(self, emitter: Emitter, keys: Cursor, key: Cursor) -> None:
        if not self.has_secret_table:
            emitter.copy(keys, key, self.bytes)
            return
        emitter.note = "the key times each power of x in a byte"
        multiple: Word = [emitter.load(key, at, self.word) for at in self._offsets]
        for power in range(8):
            multiple = self._times_x(emitter, multiple) if power else multiple
            half, bit = divmod(7 - power if self.field.is_reflected else power, 4)
            self._store(emitter, keys, (half * _ENTRIES + (1 << bit)) * self.bytes, multiple)
        emitter.note = "the sums of those"
        emitter.repeat(2, (), partial(self._filled, emitter, keys), "table")

    def _filled(self, emitter: Emitter, table: Cursor, _: Word) -> Word:
        """A limb of every entry at a time, in the order of a Gray code."""

        def column(_: Word) -> Word:
            terms = [emitter.load(table, self.bytes << bit, self.word) for bit in range(4)]
            total: Operand = Imm(0)
            emitter.store(table, 0, self.word, total)
            for step in range(1, _ENTRIES):
                term, index = terms[(step & -step).bit_length() - 1], step ^ step >> 1
                total = emitter.op(Kind.XOR, total, term) if step > 1 else term
                if index & index - 1:
                    emitter.store(table, index * self.bytes, self.word, total)
            emitter.advance(table, self.word)
            return ()

        emitter.repeat(len(self._offsets), (), column, "column")
        emitter.advance(table, (_ENTRIES - 1) * self.bytes)
        return ()

    def apply(self, emitter: Emitter, block: Cursor, keys: Cursor) -> None:
        is_reflected, size = self.field.is_reflected, 1 if self.has_secret_table else self.word

        def one_bit(state: Word) -> Word:
            total, mask = state[:-1], emitter.op(Kind.SPREAD, state[-1], amount=0 if is_reflected else self.bits - 1)
            rest = emitter.op(Kind.SHR if is_reflected else Kind.SHL, state[-1], amount=1)
            return [*self._added(emitter, self._times_x(emitter, total), keys, mask), rest]

        def one_piece(total: Word) -> Word:
            emitter.advance(block, 0 if is_reflected else -size)
            piece = emitter.load(block, 0, size)
            emitter.advance(block, size if is_reflected else 0)
            if self.has_secret_table:
                return self._one_byte(emitter, total, piece, keys)
            return emitter.repeat(self.bits, [*total, piece], one_bit, "bit")[:-1]

        emitter.note = "multiply, from the highest power down"
        emitter.advance(block, 0 if is_reflected else self.bytes)
        total = emitter.repeat(self.bytes // size, [Imm(0)] * len(self._offsets), one_piece, "digit")
        emitter.advance(block, -self.bytes if is_reflected else 0)
        self._store(emitter, block, 0, total)

    def _one_byte(self, emitter: Emitter, total: Word, byte: Operand, keys: Cursor) -> Word:
        total, scale = self._times_x8(emitter, total), self.bytes.bit_length() - 1
        for half in range(2):
            shift, entry = scale - 4 * half, keys._replace(name=f"entry{half}")
            moved = emitter.op(Kind.SHL if shift > 0 else Kind.SHR, byte, amount=abs(shift)) if shift else byte
            offset = emitter.op(Kind.AND, moved, Imm(_ENTRIES - 1 << scale))
            start = half * _ENTRIES * self.bytes
            emitter.add(Step(Kind.POINT, args=(offset,), cursor=entry, source=keys, offset=start))
            total = self._added(emitter, total, entry, None)
        return total

    def _added(self, emitter: Emitter, total: Word, cursor: Cursor, mask: Operand | None) -> Word:
        sums = []
        for limb, at in zip(total, self._offsets, strict=True):
            term = emitter.load(cursor, at, self.word)
            sums.append(emitter.op(Kind.XOR, limb, term if mask is None else emitter.op(Kind.AND, term, mask)))
        return sums

    def _store(self, emitter: Emitter, cursor: Cursor, offset: int, value: Word) -> None:
        for limb, at in zip(value, self._offsets, strict=True):
            emitter.store(cursor, offset + at, self.word, limb)

    def _times_x(self, emitter: Emitter, value: Word) -> Word:
        size, is_reflected = self.field.bits, self.field.is_reflected
        top = emitter.op(Kind.SPREAD, value[0 if is_reflected else -1], amount=0 if is_reflected else self.bits - 1)
        remainder = int(f"{self.field.remainder:0{size}b}"[::-1], 2) if is_reflected else self.field.remainder
        parts = (remainder >> 8 * at & emitter.ones for at in self._offsets)
        return [
            emitter.op(Kind.XOR, limb, emitter.op(Kind.AND, top, Imm(part))) if part else limb
            for limb, part in zip(
                emitter.word(Kind.SHR if is_reflected else Kind.SHL, value, amount=1), parts, strict=True
            )
        ]

    def _times_x8(self, emitter: Emitter, value: Word) -> Word:
        size, way, remainder = self.field.bits, -1 if self.field.is_reflected else 1, self.field.remainder
        builder = Builder(0, size)
        powers, width = builder.block[::way], -(-(remainder.bit_length() + 7) // self.bits) * self.bits
        total = (ZERO,) * 8 + powers[:-8]
        for at in (at for at in range(size) if remainder >> at & 1):
            term = ((ZERO,) * at + powers[-8:] + (ZERO,) * width)[:width]
            total = builder.apply(Op.XOR, total[:width][::way], term[::way])[::way] + total[width:]
        return on_limbs(emitter, builder.finish(total[::way]), value, self.library)
