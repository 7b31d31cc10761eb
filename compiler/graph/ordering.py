"""The order of independent statements, for machines whose operations overwrite an operand.

An operation needs a copy if both its operands are read again. Which of a word's readers comes last may decide that.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from lwcc.compiler import tuning
from lwcc.compiler.graph.stage import Rewriter, split_stages
from lwcc.compiler.ir.graph.form import ONE, Bit, Graph, Node


def with_fewer_copies(graph: Graph) -> Graph:
    """As it is, or with the statements of each depth in reverse."""
    key_nodes, data_nodes, _ = split_stages(graph)
    if any(len(node.operands) != 2 for node in data_nodes):
        return graph
    turned = _statements_reversed(graph, data_nodes)
    if _copied_bits(graph, turned) >= tuning.CLEARLY_FEWER_COPIES * _copied_bits(graph, data_nodes):
        return graph
    return Rewriter(replace(graph, nodes=(*key_nodes, *turned))).run()


def _statements_reversed(graph: Graph, nodes: Sequence[Node]) -> list[Node]:
    """A statement is a node with all those that it alone reads. A spec that runs one branch ahead keeps its order."""
    readers: dict[Node | None, set[Node | None]] = {graph.producer.get(bit): {None} for bit in graph.result}
    roots: dict[Node, Node] = {}
    for node in reversed(nodes):
        reader, *others = readers.get(node, {None})
        roots[node] = node if others or reader is None else roots[reader]
        for source in _sources(graph, node):
            readers.setdefault(source, set()).add(node)
    depths = dict.fromkeys(roots.values(), 0)
    for node in nodes:
        for source in _sources(graph, node):
            if source in roots and roots[source] is not roots[node]:
                depths[roots[node]] = max(depths[roots[node]], depths[source] + 1)
    if any(depths[roots[a]] > depths[roots[b]] for a, b in pairwise(nodes)):
        return list(nodes)
    places = {node: place for place, node in enumerate(nodes)}
    return sorted(nodes, key=lambda node: (depths[roots[node]], -places[roots[node]]))


def _sources(graph: Graph, node: Node) -> set[Node]:
    return {graph.producer[bit] for wires in node.operands for bit in wires if bit in graph.producer}


def _copied_bits(graph: Graph, nodes: Sequence[Node]) -> int:
    read_later: set[Bit] = set(graph.result)
    copied = 0
    for node in reversed(nodes):
        copied += sum(min(pair) > ONE and read_later.issuperset(pair) for pair in zip(*node.operands, strict=False))
        read_later.update(*node.operands)
    return copied
