"""The local rules of inversion: what one node gives away when some of the bits around it are known."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.form import BITWISE, Bit, Node, Op, Table, Wires, constant, constant_value

Read = Callable[[Wires], Wires]  # from bits of the graph being undone to the new bits that hold their values
InvertTable = Callable[[Table], Table]

_CARRYING = (Op.ADD, Op.SUB, Op.MUL)  # the low bits of the result depend on the low bits of the operands alone
_WIDEST_INDEX = 16


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """A way to compute `targets` from `sources`. Both are bits of the graph being undone."""

    node: Node
    sources: Wires
    targets: Wires
    build: Callable[[Builder, Read], Wires]
    repeats: bool = False  # it runs the node forwards, as a Feistel function is run


@dataclass(frozen=True)
class Rules:
    """Each rule gives a step that finishes its node, or with `in_part` one that does as much as can be done."""

    known: set[Bit]
    live: set[Bit]  # the bits that anything depends on
    invert_table: InvertTable

    def repeat(self, node: Node, in_part: bool = False) -> Step | None:
        """The node's result from its operands."""
        known, operands, targets = self.known, node.operands, node.bits
        if not all(map(known.issuperset, operands)):
            if node.op in BITWISE:
                ready = [i for i, gate in enumerate(zip(*operands, strict=True)) if known.issuperset(gate)]
            elif node.op in _CARRYING:
                ready = list(range(min(map(self._known_prefix, operands))))
            else:
                return None
            operands, targets = tuple(_pick(word, ready) for word in operands), _pick(targets, ready)
        missing = self.live.intersection(node.bits) - known
        if missing.isdisjoint(targets) or not (in_part or missing.issubset(targets)):
            return None
        sources = tuple(chain(*operands))
        return Step(node, sources, targets, lambda b, read: b.copy(node, tuple(map(read, operands))), repeats=True)

    def undo(self, node: Node, in_part: bool = False) -> Step | None:
        """An operand from the node's result and its other operand."""
        if self.known.isdisjoint(node.bits) or all(map(self.known.issuperset, node.operands)):
            return None
        if node.op is Op.XOR:
            return self._undo_xor(node, in_part)
        if node.op in _CARRYING:
            return self._undo_carrying(node, in_part)
        if not self.known.issuperset(node.bits):
            return None
        first, last = node.operands[0], node.operands[-1]
        match node.op:
            case Op.ROTL | Op.ROTR if self.known.issuperset(last):
                return _apply(node, first, Op.ROTR if node.op is Op.ROTL else Op.ROTL, node.bits, last)
            case Op.INVMOD:
                return _apply(node, first, Op.INVMOD, node.bits)
            case Op.MULMOD:
                return self._undo_mulmod(node)
            case Op.TABLE:
                return self._undo_table(node)
            case Op.LINEAR if inverse := left_inverse(node.matrix, len(first)):
                return Step(node, node.bits, first, lambda b, read: b.linear(inverse, read(node.bits)))
        return None

    def _known_prefix(self, word: Wires) -> int:
        return next((i for i, bit in enumerate(word) if bit not in self.known), len(word))

    def _undo_xor(self, node: Node, in_part: bool) -> Step | None:
        known = self.known
        gates = [gate for gate in zip(node.bits, *node.operands, strict=True) if gate[0] in self.live]
        gates = [gate for gate in gates if gate[1] not in known or gate[2] not in known]
        if not in_part and not all(gate[0] in known for gate in gates):
            return None
        # In a shift-and-XOR, a gate's other input is a bit that another gate of the same node gives away.
        solved: dict[Bit, tuple[Bit, Bit]] = {}
        waiting = [gate for gate in gates if gate[0] in known]
        while waiting:
            count, stuck = len(solved), []
            for out, a, b in waiting:
                if b in known or b in solved:
                    if a not in known:
                        solved.setdefault(a, (out, b))
                    else:
                        solved.setdefault(b, (out, a))
                elif a in known or a in solved:
                    if b not in known:
                        solved.setdefault(b, (out, a))
                else:
                    stuck.append((out, a, b))
            waiting = stuck
            if len(solved) == count:
                break
        if not solved or (waiting and not in_part):
            return None
        targets = tuple(sorted(solved, key=lambda bit: solved[bit][0]))
        outs, others = zip(*(solved[bit] for bit in targets), strict=True)
        given = tuple(bit for bit in others if bit in known)
        if len(given) == len(others):
            return _apply(node, targets, Op.XOR, outs, others)

        def build(builder: Builder, read: Read) -> Wires:
            # With N nilpotent, 1 / (1 + N) = (1 + N)(1 + N^2)(1 + N^4)..
            total = dict(zip(targets + given, read(outs + given), strict=True))
            rest = dict(zip(targets, others, strict=True))
            while rest:
                sums = builder.apply(Op.XOR, tuple(total[t] for t in rest), tuple(total[r] for r in rest.values()))
                total.update(zip(rest, sums, strict=True))
                rest = {target: rest[other] for target, other in rest.items() if other in rest}
            return tuple(total[target] for target in targets)

        return Step(node, outs + given, targets, build)

    def _undo_carrying(self, node: Node, in_part: bool) -> Step | None:
        needed = 1 + max(i for i, bit in enumerate(node.bits) if bit in self.live or bit in self.known)
        for side in (0, 1):
            width = min(self._known_prefix(node.bits), self._known_prefix(node.operands[1 - side]))
            out, target, other = node.bits[:width], node.operands[side][:width], node.operands[1 - side][:width]
            if self.known.issuperset(target) or (width < needed and not in_part):
                continue
            if node.op is Op.ADD:
                return _apply(node, target, Op.SUB, out, other)
            if node.op is Op.SUB:
                return _apply(node, target, Op.SUB, other, out) if side else _apply(node, target, Op.ADD, out, other)
            if (factor := constant_value(other)) is not None and factor % 2:
                return _apply(node, target, Op.MUL, out, constant(pow(factor, -1, 1 << width), width))
        return None

    def _undo_mulmod(self, node: Node) -> Step | None:
        target, factor = node.operands if self.known.issuperset(node.operands[1]) else node.operands[::-1]
        if not self.known.issuperset(factor):
            return None
        return Step(
            node,
            node.bits + factor,
            target,
            lambda b, read: b.apply(Op.MULMOD, read(node.bits), b.apply(Op.INVMOD, read(factor))),
        )

    def _undo_table(self, node: Node) -> Step | None:
        assert node.table is not None
        index = node.operands[0]
        if node.table.is_permutation:
            inverse, sources, targets = self.invert_table(node.table), node.bits, index
        else:
            given = tuple(i for i, bit in enumerate(index) if bit in self.known)
            if (selected := _inverse_for_given(node.table, given, node.table.name)) is None:
                return None
            inverse, sources = selected, node.bits + _pick(index, given)
            targets = tuple(bit for bit in index if bit not in self.known)
        return Step(node, sources, targets, lambda b, read: b.lookup(inverse, read(sources)))


@lru_cache(maxsize=256)
def left_inverse(matrix: tuple[int, ...], columns: int) -> tuple[int, ...] | None:
    """The matrix that takes this one's results back to its operand, if there is one."""
    rows = reduced_rows((row | 1 << (columns + i) for i, row in enumerate(matrix)), (1 << columns) - 1)[0]
    return tuple(rows[1 << i] >> columns for i in range(columns)) if len(rows) == columns else None


def reduced_rows(rows: Iterable[int], unknowns: int) -> tuple[dict[int, int], list[int]]:
    """Gauss-Jordan elimination over GF(2), on the columns in the mask `unknowns`.

    Returns each pivot's row under the pivot's mask, and what is left of the rows that had no pivot.
    """
    basis: dict[int, int] = {}
    relations, pivots = [], 0
    for row in rows:
        while hit := row & pivots:
            row ^= basis[hit & -hit]
        if free := row & unknowns:
            pivot = free & -free
            for other, other_row in basis.items():
                if other_row & pivot:
                    basis[other] = other_row ^ row
            basis[pivot] = row
            pivots |= pivot
        elif row:
            relations.append(row)
    return basis, relations


@lru_cache(maxsize=256)
def _inverse_for_given(table: Table, given: tuple[int, ...], name: str) -> Table | None:
    """The table from a result and the given index bits to the other index bits, if those decide them."""
    inputs, others = table.outputs + len(given), [i for i in range(table.inputs) if i not in given]
    if inputs > _WIDEST_INDEX:
        return None

    def gather(value: int, positions: Sequence[int]) -> int:
        return sum((value >> position & 1) << i for i, position in enumerate(positions))

    found = {y | gather(x, given) << table.outputs: gather(x, others) for x, y in enumerate(table.entries)}
    if len(found) < len(table.entries):
        return None
    return Table(inputs, len(others), tuple(found.get(i, 0) for i in range(1 << inputs)), f"inverse({name})")


def _apply(node: Node, targets: Wires, op: Op, *operands: Wires) -> Step:
    return Step(node, tuple(chain(*operands)), targets, lambda b, read: b.apply(op, *map(read, operands)))


def _pick(word: Wires, positions: Sequence[int]) -> Wires:
    return tuple(word[i] for i in positions)
