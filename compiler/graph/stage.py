"""Staging: what depends on the key alone is the key schedule. The passes here push work across that line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.form import ONE, ZERO, Bit, Graph, Node, Op, Table, Wires


class Stages(NamedTuple):
    key_nodes: tuple[Node, ...]
    data_nodes: tuple[Node, ...]
    key_bits: frozenset[Bit]


@lru_cache(maxsize=16)
def split_stages(graph: Graph) -> Stages:
    data, key_nodes, data_nodes = set(graph.block), [], []
    for node in graph.nodes:
        if all(map(data.isdisjoint, node.operands)):
            key_nodes.append(node)
        else:
            data_nodes.append(node)
            data.update(node.bits)
    return Stages(tuple(key_nodes), tuple(data_nodes), frozenset(graph.key).union(*(n.bits for n in key_nodes)))


def joint_schedule(graphs: Iterable[Graph]) -> tuple[Node, ...]:
    """The key nodes of graphs that number their bits alike."""
    return tuple({node.bits[0]: node for graph in graphs for node in split_stages(graph).key_nodes}.values())


class Rewriter:
    """Builds a graph again, node by node. Key nodes that `partner` has keep its numbers, and no new bit takes one."""

    def __init__(self, graph: Graph, partner: Graph | None = None) -> None:
        self.graph = graph
        if partner is None:
            self.builder = Builder(len(graph.key), len(graph.block))
        else:
            self.builder = Builder.extending(replace(partner, nodes=split_stages(partner).key_nodes))
        self.new = {ZERO: ZERO, ONE: ONE}
        self.new.update(zip(graph.key + graph.block, self.builder.key + self.builder.block, strict=True))

    def wires(self, old: Wires) -> Wires:
        return tuple(map(self.new.__getitem__, old))

    def run(self, rewrite: Callable[[Node, tuple[Wires, ...]], Wires | None] = lambda *_: None) -> Graph:
        """`rewrite` gets a node and its new operands, and returns its new bits, or None to copy it."""
        for node in self.graph.nodes:
            operands = tuple(map(self.wires, node.operands))
            self.builder.origin = node.origin
            self.new.update(zip(node.bits, rewrite(node, operands) or self.builder.copy(node, operands), strict=True))
        return self.builder.finish(self.wires(self.graph.result))


def with_serials(graph: Graph) -> Graph:
    """Decryption undoes the cells of a layer in any order. Serial numbers let it lay them out as encryption does."""
    nodes = (replace(n, origin=n.origin and replace(n.origin, serial=i)) for i, n in enumerate(graph.nodes))
    return replace(graph, nodes=tuple(nodes))


def flip_boxes(graph: Graph, flips: Mapping[Table, tuple[int, int]]) -> Graph:
    """Replace the data path's S-boxes by ones with these inputs and outputs complemented, and XORs that undo that.

    The XORs are on the whole words that feed the S-boxes or read them, so that they can join the key additions.
    """
    rewriter, data_nodes = Rewriter(graph), split_stages(graph).data_nodes
    builder, flipped = rewriter.builder, {table: flipped_table(table, *masks) for table, masks in flips.items()}
    boxes = {node: flips[node.table] for node in data_nodes if node.table and node.table in flips}
    entering = {bit for node, (mask, _) in boxes.items() for i, bit in enumerate(node.operands[0]) if mask >> i & 1}
    leaving = {bit for node, (_, mask) in boxes.items() for i, bit in enumerate(node.bits) if mask >> i & 1}
    ready: dict[Bit, Bit] = {}  # as S-boxes read them: complemented if they are `entering`

    def complement(wires: Wires, chosen: Sequence[bool]) -> Wires:
        return builder.apply(Op.XOR, wires, tuple(map(int, chosen))) if any(chosen) else wires

    def restored(old: Wires) -> Wires:
        return complement(rewriter.wires(old), [bit in leaving for bit in old])

    def rewrite(node: Node, _: tuple[Wires, ...]) -> Wires:
        if node.table and node in boxes:
            old, mask = node.operands[0], boxes[node][0]
            wrong = [(bit in (entering if bit in ready else leaving)) != mask >> i & 1 for i, bit in enumerate(old)]
            index = complement(tuple(ready.get(bit, rewriter.new[bit]) for bit in old), wrong)
            return builder.lookup(flipped[node.table], index)
        bits = builder.copy(node, tuple(map(restored, node.operands)))
        ready.update(zip(node.bits, complement(bits, [bit in entering for bit in node.bits]), strict=True))
        return bits

    rewriter.run(rewrite)
    return builder.finish(restored(graph.result))


def flipped_table(table: Table, before: int, after: int) -> Table:
    entries = tuple(table.entries[x ^ before] ^ after for x in range(len(table.entries)))
    return Table(table.inputs, table.outputs, entries, table.name)


def merge_key_additions(graph: Graph, through_matrices: bool, partner: Graph | None = None) -> Graph:
    """Put off each XOR with a key or a constant for as long as only one XOR reads it, and join those that meet.

    With `through_matrices` it also passes linear maps, which the key schedule then applies to the key.
    """
    return _Deferral(graph, through_matrices, partner).run()


def _sums_of_boxes(graph: Graph) -> set[Bit]:
    """The bits that are affine in the outputs of S-boxes alone, as in a linear layer that is written out in XORs."""
    _, data_nodes, key_bits = split_stages(graph)
    sums: set[Bit] = set()
    for node in data_nodes:
        terms = (bit for operand in node.operands for bit in operand if bit > ONE and bit not in key_bits)
        if node.op is Op.TABLE or (node.op in (Op.XOR, Op.LINEAR) and sums.issuperset(terms)):
            sums.update(node.bits)
    return sums


class _Deferral:
    def __init__(self, graph: Graph, through_matrices: bool, partner: Graph | None) -> None:
        self.rewriter = Rewriter(graph, partner)
        self.builder, self.key_bits = self.rewriter.builder, split_stages(graph).key_bits
        readers = Counter(bit for node in graph.nodes for operand in node.operands for bit in operand)
        affine = (Op.XOR, Op.LINEAR) if through_matrices else (Op.XOR,)
        blocked = {bit for node in graph.nodes if node.op not in affine for wires in node.operands for bit in wires}
        self.passing = {bit for bit, count in readers.items() if count == 1}
        self.passing |= _sums_of_boxes(graph) if through_matrices else set()
        self.passing -= blocked | set(graph.result)
        # What is still to be added to a bit of the old graph. A constant stays even when it is zero, as in Builder.
        self.keys: dict[Bit, Bit] = {}
        self.constants: dict[Bit, Bit] = {}

    def run(self) -> Graph:
        return self.rewriter.run(self.rewrite)

    def rewrite(self, node: Node, operands: tuple[Wires, ...]) -> Wires | None:
        if node.bits[0] in self.key_bits or node.op not in (Op.XOR, Op.LINEAR):
            return None
        data = [self._take_data(old, new) for old, new in zip(node.operands, operands, strict=True)]
        for pending in (self.keys, self.constants):
            parts = [tuple(pending.get(bit, ZERO) for bit in old) for old in node.operands]
            present = [any(bit in pending for bit in old) for old in node.operands]
            if node.op is Op.LINEAR and present[0]:
                pending.update(zip(node.bits, self.builder.copy(node, (parts[0],)), strict=True))
            elif any(present):
                total = self.builder.apply(Op.XOR, *parts) if all(present) else parts[present.index(True)]
                sources = zip(node.bits, total, *node.operands, strict=True)
                pending.update((bit, value) for bit, value, a, b in sources if a in pending or b in pending)
            for bit in (bit for old in node.operands for bit in old if bit <= ONE or bit in self.key_bits):
                pending.pop(bit, None)
        moving = [wires for wires in data if max(wires) > ONE]
        result = moving[0] if node.op is Op.XOR and len(moving) == 1 else self.builder.copy(node, tuple(data))
        return self._settle(node.bits, list(result))

    def _take_data(self, old: Wires, new: Wires) -> Wires:
        """The operand with its key bits and constants set aside as pending."""
        is_constant = max(old) <= ONE
        for before, bit in zip(old, new, strict=True):
            if before in self.key_bits:
                self.keys[before] = bit
            elif before == ONE or is_constant:
                self.constants[before] = bit
        return tuple(ZERO if b <= ONE or b in self.key_bits else bit for b, bit in zip(old, new, strict=True))

    def _settle(self, old: Wires, new: list[Bit]) -> Wires:
        """Add what is pending to the bits that cannot pass it on."""
        due = [i for i, bit in enumerate(old) if bit not in self.passing]
        keyed = [i for i in due if old[i] in self.keys]
        plain = [i for i in due if old[i] in self.constants and old[i] not in self.keys]
        for members in (keyed, plain):
            if members:
                addend = self._addend([old[i] for i in members])
                added = self.builder.apply(Op.XOR, tuple(new[i] for i in members), addend)
                for i, bit in zip(members, added, strict=True):
                    new[i] = bit
        return tuple(new)

    def _addend(self, bits: Sequence[Bit]) -> Wires:
        addend = {bit: self.keys.pop(bit, ZERO) for bit in bits}
        if both := [bit for bit in bits if bit in self.constants]:
            constants = tuple(self.constants.pop(bit) for bit in both)
            total = self.builder.apply(Op.XOR, tuple(addend[bit] for bit in both), constants)
            addend.update(zip(both, total, strict=True))
        return tuple(addend.values())
