"""Trails bit by bit: every solution is a trail, and every trail is a solution."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from math import floor
from typing import NamedTuple

from lwcc.analysis.security import arithmetic
from lwcc.analysis.security.formula import FALSE, Cube, Formula, Literal, cover
from lwcc.analysis.security.network import Gate, Kind, Network
from lwcc.analysis.security.sboxes import difference_weights, mask_weights
from lwcc.analysis.security.search import Problem
from lwcc.compiler.circuits.truth import all_rows
from lwcc.compiler.ir.graph.form import Table

MOST_TABLE_BITS = 12  # in and out together; an 8-bit S-box would take tens of thousands of clauses

_RULES: dict[tuple[Kind, bool], Callable[[Formula, Sequence[Literal], Sequence[Literal]], list[Literal]]] = {
    (Kind.ADDITION, False): arithmetic.addition_differences,
    (Kind.ADDITION, True): arithmetic.addition_masks,
    (Kind.PRODUCTS, False): arithmetic.product_differences,
    (Kind.PRODUCTS, True): arithmetic.product_masks,
}


class _TableClauses(NamedTuple):
    impossible: tuple[Cube, ...]
    units: list[tuple[Cube, ...]]  # element i covers the steps that weigh i + 1 or more
    fractions: dict[float, tuple[Cube, ...]]  # the steps whose weight has each fractional part


def fits_bit_model(network: Network) -> bool:
    return all(gate.table.inputs + gate.table.outputs <= MOST_TABLE_BITS for gate in network.gates if gate.table)


def bit_problem(network: Network, count_sboxes: bool) -> Problem:
    """To minimise the weight, or else the number of active S-boxes."""
    problem = Problem()
    formula, literals = problem.formula, [FALSE]
    for variable in range(1, len(network.forms)):
        terms = network.sums.get(variable)
        literals.append(formula.parity(literals[term] for term in terms) if terms else formula.fresh())
    formula.add(*(literals[variable] for variable in network.inputs))
    for gate in network.gates:
        inputs, outputs = ([literals[variable] for variable in side] for side in (gate.inputs, gate.outputs))
        if gate.table:
            problem.costs.append(_add_table(problem, gate, inputs, outputs, network.of_masks, count_sboxes))
        else:
            weights = _RULES[gate.kind, network.of_masks](formula, inputs, outputs)
            problem.costs.append([] if count_sboxes else weights)
    return problem


def _add_table(
    problem: Problem, gate: Gate, inputs: list[Literal], outputs: list[Literal], of_masks: bool, count_sboxes: bool
) -> list[Literal]:
    assert gate.table
    formula, clauses, ports = problem.formula, _table_clauses(gate.table, of_masks), inputs + outputs

    def flag(cubes: Iterable[Cube]) -> Literal:
        literal = formula.fresh()
        formula.forbid(cubes, ports, literal)
        return literal

    formula.forbid(clauses.impossible, ports)
    active = formula.any(outputs if of_masks else inputs)
    if gate.table.is_permutation:  # implied, but a solver would have to learn it for each S-box
        for port in inputs if of_masks else outputs:
            formula.add(active, -port)
    if count_sboxes:
        return [active]
    for fraction, cubes in clauses.fractions.items():
        problem.fractions.setdefault(fraction, []).append(flag(cubes))
    least = floor(least_weight(gate.table, of_masks))
    return [active] * least + [flag(cubes) for cubes in clauses.units[least:]]


@lru_cache(maxsize=32)
def least_weight(table: Table, of_masks: bool) -> float:
    """Of an active S-box."""
    weights = mask_weights(table) if of_masks else difference_weights(table)
    return min(weight for (before, after), weight in weights.items() if (after if of_masks else before))


@lru_cache(maxsize=32)
def _table_clauses(table: Table, of_masks: bool) -> _TableClauses:
    steps = mask_weights(table) if of_masks else difference_weights(table)
    weights = {before | after << table.inputs: divmod(round(w, 9), 1) for (before, after), w in steps.items()}
    width = table.inputs + table.outputs
    impossible = all_rows(width) ^ sum(1 << row for row in weights)

    def covering(rows: Iterable[int]) -> tuple[Cube, ...]:
        wanted = sum(1 << row for row in rows)
        return cover(wanted, wanted | impossible, width)

    heaviest = int(max(whole for whole, _ in weights.values()))
    parts = {row: round(part, 9) for row, (_, part) in weights.items() if part}
    return _TableClauses(
        cover(impossible, impossible, width),
        [covering(row for row, (whole, _) in weights.items() if whole > unit) for unit in range(heaviest)],
        {part: covering(row for row in parts if parts[row] == part) for part in sorted(set(parts.values()))},
    )
