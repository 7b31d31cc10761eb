"""Making graphs: hash-consing, and folding of what is known.

An operation on a secret and a wholly constant word is kept as written, even `x ^ 0`: the constant may be another in
the next round, and rounds must look alike to be rolled into a loop. Later passes fold the constants that never vary.
"""

from __future__ import annotations

from lwcc.compiler.ir.graph.evaluate import compute
from lwcc.compiler.ir.graph.form import (
    BITWISE,
    ONE,
    ZERO,
    Bit,
    Graph,
    Node,
    Op,
    Origin,
    Table,
    Wires,
    constant,
    constant_value,
    needed_nodes,
)


class Builder:
    def __init__(self, key_bits: int, block_bits: int) -> None:
        self.nodes: list[Node] = []
        self.origin: Origin | None = None  # given to the nodes made next
        self._next_bit = ONE + 1
        self._made: dict[tuple[object, ...], Wires] = {}
        self.key = self.fresh(key_bits)
        self.block = self.fresh(block_bits)

    @classmethod
    def extending(cls, graph: Graph) -> Builder:
        """A builder that starts with the graph's inputs and nodes, under the same bit numbers."""
        builder = cls(0, 0)
        builder.key, builder.block, builder._next_bit = graph.key, graph.block, graph.bit_count
        builder.nodes = list(graph.nodes)
        builder._made = {(n.op, n.operands, n.table, n.matrix): n.bits for n in graph.nodes}
        return builder

    def apply(self, op: Op, *operands: Wires) -> Wires:
        """Any operation but a table or a matrix. The result is as wide as the first operand."""
        if op in BITWISE:
            return self._bitwise(op, *operands)
        if op in (Op.ROTL, Op.ROTR) and (amount := constant_value(operands[1])) is not None:
            word = operands[0]
            right = (amount if op is Op.ROTR else -amount) % len(word)
            return word[right:] + word[:right]
        return self._node(op, operands, len(operands[0]))

    def invert(self, word: Wires) -> Wires:
        return self._bitwise(Op.XOR, word, (ONE,) * len(word))

    def lookup(self, table: Table, index: Wires) -> Wires:
        return self._node(Op.TABLE, (index,), table.outputs, table=table)

    def linear(self, matrix: tuple[int, ...], word: Wires) -> Wires:
        if all(row.bit_count() <= 1 for row in matrix):
            return tuple(word[row.bit_length() - 1] if row else ZERO for row in matrix)
        return self._node(Op.LINEAR, (word,), len(matrix), matrix=matrix)

    def copy(self, node: Node, operands: tuple[Wires, ...]) -> Wires:
        """The node's operation, with its origin, on other operands."""
        self.origin = node.origin
        if node.table:
            return self.lookup(node.table, operands[0])
        return self.linear(node.matrix, operands[0]) if node.op is Op.LINEAR else self.apply(node.op, *operands)

    def finish(self, result: Wires) -> Graph:
        """The graph of everything that `result` depends on."""
        return Graph(self.key, self.block, needed_nodes(self.nodes, result), result)

    def cut(self) -> tuple[Node, ...]:
        """Hand over the nodes made so far. None of them is found again, since they may not run on every path."""
        nodes, self.nodes, self._made = tuple(self.nodes), [], {}
        return nodes

    def splice(self, graph: Graph, key: Wires, block: Wires) -> Wires:
        """Apply another graph to these wires."""
        renamed = {ZERO: ZERO, ONE: ONE} | dict(zip(graph.key + graph.block, key + block, strict=True))
        for node in graph.nodes:
            operands = tuple(tuple(renamed[bit] for bit in operand) for operand in node.operands)
            renamed.update(zip(node.bits, self.copy(node, operands), strict=True))
        return tuple(renamed[bit] for bit in graph.result)

    @property
    def bit_count(self) -> int:
        return self._next_bit

    def fresh(self, width: int) -> Wires:
        self._next_bit += width
        return tuple(range(self._next_bit - width, self._next_bit))

    def _bitwise(self, op: Op, a: Wires, b: Wires) -> Wires:
        if max(a) <= ONE:
            a, b = b, a
        if min(a) > ONE and (min(b) > ONE or max(b) <= ONE):
            return self._node(op, (a, b), len(a))
        if max(b) <= ONE:
            known = [fold_gate(op, x, y) if x <= ONE else None for x, y in zip(a, b, strict=True)]
        else:
            known = [fold_gate(op, x, y) for x, y in zip(a, b, strict=True)]
        gates = [
            (max(x, y), min(x, y)) if x <= ONE else (x, y) for x, y, k in zip(a, b, known, strict=True) if k is None
        ]
        made = iter(self._node(op, tuple(zip(*gates, strict=True)), len(gates)) if gates else ())
        return tuple(next(made) if bit is None else bit for bit in known)

    def _node(
        self, op: Op, operands: tuple[Wires, ...], width: int, table: Table | None = None, matrix: tuple[int, ...] = ()
    ) -> Wires:
        values = [value for operand in operands if (value := constant_value(operand)) is not None]
        if len(values) == len(operands):
            return constant(compute(op, values, width, table, matrix), width)
        identity = (op, operands, table, matrix)
        if identity not in self._made:
            self.nodes.append(Node(op, operands, self.fresh(width), self.origin, table, matrix))
            self._made[identity] = self.nodes[-1].bits
        return self._made[identity]


def fold_gate(op: Op, a: Bit, b: Bit) -> Bit | None:
    """The result of one gate, if a constant input leaves nothing to compute."""
    low, high = min(a, b), max(a, b)
    if low == ZERO:
        return ZERO if op is Op.AND else high
    if low == ONE and op is not Op.XOR:
        return high if op is Op.AND else ONE
    return ZERO if high == ONE else None
