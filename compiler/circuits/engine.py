"""The native search, in terms of circuits."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from math import sqrt
from pathlib import Path
from typing import NamedTuple

from lwcc.compiler import _native, tuning
from lwcc.compiler.cache import remember
from lwcc.compiler.circuits.circuit import Circuit, Gate, GateModel, GateOp, cost, registers_needed
from lwcc.compiler.workers import usable_cores

Packed = tuple[int, list[tuple[int, int, int]], list[int], int, int]

_MOST_INPUTS = 8
_MOST_GATES = 20_000
_SPILL_INSTRUCTIONS = 4  # as in anneal.rs
_OPS = tuple(GateOp)
_SOURCES = (Path(__file__).parent, Path(_native.__file__), Path(tuning.__file__))


class Cooling(NamedTuple):
    start: Circuit
    work: int
    seed: int
    gates: int  # about as many as the result should have
    heat: float = 1.0


@dataclass(frozen=True, slots=True)
class Problem:
    """What the annealer may use, and what it minimises."""

    model: GateModel
    xor_only: bool = False
    polarity: bool = False

    def can_anneal(self, circuit: Circuit) -> bool:
        return len(circuit.gates) <= _MOST_GATES and (self.xor_only or circuit.inputs <= _MOST_INPUTS)

    def anneal_all(self, coolings: Sequence[Cooling]) -> list[list[Circuit]]:
        """The best few circuits of each, best first. Each has its own seed, so the threads decide nothing."""
        with ThreadPoolExecutor(usable_cores()) as pool:
            return list(pool.map(self._anneal, coolings))

    def _anneal(self, cooling: Cooling) -> list[Circuit]:
        model, (start, work, seed, gates, heat) = self.model, cooling
        # A larger circuit has more ways to grow, and melts sooner. Moves make the landscape rougher.
        hot = heat * min(0.46, max(0.2, 2 / sqrt(gates + 1))) * (1 + 0.4 / model.slices if model.two_operand else 1)
        machine = (model.two_operand, model.and_not, model.or_not, model.slices, model.registers)
        found = _native.anneal(_pack(start), machine, (work, hot, 0.55 * hot, seed), self.xor_only, self.polarity)
        return [_unpack(packed) for packed in found]

    def excess(self, circuit: Circuit) -> int:
        """The registers that the circuit needs beyond the model's."""
        limit = self.model.registers
        return 0 if limit is None else max(0, registers_needed(circuit, self.model) - limit)

    def rank(self, circuit: Circuit) -> tuple[bool, int, int]:
        """Less is better: first whether it lacks registers, then instructions and spills, then flips."""
        excess, flips = self.excess(circuit), circuit.input_flips.bit_count() + circuit.output_flips.bit_count()
        return excess > 0, cost(circuit, self.model) + _SPILL_INSTRUCTIONS * excess, flips

    def remember(self, identity: object, search: Callable[[], Iterable[Circuit]]) -> list[Circuit]:
        found = remember("circuits", [astuple(self), identity], lambda: [_pack(c) for c in search()], _SOURCES)
        return [_unpack(packed) for packed in found]


def share_pairs(rows: Sequence[int], inputs: int, seed: int) -> Circuit:
    """An XOR program by Paar's greedy method."""
    return _unpack(_native.share_pairs(list(rows), inputs, seed))


def eliminate(rows: Sequence[int], limit: int, work: int, seed: int) -> Circuit | None:
    """An in-place XOR program of at most `limit` gates for a square matrix, if it is invertible and one is found."""
    packed = _native.eliminate(list(rows), limit, work, seed)
    return _unpack(packed) if packed else None


def _pack(circuit: Circuit) -> Packed:
    gates = [(_OPS.index(gate.op), gate.a, gate.b) for gate in circuit.gates]
    return circuit.inputs, gates, list(circuit.outputs), circuit.input_flips, circuit.output_flips


def _unpack(packed: Packed) -> Circuit:
    inputs, gates, outputs, input_flips, output_flips = packed
    return Circuit(inputs, tuple(Gate(_OPS[op], a, b) for op, a, b in gates), tuple(outputs), input_flips, output_flips)
