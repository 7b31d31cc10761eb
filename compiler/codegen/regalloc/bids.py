"""What each group asks for, and what others want meanwhile: all of colouring that is the same in every attempt."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from lwcc.compiler.codegen.regalloc.groups import Group
from lwcc.compiler.codegen.regalloc.pairing import Pairs
from lwcc.compiler.codegen.regalloc.shapes import is_pin, mask_of
from lwcc.compiler.codegen.regalloc.survey import Copy, Survey

Prices = list[tuple[int, float]]  # masks, and what it costs to be outside each

_SCARCE = 4  # units in a class
_WORTH_A_PAIR = 256  # positions for each move saved; a chain that would hold a pair for longer waits its turn
EVEN = int("01" * 128, 2)  # a mask of the even units


def mates_of(mask: int) -> int:
    """The other halves of these units' aligned pairs."""
    return (mask & EVEN) << 1 | mask >> 1 & EVEN


def tiers(allowed: int, prices: Prices) -> list[tuple[float, int]]:
    """The allowed units, sorted into masks by their total prices, the cheapest first."""
    masks: dict[float, int] = {0: allowed}
    for inside, price in prices:
        dearer: dict[float, int] = {}
        for cost, mask in masks.items():
            if mask & inside:
                dearer[cost] = dearer.get(cost, 0) | mask & inside
            if mask & ~inside:
                dearer[cost + price] = dearer.get(cost + price, 0) | mask & ~inside
        masks = dearer
    return sorted(masks.items())


class Bid(NamedTuple):
    group: Group
    has_preferences: bool
    urgency: tuple[int, ...]  # the lowest goes first
    wants: Prices
    own: dict[int, int]  # by unit, the reserved positions that are the group's own
    units: Sequence[int]  # the narrower the classes that are wanted of a unit in the group's lifetime, the later
    paired: list[int]  # its chains that have mates
    neighbours: list[tuple[int, int]]  # the chains across its edges, and the weights of those
    rivals: list[tuple[int, int]]  # likewise, chains in whose units it would close a cycle of moves
    heat: int  # the weight of its hottest chain
    hottest: int  # and that chain's span
    spare: dict[int, int]  # for classes that it does not need then, how many units are left by those who do


class Bids:
    def __init__(self, survey: Survey, groups: dict[int, Group], pairs: Pairs) -> None:
        self.survey, self.groups, self.pairs = survey, groups, pairs
        self.reserved = {unit: mask_of(survey.reserved.get(unit, ())) for unit in survey.machine.units}
        self._neighbours: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for edge in survey.edges:
            self._neighbours[edge.source].append((edge.target, edge.weight))
            self._neighbours[edge.target].append((edge.source, edge.weight))
        self._rivals = _rivals(survey.edges, groups)
        self._wanted: dict[int, int] = defaultdict(int)  # by class, when a group that wants it is live
        for group in dict.fromkeys(groups.values()):
            for mask in group.wants:
                self._wanted[mask] |= group.span
        self._classes = [mask for mask in self._wanted if not is_pin(mask)]
        self._known: dict[Group, Bid] = {}
        self._orders: dict[tuple[int, ...], list[int]] = {}
        self._crowds: dict[int, list[int]] = {}
        self._peaks: dict[tuple[int, int, int], int] = {}

    def cares(self, group: Group) -> bool:
        """Otherwise it can be left to the sweep."""
        chain = group.chains[0]
        return bool(group.wants) or chain in self._neighbours or chain in self.pairs.mates or chain in self.survey.idle

    def of(self, group: Group) -> Bid:
        return self._known.get(group) or self._known.setdefault(group, self._bid(group))

    def _bid(self, group: Group) -> Bid:
        survey, chains = self.survey, group.chains
        hottest = max(chains, key=survey.weights.__getitem__)
        heat = survey.weights[hottest]
        wants: dict[int, float] = {}
        own: dict[int, int] = {}
        rivals: list[tuple[int, int]] = []
        hot_masks, paired, neighbours, likes = [], [], [], 0
        for chain in chains:
            for mask, weight in survey.wants.get(chain, {}).items():
                wants[mask] = wants.get(mask, 0) + weight
                if survey.weights[chain] == heat:
                    hot_masks.append(mask)
            for unit, position in survey.pins.get(chain, ()):
                own[unit] = own.get(unit, 0) | 1 << position
            if chain in self.pairs.mates:
                paired.append(chain)
            if chain in self._neighbours:
                neighbours += [each for each in self._neighbours[chain] if each[0] not in chains]
                rivals += self._rivals.get(chain, ())
                likes += sum(survey.likes.get(chain, {}).values())
        at_edge = hottest in self._neighbours or hottest in survey.idle
        length = survey.last[hottest] - survey.first[hottest]
        bond = sum(self.pairs.mates[chain][1] for chain in paired)
        urgency = (
            -heat,
            min([_SCARCE + 1, *map(int.bit_count, hot_masks)]),
            not at_edge,
            min([survey.everything.bit_count(), *map(int.bit_count, wants)]),
            2 if not paired else length * heat > bond * _WORTH_A_PAIR,
            -likes,
            survey.first[hottest],
        )
        span, spare = survey.span(hottest) if group.edges else 0, {}
        for mask in self._classes if group.edges else ():
            if self._wanted[mask] & span and all(hot & ~mask for hot in hot_masks):
                spare[mask] = mask.bit_count() - self._peak(mask, survey.first[hottest], survey.last[hottest])
        return Bid(
            group,
            any(map(survey.has_preferences, chains)),
            urgency,
            [*wants.items()],
            own,
            self._least_wanted(group),
            paired,
            neighbours,
            rivals,
            heat,
            span,
            spare,
        )

    def _least_wanted(self, group: Group) -> Sequence[int]:
        masks = tuple([mask for mask, span in self._wanted.items() if span & group.span])
        if masks not in self._orders:
            self._orders[masks] = sorted(
                self.survey.machine.units, key=lambda unit: sum(720 // m.bit_count() for m in masks if m >> unit & 1)
            )
        return self._orders[masks]

    def _peak(self, mask: int, first: int, last: int) -> int:
        if (mask, first, last) not in self._peaks:
            self._peaks[mask, first, last] = max(self._crowd(mask)[first : last + 1])
        return self._peaks[mask, first, last]

    def _crowd(self, mask: int) -> list[int]:
        """How many chains want to be within the class, at each position."""
        if mask not in self._crowds:
            survey = self.survey
            changes = [0] * (survey.position + 2)
            for chain, wants in survey.wants.items():
                if any(not wanted & ~mask for wanted in wants):
                    changes[survey.first[chain]] += 1
                    changes[survey.last[chain] + 1] -= 1
            self._crowds[mask] = list(accumulate(changes))
        return self._crowds[mask]


def _rivals(edges: Iterable[Copy], groups: Mapping[int, Group]) -> dict[int, list[tuple[int, int]]]:
    """For each source of a move that must be made at an edge, the targets of the moves that must precede it."""
    moves: dict[int, list[Copy]] = defaultdict(list)
    for edge in edges:
        if groups[edge.source] is not groups[edge.target]:
            moves[edge.position].append(edge)
    rivals: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for together in moves.values():
        onward = {groups[edge.source]: edge for edge in together}
        for edge in together:
            later = edge
            for _ in together:
                if groups[later.target] not in onward:
                    break
                later = onward[groups[later.target]]
                rivals[edge.source].append((later.target, edge.weight))
    return rivals
