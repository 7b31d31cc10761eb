"""What the search minimises, and the limits that it keeps to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, sqrt
from operator import add
from typing import NamedTuple

from lwcc.compiler.job import Goal

_SPEED_EXPONENT = 0.02
_MOST_KEPT = 4
_KEEP_WITHIN = {Goal.SPEED: 1.3, Goal.BALANCED: 1.5, Goal.RAM: 2.0, Goal.SIZE: 1.7}  # times the best estimate
_CYCLES_PER_BYTE = {Goal.SPEED: 0.05, Goal.BALANCED: 0.3, Goal.RAM: 0.3, Goal.SIZE: 3.0}


class Totals(NamedTuple):
    cycles: float
    code: float
    ram: float  # with its padding
    padding: float = 0  # of the code, which only the limit and the goal of size count

    @property
    def flash(self) -> float:
        return self.code + self.padding


_NOTHING = Totals(0, 0, 0)


@dataclass(frozen=True)
class Objective:
    goal: Goal
    max_code: int
    max_ram: int
    beside: Totals = _NOTHING  # the cycles and code of the rest of the file

    @property
    def cycles_per_byte(self) -> float:
        """The rate at which choices inside a round trade the two."""
        return _CYCLES_PER_BYTE[self.goal]

    def allows(self, totals: Totals) -> bool:
        return totals.flash <= self.max_code and totals.ram <= self.max_ram

    def score(self, totals: Totals) -> tuple[float, ...]:
        """Lower is better. What breaks a limit comes after all that keeps them, the nearest miss first."""
        cycles, code, ram, padding = map(add, totals, self.beside)
        excess = max(0, ram - self.max_ram), max(0, code + padding - self.max_code)
        match self.goal:
            case Goal.SPEED:
                return *excess, cycles * code**_SPEED_EXPONENT
            case Goal.BALANCED:
                return *excess, cycles * code
            case Goal.SIZE:
                return *excess, code + padding, cycles
            case Goal.RAM:
                return *excess, ram, cycles * code

    def shortlist(self, estimates: Sequence[Totals], effort: float, ram_doubt: float) -> list[Totals]:
        """The best of some rough figures, after any that is leaner beyond doubt; and the smallest, if none may fit."""
        if self.beside != _NOTHING:  # which is not to scale with these
            return replace(self, beside=_NOTHING).shortlist(estimates, effort, ram_doubt)

        def score(totals: Totals) -> tuple[float, ...]:
            return self.score(totals._replace(ram=0))

        ranked = sorted(estimates, key=score)
        measure, within = (2 if self.goal is Goal.SIZE else -1), _KEEP_WITHIN[self.goal] ** sqrt(effort)
        best = ranked[: ceil(_MOST_KEPT * effort)]
        kept = [totals for totals in best if score(totals)[measure] <= within * score(ranked[0])[measure]]
        least_ram = min(totals.ram for totals in ranked)
        kept.insert(0, next(totals for totals in ranked if totals.ram <= least_ram + ram_doubt))
        if 4 * max(totals.code for totals in kept) > self.max_code:
            fitting = [totals for totals in ranked if 2 * totals.code <= self.max_code]
            kept += [*fitting[:1], min(estimates, key=lambda totals: totals.code)]
        return list(dict.fromkeys(kept))
