"""Building one limb out of bits of others, by shifts, masks and insertions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lwcc.compiler.ir.limbs.form import Imm, Kind, Operand, Step, Value
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.limbs.prices import Prices

Place = tuple[Value, int]  # a limb, and a position in it


class Pattern(NamedTuple):
    """What a limb must hold. Positions that it does not mention may hold anything."""

    bits: tuple[tuple[int, Place], ...]  # a position, and where its bit is now
    zeros: int = 0
    ones: int = 0


class Draft(Emitter):
    """A short program on trial. It does no operation twice, and knows which bits of its inputs are zero."""

    def __init__(self, prices: Prices, zeros: Sequence[int]) -> None:
        super().__init__(prices.bits, len(zeros))
        self.prices = prices
        self.zeros = dict(enumerate(zeros))
        self._done: dict[Step, Value] = {}

    def once(self, step: Step) -> Value:
        if step not in self._done:
            (self._done[step],) = self.add(step, 1)
        return self._done[step]

    def weight(self, step: Step) -> float:
        return 0.0 if step in self._done else self.prices.weight(step._replace(results=(0,)))

    def rotate_mask(self, mask: int, turn: int) -> int:
        return (mask << turn | mask >> (self.bits - turn)) & self.ones

    def move(self, value: Value, turn: int, mask: int, quiet: int = 0) -> Value:
        """Bring the bits that a left rotation by `turn` would put under `mask` there, with zeros under `quiet`."""
        _, shift, keep = self.plan_move(value, turn, mask, quiet)
        moved = self.once(shift) if shift else value
        return moved if keep is None else self.once(Step(Kind.AND, args=(moved, keep)))

    def plan_move(self, value: Value, turn: int, mask: int, quiet: int) -> tuple[float, Step | None, Imm | None]:
        masks = (Imm(mask), Imm(self.ones & ~quiet))
        keep = min(masks, key=lambda m: self.weight(Step(Kind.AND, args=(-1, m))))
        masking = self.weight(Step(Kind.AND, args=(-1, keep)))
        plans = [
            (
                (self.weight(shift) if shift else 0) + masking * bool(noisy & quiet),
                shift,
                keep if noisy & quiet else None,
            )
            for shift, noisy in self._shifts(value, turn, mask)
        ]
        return min(plans, key=lambda plan: plan[0])

    def _shifts(self, value: Value, turn: int, mask: int) -> Iterator[tuple[Step | None, int]]:
        """Each way to do a move's shift, and the positions that may then be set."""
        noisy, low, back = self.ones & ~self.zeros.get(value, 0), (1 << turn) - 1, self.bits - turn
        if turn == 0:
            yield None, noisy
            return
        yield Step(Kind.ROTL, args=(value,), amount=turn), self.rotate_mask(noisy, turn)
        if not mask & low:
            yield Step(Kind.SHL, args=(value,), amount=turn), noisy << turn
            yield Step(Kind.SHL, args=(value,), amount=turn, clean=False), noisy << turn | low
        if not mask & ~low:
            yield Step(Kind.SHR, args=(value,), amount=back), noisy >> back
            yield Step(Kind.SHR, args=(value,), amount=back, clean=False), noisy >> back | ~low
            if self.prices.has(Kind.EXTRACT):
                size = mask.bit_length()
                yield Step(Kind.EXTRACT, args=(value,), amount=back, size=size), noisy >> back & (1 << size) - 1


def gather(draft: Draft, pattern: Pattern) -> Operand:
    """Bits that move alike form a term. Each term is masked and ORed in, or inserted, whichever is cheaper."""
    terms: dict[tuple[Value, int], int] = {}
    for position, (value, source) in pattern.bits:
        term = value, (position - source) % draft.bits
        terms[term] = terms.get(term, 0) | 1 << position
    matters = sum(terms.values()) | pattern.zeros
    joining = draft.weight(Step(Kind.OR, args=(-1, -2))) + draft.prices.copy
    inserted: dict[tuple[Value, int], float] = {}
    if draft.prices.has(Kind.INSERT):
        for term, mask in terms.items():
            weight = sum(map(draft.weight, _insertions(draft, *term, mask)))
            if weight < draft.plan_move(*term, mask, matters & ~mask)[0] + joining:
                inserted[term] = weight
    if terms and len(inserted) == len(terms):
        # The first term needs neither joining, nor masking where the others will overwrite it.
        gains = {term: inserted[term] - draft.plan_move(*term, terms[term], pattern.zeros)[0] for term in terms}
        first = max(gains, key=gains.__getitem__)
        if gains[first] >= 0:
            del inserted[first]
    matters &= ~sum(terms[term] for term in inserted)
    moved = (draft.move(*term, mask, matters & ~mask) for term, mask in terms.items() if term not in inserted)
    result = draft.op(Kind.JUNK) if inserted and not matters else draft.total(Kind.OR, moved)
    for term in inserted:
        for step in _insertions(draft, *term, terms[term]):
            result = draft.once(step._replace(args=(result, term[0])))
    return draft.op(Kind.OR, result, Imm(pattern.ones)) if pattern.ones else result


def _insertions(draft: Draft, value: Value, turn: int, mask: int) -> Iterator[Step]:
    while mask:
        start = end = (mask & -mask).bit_length() - 1
        while mask >> end & 1 and (end == start or end != turn):
            end += 1
        mask &= -1 << end
        yield Step(Kind.INSERT, args=(-1, value), amount=(start - turn) % draft.bits, offset=start, size=end - start)
