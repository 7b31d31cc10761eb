"""Where a base register stands for each of a block's accesses through it: a shortest path over its positions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from lwcc.compiler.ir.machine.form import Opcode


class Way(NamedTuple):
    """How to do a group of accesses: first move the register to `before`, and leave it at `after`."""

    before: int
    after: int
    cost: float  # without that move
    opcode: Opcode | None = None  # for the whole group; otherwise its members stay apart


class Choice(NamedTuple):
    ways: Callable[[int], Iterable[Way]]  # from where the register stands
    promising: Iterable[int]  # positions that are kept afterwards, even if they are not among the cheapest


class _Path(NamedTuple):
    cost: float
    last: tuple[Way, _Path] | None


def cheapest_ways(choices: Iterable[Choice], moving: Callable[[int], float], goal: int | None, beam: int) -> list[Way]:
    """From position 0 to `goal`; or to anywhere, if that is None. `moving` prices a distance."""
    paths = {0: _Path(0, None)}
    for ways, promising in choices:
        reached: dict[int, _Path] = {}
        for position, path in paths.items():
            for way in ways(position):
                cost = path.cost + moving(way.before - position) + way.cost
                if way.after not in reached or cost < reached[way.after].cost:
                    reached[way.after] = _Path(cost, (way, path))
        cheapest = sorted(reached, key=lambda position: reached[position].cost)[:beam]
        paths = {position: reached[position] for position in (*cheapest, *promising) if position in reached}
    path = paths[min(paths, key=lambda at: paths[at].cost + (0 if goal is None else moving(goal - at)))]
    chosen = []
    while path.last:
        way, path = path.last
        chosen.append(way)
    return chosen[::-1]
