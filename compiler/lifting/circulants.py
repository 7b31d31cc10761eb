"""A circulant matrix as a sum of rotations, which a machine does more cheaply than shifted and masked limbs."""

from __future__ import annotations

from collections import Counter
from functools import partial, reduce
from itertools import combinations

from lwcc.compiler import tuning
from lwcc.compiler.circuits.truth import set_bits
from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.graph.stage import Rewriter, split_stages
from lwcc.compiler.ir.graph.form import Graph, Node, Op, Wires
from lwcc.compiler.lifting.blocks import is_circulant

_NARROWEST = 8


def unfold_circulants(graph: Graph, partner: Graph | None = None) -> Graph:
    circulants = {
        node
        for node in split_stages(graph).data_nodes
        if _NARROWEST <= len(node.matrix) == len(node.operands[0])
        and node.matrix[0].bit_count() <= tuning.MOST_ROTATIONS_IN_A_SUM
        and {row.bit_count() for row in node.matrix} == {node.matrix[0].bit_count()}
        and is_circulant(node.matrix)
    }
    if not circulants:
        return graph
    rewriter = Rewriter(graph, partner)

    def rewrite(node: Node, operands: tuple[Wires, ...]) -> Wires | None:
        return _sum(rewriter.builder, operands[0], list(set_bits(node.matrix[0]))) if node in circulants else None

    return rewriter.run(rewrite)


def _sum(builder: Builder, word: Wires, turns: list[int]) -> Wires:
    """Of the word turned right by each. Pairs that lie equally far apart are added once."""

    def turned(wires: Wires, turn: int) -> Wires:
        return wires[turn:] + wires[:turn]

    gap, _ = max(Counter(b - a for a, b in combinations(turns, 2)).items(), key=lambda e: (e[1], -e[0]), default=(0, 0))
    paired, left = [], list(turns)
    for turn in turns:
        if gap and turn in left and turn + gap in left:
            paired.append(turn)
            left = [each for each in left if each not in (turn, turn + gap)]
    if len(paired) < 2:
        return reduce(partial(builder.apply, Op.XOR), (turned(word, turn) for turn in turns))
    total = _sum(builder, builder.apply(Op.XOR, word, turned(word, gap)), paired)
    return builder.apply(Op.XOR, total, _sum(builder, word, left)) if left else total
