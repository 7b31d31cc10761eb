"""Spending a budget on one S-box: which circuits to start from, and how long to cool each."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain, count, cycle, islice

from lwcc.compiler import tuning
from lwcc.compiler.circuits.circuit import Circuit, simulate
from lwcc.compiler.circuits.decompose import decompose
from lwcc.compiler.circuits.engine import Cooling, Problem
from lwcc.compiler.circuits.field import find_inversion
from lwcc.compiler.circuits.formula import from_formula
from lwcc.compiler.circuits.tower import Tower
from lwcc.compiler.circuits.truth import all_rows, columns, variables
from lwcc.compiler.ir.graph.form import Table

_RESULTS = 4


def synthesise_sbox(table: Table, problem: Problem, effort: float) -> list[Circuit]:
    if table.inputs > tuning.MOST_UNBOUNDED_INPUTS and problem.model.registers is None:
        # Left alone, the search would save gates by keeping over a hundred values, which no machine can.
        problem = replace(problem, model=replace(problem.model, registers=table.inputs + table.outputs + 32))
    starts = _starts(table, problem, effort)
    if not problem.can_anneal(starts[0]):
        return starts[:1]
    budget = int(effort * tuning.SBOX_WORK.get(table.inputs, tuning.SMALL_SBOX_WORK))

    # Short probes tell how large the result will be, which sets the temperature and the length of a cooling.
    probes = [
        Cooling(start, min(budget // 32, 1000 * len(start.gates) ** 2), seed, len(start.gates))
        for seed, start in enumerate(starts[: tuning.PROBES])
    ]
    found = list(chain.from_iterable(problem.anneal_all(probes)))
    best = min(found, key=problem.rank)
    size = max(1, len(best.gates))
    budget = min(budget * 29 // 32, int(effort * tuning.MOST_COOLING * size**3))

    # A cooling soon settles on one structure and rarely leaves it. So many starts race: after each round the worse half
    # drops out, and the others are warmed again and cooled twice as slowly. A large circuit can afford only one runner.
    rounds = 1
    while rounds < tuning.RACE_ROUNDS and budget // ((rounds + 1) * 2**rounds) >= tuning.LEAST_COOLING * size**3:
        rounds += 1
    runners = [best, *islice(cycle(starts), 2 ** (rounds - 1) - 1)]
    seeds = count(tuning.PROBES)
    for heat in [1.0] + [tuning.REHEAT] * (rounds - 1):
        work = budget // rounds // len(runners)
        cooled = problem.anneal_all([Cooling(runner, work, next(seeds), size, heat) for runner in runners])
        cooled.sort(key=lambda circuits: problem.rank(circuits[0]))
        found += chain.from_iterable(cooled[:_RESULTS])
        runners = [circuits[0] for circuits in cooled[: max(2, len(runners) // 2)]]
    return _cheapest(found, problem)


def _starts(table: Table, problem: Problem, effort: float) -> list[Circuit]:
    """The constructions that apply, best first, without those that are far larger than the best."""

    def inner_circuit(inner: Table) -> Circuit:
        if inner not in inner_circuits:
            plain = Problem(replace(problem.model, registers=None))
            inner_circuits[inner] = synthesise_sbox(inner, plain, effort / 24)[0]
        return inner_circuits[inner]

    inner_circuits: dict[Table, Circuit] = {}
    outputs = columns(table.entries, table.outputs)
    orders = 24 if table.inputs <= 6 else 8 if table.inputs <= 8 else 1
    bounded = table.inputs > tuning.MOST_UNBOUNDED_INPUTS
    starts = [decompose(table.inputs, outputs, seed, bounded) for seed in range(orders)]
    if circuit := from_formula(table, inner_circuit):
        starts.append(circuit)
    if table.inputs > 4 and (inversion := find_inversion(table.entries)):
        tower = Tower(table, inversion, inner_circuit)
        starts += [tower.circuit(seed) for seed in range(1 + int(effort * 128))]
    smallest = min(len(start.gates) for start in starts)
    return sorted((start for start in starts if len(start.gates) <= 2 * smallest), key=problem.rank)


def _cheapest(found: list[Circuit], problem: Problem) -> list[Circuit]:
    """The best circuits that differ in more than the order of their gates. All fit the registers equally well."""
    ranked = sorted(found, key=problem.rank)
    excess = problem.excess(ranked[0])
    distinct: dict[frozenset[int], Circuit] = {}
    for circuit in ranked:
        if len(distinct) < _RESULTS and problem.excess(circuit) == excess:
            ones = all_rows(circuit.inputs)
            inputs = [v ^ ones * (circuit.input_flips >> i & 1) for i, v in enumerate(variables(circuit.inputs))]
            distinct.setdefault(frozenset(simulate(circuit, inputs, ones)), circuit)
    return list(distinct.values())
