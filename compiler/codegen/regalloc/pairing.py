"""Choosing which groups should be the two halves of an aligned pair.

Wide registers must be. Beyond those, on a machine that copies a pair in one move, any two copies can become one if
their sources are a pair and their targets are a pair in the same order, whatever the values mean. Two nearby
copies, the later one's source being ready in time, vote for the two pairs that they need. Then they are fused in
order of those votes, as long as they agree with the pairs chosen so far. The later copy's target is held from the
earlier copy on, so that `moves.fuse_pairs` can hoist it there.

Which half is the even one is left open for as long as possible, in a union-find with parities.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from copy import copy as shallow_copy

from lwcc.compiler.codegen.regalloc.groups import Group
from lwcc.compiler.codegen.regalloc.survey import Copy, Survey

_CANDIDATES = 8  # how many later copies each one looks at
_REACH = 128  # and how many positions ahead
_WORTH_A_REGISTER = 16  # the weight of copies for which hoisting may raise the function's pressure


class Pairs:
    def __init__(self) -> None:
        self.mates: dict[int, tuple[int, int]] = {}  # by chain: the other half, and the weight of being beside it
        # The weight of each move that is saved if two pairs of chains are aligned, and alike in their order.
        self.bargains: list[tuple[int, tuple[int, int], tuple[int, int]]] = []
        self._families: dict[int, Group] = {}  # the group that each chain was in when the pairs were chosen
        self._even = Group([], 0)
        self._parents: dict[Group, tuple[Group, int]] = {}

    def undecided(self) -> Pairs:
        """A copy, whose parities can be settled without settling these."""
        other = shallow_copy(self)
        other._parents = dict(self._parents)
        return other

    def parity(self, chain: int) -> int | None:
        """The low bit of the unit that the chain should have, once that is settled."""
        root, parity = self._root(self._families[chain])
        return parity if root is self._even else None

    def settle(self, chain: int, unit: int) -> None:
        self._relate(self._families[chain], self._even, unit & 1)

    def _root(self, group: Group) -> tuple[Group, int]:
        root, parity = group, 0
        while root in self._parents:
            root, step = self._parents[root]
            parity ^= step
        if root is not group:
            self._parents[group] = root, parity
        return root, parity

    def _relate(self, a: Group, b: Group, difference: int) -> None:
        (a, a_parity), (b, b_parity) = self._root(a), self._root(b)
        if a is self._even:
            a, b = b, a
        if a is not b:
            self._parents[a] = b, a_parity ^ b_parity ^ difference


class _Matchmaker(Pairs):
    def __init__(self, survey: Survey, groups: dict[int, Group]) -> None:
        super().__init__()
        self.survey = survey
        self._families = dict(groups)
        self.partners: dict[Group, Group] = {}

    def pair_wide(self) -> None:
        for (low, high), weight in sorted(self.survey.wide.items(), key=lambda item: -item[1]):
            a, b = self._families[low], self._families[high]
            if self.can_pair(a, b) and self.parity(low) != 1 and self.parity(high) != 0:
                self.join(low, high, weight)
                self.settle(low, 0)
                self.bargains.append((weight, (low, high), (low, high)))

    def pair_copies(self) -> None:
        survey, groups = self.survey, self._families
        copies = survey.copies + [edge for edge in survey.edges if groups[edge.source] is not groups[edge.target]]
        copies.sort(key=lambda copy: (-copy.weight, copy.position))
        pressures = survey.pressures()
        worthwhile = sum(copy.weight for copy in copies) >= _WORTH_A_REGISTER
        limit = len(survey.machine.units) if worthwhile else max(pressures)
        taken: set[Copy] = set()
        for copy, other in self.ranked_candidates(copies):
            if copy in taken or other in taken or not self.can_fuse(copy, other):
                continue
            if max(pressures[copy.position + 1 : other.position + 1], default=0) < limit:
                taken.update((copy, other))
                self.fuse(copy, other, pressures)

    def ranked_candidates(self, copies: Sequence[Copy]) -> list[tuple[Copy, Copy]]:
        groups = self._families
        votes: dict[frozenset[Group], float] = defaultdict(float)
        for a, b in self.partners.items():
            votes[frozenset((a, b))] = 1 << 30
        candidates = []
        for index, copy in enumerate(copies):
            for rank, other in enumerate(copies[index + 1 : index + 1 + _CANDIDATES]):
                distance = other.position - copy.position
                if 0 <= distance <= _REACH and other.ready <= copy.position:
                    ends = [frozenset((groups[a], groups[b])) for a, b in zip(copy[2:4], other[2:4], strict=True)]
                    vote = copy.weight * (1 + (copy.purpose is other.purpose)) / (1 + rank) / max(4, distance)
                    for pair in ends:
                        votes[pair] += vote
                    candidates.append((copy, other, ends))
        candidates.sort(key=lambda candidate: (-candidate[0].weight, -sum(votes[pair] for pair in candidate[2])))
        return [(copy, other) for copy, other, _ in candidates]

    def can_pair(self, a: Group, b: Group) -> bool:
        return self.partners.get(a) is b or not (a is b or a in self.partners or b in self.partners)

    def can_fuse(self, copy: Copy, other: Copy) -> bool:
        groups = self._families
        source, target = groups[copy.source], groups[copy.target]
        other_source, other_target = groups[other.source], groups[other.target]
        if not (self.can_pair(source, other_source) and self.can_pair(target, other_target)):
            return False
        if source is other_target or target is other_source:
            return False
        (source_root, source_parity), (target_root, target_parity) = self._root(source), self._root(target)
        if source_root is target_root and source_parity != target_parity:
            return False
        return not other_target.span & _between(copy, other)

    def fuse(self, copy: Copy, other: Copy, pressures: list[int]) -> None:
        self.bargains.append((copy.weight, (copy.source, other.source), (copy.target, other.target)))
        self.join(copy.source, other.source, copy.weight)
        self.join(copy.target, other.target, copy.weight)
        self._relate(self._families[copy.source], self._families[copy.target], 0)
        if other.position > copy.position:
            self._families[other.target].span |= _between(copy, other)
            self.survey.first[other.target] = copy.position + 1
            for position in range(copy.position + 1, other.position + 1):
                pressures[position] += 1

    def join(self, a: int, b: int, weight: int) -> None:
        first, second = self._families[a], self._families[b]
        self.partners[first], self.partners[second] = second, first
        self._relate(first, second, 1)
        for chain, mate in (a, b), (b, a):
            known, total = self.mates.get(chain, (mate, 0))
            self.mates[chain] = known, total + weight


def _between(copy: Copy, later: Copy) -> int:
    return (1 << later.position - copy.position) - 1 << copy.position + 1


def choose_pairs(survey: Survey, groups: dict[int, Group]) -> Pairs:
    matchmaker = _Matchmaker(survey, groups)
    matchmaker.pair_wide()
    if survey.machine.copies_pairs:
        matchmaker.pair_copies()
    return matchmaker
