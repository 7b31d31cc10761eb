"""The interpreter of the cipher graph: the reference that all generated code is held to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from lwcc.compiler import work
from lwcc.compiler.ir.graph.form import ONE, Graph, Node, Op, Table, Wires

WORK_PER_BULK = 0.15
_DIGITS = bytes.maketrans(b"\0\1", b"01")
_BITS = bytes.maketrans(b"01", b"\0\1")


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
        case Op.TABLE:
            assert table is not None
            return table.entries[a]
        case Op.LINEAR:
            return sum(((row & a).bit_count() & 1) << i for i, row in enumerate(matrix))


class Values:
    """The value of each bit."""

    def __init__(self, bit_count: int) -> None:
        self._values = bytearray(bit_count)
        self._values[ONE] = 1

    def read(self, wires: Wires) -> int:
        if len(wires) == 1:  # a cipher on single bits has many thousands of these
            return self._values[wires[0]]
        return int(bytes(map(self._values.__getitem__, reversed(wires))).translate(_DIGITS) or b"0", 2)

    def write(self, wires: Wires, value: int) -> None:
        digits = f"{value:0{len(wires)}b}".encode()[::-1].translate(_BITS)
        for bit, digit in zip(wires, digits, strict=False):
            self._values[bit] = digit

    def evaluate(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            width = len(node.bits)
            value = compute(node.op, [self.read(wires) for wires in node.operands], width, node.table, node.matrix)
            first = node.bits[0]
            if width == 1:
                self._values[first] = value
            else:
                self._values[first : first + width] = f"{value:0{width}b}".encode()[::-1].translate(_BITS)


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
