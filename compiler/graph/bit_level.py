"""A graph as gates on single bits. With an integer for each wire, that runs as many inputs at once as it has bits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from lwcc.compiler.ir.graph.evaluate import compute
from lwcc.compiler.ir.graph.form import ONE, Graph, Node, Op, Table

_Gate = Callable[[int, int], int]
# Beyond these, one input at a time is quicker than gates.
_WIDEST_PRODUCT, _WIDEST_TABLE, _LARGEST_MATRIX = 32, 8, 1 << 16
# What one input at a time costs, in gates on one input among many.
_COST_OF_CALL, _COST_OF_BIT = 32_000, 500


class Logic(NamedTuple):
    """What wires carry, and the gates on that."""

    zero: int
    one: int
    xor: _Gate
    both: _Gate
    lanes: int = 0  # how many inputs a wire carries, one in each bit; none for a solver's literals


def in_lanes(lanes: int) -> Logic:
    return Logic(0, (1 << lanes) - 1, int.__xor__, int.__and__, lanes)


def transposed(rows: Sequence[int], width: int) -> list[int]:
    """Bit j of row i becomes bit i of row j."""
    digits = "".join(f"{row:0{width}b}" for row in reversed(rows))
    return [int(digits[at::width], 2) for at in reversed(range(width))]


def has_gates(node: Node) -> bool:
    """Any other node needs lanes."""
    if node.table:
        return node.table.inputs <= _WIDEST_TABLE
    if node.matrix:
        return len(node.matrix) * len(node.operands[0]) <= _LARGEST_MATRIX
    return node.op not in (Op.MULMOD, Op.INVMOD) and (node.op is not Op.MUL or len(node.bits) <= _WIDEST_PRODUCT)


def gate_count(graph: Graph) -> int:
    """About how much work `evaluate` does for each input."""
    return len(graph.key) + len(graph.block) + sum(map(_gates, graph.nodes))


def evaluate(graph: Graph, logic: Logic, key: Sequence[int], block: Sequence[int]) -> list[int]:
    values = [logic.zero] * graph.bit_count
    values[ONE] = logic.one
    for bit, value in zip(graph.key + graph.block, [*key, *block], strict=True):
        values[bit] = value
    for node in graph.nodes:
        operands = [[values[bit] for bit in wires] for wires in node.operands]
        result = by_gates(node, operands, logic) if has_gates(node) else _one_at_a_time(node, operands, logic.lanes)
        values[node.bits[0] : node.bits[-1] + 1] = result
    return [values[bit] for bit in graph.result]


def _gates(node: Node) -> int:
    width = len(node.bits)
    if not has_gates(node):
        cost = _COST_OF_CALL + _COST_OF_BIT * (width + sum(map(len, node.operands)))
        return cost + width * width // 8
    match node.op:
        case Op.TABLE:
            return (4 + width) << len(node.operands[0]) >> 1
        case Op.LINEAR:
            return width + sum(map(int.bit_count, node.matrix))
        case Op.ADD | Op.SUB:
            return 6 * width
        case Op.MUL:
            return 3 * width * width
        case Op.ROTL | Op.ROTR:
            return 3 * width * len(node.operands[1])
    return 3 * width if node.op is Op.OR else width


def _one_at_a_time(node: Node, operands: list[list[int]], lanes: int) -> list[int]:
    width, inputs = len(node.bits), zip(*(transposed(wires, lanes) for wires in operands), strict=True)
    return transposed([compute(node.op, values, width, node.table, node.matrix) for values in inputs], width)


def by_gates(node: Node, operands: list[list[int]], logic: Logic) -> list[int]:
    a, b, xor, both = operands[0], operands[-1], logic.xor, logic.both
    match node.op:
        case Op.XOR:
            return list(map(xor, a, b))
        case Op.AND:
            return list(map(both, a, b))
        case Op.OR:
            return list(map(xor, map(xor, a, b), map(both, a, b)))
        case Op.ADD:
            return _sum(a, b, logic.zero, logic)
        case Op.SUB:
            return _sum(a, [xor(bit, logic.one) for bit in b], logic.one, logic)
        case Op.MUL:
            total = [logic.zero] * len(a)
            for at, factor in enumerate(b):
                total[at:] = _sum(total[at:], [both(bit, factor) for bit in a[: len(a) - at]], logic.zero, logic)
            return total
        case Op.ROTL | Op.ROTR:
            for at, chosen in enumerate(b):
                cut = pow(2, at, len(a)) * (-1 if node.op is Op.ROTL else 1)
                a = [xor(old, both(xor(old, new), chosen)) for old, new in zip(a, a[cut:] + a[:cut], strict=True)]
            return a
        case Op.LINEAR:
            return [reduce(xor, (bit for at, bit in enumerate(a) if row >> at & 1), logic.zero) for row in node.matrix]
    assert node.table is not None
    return _looked_up(node.table, a, logic)


def _sum(a: list[int], b: list[int], carry: int, logic: Logic) -> list[int]:
    total = []
    for x, y in zip(a, b, strict=True):
        half = logic.xor(x, y)
        total.append(logic.xor(half, carry))
        carry = logic.xor(logic.both(x, y), logic.both(half, carry))
    return total


def _looked_up(table: Table, index: list[int], logic: Logic) -> list[int]:
    minterms = [logic.one]
    for bit in index:
        high = [logic.both(term, bit) for term in minterms]
        minterms = [*map(logic.xor, minterms, high), *high]
    pairs = list(zip(minterms, table.entries, strict=True))
    return [reduce(logic.xor, [t for t, entry in pairs if entry >> at & 1], logic.zero) for at in range(table.outputs)]
