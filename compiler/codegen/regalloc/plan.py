"""The plan: a register for each chain. It is only advice, since placement mends whatever does not work out."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict

from lwcc.compiler.codegen.regalloc.form import NONE
from lwcc.compiler.codegen.regalloc.shapes import mask_of
from lwcc.compiler.codegen.regalloc.survey import Survey

NEVER = 1 << 60
_RUN_WEIGHT = 4  # a run saves time as well as space


class Plan:
    def __init__(self, survey: Survey, peak: int) -> None:
        self.survey = survey
        self.machine = machine = survey.machine
        self.units = [NONE] * len(survey.first)
        self.later_units: dict[int, list[tuple[int, int]]] = defaultdict(
            list
        )  # (from when, unit), if a chain must move
        # By unit, the (first, last) positions of what is planned there.
        self.bookings = {unit: [(at, at) for at in survey.reserved.get(unit, ())] for unit in machine.units}
        self._prices = {unit: machine.prices.get(unit, 0) for unit in machine.units}
        # The function will use `peak` units whatever happens, so the cheapest so many cost nothing more.
        cheapest = sorted(machine.units, key=lambda unit: 0 if unit in survey.reserved else self._prices[unit])[:peak]
        self._promised = [unit for unit in cheapest if self._prices[unit] and unit not in survey.reserved]
        self._prices.update(dict.fromkeys([*cheapest, *survey.reserved], 0))
        self.tolls = self._tolls()
        self.least_price = self._total_price()
        self.unforeseen: list[int] = []  # units that were used in spite of their prices

    def _tolls(self) -> list[tuple[int, float]]:
        """For each price, the units that do not have it."""
        prices = sorted(set(self._prices.values()) - {0})
        return [(~mask_of(unit for unit, own in self._prices.items() if own == price), price) for price in prices]

    def _total_price(self) -> int:
        return sum(self.machine.prices.get(unit, 0) - price for unit, price in self._prices.items())

    def excess_price(self) -> int:
        return max(0, self._total_price() - self.least_price)

    def price(self, unit: int) -> int:
        return self._prices[unit]

    def use(self, unit: int) -> None:
        if self._prices[unit]:
            self._prices[unit] = 0
            self.unforeseen.append(unit)
            if self._promised:
                spared = self._promised.pop()
                self._prices[spared] = self.machine.prices[spared]
            self.tolls = self._tolls()
        elif unit in self._promised:
            self._promised.remove(unit)

    def unit_at(self, chain: int, position: int) -> int:
        unit = self.units[chain]
        for start, later in self.later_units.get(chain, ()):
            if start <= position:
                unit = later
        return unit

    def next_booking(self, unit: int, position: int) -> int:
        """When something planned next begins in the unit. Needs the bookings sorted."""
        bookings = self.bookings[unit]
        index = bisect_left(bookings, (position, 0))
        return bookings[index][0] if index < len(bookings) else NEVER

    def dislikes(self, chain: int) -> dict[int, int]:
        """For each of some masks, how many instructions stay long if the chain is outside it."""
        survey, units = self.survey, self.units
        masks = dict(survey.likes.get(chain, ()))
        for other in survey.heirs.get(chain, ()):
            if units[other] != NONE:
                masks[1 << units[other]] = masks.get(1 << units[other], 0) + 1
        for run, place in survey.runs.get(chain, ()):
            below = [units[other] + place - at for at, other in enumerate(run[:place]) if units[other] != NONE]
            above = [units[other] + place - at for at, other in enumerate(run) if at > place and units[other] != NONE]
            lowest, highest = max([place, *below]), min(above, default=survey.everything.bit_length())
            if lowest <= highest:
                mask = (2 << highest) - (1 << lowest)
                masks[mask] = masks.get(mask, 0) + _RUN_WEIGHT * survey.weights[chain]
        return masks
