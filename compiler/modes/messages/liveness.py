"""Which bits of a mode are still needed, and the mode without the rest."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace

from lwcc.compiler.ir.graph.form import Bit, Wires, needed_nodes
from lwcc.compiler.ir.mode.form import Apply, Choice, Compute, Item, Items, Measure, Mode, Repeat, Take, defines, reads

Live = frozenset[Bit]


def pruned_mode(mode: Mode) -> Mode:
    """Without what neither the text nor the tag needs."""
    opening = mode.opening and pruned(mode.opening, {*mode.tag})[0]
    return replace(mode, body=pruned(mode.body, {*mode.tag})[0], opening=opening)


def pruned(items: Items, after: Set[Bit]) -> tuple[Items, Live]:
    """Without what the bits `after` do not depend on; and the bits that are needed before."""
    kept, live = list[Item](), frozenset(after)
    for item in reversed(items):
        found, live = _pruned(item, live)
        kept += found
    return tuple(reversed(kept)), live


def live_after(items: Items, after: Live) -> list[Live]:
    """For each item of a pruned mode."""
    found = [after]
    for item in reversed(items[1:]):
        found.append(_pruned(item, found[-1])[1])
    return found[::-1][: len(items)]


def live_in_loop(loop: Repeat, after: Live) -> Live:
    """At the head of a pruned loop."""
    return after | pruned(loop.body, {*loop.second})[1]


def _pruned(item: Item, live: Live) -> tuple[Items, Live]:
    if isinstance(item, Choice):
        variables, first, second = _needed(item, live)
        then, before_then = pruned(item.then, live.difference(variables).union(first))
        otherwise, before_otherwise = pruned(item.otherwise, live.difference(variables).union(second))
        choice = Choice(item.test, then, otherwise, variables, first, second)
        return (choice,) if then or otherwise or variables else (), before_then | before_otherwise
    if isinstance(item, Repeat):
        while True:
            variables, first, second = _needed(item, live)
            body, inside = pruned(item.body, {*second})
            if inside <= live:
                loop = Repeat(item.test, body, variables, first, second, item.trips)
                return (loop,) if body or variables else (), live.difference(variables).union(first)
            live |= inside
    if isinstance(item, Compute):
        item = Compute(needed_nodes(item.nodes, live))
    elif isinstance(item, Take):
        item = item._replace(present=()) if live.isdisjoint(item.present) else item
        item = item._replace(data=()) if live.isdisjoint(item.data) else item
    elif isinstance(item, Measure):
        width = max((at + 1 for at, bit in enumerate(item.result) if bit in live), default=0)
        item = item._replace(result=item.result[:width])
    if isinstance(item, Compute | Measure | Apply) and live.isdisjoint(defines(item)):
        return (), live
    return (item,), live.union(reads(item)).difference(defines(item))


def _needed(item: Choice | Repeat, live: Live) -> tuple[Wires, ...]:
    places = [at for at, bit in enumerate(item.variables) if bit in live]
    return tuple(tuple(wires[at] for at in places) for wires in (item.variables, item.first, item.second))
