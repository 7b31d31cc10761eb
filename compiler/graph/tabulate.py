"""Turning several operations on one byte into a table, for the search to weigh against computing them."""

from __future__ import annotations

from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.graph.stage import Rewriter, split_stages
from lwcc.compiler.ir.graph.evaluate import Evaluation
from lwcc.compiler.ir.graph.form import ONE, ZERO, Bit, Graph, Node, Op, Table, Wires

_INDEX_BITS = 8


def tabulate(graph: Graph, partner: Graph | None = None) -> Graph:
    rewriter, tables = Rewriter(graph, partner), dict[object, Table]()
    cones = _cones(graph)

    def rewrite(node: Node, operands: tuple[Wires, ...]) -> Wires | None:
        index, nodes = cones.get(node, ((), ()))
        if len(nodes) < 2:
            return None
        function = _alone(index, nodes)
        shape = tuple((n.op, n.operands, n.table, n.matrix) for n in function.nodes)
        if shape not in tables:
            entries = tuple(Evaluation(function, 0, x).read(function.result) for x in range(1 << len(index)))
            tables[shape] = Table(len(index), len(node.bits), entries, node.origin.function if node.origin else "")
        return rewriter.builder.lookup(tables[shape], rewriter.wires(index))

    return rewriter.run(rewrite)


def _cones(graph: Graph) -> dict[Node | None, tuple[Wires, tuple[Node, ...]]]:
    """For each data node that depends on few bits: those bits, and the nodes from them to it."""
    _, data_nodes, key_bits = split_stages(graph)
    cones: dict[Node | None, tuple[Wires, tuple[Node, ...]]] = {}
    for node in data_nodes:
        read = {bit for operand in node.operands for bit in operand}
        # A whole constant word may be a round constant, which would give each round a table of its own.
        if node.op is Op.TABLE or min(map(max, node.operands)) <= ONE or not key_bits.isdisjoint(read):
            continue
        index: set[Bit] = set()
        inner: dict[Node, None] = {}
        for bit in sorted(read - {ZERO, ONE}):
            bits, nodes = cones.get(graph.producer.get(bit), ((bit,), ()))
            index.update(bits)
            inner.update(dict.fromkeys(nodes))
        if len(index) <= _INDEX_BITS:
            cones[node] = tuple(sorted(index)), (*inner, node)
    return cones


def _alone(index: Wires, nodes: tuple[Node, ...]) -> Graph:
    builder = Builder(0, len(index))
    new = {ZERO: ZERO, ONE: ONE} | dict(zip(index, builder.block, strict=True))
    for node in nodes:
        result = builder.copy(node, tuple(tuple(new[bit] for bit in operand) for operand in node.operands))
        new.update(zip(node.bits, result, strict=True))
    return builder.finish(result)
