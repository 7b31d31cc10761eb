"""Which plans to make: those of the promising strategies, and variants of them that may be smaller."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from lwcc.compiler import work
from lwcc.compiler.encode.encoding import Boxes
from lwcc.compiler.job import Goal
from lwcc.compiler.search.objective import Objective
from lwcc.compiler.search.plan import Plan
from lwcc.compiler.search.stored import StoredKeys
from lwcc.compiler.search.strategy import KeyStorage, Strategy
from lwcc.compiler.search.streamed import StreamedKeys
from lwcc.compiler.search.survey import Survey

_WORK_ALLOWED = 30_000  # limb steps lowered, after which no more strategies are planned
_USUAL_STACK = 48
_MOST_UNDERESTIMATED, _MODE_BYTES = 1.3, 120
_STAGES_IN_SMALL_CODE = 1.5


class Planner:
    def __init__(self, survey: Survey, objective: Objective) -> None:
        self.survey, self.job, self.objective = survey, survey.job, objective
        self._stored = StoredKeys(survey)

    def plans(self, strategies: Sequence[Strategy]) -> Iterator[Plan]:
        wants_small = self.job.wants_small_code
        queue = list(strategies)
        if wants_small and not work.is_short():
            plain = self.survey.plain() if self.job.is_short_of_code or self.objective.goal is Goal.RAM else []
            ordered = plain + queue if self.objective.goal is Goal.SIZE else queue[:2] + plain + queue[2:]
            queue = [replace(s, encoding=replace(s.encoding, steady=True)) for s in ordered] + queue[:1]
        least_keys = []
        allowed = _WORK_ALLOWED * self.job.effort**2
        while queue and self._stored.work < allowed:
            strategy, before = queue.pop(0), work.spent()
            yield from (plans := list(self._stored.plans(strategy)))
            least_keys += [plan.keys_bytes for plan in plans]
            if work.is_short(work.spent() - before):
                return
            if self.job.has_code_budget and any(map(self._fits_easily, plans)):
                queue = [each for each in queue if not each.encoding.plain or each.encoding.index_bits]
            free = strategy.encoding.steady and not (strategy.encoding.strict or strategy.encoding.plain)
            if wants_small and free and self._drifts(plans[-1]):
                strict = replace(strategy, encoding=replace(strategy.encoding, strict=True, drift=False))
                queue[1:1] = [strict] * (strict not in queue)
        if self._streaming_may_pay(min(least_keys), wants_small):
            simple = [strategy for strategy in strategies if strategy.rows is None and not strategy.encoding.fused]
            is_worth_two = self._stored.work < allowed / 2 or (self.job.goal is Goal.RAM and not self.job.keys_in_flash)
            for strategy in simple[: 1 + is_worth_two] or [Strategy(self.survey.plainest)]:
                streamed = replace(strategy, keys=KeyStorage.STREAMED)
                yield from StreamedKeys(self.survey).plans(streamed, min(least_keys), self._stored.rewired)

    def _fits_easily(self, plan: Plan) -> bool:
        keys = plan.keys_bytes * self.job.keys_in_flash
        return (
            _MOST_UNDERESTIMATED * plan.rolled_bytes + _MODE_BYTES * len(self.job.symbols) + keys
            < self.objective.max_code
        )

    def _streaming_may_pay(self, keys_bytes: int, wants_small: bool) -> bool:
        if self.job.tweak_bits or not self.job.graph.key:
            return False
        if self.job.keys_in_flash:
            return wants_small or self._stored.rewired
        if list(self.job.symbols) == ["key_schedule", "encrypt"]:  # the job reads each round key only once
            return True
        return self.objective.goal in (Goal.RAM, Goal.SIZE) or keys_bytes + _USUAL_STACK > self.objective.max_ram

    def _drifts(self, plan: Plan) -> bool:
        """Whether a loop holds several layers of S-boxes, as when the layout takes rounds to come back."""
        (roller,) = plan.kernels.get("encrypt") or plan.kernels["decrypt"]
        stages = self.survey.stages * (roller.period / len(roller.steps) if roller.runs else 1)
        return stages > _STAGES_IN_SMALL_CODE and plan.strategy.encoding.boxes is not Boxes.CELLS
