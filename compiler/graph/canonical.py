"""One form for what a spec may write in several, since later passes break their ties by order."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import partial, reduce
from itertools import chain, groupby

from lwcc.compiler.graph.stage import Rewriter, split_stages
from lwcc.compiler.ir.graph.form import BITWISE, ONE, ZERO, Bit, Graph, Node, Op, Origin, Wires, constant_value

_WIDEST_WORD = 64


def canonical(graph: Graph) -> Graph:
    return _ordered(_constants_narrowed(_constants_joined(_boxes_in_order(graph))))


def _boxes_in_order(graph: Graph) -> Graph:
    """S-boxes that cut up one computed word of data take its order, unless they all run the other way."""
    nodes, key_bits = list[Node](), split_stages(graph).key_bits
    for table, group in groupby(graph.nodes, key=lambda node: node.table):
        run = list(group)
        if table and (ordered := sorted(run, key=lambda node: node.operands)) != run[::-1]:
            read = [bit for node in ordered for bit in node.operands[0]]
            whole = read == list(range(read[0], read[0] + len(read)))
            if whole and read[0] in graph.producer and read[-1] < run[0].bits[0] and key_bits.isdisjoint(read):
                run = ordered
        nodes += run
    return replace(graph, nodes=tuple(nodes))


def _constants_joined(graph: Graph) -> Graph:
    """The constants that one line of the key schedule adds up, as in ~k ^ t ^ 3, are added last and once."""
    rewriter, key_bits, readers = Rewriter(graph), split_stages(graph).key_bits, _readers(graph)
    builder = rewriter.builder
    sums: dict[tuple[int, Wires], tuple[Wires, Wires]] = {}  # by line and old bits: the new secret part and constant

    def rewrite(node: Node, operands: tuple[Wires, ...]) -> Wires | None:
        if node.op is not Op.XOR or node.bits[0] not in key_bits or node.origin is None:
            return None
        line = node.origin.span.line
        terms = [t for old, new in zip(node.operands, operands, strict=True) for t in sums.get((line, old), (new,))]
        secrets, constants = ([term for term in terms if (max(term) > ONE) == secret] for secret in (True, False))
        if not secrets or not constants:
            return None
        parts = reduce(partial(builder.apply, Op.XOR), secrets), reduce(partial(builder.apply, Op.XOR), constants)
        if all(readers[bit] == 1 for bit in node.bits):
            sums[line, node.bits] = parts
        return builder.apply(Op.XOR, *parts)

    return rewriter.run(rewrite)


def _constants_narrowed(graph: Graph) -> Graph:
    """A constant is added only to the bytes of a wide key register that it ever changes, so the rest stay the same."""
    rewriter, ever = Rewriter(graph), Counter[tuple[Origin | None, int]]()
    additions = {
        node: value
        for node in split_stages(graph).key_nodes
        if node.op is Op.XOR
        and len(node.bits) > _WIDEST_WORD
        and (value := constant_value(min(node.operands, key=max))) is not None
    }
    for node, value in additions.items():
        ever[node.origin, len(node.bits)] |= value

    def rewrite(node: Node, operands: tuple[Wires, ...]) -> Wires | None:
        changed = ever[node.origin, len(node.bits)] if node in additions else 0
        low, high = ((changed & -changed).bit_length() - 1) // 8 * 8, -(-changed.bit_length() // 8) * 8
        if not changed or high - low >= len(node.bits):
            return None
        constants, secret = sorted(operands, key=max)
        return secret[:low] + rewriter.builder.apply(Op.XOR, secret[low:high], constants[low:high]) + secret[high:]

    return rewriter.run(rewrite)


def _ordered(graph: Graph) -> Graph:
    """In the data path, x ^ (f ^ key) becomes (x ^ f) ^ key. In the key schedule, the older operand comes first."""
    stages = split_stages(graph)
    key_bits = stages.key_bits | {ZERO, ONE}
    readers = _readers(graph)
    # Each expression decides once, by majority, so that its rounds stay alike.
    newer_first = Counter[Origin | None]()
    for node in filter(_commutes, stages.key_nodes):
        newer_first[node.origin] += 1 if max(node.operands[0]) > max(node.operands[1]) else -1
    rewriter = Rewriter(graph)

    def keyed(wires: Wires) -> tuple[Wires, Wires] | None:
        """The data and the key, if these wires are the whole of their sum and its only use."""
        node = graph.producer.get(wires[0])
        if node is None or node.op is not Op.XOR or node.bits != wires or any(readers[bit] > 1 for bit in wires):
            return None
        data, key = sorted(node.operands, key=key_bits.issuperset)
        return (data, key) if key_bits.issuperset(key) and key_bits.isdisjoint(data) else None

    def rewrite(node: Node, operands: tuple[Wires, ...]) -> Wires | None:
        if node.bits[0] in key_bits:
            swapped = _commutes(node) and newer_first[node.origin] > 0
            return rewriter.builder.copy(node, operands[::-1]) if swapped else None
        if node.op is not Op.XOR:
            return None
        older, newer = sorted(node.operands, key=max)
        # A key on the older side is whitening, and moving it would make one round differ from the rest.
        if (parts := keyed(newer)) is None or max(parts[0]) < max(older) or not key_bits.isdisjoint(older):
            return None
        data, key = map(rewriter.wires, parts)
        return rewriter.builder.apply(Op.XOR, rewriter.builder.apply(Op.XOR, rewriter.wires(older), data), key)

    return rewriter.run(rewrite)


def _readers(graph: Graph) -> Counter[Bit]:
    return Counter(chain(graph.result, *(wires for node in graph.nodes for wires in node.operands)))


def _commutes(node: Node) -> bool:
    return node.op in BITWISE and min(map(max, node.operands)) > ONE
