"""Making a plan, and making it again while it is clearly short of what might be had.

Each new attempt serves first the chains that did worst in those before, which is the squeaky-wheel method.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from lwcc.compiler.codegen.regalloc.bids import Bids
from lwcc.compiler.codegen.regalloc.colouring import colour_groups
from lwcc.compiler.codegen.regalloc.form import NONE
from lwcc.compiler.codegen.regalloc.groups import Group, gather
from lwcc.compiler.codegen.regalloc.packing import pack
from lwcc.compiler.codegen.regalloc.pairing import Pairs, choose_pairs
from lwcc.compiler.codegen.regalloc.plan import Plan
from lwcc.compiler.codegen.regalloc.shapes import is_pin
from lwcc.compiler.codegen.regalloc.survey import Survey

_TOLERANCE = 1 / 500  # of the operations that a call runs
_PATIENCE = 3  # attempts in a row that bring nothing


class Planner:
    """Holds the best plan so far. Its `cost` is roughly what moves and saved registers will add to a call."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        chains = [chain for edge in survey.edges for chain in (edge.source, edge.target)]
        chains += [*survey.wants, *(chain for pair in survey.wide for chain in pair), *survey.idle]
        if survey.machine.copies_pairs:
            chains += [chain for copy in survey.copies for chain in (copy.source, copy.target)]
        groups = gather(survey, dict.fromkeys(chains), survey.edges)
        self._bids = Bids(survey, groups, choose_pairs(survey, groups))
        self._peak = max(survey.pressures())
        self._grievances: Counter[int] = Counter()
        self._failures = 0
        self.plan, self.regret = self._attempt()  # `regret` is the part of the cost that another plan might save
        moves = survey.copies + [edge for edge in survey.edges if groups[edge.source] is not groups[edge.target]]
        saved = sum(weight for weight, sources, targets in self._bids.pairs.bargains if sources != targets)
        self._least_cost = sum(move.weight for move in moves) - saved + self.plan.least_price

    @property
    def cost(self) -> float:
        return self._least_cost + self.regret

    @property
    def is_done(self) -> bool:
        return self.regret <= max(1, self.survey.work * _TOLERANCE) or self._failures >= _PATIENCE

    def improve(self) -> None:
        plan, regret = self._attempt()
        self._failures += 1
        if regret < self.regret:
            self.plan, self.regret, self._failures = plan, regret, 0

    def _attempt(self) -> tuple[Plan, float]:
        plan = Plan(self.survey, self._peak)
        colour_groups(plan, self._bids, self._grievances)
        pack(plan)
        losses = list(_losses(plan, self._bids.groups, self._bids.pairs))
        worst = max((loss for _, loss in losses), default=0)
        self._grievances.update({chain for chain, loss in losses if 4 * loss >= worst})
        return plan, sum(loss for _, loss in losses)


def _losses(plan: Plan, groups: dict[int, Group], pairs: Pairs) -> Iterator[tuple[int, float]]:
    """Chains, and the moves that the plan costs them but a better one might not."""
    survey, units = plan.survey, plan.units
    for chain, wants in survey.wants.items():
        for mask, weight in wants.items():
            if (units[chain] == NONE or not mask >> units[chain] & 1) and not (
                is_pin(mask) and survey.is_barred(chain, mask)
            ):
                yield chain, weight / 2 if chain in pairs.mates else weight
    for edge in survey.edges:
        if units[edge.source] != units[edge.target] and groups[edge.source] is groups[edge.target]:
            yield edge.source, edge.weight / 2
            yield edge.target, edge.weight / 2
    for weight, (low, high), (other_low, other_high) in pairs.bargains:
        if (
            units[low] ^ units[high] != 1
            or units[other_low] ^ units[other_high] != 1
            or (units[low] ^ units[other_low]) & 1
        ):
            for chain in low, high, other_low, other_high:
                yield chain, weight / 4
    for chain, moves in plan.later_units.items():
        yield chain, len(moves) * survey.weights[chain]
    if excess := plan.excess_price():
        extra = [chain for chain in groups if units[chain] in plan.unforeseen] or [NONE]
        for chain in extra:
            yield chain, excess / len(extra)
