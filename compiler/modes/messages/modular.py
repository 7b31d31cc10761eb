"""A product of integers modulo 2^k - c, by Horner's rule over the digits of the key.

A digit is as wide as the multiplier whose time is fixed allows: a limb, half of one, or one bit without any.
"""

from __future__ import annotations

from collections.abc import Sequence

from lwcc.compiler.encode.library import Library
from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.form import ZERO, Graph, Op, Wires, constant
from lwcc.compiler.ir.limbs.form import Cursor, Imm, Kind, Operand
from lwcc.compiler.ir.mode.moduli import Modulus
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.modes.messages.segments import on_limbs

_ZERO = Imm(0)

Word = Sequence[Operand]


class ModularProduct:
    """The table of round keys is the key as it is."""

    def __init__(self, graph: Graph, modulus: Modulus, library: Library, is_small: bool) -> None:
        self.modulus, self.library, self.bits = modulus, library, library.prices.bits
        self.block_bits, self.key_bytes = len(graph.block), len(graph.key) // 8
        has = library.prices.has
        digit = self.bits if has(Kind.MUL_WIDE) else self.bits // 2 if has(Kind.MUL) else 1
        self.digit = 1 if is_small else digit
        while 8 * self.key_bytes % self.digit:
            self.digit //= 2
        self.keys_bytes = self.key_bytes + -self.key_bytes % (self.bits // 8)
        self.description = f"{self.digit} bit{'s' * (self.digit > 1)} at a time"
        self.has_secret_table = False

    def schedule(self, emitter: Emitter, keys: Cursor, key: Cursor) -> None:
        emitter.copy(keys, key, self.keys_bytes)

    def apply(self, emitter: Emitter, block: Cursor, keys: Cursor) -> None:
        """Between digits the total is below 2^k + 2^(k - 8), which is less than twice the modulus."""
        bits, size = self.bits, max(1, self.digit // 8)
        count = self._limbs(self.modulus.bits + 1)

        def one_digit(total: Word, digit: Operand) -> Word:
            wide = [
                *total,
                *[_ZERO] * (self._limbs(max(self.block_bits, self.modulus.bits + 1) + self.digit + 1) - count),
            ]
            add = self._by_bit if self.digit == 1 else self._by_limb if self.digit == bits else self._by_half
            return self._folded(emitter, add(emitter, wide, digit, block))

        def one_bit(state: Word) -> Word:
            total = one_digit(state[:-1], emitter.op(Kind.SPREAD, state[-1], amount=7))
            return [*total, emitter.op(Kind.SHL, state[-1], amount=1)]

        def one_piece(total: Word) -> Word:
            emitter.advance(keys, -size)
            piece = emitter.load(keys, 0, size)
            return (
                emitter.repeat(8, [*total, piece], one_bit, "bit")[:-1] if self.digit == 1 else one_digit(total, piece)
            )

        emitter.note = "multiply, from the highest digit down"
        emitter.advance(keys, self.key_bytes)
        total = emitter.repeat(self.key_bytes // size, [_ZERO] * count, one_piece, "digit")
        emitter.note = "take the modulus off if that leaves enough"
        reduced = [*self._reduced(emitter, total), _ZERO, _ZERO]
        for at in range(self._limbs(self.block_bits)):
            emitter.store(block, at * bits // 8, bits // 8, reduced[at])

    def _limbs(self, bits: int) -> int:
        return -(-bits // self.bits)

    def _pieces(self, emitter: Emitter, block: Cursor, size: int, first: int = 0) -> list[Operand]:
        """`size` bytes from each limb of the first factor. What follows the factor in its last limb may be anything."""
        end = self.block_bits // 8
        return [self._piece(emitter, block, at, min(size, end - at)) for at in range(first, end, self.bits // 8)]

    def _piece(self, emitter: Emitter, block: Cursor, at: int, size: int) -> Operand:
        if size & size - 1:
            return emitter.op(Kind.AND, emitter.load(block, at, size + 1), Imm((1 << 8 * size) - 1))
        return emitter.load(block, at, size)

    def _added(self, emitter: Emitter, total: Word, addend: Word) -> Word:
        return emitter.word(Kind.ADD, total, [*addend, *[_ZERO] * (len(total) - len(addend))])

    def _by_bit(self, emitter: Emitter, total: Word, mask: Operand, block: Cursor) -> Word:
        doubled = emitter.word(Kind.SHL, total, amount=1)
        pieces = self._pieces(emitter, block, self.bits // 8)
        return self._added(emitter, doubled, emitter.each(Kind.AND, pieces, [mask] * len(pieces)))

    def _by_half(self, emitter: Emitter, total: Word, digit: Operand, block: Cursor) -> Word:
        """A product of two halves fits in a limb."""
        half = self.bits // 16

        def products(first: int) -> Word:
            return [emitter.op(Kind.MUL, piece, digit) for piece in self._pieces(emitter, block, half, first)]

        shifted = emitter.word(Kind.SHL, self._added(emitter, total, products(half)), amount=self.bits // 2)
        return self._added(emitter, shifted, products(0))

    def _by_limb(self, emitter: Emitter, total: Word, digit: Operand, block: Cursor) -> Word:
        size, end, shifted = self.bits // 8, self.block_bits // 8, [_ZERO, *total[:-1]]
        carry: Operand = _ZERO
        sums = list[Operand]()
        for at, limb in zip(range(0, end, size), shifted, strict=False):
            factor = self._piece(emitter, block, at, min(size, end - at))
            part = emitter.wide_product(factor, digit)
            low, carry = emitter.word(Kind.ADD, emitter.word(Kind.ADD, part, [limb, _ZERO]), [carry, _ZERO])
            sums.append(low)
        return [*sums, *self._added(emitter, shifted[len(sums) :], [carry])]

    def _folded(self, emitter: Emitter, total: Word) -> Word:
        """2^k is c."""
        (k, excess), builder = self.modulus, Builder(0, len(total) * self.bits)
        top = builder.block[k : max(self.block_bits, k + 1) + self.digit + 1]
        width = self._limbs(len(top) + excess.bit_length()) * self.bits
        terms = [_widened((ZERO,) * at + top, width) for at in range(excess.bit_length()) if excess >> at & 1]
        times = terms[0]
        for term in terms[1:]:
            times = builder.apply(Op.ADD, times, term)
        width = self._limbs(k + 1) * self.bits
        folded = builder.apply(Op.ADD, _widened(builder.block[:k], width), _widened(times, width))
        return on_limbs(emitter, builder.finish(folded), total, self.library)

    def _reduced(self, emitter: Emitter, total: Word) -> Word:
        """The total has reached the modulus if adding c takes it to 2^k. Then c is added for good, and 2^k dropped."""
        (k, excess), builder = self.modulus, Builder(0, len(total) * self.bits)
        addend = constant(excess, len(builder.block))
        is_over = builder.apply(Op.ADD, builder.block, addend)[k]
        result = builder.apply(Op.ADD, builder.block, tuple(is_over if bit else ZERO for bit in addend))
        return on_limbs(emitter, builder.finish(_widened(result[:k], len(result))), total, self.library)


def _widened(wires: Wires, width: int) -> Wires:
    return wires + (ZERO,) * (width - len(wires))
