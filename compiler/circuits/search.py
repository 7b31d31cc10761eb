"""Cheap circuits for S-boxes and linear maps: the entry points.

A result depends on the arguments alone. `effort` scales the work, and 1 is about two seconds for a problem that is
hard enough to use it all. Where no circuit is found that fits the model's registers, the results take more.
"""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from itertools import permutations

from lwcc.compiler.circuits.check import check_linear, check_sbox
from lwcc.compiler.circuits.circuit import Circuit, Gate, GateModel
from lwcc.compiler.circuits.engine import Problem
from lwcc.compiler.circuits.formula import formula_identity
from lwcc.compiler.circuits.linear import synthesise_linear
from lwcc.compiler.circuits.sbox import synthesise_sbox
from lwcc.compiler.circuits.truth import columns
from lwcc.compiler.ir.graph.form import Table

# Up to here the search does as well without the spec's formula, and trying every order of the inputs is cheap.
_SMALL_INPUTS = 4


def search_sbox(table: Table, model: GateModel, effort: float = 1.0, polarity: bool = False) -> tuple[Circuit, ...]:
    """A few of the cheapest circuits found, cheapest first. With `polarity` they may have flips, which cost nothing."""
    problem = Problem(model, polarity=polarity)
    if table.inputs <= _SMALL_INPUTS:
        circuits = _search_small(table, problem, float(effort))
    else:
        identity = ["sbox", table.outputs, table.entries, formula_identity(table.formula), float(effort)]
        circuits = problem.remember(identity, lambda: synthesise_sbox(table, problem, effort))
    for circuit in circuits:
        check_sbox(circuit, table, model)
    return tuple(circuits)


def search_linear(matrix: tuple[int, ...], inputs: int, model: GateModel, effort: float = 1.0) -> Circuit:
    """A cheap circuit of XORs. Each row of the matrix is a nonzero mask over at most 128 inputs."""
    if inputs > 128 or not all(0 < row < 1 << inputs for row in matrix):
        raise ValueError("rows must be nonzero masks over at most 128 inputs")
    circuit = synthesise_linear(matrix, inputs, model, float(effort))
    check_linear(circuit, matrix, inputs)
    return circuit


def _search_small(table: Table, problem: Problem, effort: float) -> list[Circuit]:
    """Tables that differ only in the order of their input and output bits share one search."""

    def outputs_under(order: tuple[int, ...]) -> tuple[int, ...]:
        rows = (sum((x >> i & 1) << bit for i, bit in enumerate(order)) for x in range(len(table.entries)))
        return columns([table.entries[row] for row in rows], table.outputs)

    order = min(permutations(range(table.inputs)), key=lambda order: sorted(outputs_under(order)))
    outputs = outputs_under(order)
    distinct = sorted(set(outputs))
    canonical = Table(table.inputs, len(distinct), columns(distinct, len(table.entries)))
    places = [distinct.index(output) for output in outputs]
    return [_rewired(circuit, order, places) for circuit in _search_canonical(canonical, problem, effort)]


@lru_cache(maxsize=1024)
def _search_canonical(table: Table, problem: Problem, effort: float) -> list[Circuit]:
    identity = ["sbox", table.outputs, table.entries, None, effort]
    return problem.remember(identity, lambda: synthesise_sbox(table, problem, effort))


def _rewired(circuit: Circuit, inputs: tuple[int, ...], outputs: list[int]) -> Circuit:
    """The circuit with its input i renamed `inputs[i]`, and with its output `outputs[j]` as output j."""
    name = [*inputs, *range(circuit.inputs, circuit.inputs + len(circuit.gates))]
    return replace(
        circuit,
        gates=tuple(Gate(gate.op, name[gate.a], name[gate.b]) for gate in circuit.gates),
        outputs=tuple(name[circuit.outputs[place]] for place in outputs),
        input_flips=sum((circuit.input_flips >> i & 1) << bit for i, bit in enumerate(inputs)),
        output_flips=sum((circuit.output_flips >> place & 1) << j for j, place in enumerate(outputs)),
    )
