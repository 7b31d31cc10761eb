"""A circuit from the formula by which a spec defines its S-box."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lwcc.compiler.circuits.circuit import Circuit, GateOp
from lwcc.compiler.circuits.engine import share_pairs
from lwcc.compiler.circuits.netlist import Netlist
from lwcc.compiler.circuits.truth import columns
from lwcc.compiler.ir.graph.form import ONE, ZERO, Graph, Node, Op, Table

_GATES = {Op.XOR: GateOp.XOR, Op.AND: GateOp.AND, Op.OR: GateOp.OR}


def from_formula(table: Table, circuit_for: Callable[[Table], Circuit]) -> Circuit | None:
    """None if the formula is missing or does not give the table. `circuit_for` serves the tables inside it."""
    graph = table.formula
    if graph is None or graph.key or len(graph.block) < table.inputs:
        return None
    netlist = Netlist(table.inputs)
    signals = {ZERO: 0, ONE: netlist.ones} | dict.fromkeys(graph.block, 0)
    signals |= zip(graph.block, netlist.variables, strict=False)
    for node in graph.nodes:
        results = _lower(node, [[signals[bit] for bit in wires] for wires in node.operands], netlist, circuit_for)
        if results is None:
            return None
        signals |= zip(node.bits, results, strict=True)
    outputs = tuple(signals[bit] for bit in graph.result[: table.outputs])
    return netlist.finish(outputs) if outputs == columns(table.entries, table.outputs) else None


def formula_identity(graph: Graph | None) -> object:
    """All that `from_formula` reads of a graph, as JSON."""
    if graph is None:
        return None
    nodes = [
        [n.op.value, n.operands, n.bits, n.matrix, n.table and [n.table.entries, formula_identity(n.table.formula)]]
        for n in graph.nodes
    ]
    return [graph.key, graph.block, nodes, graph.result]


def apply_matrix(netlist: Netlist, rows: Sequence[int], operands: Sequence[int], seed: int = 0) -> list[int]:
    """Per row, the sum of the operands that it selects."""
    sums = iter(netlist.embed(share_pairs([row for row in rows if row], len(operands), seed), operands))
    return [next(sums) if row else 0 for row in rows]


def _lower(
    node: Node, operands: list[list[int]], netlist: Netlist, circuit_for: Callable[[Table], Circuit]
) -> list[int] | None:
    a, b = operands[0], operands[-1]
    match node.op:
        case Op.XOR | Op.AND | Op.OR:
            return [netlist.gate(_GATES[node.op], x, y) for x, y in zip(a, b, strict=True)]
        case Op.ADD:
            return _add(netlist, a, b, 0)
        case Op.SUB:
            return _add(netlist, a, [netlist.complement(y) for y in b], netlist.ones)
        case Op.MUL:
            product = [0] * len(a)
            for shift, y in enumerate(b):
                partial = [netlist.gate(GateOp.AND, x, y) for x in a[: len(a) - shift]]
                product[shift:] = _add(netlist, product[shift:], partial, 0)
            return product
        case Op.ROTL | Op.ROTR:
            for place, y in enumerate(b):
                right = (1 << place if node.op is Op.ROTR else -1 << place) % len(a)
                a = [_choose(netlist, y, *pair) for pair in zip(a, a[right:] + a[:right], strict=True)]
            return a
        case Op.LINEAR if len(a) <= 128:
            return apply_matrix(netlist, node.matrix, a)
        case Op.TABLE if node.table and node.table.inputs <= len(netlist.variables):
            return netlist.embed(circuit_for(node.table), a)
    return None


def _add(netlist: Netlist, a: list[int], b: list[int], carry: int) -> list[int]:
    total = []
    for x, y in zip(a, b, strict=True):
        differ = netlist.xor(x, y)
        total.append(netlist.xor(differ, carry))
        carry = _choose(netlist, differ, x, carry)
    return total


def _choose(netlist: Netlist, select: int, if_clear: int, if_set: int) -> int:
    return netlist.xor(if_clear, netlist.gate(GateOp.AND, select, netlist.xor(if_clear, if_set)))
