"""XOR programs. A matrix is split into blocks that share no input, and equal blocks are searched once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from lwcc.compiler import tuning
from lwcc.compiler.circuits.circuit import Circuit, Gate, GateModel
from lwcc.compiler.circuits.engine import Cooling, Problem, eliminate, share_pairs
from lwcc.compiler.circuits.truth import set_bits

_MOST_ROWS = 256  # of one block: keeps its circuit within the size that the annealer numbers


@dataclass(frozen=True, slots=True)
class _Block:
    inputs: tuple[int, ...]
    rows: tuple[int, ...]  # distinct and sorted, as masks over the whole matrix's inputs
    matrix: tuple[int, ...]  # the same rows over the block's own inputs


def synthesise_linear(matrix: Sequence[int], inputs: int, model: GateModel, effort: float) -> Circuit:
    blocks = _blocks(matrix)
    weights = {block.matrix: sum(row.bit_count() - 1 for row in block.matrix) for block in blocks}
    live = sum(len(block.inputs) for block in blocks)
    solved: dict[tuple[int, ...], Circuit] = {}
    gates: list[Gate] = []
    node_of_row: dict[int, int] = {}
    for block in blocks:
        width = len(block.inputs)
        if block.matrix not in solved:
            # The other blocks' values hold registers meanwhile.
            spare = None if model.registers is None else max(0, model.registers - live)
            registers = None if spare is None else max(width + spare, len(block.rows))
            problem = Problem(GateModel(model.two_operand, slices=model.slices, registers=registers), xor_only=True)
            budget = int(effort * tuning.MATRIX_WORK) * weights[block.matrix] // max(1, sum(weights.values()))
            solved[block.matrix] = _solve(block.matrix, width, problem, budget)
        circuit = solved[block.matrix]
        name = [*block.inputs, *range(inputs + len(gates), inputs + len(gates) + len(circuit.gates))]
        gates += [replace(gate, a=name[gate.a], b=name[gate.b]) for gate in circuit.gates]
        node_of_row |= {row: name[node] for row, node in zip(block.rows, circuit.outputs, strict=True)}
        live += len(block.rows) - width
    return Circuit(inputs, tuple(gates), tuple(node_of_row[row] for row in matrix))


def _blocks(matrix: Sequence[int]) -> list[_Block]:
    """Those that free the most registers come first."""
    supports: list[int] = []
    for row in matrix:
        touched = sum(support for support in supports if support & row)
        supports = [support for support in supports if not support & row] + [touched | row]
    blocks = []
    for support in sorted(supports):
        inputs = tuple(set_bits(support))
        all_rows = sorted({row for row in matrix if row & support})
        for first in range(0, len(all_rows), _MOST_ROWS):
            rows = tuple(all_rows[first : first + _MOST_ROWS])
            compact = tuple(sum((row >> bit & 1) << i for i, bit in enumerate(inputs)) for row in rows)
            blocks.append(_Block(inputs, rows, compact))
    return sorted(blocks, key=lambda block: len(block.rows) - len(block.inputs))


def _solve(matrix: tuple[int, ...], inputs: int, problem: Problem, budget: int) -> Circuit:
    greedy = share_pairs(matrix, inputs, 0)
    if _is_optimal(greedy, matrix, problem):
        return greedy
    return problem.remember(["linear", matrix, inputs, budget], partial(_search, matrix, greedy, problem, budget))[0]


def _search(matrix: tuple[int, ...], greedy: Circuit, problem: Problem, budget: int) -> list[Circuit]:
    """Cool for twice as long each round, until the budget is spent or two rounds in a row bring nothing."""
    inputs, size = greedy.inputs, len(greedy.gates)
    starts = [greedy]
    work = min(budget // 2, 50 * (inputs * size) ** 2)
    if len(matrix) == inputs and (in_place := eliminate(matrix, 2 * size, work, 0)):
        starts.append(in_place)
    best = min(starts, key=problem.rank)
    unit = min(budget // 32, 2000 * size * size)
    idle = 0
    for seed, share in enumerate(tuning.MATRIX_COOLINGS):
        if idle == 2 or _is_optimal(best, matrix, problem):
            break
        coolings = [Cooling(start, share * unit, seed, len(best.gates)) for start in starts]
        cooled = [circuits[0] for circuits in problem.anneal_all(coolings)]
        before, best = best, min(best, *cooled, key=problem.rank)
        idle = idle + 1 if best is before else 0
        starts = [best]
    return [best]


def _is_optimal(circuit: Circuit, matrix: tuple[int, ...], problem: Problem) -> bool:
    """Each row that is no input takes a gate, a row of n terms takes n - 1, and each value gained takes a move."""
    gates = max(sum(row.bit_count() > 1 for row in matrix), max(map(int.bit_count, matrix)) - 1)
    model = problem.model
    least = model.slices * gates + max(0, len(matrix) - circuit.inputs) if model.two_operand else gates
    return problem.rank(circuit) <= (False, least, 0)
