"""Planning the chains that care where they are: those with a class, a mate, or an end at the edge of a region.

A group's lifetime and a unit's bookings are both big integers with a bit for each position, so one AND says whether
the group fits. Groups go in order of urgency: the hottest first, and among those the ones with the fewest places to
go. Each takes the cheapest unit that fits, and of equals the one that others are least likely to need. A group that
fits nowhere, or only at a price above that of a move, is split at its lightest edges, and its parts wait their turn.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from heapq import heappop, heappush
from math import inf

from lwcc.compiler.codegen.regalloc.bids import EVEN, Bid, Bids, Prices, mates_of, tiers
from lwcc.compiler.codegen.regalloc.form import NONE
from lwcc.compiler.codegen.regalloc.groups import Group, gather, split
from lwcc.compiler.codegen.regalloc.plan import Plan
from lwcc.compiler.codegen.regalloc.shapes import mask_of

_LONELY = 1 / 16  # what it is worth, against 1 for a move, to leave a pair whole
_SOFT = 1 / 4096  # likewise, a shorter instruction
_MANY_COPIES = 32


def colour_groups(plan: Plan, bids: Bids, grievances: Mapping[int, int]) -> None:
    """Chains with grievances go first, and are planned here even if they would be content anywhere."""
    colourer = _Colourer(plan, bids, grievances)
    colourer.enqueue(colourer.groups.values())
    while colourer.queue:
        colourer.colour(heappop(colourer.queue)[-1])


class _Colourer:
    def __init__(self, plan: Plan, bids: Bids, grievances: Mapping[int, int]) -> None:
        self.plan, self.survey, self.bids, self.grievances = plan, plan.survey, bids, grievances
        self.pairs = bids.pairs.undecided()
        self.groups = gather(self.survey, [chain for chain in grievances if chain != NONE], ()) | bids.groups
        self.booked = dict(bids.reserved)
        self.guests: dict[int, list[int]] = defaultdict(list)  # by class, the spans of those in it for no need
        self.queue: list[tuple[int, tuple[int, ...], int, Group]] = []
        self.finished: set[Group] = set()
        self.enqueued = 0

    def enqueue(self, groups: Iterable[Group]) -> None:
        for group in dict.fromkeys(groups):
            grievance = max([self.grievances.get(chain, 0) for chain in group.chains]) if self.grievances else 0
            if grievance or self.bids.cares(group):
                self.enqueued += 1
                heappush(self.queue, (-grievance, self.bids.of(group).urgency, self.enqueued, group))

    def colour(self, group: Group) -> None:
        if group in self.finished:
            return
        bid = self.bids.of(group)
        prices = self.prices(bid)
        mate, bond = self.mate(bid)
        if mate and mate not in self.finished and self.colour_pair(bid, prices, self.bids.of(mate), bond):
            return
        if mate and (beside := self.plan.units[mate.chains[0]]) != NONE:
            prices.append((1 << (beside ^ 1), bond))
        elif (group.edges or mate) and self.pairs.bargains:
            prices.append((mask_of(u for u in self.booked if self.booked.get(u ^ 1, -1) & group.span), _LONELY))
        _, unit = self.cheapest(bid, prices)
        if self.better_split(bid, unit):
            self.split(group)
        elif unit == NONE:
            self.finished.add(group)
        else:
            self.book(bid, unit)

    def colour_pair(self, first: Bid, prices: Prices, second: Bid, bond: int) -> bool:
        """Place or split both groups, unless they do better apart."""
        everything, other_prices = self.survey.everything, self.prices(second)
        parity = self.pairs.parity(first.paired[0])
        allowed = everything & mates_of(everything) & (-1 if parity is None else EVEN << parity)
        both = prices + [(mates_of(mask & everything), price) for mask, price in other_prices]
        cost, unit = self.cheapest(first, both, allowed, second)
        units, together = [unit, NONE if unit == NONE else unit ^ 1], unit != NONE
        if cost > bond:
            apart = self.cheapest(first, prices), self.cheapest(second, other_prices)
            # Where there are many copies, others will share the price of a new pair.
            shared = sum(map(self.plan.price, units)) if together and len(self.pairs.bargains) >= _MANY_COPIES else 0
            if not together or apart[0][0] + apart[1][0] + bond + shared < cost:
                units, together = [apart[0][1], apart[1][1]], False
        splits = [self.better_split(first, units[0]), self.better_split(second, units[1])]
        if any(splits) if together else all(splits):
            for bid in first, second:
                if bid.group.edges:
                    self.split(bid.group)
            if first.group not in self.finished:
                self.enqueue([first.group])
            return True
        if together:
            self.pairs.settle(first.paired[0], unit)
            self.book(first, unit)
            self.book(second, unit ^ 1)
        return together

    def mate(self, bid: Bid) -> tuple[Group | None, int]:
        bonds: dict[Group, int] = {}
        for chain in bid.paired:
            other, weight = self.pairs.mates[chain]
            bonds[self.groups[other]] = bonds.get(self.groups[other], 0) + weight
        bonds.pop(bid.group, None)
        return max(bonds.items(), key=lambda bond: bond[1]) if bonds else (None, 0)

    def prices(self, bid: Bid) -> Prices:
        """The group's own, and those that depend on where others have gone."""
        plan, units = self.plan, self.plan.units
        prices = [*bid.wants, *plan.tolls]
        if bid.neighbours:
            prices += [(1 << units[other], weight) for other, weight in bid.neighbours if units[other] != NONE]
            prices += [(~(1 << units[rival]), weight / 2) for rival, weight in bid.rivals if units[rival] != NONE]
        for mask, spare in bid.spare.items():
            if spare <= 0 or sum(1 for guest in self.guests[mask] if guest & bid.hottest) >= spare:
                prices.append((~mask, bid.heat / 2))
        if bid.has_preferences:
            soft: dict[int, int] = {}
            for chain in bid.group.chains:
                for mask, count in plan.dislikes(chain).items():
                    soft[mask] = soft.get(mask, 0) + count
            prices += [(mask, count * _SOFT) for mask, count in soft.items()]
        return prices

    def cheapest(self, bid: Bid, prices: Prices, allowed: int = -1, mate: Bid | None = None) -> tuple[float, int]:
        for cost, mask in tiers(allowed & self.survey.everything, prices):
            for unit in bid.units:
                if mask >> unit & 1 and self.fits(bid, unit) and (mate is None or self.fits(mate, unit ^ 1)):
                    return cost, unit
        return inf, NONE

    def fits(self, bid: Bid, unit: int) -> bool:
        clash = self.booked[unit] & bid.group.span
        return not clash or (unit in bid.own and not clash & ~bid.own[unit])

    def better_split(self, bid: Bid, unit: int) -> bool:
        """Whether a group loses more in this unit, against the one that would suit it best, than a move costs."""
        edges = bid.group.edges
        if not edges or unit == NONE:
            return bool(edges)
        loss = sum(weight for mask, weight in bid.wants if not mask >> unit & 1)
        return loss > 0 and loss - tiers(self.survey.everything, bid.wants)[0][0] > min(edge.weight for edge in edges)

    def split(self, group: Group) -> None:
        self.finished.add(group)
        parts = split(self.survey, group)
        self.groups.update(parts)
        self.enqueue(parts.values())

    def book(self, bid: Bid, unit: int) -> None:
        survey, plan, group = self.survey, self.plan, bid.group
        self.finished.add(group)
        self.booked[unit] |= group.span
        plan.use(unit)
        for mask in bid.spare:
            if mask >> unit & 1:
                self.guests[mask].append(group.span)
        for chain in group.chains:
            plan.units[chain] = unit
            plan.bookings[unit].append((survey.first[chain], survey.last[chain]))
