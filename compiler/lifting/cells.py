"""S-boxes in the order of the state, whichever order the spec looks them up in."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain, repeat

from lwcc.compiler.graph.stage import Rewriter, split_stages
from lwcc.compiler.ir.graph.form import Bit, Graph, Node


def in_order_of_cells(graph: Graph) -> Graph:
    key_nodes, data_nodes, _ = split_stages(graph)
    depths: dict[Bit, int] = {}
    for node in data_nodes:
        depth = max(map(depths.get, chain(*node.operands), repeat(0))) + bool(node.table)
        depths.update(dict.fromkeys(node.bits, depth))

    def place(node: Node) -> tuple[int, bool, int]:
        return depths[node.bits[0]], not node.table, min(node.operands[0]) if node.table else 0

    nodes = (*key_nodes, *sorted(data_nodes, key=place))
    return Rewriter(replace(graph, nodes=nodes)).run()
