"""Known bits, forwards: masks, and arithmetic that never carries, are only wiring."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from lwcc.compiler import work
from lwcc.compiler.graph.bit_level import Logic, by_gates
from lwcc.compiler.graph.builder import Builder, fold_gate
from lwcc.compiler.graph.stage import Rewriter
from lwcc.compiler.ir.graph.form import ONE, ZERO, Graph, Node, Op, Wires
from lwcc.compiler.lifting.tables import Factored, factor_tables

_CARRYING = (Op.ADD, Op.SUB, Op.MUL)
_ADDING = (Op.XOR, Op.ADD)
_FOLDED = (Op.AND, Op.OR, *_CARRYING)
_WIDEST_PRODUCT = 128  # its gates grow with the square of its width


def fold_known_bits(graph: Graph) -> Graph:
    rewriter, factored = Rewriter(graph), factor_tables(graph)
    with_constants = [node for node in graph.nodes if min(map(min, node.operands)) <= ONE]
    # A zero that an expression adds is a round constant only if it adds others too.
    adding = [node for node in with_constants if node.op in _ADDING and min(map(max, node.operands)) <= ONE]
    idle = {node.origin for node in adding} - {node.origin for node in adding if min(map(max, node.operands)) == ONE}
    single = [node for node in with_constants if node.op in (Op.AND, Op.OR) and len(node.bits) == 1]
    # And a single constant bit is one only if it changes.
    changing = set.intersection(*({n.origin for n in single if min(n.operands) == (bit,)} for bit in (ZERO, ONE)))
    if not factored and not idle and all(node.op not in _FOLDED for node in with_constants):
        return graph

    def rewrite(node: Node, operands: tuple[Wires, ...]) -> Wires | None:
        is_constant = min(map(max, node.operands)) <= ONE and node.origin not in idle  # and not made so by a mask
        if node.op in _ADDING and min(map(max, operands)) == ZERO and not is_constant:
            return max(operands, key=max)
        if node.op in (Op.AND, Op.OR):
            return None if len(node.bits) == 1 and node.origin in changing else _masked(node, operands)
        if node.op in _CARRYING:
            return _without_carries(rewriter.builder, node, operands)
        return _looked_up(rewriter.builder, factored[node.table], operands[0]) if node.table in factored else None

    return rewriter.run(rewrite)


def _masked(node: Node, operands: tuple[Wires, ...]) -> Wires | None:
    if min(map(max, operands)) > ONE:
        return None
    return tuple(fold_gate(node.op, a, b) or ZERO for a, b in zip(*operands, strict=True))


def _looked_up(builder: Builder, factored: Factored, index: Wires) -> Wires:
    parts = [(table, tuple(index[at] for at in places)) for table, places in factored.parts]
    terms = tuple(bit for table, wires in parts for bit in builder.lookup(table, wires)) if parts else index
    return _affine(builder, factored.sums, terms)


def _without_carries(builder: Builder, node: Node, operands: tuple[Wires, ...]) -> Wires | None:
    """As in `bit * 0x1b`, `-bit` and the sum of two shifts."""
    secrets = tuple(dict.fromkeys(bit for wires in operands for bit in wires if bit > ONE))
    addends = operands if node.op is Op.ADD else operands[1:] if node.op is Op.SUB else ()
    if len(secrets) > 1 and any(max(wires) <= ONE for wires in addends):
        return None  # a round constant may carry in the next round
    forms = {ZERO: 0, ONE: 1} | {bit: 2 << number for number, bit in enumerate(secrets)}
    sums = _as_sums(node.op, tuple(tuple(map(forms.__getitem__, wires)) for wires in operands))
    return _affine(builder, sums, secrets) if sums and secrets else None


class _NotAffine(Exception):
    pass


@lru_cache(maxsize=256)
def _as_sums(op: Op, operands: tuple[tuple[int, ...], ...]) -> tuple[int, ...] | None:
    def both(a: int, b: int) -> int:
        if min(a, b) <= 1:
            return a * b
        if a ^ b > 1:
            raise _NotAffine
        return a if a == b else 0

    if op is Op.MUL and len(operands[0]) > _WIDEST_PRODUCT:
        return None
    try:
        return tuple(by_gates(Node(op, (), ()), [*map(list, operands)], Logic(0, 1, int.__xor__, both)))
    except _NotAffine:
        return None


def _affine(builder: Builder, sums: Sequence[int], terms: Wires) -> Wires:
    """Bit 0 of each sum stands for a complement, and the others for the terms."""
    work.spend(work.Stage.GRAPH, len(sums))
    rows = tuple(dict.fromkeys(each >> 1 for each in sums if (each >> 1).bit_count() > 1))
    bits = {0: ZERO} | {1 << number: bit for number, bit in enumerate(terms)}
    if rows:
        bits.update(zip(rows, builder.linear(rows, terms), strict=True))
    if flipped := tuple(dict.fromkeys(bits[each >> 1] for each in sums if each & 1)):
        complements = dict(zip(flipped, builder.invert(flipped), strict=True))
    return tuple(complements[bits[each >> 1]] if each & 1 else bits[each >> 1] for each in sums)
