"""Spilling: afterwards no point needs more units than the limit.

Straight-line code follows Belady's rule, in `eviction`. Regions are spilled from the inside out, each by itself.
One that fits is left alone, and it is for the block around it to put aside the values that merely outlive it. One
that does not fit gets the whole machine, and must choose which entries are in registers at its edges. For a loop,
that is a guess refined by trial: the values that one trip ends up holding are those that the next should start with.

With pushes in place of a frame, nothing may be in memory at an edge but what was there all along.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from lwcc.compiler.codegen.regalloc.eviction import NotNested, Pass, Spilled
from lwcc.compiler.codegen.regalloc.form import NONE, Code, Entry, Node, Op, Region, Stuck, present
from lwcc.compiler.codegen.regalloc.interface import NeedsFrame
from lwcc.compiler.codegen.regalloc.naming import tests_of
from lwcc.compiler.codegen.regalloc.slots import assign_slots

_FRAME_PRICE = 2  # cycles
_TRIALS = 4
_TRIAL_BUDGET = 4000  # operations, after which a loop gets no more trials


def spill(code: Code, limit: int) -> tuple[int, int]:
    """Needs deaths marked. Returns the number of slots, and the cycles added to a call."""
    machine = code.shapes.machine
    attempts = []
    if machine.has_pushes or not machine.has_frame:
        with suppress(NotNested):
            attempts.append(_Spiller(code, limit, pushes=True).function())
    if machine.has_frame and not (attempts and attempts[0].cost == 0):
        framed = _Spiller(code, limit, pushes=False).function()
        attempts.append(framed._replace(cost=framed.cost + _FRAME_PRICE))
    if not attempts:
        raise NeedsFrame
    best = min(attempts, key=lambda attempt: attempt.cost)
    code.body = best.body
    return assign_slots(code, best.aliases), best.cost


class _Function(NamedTuple):
    body: list[Node]
    cost: int
    aliases: dict[int, int]


class _Spiller:
    def __init__(self, code: Code, limit: int, pushes: bool) -> None:
        self.code, self.limit, self.pushes = code, limit, pushes
        self.regions: dict[Region, Spilled] = {}
        self.folding_prices: dict[Entry, int] = {}

    def function(self) -> _Function:
        self.spill_regions(self.code.body)
        walk = Pass(self.code, self.limit, self.pushes, self.regions)
        walk.run(self.code.body)
        return _Function(walk.finish(), walk.cost, walk.aliases)

    def spill_regions(self, body: Sequence[Node]) -> None:
        for node in body:
            if isinstance(node, Region):
                self.regions[node] = self.region(node) if node.pressure > self.limit else Spilled(node, 0, {})

    def region(self, region: Region) -> Spilled:
        for arm in region.arms:
            self.spill_regions(arm)
        self.price_folding(region)
        first_uses = _first_uses(region.arms)
        never = sum(map(len, region.arms))
        soonest = {entry: first_uses.get(entry.variables[0], never) for entry in region.entries}
        ranked = sorted(region.entries, key=lambda entry: (self.may_leave(entry), soonest[entry]))
        head = self.trim(ranked, ranked)
        tried: list[list[Entry]] = []
        best, work = None, 0
        while head not in tried and len(tried) < (_TRIALS if region.is_loop else 1) and work < _TRIAL_BUDGET:
            tried.append(head)
            work += never if len(tried) > 1 else 0
            trial, settled = self.trial(region, head, soonest)
            if best is None or trial.cost < best.cost:
                best = trial
            head = self.trim([entry for entry in ranked if entry in settled or not self.may_leave(entry)], ranked)
        assert best
        return best

    def may_leave(self, entry: Entry) -> bool:
        """Whether the entry can be out of the registers at the edges."""
        if entry.allowed:
            return entry in self.folding_prices
        return not self.pushes or (not entry.changes and entry.initial in self.code.constants)

    def price_folding(self, region: Region) -> None:
        """Find the counters that the region's tests could work on in the frame, and what that would add to a trip."""
        for half, entry in region.tested.items():
            if self.pushes or not entry.changes or entry.initial == NONE:
                continue
            price = 0
            for test in tests_of(region.source):
                registers = test.defs + test.uses
                if half.register not in registers:
                    continue
                opcode, updates = test.opcode, bool(test.defs)
                alone = len(test.uses) == 1 and set(registers) == {half.register} and opcode.uses[0].width == 1
                fits = alone and updates == bool(opcode.ties)
                folded = self.code.shapes.folded(opcode, updates, None if updates else 0) if fits else None
                if folded is None:
                    break
                price += folded.cycles - opcode.cycles
            else:
                self.folding_prices[entry] = price

    def trim(self, head: list[Entry], entries: list[Entry]) -> list[Entry]:
        # Moving a carried value from slot to slot takes a register.
        shuffles = any(entry.changes for entry in set(entries).difference(head[: self.limit]))
        room = self.limit - shuffles
        if not all(map(self.may_leave, head[room:])):
            raise NotNested if self.pushes else Stuck
        return head[:room]

    def trial(self, region: Region, head: list[Entry], soonest: dict[Entry, int]) -> tuple[Spilled, set[Entry]]:
        """Spill with these entries in registers. Also returns those that would have liked to be."""
        chosen = set(head)
        inside = [entry for entry in region.entries if entry in chosen]
        outside = [entry for entry in region.entries if entry not in chosen]
        arms, cost, aliases, borrowed, settled = [], 0, {}, set(), set()
        for index, arm in enumerate(region.arms):
            walk = Pass(self.code, self.limit, self.pushes, self.regions)
            walk.enter(region, index, inside, outside, soonest)
            walk.run(arm)
            held = [entry for entry in region.entries if entry.nexts[index] in walk.registers]
            settled = {entry for entry in held if entry.variables[index] not in walk.evicted_unused}
            walk.leave(index, inside, outside)
            arms.append(walk.finish())
            cost += walk.cost * region.trips
            aliases.update(walk.aliases)
            borrowed |= walk.borrowed
        cost += region.trips * sum(self.folding_prices.get(entry, 0) for entry in outside)
        in_frame = [(entry, entry.variables[0]) for entry in outside if entry.changes]
        in_frame += [
            (entry, entry.initial) for entry in region.entries if not entry.changes and entry.initial in borrowed
        ]
        spilled = replace(region, entries=inside, arms=arms, pressure=self.limit, in_frame=in_frame)
        return Spilled(spilled, cost, aliases), settled


def _first_uses(arms: Sequence[Sequence[Node]]) -> dict[int, int]:
    first: dict[int, int] = {}
    for index, node in enumerate(node for arm in arms for node in arm):
        for value in node.uses if isinstance(node, Op) else present(entry.initial for entry in node.entries):
            first.setdefault(value, index)
    first.pop(NONE, None)
    return first
