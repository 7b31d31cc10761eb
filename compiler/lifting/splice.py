"""Putting new nodes in place of some gates of a graph."""

from __future__ import annotations

from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import chain

from lwcc.compiler.graph.stage import Rewriter, split_stages
from lwcc.compiler.ir.graph.form import Bit, Graph, Node, Wires
from lwcc.compiler.lifting.demanded_bits import part_of


class Splice:
    """A new node's results are the old bits that it computes in another way, or fresh ones."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._next_bit = graph, graph.bit_count
        self._added: list[tuple[int, Node]] = []
        self._gates: dict[Node, list[tuple[Bit, int, Bit, Bit, Bit]]] = {}
        self._passed: dict[Bit, Bit] = {}

    def fresh(self) -> Bit:
        self._next_bit += 1
        return self._next_bit

    def pass_through(self, operand: Bit) -> Bit:
        """A result that is the same as this operand of its node. All other nodes will read the result."""
        self._passed[operand] = self.fresh()
        return self._passed[operand]

    def add(self, node: Node, place: int) -> None:
        """It will stand as near before the old node of that number as its operands allow."""
        self._added.append((place, node))

    def add_gate(self, node: Node, gate: Bit, a: Bit, b: Bit, result: Bit, place: int) -> None:
        """One gate of an old node, on other bits. Its gates make one node again."""
        self._gates.setdefault(node, []).append((gate, place, a, b, result))

    def finish(self) -> Graph:
        """The old graph, if the nodes would wait for each other."""
        for node, gates in self._gates.items():
            _, places, a, b, results = zip(*sorted(gates), strict=True)
            self.add(Node(node.op, (a, b), results, node.origin), max(places))
        graph, taken = self._graph, {bit for _, node in self._added for bit in node.bits}
        if not taken:
            return graph
        old = [(place, self._without(node, taken)) for place, node in enumerate(graph.nodes)]
        placed = [self._rewired(node) for _, node in sorted(self._added + old, key=lambda each: each[0])]
        result = tuple(map(self._passed.get, graph.result, graph.result))
        try:
            nodes = _in_order(self._needed(placed, result))
        except CycleError:
            return graph
        return Rewriter(Graph(graph.key, graph.block, nodes, result)).run()

    def _without(self, node: Node, taken: set[Bit]) -> Node:
        if taken.isdisjoint(node.bits):
            return node
        return replace(node, bits=tuple(self.fresh() if bit in taken else bit for bit in node.bits))

    def _rewired(self, node: Node) -> Node:
        if all(map(self._passed.keys().isdisjoint, node.operands)):
            return node

        def read(bit: Bit) -> Bit:
            return bit if self._passed.get(bit) in node.bits else self._passed.get(bit, bit)

        return replace(node, operands=tuple(tuple(map(read, wires)) for wires in node.operands))

    def _needed(self, nodes: list[Node], result: Wires) -> list[Node]:
        """Nodes of the key schedule stay whole, since its last rounds would otherwise differ from the rest."""
        key_bits = split_stages(self._graph).key_bits
        makers = {bit: (node, at) for node in nodes for at, bit in enumerate(node.bits)}
        live, pending, whole = set[Bit](), list(result), set[Node]()
        while pending:
            if (bit := pending.pop()) in live or bit not in makers:
                continue
            live.add(bit)
            node, at = makers[bit]
            if node not in whole:
                if bit in key_bits or node.table or node.matrix or len(node.operands[0]) != len(node.bits):
                    whole.add(node)
                pending += chain(*(node if node in whole else part_of(node, [at])).operands)
        places = ((node, [at for at, bit in enumerate(node.bits) if bit in live]) for node in nodes)
        return [node if node in whole else part_of(node, own) for node, own in places if own]


def _in_order(nodes: list[Node]) -> tuple[Node, ...]:
    """Each after its operands, and otherwise as given."""
    makers = {bit: number for number, node in enumerate(nodes) for bit in node.bits}
    sorter = TopologicalSorter(
        {number: {makers[b] for b in chain(*node.operands) if b in makers} for number, node in enumerate(nodes)}
    )
    sorter.prepare()
    ready: list[int] = []
    ordered = []
    while sorter.is_active():
        for number in sorter.get_ready():
            heappush(ready, number)
        sorter.done(number := heappop(ready))
        ordered.append(nodes[number])
    return tuple(ordered)
