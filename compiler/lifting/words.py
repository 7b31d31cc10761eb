"""XORs of narrow pieces that are then read as one word become one XOR of that word, in its order."""

from __future__ import annotations

from lwcc.compiler.graph.stage import split_stages
from lwcc.compiler.ir.graph.form import BITWISE, Graph, Node, Op
from lwcc.compiler.lifting.splice import Splice


def join_words(graph: Graph) -> Graph:
    splice, producer, joined = Splice(graph), graph.producer, set[Node]()
    places = {node: number for number, node in enumerate(graph.nodes)}
    _, data_nodes, key_bits = split_stages(graph)
    for word in (word for node in data_nodes if node.op in BITWISE for word in node.operands):
        first = producer.get(word[0])
        if not first or first.op is not Op.XOR or len(first.bits) >= len(word) or word[0] in key_bits:
            continue
        pieces = {piece for bit in word if (piece := producer.get(bit)) and piece.origin == first.origin}
        bits = {bit for piece in pieces for bit in piece.bits}
        is_parallel = all(bits.isdisjoint(wires) and piece.op is Op.XOR for piece in pieces for wires in piece.operands)
        if len(word) == len(bits) and bits == set(word) and is_parallel and joined.isdisjoint(pieces):
            joined |= pieces
            a, b = (tuple(producer[bit].operands[side][bit - producer[bit].bits[0]] for bit in word) for side in (0, 1))
            splice.add(Node(Op.XOR, (a, b), word, first.origin), max(map(places.__getitem__, pieces)))
    return splice.finish()
