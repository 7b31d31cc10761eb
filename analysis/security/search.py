"""The least cost of a trail, by CaDiCaL.

The limit on the cost rises from below, so whenever time runs out, all that was refuted stands as a lower bound.
Matsui's observation prunes the search: the first rounds cost at least what the best trail of that length does, which
leaves so much less for the others.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from pysat.solvers import Cadical195

from lwcc.analysis.security.formula import Formula, Literal

_CONFLICTS_PER_LOOK = 10_000  # at the clock; CaDiCaL cannot be interrupted
_HEADROOM = 6  # how far a counter reaches above the limit, before a longer one is built
_ROUNDING = 1e-6


@dataclass
class Problem:
    formula: Formula = field(default_factory=Formula)
    costs: list[list[Literal]] = field(default_factory=list)  # per gate; each true literal costs 1
    fractions: dict[float, list[Literal]] = field(default_factory=dict)  # further literals, by their cost below 1
    # Judges a solution, given which literals hold. To refuse one, it adds a clause that excludes it.
    accepts: Callable[[Callable[[Literal], bool]], bool] = lambda _holds: True


class Least(NamedTuple):
    cost: float  # a lower bound, unless `finished`
    units: int  # no trail has fewer, leaving out fractions
    finished: bool


class _OutOfTime(Exception):
    pass


def least_cost(problem: Problem, starts: Mapping[int, int], known: int, deadline: float) -> Least:
    """All gates cost at least `known` units, and the first n at least `starts[n]`. `deadline` is a `thread_time`."""
    limit, best, units = max([known, *starts.values()]), inf, None
    with Cadical195() as solver:
        search = _Search(problem, starts, solver, deadline)
        try:
            while limit < best - _ROUNDING:
                if (counts := search.solve(limit)) is None:
                    limit += 1
                    continue
                units = limit if units is None else units
                best = min(best, limit + _total(counts))
                search.exclude(counts, best - limit)
        except _OutOfTime:
            return Least(limit, limit if units is None else units, finished=False)
    assert units is not None
    return Least(best, units, finished=True)


def _total(counts: Mapping[float, int]) -> float:
    return sum(fraction * count for fraction, count in counts.items())


class _Search:
    def __init__(self, problem: Problem, starts: Mapping[int, int], solver: Cadical195, deadline: float) -> None:
        self._problem, self._solver, self._deadline = problem, solver, deadline
        self._starts = dict(sorted(({0: 0} | dict(starts)).items(), reverse=True))
        self._reach, self._remainders = 0, dict[int, list[Literal]]()
        self._tallies = {cost: problem.formula.count(each, len(each)) for cost, each in problem.fractions.items()}

    def solve(self, limit: int) -> dict[float, int] | None:
        """How many of each fraction some trail within the limit has, if there is one."""
        if limit >= self._reach:
            self._count_up_to(limit + _HEADROOM)
        allowed = ((self._remainders[start], limit - spent) for start, spent in self._starts.items())
        assumptions = [-counter[most] for counter, most in allowed if most < len(counter)]
        while self._satisfiable(assumptions):
            holds = set(self._solver.get_model()).__contains__
            if self._problem.accepts(holds):
                return {cost: sum(map(holds, each)) for cost, each in self._problem.fractions.items()}
        return None

    def exclude(self, counts: dict[float, int], useless: float) -> None:
        """Refuse these fractions, and as many others as can be whose total is `useless` or more."""
        for fraction in counts:
            while counts[fraction] and _total(counts) - fraction > useless - _ROUNDING:
                counts[fraction] -= 1
        self._problem.formula.add(*(-self._tallies[cost][count - 1] for cost, count in counts.items() if count))

    def _count_up_to(self, reach: int) -> None:
        formula, costs = self._problem.formula, self._problem.costs
        self._reach, end, total = reach, len(costs), list[Literal]()
        for start in self._starts:
            stretch = formula.count([literal for gate in costs[start:end] for literal in gate], reach)
            self._remainders[start] = total = formula.add_counts(stretch, total, reach)
            end = start

    def _satisfiable(self, assumptions: Sequence[Literal]) -> bool:
        clauses = self._problem.formula.clauses
        self._solver.append_formula(clauses)
        clauses.clear()
        while time.thread_time() < self._deadline:
            self._solver.conf_budget(_CONFLICTS_PER_LOOK)
            try:
                answer: bool | None = self._solver.solve_limited(assumptions)
            except Exception as fault:
                if "keyboard interrupt" in str(fault):  # python-sat takes the signal while it solves
                    raise KeyboardInterrupt from None
                raise
            if answer is not None:
                return answer
        raise _OutOfTime
