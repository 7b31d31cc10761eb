"""Where values die, and how many units are needed at once."""

from __future__ import annotations

from lwcc.compiler.codegen.regalloc.form import NONE, Node, Op, Region, present


def mark_deaths(body: list[Node], live: set[int]) -> int:
    """Given what is live at the end, fill in what ops and regions say of liveness, and return the pressure.

    Constants and loads that nothing reads are removed. `live` is left as what is live at the start.
    """
    pressure, kept = len(live), []
    for node in reversed(body):
        if isinstance(node, Op):
            defs = node.defs
            if live.issuperset(defs):
                node.unused = ()
            else:
                node.unused = [value for value in defs if value not in live]
                if node.shape.repeatable and len(node.unused) == len(defs):
                    continue
            live.difference_update(defs)
            need = len(live)
            node.dying = dying = []
            for value in node.uses:
                if value not in live:
                    live.add(value)
                    dying.append(value)
            need += node.shape.room(node.uses, dying)
        else:
            _mark_region(node, live)
            live.difference_update(entry.final for entry in node.entries)
            node.outlived_by = frozenset(live)
            need = len(live) + node.pressure
            live.update(present(entry.initial for entry in node.entries))
        if need > pressure:
            pressure = need
        kept.append(node)
    body[:] = reversed(kept)
    return pressure


def _mark_region(region: Region, live_after: set[int]) -> None:
    for entry in region.entries:
        if not entry.changes and entry.final not in live_after:
            entry.final = NONE
            if not region.is_loop:
                entry.nexts = [NONE] * len(region.arms)
    region.pressure, region.read_by = len(region.entries), []
    for index, arm in enumerate(region.arms):
        live = set(present(entry.nexts[index] for entry in region.entries))
        region.pressure = max(region.pressure, mark_deaths(arm, live))
        region.read_by.append(live)
