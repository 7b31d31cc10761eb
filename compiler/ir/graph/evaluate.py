"""The interpreter of the cipher graph: the reference that all generated code is held to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from operator import itemgetter

from lwcc.compiler import work
from lwcc.compiler.ir.graph.form import ONE, Graph, Node, Op, Table, Wires

WORK_PER_BULK = 0.15


def compute(op: Op, values: Sequence[int], width: int, table: Table | None, matrix: Sequence[int]) -> int:
    """The meaning of each operation."""
    a, b, mask = values[0], values[-1], (1 << width) - 1
    match op:
        case Op.XOR:
            return a ^ b
        case Op.AND:
            return a & b
        case Op.OR:
            return a | b
        case Op.ADD:
            return (a + b) & mask
        case Op.SUB:
            return (a - b) & mask
        case Op.MUL:
            return a * b & mask
        case Op.ROTL | Op.ROTR:
            left = (b if op is Op.ROTL else -b) % width
            return (a << left | a >> (width - left)) & mask
        case Op.MULMOD:
            return (a or mask + 1) * (b or mask + 1) % (mask + 2) & mask
        case Op.INVMOD:
            return pow(a or mask + 1, mask, mask + 2) & mask
        case Op.PRODUCT:
            return a * b % values[1]
        case Op.TABLE:
            assert table is not None
            return table.entries[a]
        case Op.LINEAR:
            return sum(((row & a).bit_count() & 1) << i for i, row in enumerate(matrix))


class Values:
    """The value of each bit, as a binary digit: joining and slicing text is Python's quickest way to move bits."""

    def __init__(self, bit_count: int) -> None:
        self._digits = ["0"] * bit_count
        self._digits[ONE] = "1"

    def read(self, wires: Wires) -> int:
        return int("".join(itemgetter(*wires)(self._digits))[::-1], 2) if wires else 0

    def write(self, wires: Wires, value: int) -> None:
        for bit, digit in zip(wires, reversed(f"{value:0{len(wires)}b}"), strict=False):
            self._digits[bit] = digit

    def evaluate(self, nodes: Iterable[Node]) -> None:
        digits, read = self._digits, self.read
        for node in nodes:
            first, width = node.bits[0], len(node.bits)
            value = compute(node.op, list(map(read, node.operands)), width, node.table, node.matrix)
            digits[first : first + width] = bin(value | 1 << width)[:2:-1]


class Evaluation(Values):
    """Of a whole graph, for one key and one block."""

    def __init__(self, graph: Graph, key: int, block: int) -> None:
        work.spend(work.Stage.RUNS, WORK_PER_BULK * graph.bulk)
        super().__init__(graph.bit_count)
        self.write(graph.key, key)
        self.write(graph.block, block)
        self.evaluate(graph.nodes)


def run(graph: Graph, key: bytes, block: bytes) -> bytes:
    values = Evaluation(graph, int.from_bytes(key, "little"), int.from_bytes(block, "little"))
    return values.read(graph.result).to_bytes(len(graph.result) // 8, "little")
