"""Finding units for a few operands that constrain one another, by backtracking from the cheapest choices."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from lwcc.compiler.codegen.regalloc.form import NONE
from lwcc.compiler.codegen.regalloc.shapes import is_pin, units_in

_TRIES = 20_000


class Seat(NamedTuple):
    allowed: int  # a mask
    cost: Callable[[int], float | tuple[int, ...]]
    favourite: int  # a unit that is known to be cheapest, which saves pricing the rest; or NONE
    high: int | None = None  # the seat that must have the next unit

    def choices(self) -> Iterator[int]:
        rest = self.allowed
        if self.favourite != NONE and rest >> self.favourite & 1:
            yield self.favourite
            rest ^= 1 << self.favourite
        yield from units_in(rest) if is_pin(rest) else sorted(units_in(rest), key=self.cost)


def seatings(seats: Sequence[Seat], may_share: Callable[[int, int], bool]) -> Iterator[list[int]]:
    """Units for all the seats. `may_share` says which two seats can have the same one."""
    highs = {seat.high for seat in seats}
    order = sorted(
        (index for index in range(len(seats)) if index not in highs), key=lambda i: seats[i].allowed.bit_count()
    )
    chosen = [0] * len(seats)
    seated: list[int] = []
    tries = 0

    def extend(depth: int) -> Iterator[list[int]]:
        nonlocal tries
        if depth == len(order):
            yield chosen
            return
        index = order[depth]
        high = seats[index].high
        halves = [index] if high is None else [index, high]
        for unit in seats[index].choices():
            tries += 1
            if tries > _TRIES:
                return
            for offset, half in enumerate(halves):
                chosen[half] = unit + offset
            if all(chosen[other] != chosen[half] or may_share(other, half) for half in halves for other in seated):
                seated.extend(halves)
                yield from extend(depth + 1)
                del seated[-len(halves) :]

    return extend(0)
