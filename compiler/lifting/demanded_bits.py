"""Demanded bits, backwards: a word that is held in a wider type is computed only as far as it is read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import islice

from lwcc.compiler.circuits.truth import set_bits
from lwcc.compiler.graph.stage import Rewriter, split_stages
from lwcc.compiler.ir.graph.form import BITWISE, ONE, ZERO, Bit, Graph, Node, Op, Wires

_CARRYING = (Op.ADD, Op.SUB, Op.MUL)


def live_bits(nodes: Sequence[Node], wanted: Iterable[Bit]) -> set[Bit]:
    live = set(wanted)
    for node in reversed(nodes):
        if live.issuperset(node.bits):
            live.update(*node.operands)
        elif places := [at for at, bit in enumerate(node.bits) if bit in live]:
            live.update(*part_of(node, places).operands)
    return live


def part_of(node: Node, places: Sequence[int]) -> Node:
    """As little of the node as gives the results at these places, which ascend."""
    if node.op in _CARRYING:
        places = range(places[-1] + 1)
    bits = tuple(node.bits[at] for at in places)
    if node.op in BITWISE or node.op in _CARRYING:
        return Node(node.op, tuple(tuple(wires[at] for at in places) for wires in node.operands), bits, node.origin)
    if node.op is Op.LINEAR:
        return Node(node.op, node.operands, bits, node.origin, matrix=tuple(node.matrix[at] for at in places))
    return node


def narrow_words(graph: Graph) -> Graph:
    """An expression keeps the bits that any of its runs needs, so that its rounds stay alike."""
    key_bits = split_stages(graph).key_bits
    live = live_bits(graph.nodes, graph.result)
    if swaps := dict(_swaps(graph, live)) if _may_swap(graph) else {}:
        live = _live_without(graph, swaps)

    def expression(node: Node) -> object:
        return node.origin, node.op, len(node.bits), node.matrix, node.bits[0] in key_bits

    needed: dict[object, int] = {}
    for node in graph.nodes:
        whole = live.issuperset(node.bits) and swaps.keys().isdisjoint(node.bits)
        own = (1 << len(node.bits)) - 1 if whole else _mask(bit in live and bit not in swaps for bit in node.bits)
        needed[expression(node)] = needed.get(expression(node), 0) | own
    if not swaps and all(needed[expression(node)] + 1 >> len(node.bits) for node in graph.nodes):
        return graph

    rewriter = Rewriter(graph)
    for node in graph.nodes:
        rewriter.new.update(dict.fromkeys(node.bits, ZERO))  # what nobody reads may be anything
        if places := set_bits(needed[expression(node)]):
            part = part_of(node, places)
            bits = rewriter.builder.copy(part, tuple(map(rewriter.wires, part.operands)))
            rewriter.new.update(zip(part.bits, bits, strict=True))
        rewriter.new.update((bit, rewriter.new[swaps[bit]]) for bit in node.bits if bit in swaps)
    return rewriter.builder.finish(rewriter.wires(graph.result))


def _mask(flags: Iterable[bool]) -> int:
    return sum(flag << at for at, flag in enumerate(flags))


def _may_swap(graph: Graph) -> bool:
    """Whether some XOR reads a sum beside one of its terms, as far as a few of its bits tell."""

    def terms(bit: Bit) -> Wires:
        node = graph.producer.get(bit)
        return tuple(wires[bit - node.bits[0]] for wires in node.operands) if node and node.op is Op.XOR else ()

    pairs = (pair for n in graph.nodes if n.op is Op.XOR for pair in islice(zip(*n.operands, strict=True), 0, None, 7))
    return any(a in terms(b) or b in terms(a) for a, b in pairs if min(a, b) > ONE)


def _swaps(graph: Graph, live: Set[Bit]) -> Iterator[tuple[Bit, Bit]]:
    """Where `a ^ b` serves only to turn one into the other, as in a swap-move: each such result, and what it is."""
    differences: dict[Bit, Wires] = {}
    found: dict[Bit, list[tuple[Bit, Bit]]] = {}
    otherwise_read = set(graph.result)
    for node in graph.nodes:
        if node.op is not Op.XOR:
            otherwise_read.update(*node.operands)
            continue
        for out, a, b in zip(node.bits, *node.operands, strict=True):
            if out not in live:
                continue
            for difference, other in (a, b), (b, a):
                if other in (pair := differences.get(difference, ())):
                    found.setdefault(difference, []).append((out, pair[pair[0] == other]))
                else:
                    otherwise_read.add(difference)
            if min(a, b) > ONE:
                differences[out] = a, b
    for difference, results in found.items():
        if difference not in otherwise_read:
            yield from results


def _live_without(graph: Graph, swaps: dict[Bit, Bit]) -> set[Bit]:
    def bypassed(node: Node) -> Node:
        if swaps.keys().isdisjoint(node.bits):
            return node
        operands = (tuple(map(swaps.get, node.bits, wires)) for wires in node.operands)
        return Node(node.op, tuple(operands), node.bits)

    return live_bits(list(map(bypassed, graph.nodes)), graph.result)
