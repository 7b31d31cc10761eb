"""Bit interleaving: a word of several limbs is dealt out to them bit by bit, so that it rotates as each limb does."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from lwcc.compiler.graph.stage import Rewriter
from lwcc.compiler.ir.graph.form import BITWISE, Graph, Op
from lwcc.compiler.ir.mode.form import Primitive


def can_interleave(primitive: Primitive, limb_bits: int) -> bool:
    bits, graph = primitive.word_bits, primitive.graph
    return bits > limb_bits and bits % limb_bits == 0 and all(n.op in (*BITWISE, Op.TABLE) for n in graph.nodes)


def dealt(count: int, word_bits: int, limb_bits: int) -> list[int]:
    """Which of so many bits lies at each position."""
    ways = word_bits // limb_bits
    return [
        at
        for word in range(0, count, word_bits)
        for way in range(ways)
        for at in range(word + way, word + word_bits, ways)
    ]


def interleaved(primitive: Primitive, limb_bits: int) -> Graph:
    """On a block that is interleaved. Its operations list their bits in that order too, which layouts follow."""
    graph, word_bits = primitive.graph, primitive.word_bits
    rewriter = Rewriter(graph)
    builder, order = rewriter.builder, dealt(len(graph.block), word_bits, limb_bits)
    rewriter.new.update(zip((graph.block[at] for at in order), builder.block, strict=True))

    def arranged(items: Sequence[object]) -> Sequence[int]:
        return range(len(items)) if len(items) % word_bits else dealt(len(items), word_bits, limb_bits)

    for table, group in groupby(graph.nodes, key=lambda node: node.table):
        nodes = list(group)
        made = {bit for node in nodes for bit in node.bits}
        side_by_side = table is not None and all(made.isdisjoint(node.operands[0]) for node in nodes)
        for node in [nodes[at] for at in arranged(nodes)] if side_by_side else nodes:
            operands, bits = node.operands, node.bits
            if table is None:
                bits, *wires = (tuple(each[at] for at in arranged(node.bits)) for each in (bits, *operands))
                operands = tuple(wires)
            rewriter.new.update(zip(bits, builder.copy(node, tuple(map(rewriter.wires, operands))), strict=True))
    return builder.finish(rewriter.wires(tuple(graph.result[at] for at in order)))
