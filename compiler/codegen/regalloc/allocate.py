"""The allocator's pipeline.

Spilling comes first and settles how many values are in registers at each point. A plan then says which registers,
so that few moves are needed. Placement follows the plan where it can and is right even where it cannot, so the
planning passes are free to be heuristic. An independent checker has the last word.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from lwcc.compiler import work
from lwcc.compiler.codegen.regalloc.chains import form_chains
from lwcc.compiler.codegen.regalloc.check import check
from lwcc.compiler.codegen.regalloc.coalescing import coalesce
from lwcc.compiler.codegen.regalloc.form import Node, Op, Stuck
from lwcc.compiler.codegen.regalloc.interface import Allocation, Machine, NeedsFrame
from lwcc.compiler.codegen.regalloc.liveness import mark_deaths
from lwcc.compiler.codegen.regalloc.lowering import lower
from lwcc.compiler.codegen.regalloc.naming import name_values
from lwcc.compiler.codegen.regalloc.placement import place
from lwcc.compiler.codegen.regalloc.planning import Planner
from lwcc.compiler.codegen.regalloc.shapes import Shapes, mask_of
from lwcc.compiler.codegen.regalloc.spilling import spill
from lwcc.compiler.codegen.regalloc.survey import Survey
from lwcc.compiler.ir.machine.form import Selected

_SLACK = 2  # the units that each retreat gives up
_RETREATS = 3
_LEAST_REGRET = 16  # the cycles of moves that are worth a retreat
_REGRET_SHARE = 1 / 200  # and their share of the operations that a call runs
_IMPROVEMENTS = 4
_WORK_ALLOWED = 6000  # positions, over all improvements


def allocate(selected: Selected, machine: Machine) -> Allocation:
    """Put a function on physical registers. Raises NeedsFrame only if the machine has no frame."""
    shapes = Shapes(machine)
    # Counting values misses only odd overlaps of pinned operands, and a little slack makes room for those.
    for limit in range(len(machine.units), 0, -1):
        with suppress(Stuck):
            draft = _best_draft(selected, shapes, limit)
            steps = place(draft.code.body, draft.planner.plan, shapes)
            if machine.coalesces:
                steps = coalesce(steps, departing_units(selected))
            check(selected, steps)
            return lower(steps, selected, shapes, draft.slot_count)
    raise ValueError("an instruction needs more registers than the machine has")


def departing_units(selected: Selected) -> int:
    """As a mask."""
    departures = selected.departures.items()
    return mask_of(unit + half for register, unit in departures for half in range(selected.classes[register].width))


class _Draft:
    """The function spilled down to a limit, on chains, and with a plan."""

    def __init__(self, selected: Selected, shapes: Shapes, limit: int) -> None:
        self.code = code = name_values(selected, shapes)
        self.slot_count = self.spilling_cost = 0
        self.peak = mark_deaths(code.body, set())
        work.spend(work.Stage.CODE, _work(code.body, self.peak))
        if self.peak > limit:
            self.slot_count, self.spilling_cost = spill(code, limit)
            self.peak = mark_deaths(code.body, set())
        self.planner = Planner(Survey(code, form_chains(code)))

    @property
    def cost(self) -> float:
        return self.spilling_cost + self.planner.cost


def _work(body: Sequence[Node], peak: int) -> float:
    """Spilling looks at every live value now and then."""
    return sum(
        (90 + peak / 20) if isinstance(node, Op) else peak + 2 * sum(_work(arm, peak) for arm in node.arms)
        for node in body
    )


def _best_draft(selected: Selected, shapes: Shapes, limit: int) -> _Draft:
    drafts = [_Draft(selected, shapes, limit)]
    # With nearly every register full, a few more spills can cost less than the moves that they make room for.
    with suppress(Stuck, NeedsFrame):
        while len(drafts) <= _RETREATS and drafts[0].peak > limit - 2 * _SLACK and _is_cramped(drafts):
            if work.is_short():
                break
            drafts.append(_Draft(selected, shapes, drafts[-1].peak - _SLACK))
    for _ in range(min(_IMPROVEMENTS, _WORK_ALLOWED // drafts[0].planner.survey.position)):
        hopeful = min(drafts, key=lambda draft: draft.cost - (0 if draft.planner.is_done else draft.planner.regret / 2))
        if not hopeful.planner.is_done:
            hopeful.planner.improve()
    return min(drafts, key=lambda draft: draft.cost)


def _is_cramped(drafts: list[_Draft]) -> bool:
    latest = drafts[-1].planner
    could_win = drafts[-1].cost - latest.regret < min(draft.cost for draft in drafts)
    return could_win and latest.regret > max(_LEAST_REGRET, _REGRET_SHARE * latest.survey.work)
