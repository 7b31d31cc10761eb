"""XORs that a spec writes piece by piece become one XOR of the whole."""

from __future__ import annotations

from collections import Counter
from itertools import chain

from lwcc.compiler.graph.stage import Rewriter, split_stages
from lwcc.compiler.ir.graph.form import BITWISE, ONE, ZERO, Bit, Graph, Node, Op, Origin, Wires
from lwcc.compiler.lifting.cells import box_layers
from lwcc.compiler.lifting.splice import Splice


def join_words(graph: Graph) -> Graph:
    return _constants_for_all_cells(_pieces_joined(graph))


def _constants_for_all_cells(graph: Graph) -> Graph:
    """Where constants are added to some inputs of a layer, zero is added to the others, so that it stays whole."""
    readers = Counter(chain(graph.result, *(wires for node in graph.nodes for wires in node.operands)))
    layers = box_layers(graph)
    looked_up = {bit for layer in layers for box in layer for bit in box.operands[0] if readers[bit] == 1}
    sums = {
        bit: node
        for node in split_stages(graph).data_nodes
        if node.op is Op.XOR and max(node.operands[1]) <= ONE and looked_up.issuperset(node.bits)
        for bit in node.bits
    }
    origins: dict[Node, Origin | None] = {}  # of the sum that each S-box is to get
    for layer in layers:
        inputs = [bit for box in layer for bit in box.operands[0]]
        own = dict.fromkeys(sums[bit] for bit in inputs if bit in sums)
        added = {bit for node in own for bit in node.bits}
        if len(own) > 1 and added < set(inputs):
            origins |= dict.fromkeys(layer, next(iter(own)).origin)
    if not origins:
        return graph
    rewriter, constants = Rewriter(graph), dict[Bit, Bit]()
    put_off = {sums.get(bit) for box in origins for bit in box.operands[0]}

    def rewrite(node: Node, operands: tuple[Wires, ...]) -> Wires | None:
        if node in put_off:
            constants.update(zip(node.bits, operands[1], strict=True))
            return operands[0]
        if node not in origins:
            return None
        builder = rewriter.builder
        builder.origin = origins[node]
        index = builder.apply(Op.XOR, operands[0], tuple(constants.get(bit, ZERO) for bit in node.operands[0]))
        return builder.copy(node, (index,))

    return rewriter.run(rewrite)


def _line(node: Node) -> int | None:
    return node.origin.span.line if node.origin else None


def _pieces_joined(graph: Graph) -> Graph:
    """Those that are then read as one word, in its order."""
    splice, producer, joined = Splice(graph), graph.producer, set[Node]()
    places = {node: number for number, node in enumerate(graph.nodes)}
    _, data_nodes, key_bits = split_stages(graph)
    for word in (word for node in data_nodes if node.op in BITWISE for word in node.operands):
        first = producer.get(word[0])
        if not first or first.op is not Op.XOR or len(first.bits) >= len(word) or word[0] in key_bits:
            continue
        pieces = {piece for bit in word if (piece := producer.get(bit))}
        are_halves = len(pieces) == 2 and len(word) >= 8 and len(set(map(_line, pieces))) == 1  # of a rotation
        if not are_halves:
            pieces = {piece for piece in pieces if piece.origin == first.origin}
        bits = {bit for piece in pieces for bit in piece.bits}
        is_parallel = all(bits.isdisjoint(wires) and piece.op is Op.XOR for piece in pieces for wires in piece.operands)
        if len(word) == len(bits) and bits == set(word) and is_parallel and joined.isdisjoint(pieces):
            joined |= pieces
            a, b = (tuple(producer[bit].operands[side][bit - producer[bit].bits[0]] for bit in word) for side in (0, 1))
            splice.add(Node(Op.XOR, (a, b), word, first.origin), max(map(places.__getitem__, pieces)))
    return splice.finish()
