"""Expanding MACRO steps: products, in constant time, from whatever multiplier the target has."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from lwcc.compiler import tuning
from lwcc.compiler.ir.limbs.form import Imm, Kind, Operand, Step
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.target import Traits

Word = Sequence[Operand]
_ZERO = Imm(0)


class Products:
    def __init__(self, emitter: Emitter, traits: Traits, unrolled: bool) -> None:
        self.emitter, self.kinds, self.bits, self.unrolled = emitter, traits.optional_kinds, traits.limb_bits, unrolled

    def expand(self, step: Step) -> Word:
        count = len(step.results)
        a, b = step.args[:count], step.args[count:]
        if step.symbol == "mul":
            return self.product(a, b, count, step.size)
        return self.modular(a, b, step.size) if step.symbol == "mulmod" else self.inverse(a, step.size)

    def repeat(self, trips: int, initial: Word, body: Callable[[Word], Word]) -> Word:
        return self.emitter.repeat(trips, initial, body, "multiply")

    def product(self, a: Word, b: Word, count: int, width: int) -> Word:
        """The low `count` limbs of a * b, where b has `width` bits."""
        if Kind.MUL in self.kinds and count == 1:
            return [self.emitter.op(Kind.MUL, a[0], b[0])]
        if count > tuning.MOST_LIMBS_WRITTEN_OUT:
            return self._limb_by_limb(a, b)
        if Kind.MUL_WIDE not in self.kinds:
            return self._shift_and_add(_widened(a, count), b, width)
        emitter, total = self.emitter, _widened([], count)
        for i, x in enumerate(a):
            for j, y in enumerate(b[: count - i]):
                part = emitter.add(Step(Kind.MUL_WIDE, args=(x, y)), 2)
                top = min(count, j + 2 if i == 0 else i + len(b) + 1)
                if i + j == 0:
                    total[:2] = part[:count]
                else:
                    total[i + j : top] = emitter.word(Kind.ADD, total[i + j : top], _widened(part, top - i - j))
        return total

    def _limb_by_limb(self, a: Word, b: Word) -> Word:
        """Horner's rule in a loop, so that the code grows only as the width does. The limbs of b wait in a queue."""
        emitter, count = self.emitter, len(a)

        def one_limb(state: Word) -> Word:
            total, factor = state[:count], state[count]
            if Kind.MUL_WIDE in self.kinds:
                carry: Operand = _ZERO
                sums = []
                for limb, shifted in zip(a, [_ZERO, *total], strict=False):
                    part = emitter.add(Step(Kind.MUL_WIDE, args=(limb, factor)), 2)
                    low, carry = emitter.word(Kind.ADD, emitter.word(Kind.ADD, part, [shifted, _ZERO]), [carry, _ZERO])
                    sums.append(low)
                total = sums
            elif Kind.MUL in self.kinds:
                total = self.repeat(2, [*total, factor], partial(self._one_half, a))[:count]
            else:
                total = self.repeat(self.bits, [*total, factor], partial(self._one_bit, a, at=self.bits - 1))[:count]
            return [*total, *state[count + 1 :], _ZERO]

        return self.repeat(count, [*_widened([], count), *reversed(b)], one_limb)[:count]

    def _one_half(self, a: Word, state: Word) -> Word:
        """Take in the upper half of the limb that follows the total. A product of two halves fits in a limb."""
        emitter, half, (*total, factor) = self.emitter, self.bits // 2, state
        upper = emitter.op(Kind.SHR, factor, amount=half)
        highs = [emitter.op(Kind.MUL, emitter.op(Kind.SHR, limb, amount=half), upper) for limb in a]
        shifted = emitter.word(Kind.SHL, emitter.word(Kind.ADD, total, highs), amount=half)
        lows = [emitter.op(Kind.MUL, emitter.op(Kind.AND, limb, Imm((1 << half) - 1)), upper) for limb in a]
        return [*emitter.word(Kind.ADD, shifted, lows), emitter.op(Kind.SHL, factor, amount=half)]

    def _one_bit(self, a: Word, state: Word, at: int) -> Word:
        """Double the total, and add `a` if this bit of the limb that follows the total is set."""
        emitter, (*total, chooser) = self.emitter, state
        mask = emitter.op(Kind.SPREAD, chooser, amount=at)
        addend = [limb if limb == _ZERO else emitter.op(Kind.AND, limb, mask) for limb in a]
        added = emitter.word(Kind.ADD, emitter.word(Kind.SHL, total, amount=1), addend)
        return [*added, emitter.op(Kind.SHL, chooser, amount=1)]

    def _shift_and_add(self, a: Word, b: Word, width: int) -> Word:
        count, one_bit = len(a), partial(self._one_bit, a)
        total: Word = _widened([], count)
        for i, limb in reversed(list(enumerate(b))):
            trips = min(self.bits, width - i * self.bits)
            state: Word = [*total, limb]
            if self.unrolled:
                for _ in range(trips):
                    state = one_bit(state, trips - 1)
            else:
                state = self.repeat(trips, state, partial(one_bit, at=trips - 1))
            total = state[:count]
        return total

    def modular(self, a: Word, b: Word, width: int) -> Word:
        """Since 2^width is -1, the product is its low half minus its high half, unless a factor stood for 2^width."""
        emitter, count = self.emitter, len(a)
        special = emitter.word(Kind.SUB, emitter.word(Kind.SUB, _widened([Imm(1)], count), a), b)
        if width < self.bits:
            assert 2 * width <= self.bits
            (whole,), keep = self.product(a, b, 1, width), Imm((1 << width) - 1)
            low, high = emitter.op(Kind.AND, whole, keep), emitter.op(Kind.SHR, whole, amount=width)
            difference = emitter.word(Kind.SUB, [low], [high])
            borrow = emitter.op(Kind.SPREAD, difference[0], amount=self.bits - 1)
            (below,) = emitter.word(Kind.SUB, [emitter.op(Kind.AND, difference[0], keep)], [Imm(1)])
            is_zero = emitter.op(Kind.SPREAD, below, amount=self.bits - 1)
        else:
            halves = self.product(a, b, 2 * count, width)
            *limbs, borrow = emitter.word(Kind.SUB, [*halves[:count], _ZERO], [*halves[count:], _ZERO])
            difference = tuple(limbs)
            is_zero = emitter.word(Kind.SUB, [emitter.total(Kind.OR, difference), _ZERO], [Imm(1), _ZERO])[1]
        usual = emitter.word(Kind.SUB, difference, [borrow] * count)
        result = emitter.each(Kind.OR, usual, emitter.each(Kind.AND, special, [is_zero] * count))
        return result if width >= self.bits else [emitter.op(Kind.AND, result[0], Imm((1 << width) - 1))]

    def inverse(self, a: Word, width: int) -> Word:
        """The power 2^width - 1, by Fermat's theorem."""
        return self.repeat(width - 1, a, lambda power: self.modular(self.modular(power, power, width), a, width))


def _widened(word: Word, count: int) -> list[Operand]:
    return [*word, *[_ZERO] * count][:count]
