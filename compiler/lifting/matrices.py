"""Each affine region that mixes its bits becomes a layer of square matrices, as few and as alike as can be."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from lwcc.compiler import tuning
from lwcc.compiler.graph.stage import Rewriter, split_stages
from lwcc.compiler.ir.graph.form import ONE, Bit, Graph, Node, Op, Wires
from lwcc.compiler.lifting.affine import Regions, Sum
from lwcc.compiler.lifting.blocks import Block, aligned, is_circulant
from lwcc.compiler.lifting.cells import box_layers, first_input, in_order_of_cells
from lwcc.compiler.lifting.splice import Splice
from lwcc.compiler.partition import connected

_NARROWEST = 3


class _Layers(NamedTuple):
    weight: float
    graph: Graph
    sums: dict[Bit, Sum]
    blocks: list[Block]


def find_matrices(graph: Graph) -> Graph:
    """With the S-boxes in the order of the state, unless the matrices are plainer in the spec's."""
    graph = _upright(graph)
    if not _has_sums(graph):
        return graph
    is_ordered = all(layer == sorted(layer, key=first_input) for layer in box_layers(graph))
    ways = map(_layers, [graph] if is_ordered else [in_order_of_cells(graph), graph])
    _, ordered, sums, blocks = min(ways, key=lambda way: way.weight)
    splice = Splice(ordered)
    uses = Counter(block.matrix for block in blocks)
    blocks = [block for block in blocks if uses[block.matrix] * len(block.matrix) >= tuning.FEWEST_BITS_IN_MATRICES]
    places = {node: number for number, node in enumerate(ordered.nodes)}
    for block in blocks:
        makers = {
            ordered.producer[sums[bit].core] for bit in block.results if bit in sums and bit not in block.operands
        }
        last = max(makers, key=places.__getitem__)
        if len(makers) > 1 or last.op is not Op.LINEAR or set(last.operands[0]) != set(block.operands):
            _replace(ordered, splice, block, sums, last, places)
    return graph if (result := splice.finish()) is ordered else result


def _upright(graph: Graph) -> Graph:
    """A matrix that counts its bits from the top is turned round, to count them as they lie in a word."""

    def is_upside_down(node: Node) -> bool:
        falls = sum(a == b + 1 for a, b in pairwise(node.operands[0]))
        return len(node.matrix) == len(node.operands[0]) < 2 * falls

    if not (turned := set(filter(is_upside_down, split_stages(graph).data_nodes))):
        return graph
    rewriter = Rewriter(graph)

    def rewrite(node: Node, operands: tuple[Wires, ...]) -> Wires | None:
        if node not in turned:
            return None
        matrix = tuple(int(f"{row:0{len(node.matrix)}b}"[::-1], 2) for row in reversed(node.matrix))
        return rewriter.builder.linear(matrix, operands[0][::-1])[::-1]

    return rewriter.run(rewrite)


def _layers(graph: Graph) -> _Layers:
    regions, data_nodes = Regions(graph), split_stages(graph).data_nodes
    sums, layers = regions.outputs(), dict[int, list[Bit]]()
    for bit in sums:
        layers.setdefault(regions.depths[bit], []).append(bit)
    cell_bits = max((node.table.outputs for node in data_nodes if node.table), default=0)
    cells, reads = (
        _cells(graph, sums, cell_bits),
        chain(*(w for node in data_nodes for w in node.operands), graph.result),
    )
    read = {bit: number for number, bit in reversed(list(enumerate(reads)))}

    def best(bits: list[Bit]) -> tuple[float, Sequence[Block]]:
        """The results are in order where they are computed, or else where they are read."""
        if not (blocks := _joined(list(_mixing(bits, sums, regions.sinks)), cells)):
            return 0, ()
        as_read = [block.reordered({bit: read.get(bit, 0) for bit in block.results}) for block in blocks]
        return min(aligned(as_read, cell_bits), aligned(blocks, cell_bits), key=lambda way: way[0])

    chosen = list(map(best, layers.values()))
    return _Layers(sum(weight for weight, _ in chosen), graph, sums, [block for _, own in chosen for block in own])


def _has_sums(graph: Graph) -> bool:
    """Whether data is added to data anywhere but in matrices that stand alone, each of a column at most."""
    _, data_nodes, key_bits = split_stages(graph)
    mapped = {bit for node in data_nodes if node.matrix for bit in node.bits}
    return any(
        len(node.bits) > tuning.WIDEST_COLUMN or not mapped.isdisjoint(node.operands[0])
        if node.matrix
        else node.op is Op.XOR and all(max(wires) > ONE and not key_bits.issuperset(wires) for wires in node.operands)
        for node in data_nodes
    )


def _mixing(bits: Sequence[Bit], sums: dict[Bit, Sum], sinks: set[Bit]) -> Iterator[Block]:
    for members in connected([sums[bit].terms for bit in bits]):
        rows = {bits[member]: sums[bits[member]].terms for member in members}
        operands = sorted(frozenset().union(*rows.values()))
        if not rows.keys().isdisjoint(operands):
            continue
        if len(rows) < len(operands):
            rows |= {bit: frozenset((bit,)) for bit in operands if bit in sinks}
        if _NARROWEST <= len(rows) == len(operands) <= tuning.WIDEST_LIFTED_MATRIX:
            order = {bit: bit if bit in operands else sums[bit].core for bit in rows}
            yield Block(tuple(operands), tuple(sorted(rows, key=order.__getitem__)), rows, order)


def _cells(graph: Graph, sums: dict[Bit, Sum], cell_bits: int) -> dict[Bit, tuple[Node, int]]:
    """The S-box that each bit comes from, but for what has been added to it; or else a word of that size."""
    nodes = (node for node in split_stages(graph).data_nodes if node.table or len(node.bits) == cell_bits)
    cells = {bit: (node, at) for node in nodes for at, bit in enumerate(node.bits)}
    for bit, total in sums.items():
        if len(total.terms) == 1 and (term := min(total.terms)) in cells and cells[term][0].table:
            cells[bit] = cells[term]
    return cells


def _joined(blocks: Sequence[Block], cells: dict[Bit, tuple[Node, int]]) -> list[Block]:
    """The sums show a matrix of whole cells as one block for each bit of a cell, and a row's matrix in pieces."""
    columns: dict[frozenset[Node], list[Block]] = {}
    rows: dict[object, list[Block]] = {}
    for block in blocks:
        if cells.keys() >= set(block.operands):
            columns.setdefault(frozenset(cells[bit][0] for bit in block.operands), []).append(block)
        else:
            rows[block] = [block]
    joined = []
    for nodes, planes in columns.items():
        width = sum(len(plane.operands) for plane in planes)
        are_rows = len(planes[0].operands) >= 8 and is_circulant(planes[0].matrix)
        if width == sum(len(node.bits) for node in nodes) <= tuning.WIDEST_COLUMN and not are_rows:
            joined.append(Block.joined(planes))
            continue
        for plane in planes:
            row = {cells[bit][1] for bit in plane.operands}
            rows.setdefault(row.pop() if len(row) == 1 else plane, []).append(plane)
    for pieces in rows.values():
        is_word = sum(len(piece.operands) for piece in pieces) <= tuning.WIDEST_COLUMN and len(pieces[0].operands) < 8
        joined += [Block.joined(pieces)] if is_word else pieces
    return joined


def _replace(
    graph: Graph, splice: Splice, block: Block, sums: dict[Bit, Sum], last: Node, places: dict[Node, int]
) -> None:
    addends = {bit: sorted(sums[bit].addends) for bit in block.results if bit not in block.operands}
    held = {
        bit: splice.pass_through(bit) if bit in block.operands else splice.fresh() if addends[bit] else bit
        for bit in block.results
    }
    splice.add(Node(Op.LINEAR, (block.operands,), (*held.values(),), last.origin, matrix=block.matrix), places[last])
    for bit, own in addends.items():
        for addend in own:
            total, node = bit if addend is own[-1] else splice.fresh(), graph.producer[addend.gate]
            splice.add_gate(node, addend.gate, held[bit], addend.bit, total, max(places[node], places[last]))
            held[bit] = total
