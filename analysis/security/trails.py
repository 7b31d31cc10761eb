"""The best trails over one round, two rounds, and so on."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from lwcc.analysis.security.bit_model import bit_problem, fits_bit_model, least_weight
from lwcc.analysis.security.data_path import differences
from lwcc.analysis.security.figure import Figure, Unmodelled
from lwcc.analysis.security.network import Network, extends, transposed
from lwcc.analysis.security.pattern_model import pattern_problem
from lwcc.analysis.security.search import Least, Problem, least_cost
from lwcc.compiler.ir.graph.form import Graph
from lwcc.compiler.job import Progress

Reduced = Callable[[int], Graph]  # the cipher with so many rounds; it may raise Unmodelled
_Prefixes = Sequence[tuple[int, Network]]  # the shorter ciphers that one extends, with their rounds


class BestTrail(NamedTuple):
    active_sboxes: Figure | None  # None without S-boxes
    weight: Figure


class _Series:
    """One measure over ever more rounds, within one allowance of CPU time."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._units: dict[int, int] = {}  # by rounds

    def solve(self, problem: Problem, rounds: int, prefixes: _Prefixes, known: int = 0) -> Least:
        starts = {len(network.gates): self._units[r] for r, network in prefixes if r in self._units}
        began = time.thread_time()
        least = least_cost(problem, starts, known, began + self._seconds)
        self._seconds -= time.thread_time() - began
        self._units[rounds] = least.units
        return least


def best_trails(reduced: Reduced, rounds: int, linear: bool, seconds: float, progress: Progress) -> Iterator[BestTrail]:
    """For each length up to `rounds`. Patterns, active S-boxes and weights each get `seconds` in all."""
    patterns, sboxes, weights = (_Series(seconds) for _ in range(3))
    earlier: list[tuple[int, Network]] = []
    for length in range(1, rounds + 1):
        progress(f"{'linear' if linear else 'differential'} trails of round {length}")
        try:
            path = differences(reduced(length))
        except Unmodelled as gap:
            yield BestTrail(gap.figure, gap.figure)
            continue
        prefixes = [(r, shorter) for r, shorter in earlier if extends(path, shorter)]
        earlier.append((length, path))
        network = transposed(path) if linear else path
        each = min((least_weight(gate.table, linear) for gate in path.gates if gate.table), default=None)
        if each is None:
            yield BestTrail(None, _figure(weights.solve(bit_problem(network, count_sboxes=False), length, prefixes)))
        elif not fits_bit_model(network):
            active = patterns.solve(pattern_problem(network), length, prefixes)
            yield BestTrail(
                _figure(active, exact=False), _figure(active._replace(cost=active.cost * each), exact=False)
            )
        else:
            active = sboxes.solve(bit_problem(network, count_sboxes=True), length, prefixes)
            if not active.finished:  # a strong matrix defeats the bit model, but patterns still give a bound
                bound = max(active.units, patterns.solve(pattern_problem(network), length, prefixes).units)
                active = Least(bound, bound, finished=False)
            weight = weights.solve(bit_problem(network, count_sboxes=False), length, prefixes, active.units * int(each))
            yield BestTrail(_figure(active), _figure(weight))


def _figure(least: Least, exact: bool = True) -> Figure:
    value = int(least.cost * 1000 + 1e-3) / 1000  # downwards, so that a bound stays one
    value = int(value) if value.is_integer() else value
    return Figure(value, "timeout" if not least.finished else "optimal" if exact else "bound")
