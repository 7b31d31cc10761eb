"""The cells of the state: their order in each layer of S-boxes, and where each one's bits go from there."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain, repeat
from operator import xor
from typing import NamedTuple

from lwcc.compiler import work
from lwcc.compiler.graph.eliminate import AFFINE, gates
from lwcc.compiler.graph.stage import Rewriter, split_stages
from lwcc.compiler.ir.graph.form import ONE, Bit, Graph, Node, Op

_MOST_TERMS = 64  # in one bit. A denser layer has no order that is better than another


class Source(NamedTuple):
    layer: int
    cell: int
    bit: int
    is_output: bool  # of its S-box; otherwise the input, which lives on as in a Feistel cipher


def box_layers(graph: Graph) -> list[list[Node]]:
    """The data path's S-boxes, by how many others they wait for."""
    layers: dict[int, list[Node]] = {}
    for node, depth in _depths(graph).items():
        if node.table:
            layers.setdefault(depth, []).append(node)
    return [layers[depth] for depth in sorted(layers)]


def first_input(box: Node) -> Bit:
    return min(box.operands[0])


def in_order_of_cells(graph: Graph, place: Callable[[Node], int] = first_input) -> Graph:
    """By default in the order of the state, whichever order the spec looks them up in."""
    depths = _depths(graph)
    ordered = sorted(depths, key=lambda node: (depths[node], not node.table, place(node) if node.table else 0))
    return Rewriter(replace(graph, nodes=(*split_stages(graph).key_nodes, *ordered))).run()


def sources(graph: Graph, layers: Sequence[Sequence[Node]]) -> dict[Node, list[frozenset[Source]]]:
    """For each input of these S-boxes, what it is the sum of, as far as that is cells."""
    places = {box: (layer, cell) for layer, boxes in enumerate(layers) for cell, box in enumerate(boxes)}
    key_bits, depths = split_stages(graph).key_bits, _depths(graph)
    found, sums, keyed = {}, dict[Bit, frozenset[Source]](), dict[Bit, Bit]()
    for node in sorted(
        (node for node in depths if depths[node] <= len(layers)), key=lambda n: (depths[n], not n.table)
    ):
        work.spend(work.Stage.GRAPH, 3 * len(node.bits))
        if node.table:
            found[node] = [sums.get(bit, frozenset()) for bit in node.operands[0]]
            sums.update((bit, frozenset({Source(*places[node], at, True)})) for at, bit in enumerate(node.bits))
            for at, bit in enumerate(node.operands[0]):
                while bit > ONE:
                    sums[bit], bit = frozenset({Source(*places[node], at, False)}), keyed.get(bit, ONE)
        for out, terms in gates(node) if node.op in AFFINE else ():
            total = reduce(xor, (sums[term] for term in terms if term in sums), frozenset[Source]())
            sums[out] = total if len(total) <= _MOST_TERMS else frozenset()
            if node.op is Op.XOR and len(data := [bit for bit in terms if bit > ONE and bit not in key_bits]) == 1:
                keyed[out] = data[0]
    return found


def _depths(graph: Graph) -> dict[Node, int]:
    of_bits, of_nodes = dict[Bit, int](), dict[Node, int]()
    for node in split_stages(graph).data_nodes:
        of_nodes[node] = max(map(of_bits.get, chain(*node.operands), repeat(0))) + bool(node.table)
        of_bits.update(dict.fromkeys(node.bits, of_nodes[node]))
    return of_nodes
