"""Plans whose kernels share subroutines."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import ceil

from lwcc.compiler import work
from lwcc.compiler.encode.library import Library
from lwcc.compiler.ir.limbs.form import steps
from lwcc.compiler.job import Goal, Job
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.reroll import Rolling
from lwcc.compiler.limbs.sharing import Sharing
from lwcc.compiler.modes.block import block_count
from lwcc.compiler.search.objective import Objective
from lwcc.compiler.search.options import direction
from lwcc.compiler.search.plan import Plan

_MOST_TRIED = 3
_MOST_SHRINKING = 2.5  # that sharing is likely to bring
_CLOSE_TO_LIMIT = 0.6
_THRIFT = 0.4  # within a budget, the first subroutines are those that lower cycles * size ** this


def shared_plans(
    plans: Sequence[Plan], job: Job, library: Library, objective: Objective, variant: str
) -> Iterator[Plan]:
    """For the least code, from the smallest plans; under a limit, from the first that may not fit as they are."""
    for_size, least = objective.goal is Goal.SIZE, min(plan.rolled_bytes for plan in plans)
    if for_size:
        plans = sorted(plans, key=lambda plan: plan.rolled_bytes / (1 + plan.strategy.encoding.plain))
    low, high = (0, least) if for_size else (_CLOSE_TO_LIMIT * objective.max_code, max(least, objective.max_code))
    hopeful = [plan for plan in plans if low < plan.rolled_bytes < _MOST_SHRINKING * high]
    if job.has_code_budget:
        hopeful = [plan for plan in hopeful if sum(len(table.content) for table in plan.tables) < objective.max_code]
        hopeful = list(dict.fromkeys([*hopeful[:2], *sorted(hopeful, key=lambda plan: plan.rolled_bytes)]))
    for plan in hopeful[: ceil(_MOST_TRIED * job.effort)]:
        if work.is_short():
            return
        # Of each function's kernels only the smallest is kept, since all count as using every subroutine.
        smallest = [min(rollers, key=lambda each: each.estimate(Rolling(1)).size) for rollers in plan.kernels.values()]
        sharing = Sharing(smallest, [_runs(job, name) for name in plan.kernels])
        for exponent in (_THRIFT, None) if job.has_code_budget else (None,):
            if sharing.cut(exponent):
                rollers = sharing.finished(variant, for_size, partial(_name, library))
                kernels = {name: [roller] for name, roller in zip(plan.kernels, rollers, strict=True)}
                yield (shared := replace(plan, strategy=replace(plan.strategy, subroutines=True), kernels=kernels))
                if shared.rolled_bytes + _subroutine_bytes(shared, library) < low:
                    break


def _runs(job: Job, kernel: str) -> int:
    return sum(block_count(job, name) for name in job.symbols if direction(name) == kernel)


def _subroutine_bytes(plan: Plan, library: Library) -> float:
    return sum(library.prices.estimate(each.function.body[1:-1]).size for each in plan.subroutines)


def _name(library: Library, kernel: Kernel) -> str:
    """After the spec's function that gives it most of its steps."""
    sites = Counter(step.site.scope for step in steps(kernel.body))
    site = "_".join(re.findall("[A-Za-z0-9]+", sites.most_common(1)[0][0]))
    taken = library.remembered("names of subroutines", Counter[str])
    taken[site] += 1
    return f"{library.prefix}_{site}_part{taken[site]}"
