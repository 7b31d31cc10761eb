"""Exhaustive checks of searched circuits, in code that shares nothing with the search."""

from __future__ import annotations

from lwcc.compiler.circuits.circuit import Circuit, GateModel, GateOp, simulate
from lwcc.compiler.errors import CheckError
from lwcc.compiler.ir.graph.form import Table


def check_sbox(circuit: Circuit, table: Table, model: GateModel) -> None:
    rows = range(1 << table.inputs)
    inputs = [sum(((x ^ circuit.input_flips) >> i & 1) << x for x in rows) for i in range(table.inputs)]
    wanted = [
        sum(((table.entries[x] ^ circuit.output_flips) >> i & 1) << x for x in rows) for i in range(table.outputs)
    ]
    legal = all(model.allows(gate.op) for gate in circuit.gates)
    if not legal or not _computes(circuit, inputs, wanted, (1 << len(rows)) - 1):
        raise _wrong(f"the S-box {table.name}".rstrip())


def check_linear(circuit: Circuit, matrix: tuple[int, ...], inputs: int) -> None:
    """A circuit of XORs is linear, so the unit vectors decide it."""
    legal = all(gate.op is GateOp.XOR for gate in circuit.gates) and circuit.input_flips == circuit.output_flips == 0
    if not legal or not _computes(circuit, [1 << i for i in range(inputs)], list(matrix), (1 << inputs) - 1):
        raise _wrong("a linear map")


def _computes(circuit: Circuit, inputs: list[int], wanted: list[int], ones: int) -> bool:
    if circuit.inputs != len(inputs):
        return False
    try:
        words = simulate(circuit, inputs, ones)
        return [words[node] for node in circuit.outputs] == wanted
    except IndexError:  # a node is read before it is made
        return False


def _wrong(subject: str) -> CheckError:
    return CheckError(f"the circuit found for {subject} is wrong", hint="this is a fault in lwcc; please report it")
