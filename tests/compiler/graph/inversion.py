"""What the tests of `invert` and `rewind` share: small specs, and measures of a graph's shape."""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from lwcc.compiler.graph.invert import key_only_bits
from lwcc.compiler.ir.graph.evaluate import run
from lwcc.compiler.ir.graph.form import Graph, Node, verify
from lwcc.dsl.load import load


def graph_of(folder: Path, text: str) -> Graph:
    path = folder / "toy.lwc"
    path.write_text(f"cipher toy\n{text}\n")
    return load(path).graph


def data_nodes(graph: Graph) -> list[Node]:
    fixed = key_only_bits(graph)
    return [node for node in graph.nodes if node.bits[0] not in fixed]


def key_nodes(graph: Graph) -> list[Node]:
    fixed = key_only_bits(graph)
    return [node for node in graph.nodes if node.bits[0] in fixed]


def census(nodes: Sequence[Node]) -> dict[str, int]:
    return Counter(f"{node.op.value}{len(node.bits)}" for node in nodes)


def period(nodes: Sequence[Node], margin: int) -> int | None:
    """The least shift that maps the nodes, less `margin` at each end, onto themselves with their wiring."""
    place = {bit: (i, j) for i, node in enumerate(nodes) for j, bit in enumerate(node.bits)}
    shapes = [
        (
            n.op,
            n.table,
            n.matrix,
            [[(i - place[b][0], place[b][1]) if b in place else None for b in w] for w in n.operands],
        )
        for i, n in enumerate(nodes)
    ][margin : len(nodes) - margin]
    return next((p for p in range(1, len(shapes) // 2 + 1) if shapes[p:] == shapes[:-p]), None)


def samples(graph: Graph) -> list[tuple[bytes, bytes]]:
    rng = random.Random(7)
    sizes = len(graph.key) // 8, len(graph.block) // 8
    return [(bytes(sizes[0]), bytes(sizes[1])), (rng.randbytes(sizes[0]), rng.randbytes(sizes[1]))]


def assert_undoes(inverse: Graph, graph: Graph) -> None:
    verify(inverse)
    for key, block in samples(graph):
        assert run(inverse, key, run(graph, key, block)) == block
