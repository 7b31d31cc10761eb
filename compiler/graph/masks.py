"""Masks as wiring: `(x & 0x0f) | (y & 0xf0)` computes nothing, and inversion has to see that."""

from __future__ import annotations

from collections.abc import Iterator

from lwcc.compiler.graph.builder import Builder, fold_gate
from lwcc.compiler.ir.graph.form import ONE, ZERO, Bit, Graph, Node, Op, Origin, Wires


def readings(graph: Graph, fixed: frozenset[Bit]) -> Iterator[Graph]:
    """The graph as written, then with more and more of its masks folded. Nodes for `fixed` bits stay as they are.

    An AND with a round constant looks like a mask, but folding it would make the rounds differ. So the masks that
    are the same whenever their line runs go first, and the others only if that is not enough.
    """
    yield graph
    masks: dict[Origin | None, set[Wires]] = {}
    for node in graph.nodes:
        if node.bits[0] not in fixed and _is_mask(node.op, node.operands):
            masks.setdefault(node.origin, set()).add(node.operands[1])
    varying = {origin for origin, constants in masks.items() if len(constants) > 1}
    for kept in [varying, set()] if varying else [varying]:
        if folded := _fold(graph, fixed, kept):
            yield folded


def _fold(graph: Graph, fixed: frozenset[Bit], kept: set[Origin | None]) -> Graph | None:
    builder, values, changed = Builder.extending(graph), dict[Bit, Bit](), False
    order: list[Node] = []
    for node in graph.nodes:
        operands = tuple(tuple(map(values.get, word, word)) for word in node.operands)
        if node.bits[0] not in fixed and node.origin not in kept and (wires := _wiring(node.op, operands)):
            changed = True
        elif operands == node.operands:
            order.append(node)
            continue
        else:
            count = len(builder.nodes)
            wires = builder.copy(node, operands)
            order += builder.nodes[count:]
        values.update(zip(node.bits, wires, strict=True))
    if not changed:
        return None
    # A copy may turn out to equal a node that comes later, which then has to move up.
    producer = {bit: node for node in order for bit in node.bits}
    placed: dict[Node, None] = {}

    def place(node: Node) -> None:
        for bit in sum(node.operands, ()):
            if bit in producer and producer[bit] not in placed:
                place(producer[bit])
        placed[node] = None

    for node in order:
        place(node)
    return Graph(graph.key, graph.block, tuple(placed), tuple(map(values.get, graph.result, graph.result)))


def _is_mask(op: Op, operands: tuple[Wires, ...]) -> bool:
    return op in (Op.AND, Op.OR) and any(max(word) <= ONE for word in operands)


def _wiring(op: Op, operands: tuple[Wires, ...]) -> Wires | None:
    """The result of a mask, of a sum of words that do not overlap, or of a single bit times a constant."""
    for word, other in (operands, operands[::-1]) if op is Op.MUL else ():
        if word[0] > ONE and not any(word[1:]) and max(other) <= ONE:
            return tuple(word[0] if bit else ZERO for bit in other)
    if op is Op.SUB and not any(operands[0] + operands[1][1:]):
        return operands[1][:1] * len(operands[1])
    if op is Op.ADD and all(max(word) > ONE for word in operands):
        pairs = list(zip(*operands, strict=True))
        return tuple(map(max, pairs)) if all(ZERO in pair for pair in pairs) else None
    if _is_mask(op, operands):
        return tuple(fold_gate(op, a, b) or ZERO for a, b in zip(*operands, strict=True))
    return None
