"""Planning the chains that are content anywhere, in the gaps that the groups have left.

One sweep takes them in order of their starts, which on an empty machine never fails. Each goes into the tightest gap
that holds it. If none does, two units may exchange what the sweep has lately put in them, to free the longer gap.
Failing that, the chain takes the longest gap, and the rest of it waits its turn as if it were another.
"""

from __future__ import annotations

from heapq import heapify, heappop, heappush
from typing import NamedTuple

from lwcc.compiler.codegen.regalloc.form import NONE
from lwcc.compiler.codegen.regalloc.plan import NEVER, Plan

_LONGEST_EXCHANGE = 24  # stays
_ROOM_FOR_LOANS = 2  # units


class _Stay(NamedTuple):
    first: int
    last: int
    chain: int


class _Lane:
    """One unit, as the sweep sees it."""

    __slots__ = "bookings", "busy_until", "gap_end", "gap_start", "stays", "unit"

    def __init__(self, unit: int, bookings: list[tuple[int, int]]) -> None:
        self.unit = unit
        self.bookings = [(NEVER, NEVER), *sorted(bookings, reverse=True)]
        self.stays: list[_Stay] = []
        self.busy_until = self.gap_start = NONE  # the last position that is taken, by anything and by a booking
        self.gap_end = self.bookings[-1][0]  # the first position of the next booking

    def advance(self, position: int) -> None:
        while self.bookings[-1][0] <= position:
            self.gap_start = max(self.gap_start, self.bookings.pop()[1])
        self.busy_until = max(self.busy_until, self.gap_start)
        self.gap_end = self.bookings[-1][0]


def pack(plan: Plan) -> None:
    survey = plan.survey
    # Where there is room, a copy that was lent to a pinned operand is kept for the next such operand.
    pressures = survey.pressures() if survey.loans else []
    for unit, first, last in survey.loans:
        if max(pressures[first:last]) + _ROOM_FOR_LOANS <= len(plan.bookings):
            plan.bookings[unit].append((first, last))
    sweep = _Sweep(plan, indulgent=True)
    if sweep.has_indulged and sweep.moves:
        sweep.undo()
        sweep = min(sweep, _Sweep(plan, indulgent=False), key=lambda sweep: sweep.moves)
    sweep.commit()


class _Sweep:
    def __init__(self, plan: Plan, indulgent: bool) -> None:
        self.plan, self.indulgent = plan, indulgent  # whether it heeds soft preferences
        self.lanes = [_Lane(unit, bookings) for unit, bookings in plan.bookings.items()]
        self.has_indulged = False
        self.moves = 0  # by weight
        survey = plan.survey
        self.chains = [c for c, first in enumerate(survey.first) if first != NONE and plan.units[c] == NONE]
        self.waiting = [_Stay(survey.first[chain], survey.last[chain], chain) for chain in self.chains]
        self.open = [lane for lane in self.lanes if not plan.price(lane.unit)]
        self.closed = [lane for lane in self.lanes if plan.price(lane.unit)]
        heapify(self.waiting)
        while self.waiting:
            self.place(heappop(self.waiting))

    def undo(self) -> None:
        for chain in self.chains:
            self.plan.units[chain] = NONE

    def commit(self) -> None:
        plan = self.plan
        self.undo()
        for lane in self.lanes:
            for first, last, chain in lane.stays:
                if first == plan.survey.first[chain]:
                    plan.units[chain] = lane.unit
                else:
                    plan.later_units[chain].append((first, lane.unit))
                plan.bookings[lane.unit].append((first, last))
            if lane.stays:
                plan.use(lane.unit)
            plan.bookings[lane.unit].sort()
        for units in plan.later_units.values():
            units.sort()

    def place(self, stay: _Stay) -> None:
        first, last, chain = stay
        best, fitting = None, []
        for lane in self.open:
            if lane.gap_end <= first:
                lane.advance(first)
            if lane.busy_until < first and lane.gap_end > last:
                fitting.append(lane)
                if best is None or lane.gap_end < best.gap_end:
                    best = lane
        if self.indulgent and len(fitting) > 1 and self.plan.survey.has_preferences(chain):
            best, self.has_indulged = self.favourite(chain, fitting), True
        best = best or self.exchange(stay) or self.open_another(stay)
        if best is None:
            self.moves += self.plan.survey.weights[chain]
            best = max((lane for lane in self.open if lane.busy_until < first), key=_gap_end, default=None)
            # The move comes before the operation that takes the unit.
            resumed = best.gap_end & ~1 if best else first + 2 & ~1
            if first < resumed <= last:
                heappush(self.waiting, _Stay(resumed, last, chain))
            if best is None:
                return
            stay = _Stay(first, best.gap_end - 1, chain)
        best.stays.append(stay)
        best.busy_until = stay.last
        self.plan.units[chain] = best.unit

    def favourite(self, chain: int, lanes: list[_Lane]) -> _Lane:
        dislikes = self.plan.dislikes(chain).items()
        in_run = chain in self.plan.survey.runs  # the lowest unit leaves the most room for the rest of a run
        return min(
            lanes,
            key=lambda lane: (
                sum([count for mask, count in dislikes if not mask >> lane.unit & 1]),
                lane.unit if in_run else lane.gap_end,
            ),
        )

    def exchange(self, stay: _Stay) -> _Lane | None:
        """Free a lane whose gap is long enough, by trading its latest stays with those of a free lane."""
        free = [lane for lane in self.open if lane.busy_until < stay.first]
        for long in self.open:
            if long.gap_end > stay.last and long.gap_start < stay.first:
                for short in free:
                    if long.busy_until < short.gap_end and self.trade(long, short):
                        return long
        return None

    def trade(self, long: _Lane, short: _Lane) -> bool:
        # Go back to the last moment at which both were free.
        i, j = len(long.stays) - 1, len(short.stays)
        since = long.stays[i].first
        for _ in range(_LONGEST_EXCHANGE):
            if j and short.stays[j - 1].last >= since:
                j -= 1
                since = min(since, short.stays[j].first)
            elif i and long.stays[i - 1].last >= since:
                i -= 1
                since = min(since, long.stays[i].first)
            else:
                break
        else:
            return False
        if long.stays[i].first <= short.gap_start or (short.stays[j:] and short.stays[j].first <= long.gap_start):
            return False
        long.stays[i:], short.stays[j:] = short.stays[j:], long.stays[i:]
        for lane, start in (long, i), (short, j):
            lane.busy_until = max(lane.gap_start, lane.stays[-1].last if lane.stays else NONE)
            for moved in lane.stays[start:]:
                self.plan.units[moved.chain] = lane.unit
        return True

    def open_another(self, stay: _Stay) -> _Lane | None:
        """A unit that has a price, if the moves that it would save have come to as much."""
        crowded = all(lane.busy_until >= stay.first for lane in self.open)
        for lane in self.closed:
            if crowded or self.plan.price(lane.unit) <= self.moves + self.plan.survey.weights[stay.chain]:
                self.closed.remove(lane)
                self.open.append(lane)
                return lane
        return None


def _gap_end(lane: _Lane) -> int:
    return lane.gap_end
