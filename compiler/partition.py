"""Splitting work into independent parts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def connected(needs: Sequence[Iterable[int]]) -> list[list[int]]:
    """The positions in `needs`, grouped so that no two groups need the same thing."""
    leader = list(range(len(needs)))

    def find(member: int) -> int:
        while leader[member] != member:
            member = leader[member]
        return member

    first_user: dict[int, int] = {}
    for member, things in enumerate(needs):
        for thing in things:
            if (other := first_user.setdefault(thing, member)) != member:
                a, b = find(member), find(other)
                leader[max(a, b)] = min(a, b)
    groups: dict[int, list[int]] = {}
    for member in range(len(needs)):
        groups.setdefault(find(member), []).append(member)
    return list(groups.values())
