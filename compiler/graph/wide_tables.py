"""Tables too wide or too many for the circuit search, for jobs in which no secret may be an address.

A wide table that the spec gave by a formula becomes that formula. Any other is split on one bit of its index after
another, f = f0 ^ (mask & (f0 ^ f1)), until the parts are constants. The multiplexers work on whole limbs, which hold as
many entries as fit, and a table of low degree needs few of them. Where they would be too many, a loop reads the whole
table, several entries at a time, and multiplexers only choose among those.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from functools import cache

from lwcc.compiler import tuning, work
from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.graph.stage import Rewriter
from lwcc.compiler.ir.graph.form import ONE, ZERO, Bit, Graph, Node, Op, Table, Wires, constant

WIDEST_CIRCUIT = 8
_WIDEST_SMALL_CIRCUIT = 4


def has_wide_tables(graph: Graph) -> bool:
    return any(table.inputs > WIDEST_CIRCUIT for table in _tables(graph)) or bool(_too_many(graph))


def chained_tables(graph: Graph) -> set[Table]:
    """Those of the largest size for a circuit whose look-ups mostly wait for each other, and so cannot be sliced."""
    large = Counter(table for table in _tables(graph) if table.inputs == WIDEST_CIRCUIT)
    depths: dict[Bit, int] = {}
    for node in graph.nodes if large else ():
        depth = max(depths.get(bit, 0) for operand in node.operands for bit in operand) + (node.table in large)
        depths.update(dict.fromkeys(node.bits, depth))
    return set(large) if large.total() <= tuning.FEWEST_SLICES * max(depths.values(), default=0) else set()


def split_wide_tables(
    graph: Graph, limb_bits: int, partner: Graph | None = None, also: Set[Table] = frozenset()
) -> Graph:
    """The result can no longer be inverted. `partner` is as for `Rewriter`, and `also` names more tables to scan."""
    rewriter, scanned = Rewriter(graph, partner), _too_many(graph) | _too_long(graph, limb_bits) | also
    builder, in_rows = rewriter.builder, cache(lambda table: _in_rows(table, limb_bits))

    def rewrite(node: Node, operands: tuple[Wires, ...]) -> Wires | None:
        table, index = node.table, operands[0]
        if table and table in scanned:
            low = table.inputs - (rows := in_rows(table)).inputs
            return _picked(builder, builder.lookup(rows, index[low:]), index[:low], limb_bits)
        if table is None or table.inputs <= WIDEST_CIRCUIT or table.scanned:
            return None
        if (formula := table.formula) is None:
            return _multiplexed(builder, table, index, limb_bits)
        work.spend(work.Stage.GRAPH, 2 * formula.bulk)
        new = {ZERO: ZERO, ONE: ONE} | dict.fromkeys(formula.block, ZERO)
        new.update(zip(formula.block, index, strict=False))
        for inner in formula.nodes:
            wires = tuple(tuple(new[bit] for bit in operand) for operand in inner.operands)
            new.update(zip(inner.bits, rewrite(inner, wires) or builder.copy(inner, wires), strict=True))
        return tuple(new[bit] for bit in formula.result[: table.outputs])

    return rewriter.run(rewrite)


def _tables(graph: Graph) -> Iterator[Table]:
    return (node.table for node in graph.nodes if node.table and not node.table.scanned)


def _uses(graph: Graph) -> Counter[Table]:
    """Of each table, once the wide formulas are written out."""
    uses = Counter[Table]()
    for table, times in Counter(_tables(graph)).items():
        inner = _uses(table.formula) if table.formula and table.inputs > WIDEST_CIRCUIT else {table: 1}
        uses.update({each: times * count for each, count in inner.items()})
    return uses


def _too_many(graph: Graph) -> set[Table]:
    tables = {table for table in _uses(graph) if _WIDEST_SMALL_CIRCUIT < table.inputs <= WIDEST_CIRCUIT}
    return tables if sum(table.outputs << table.inputs for table in tables) > tuning.MOST_BITS_IN_CIRCUITS else set()


def _too_long(graph: Graph, limb_bits: int) -> set[Table]:
    uses = _uses(graph)
    words = {table: _grouped(table, _low_bits(table, limb_bits)) for table in uses if table.inputs > WIDEST_CIRCUIT}
    counts = {table: _multiplexers(each) for table, each in words.items()}
    if sum(count * uses[table] for table, count in counts.items()) <= tuning.MOST_MULTIPLEXERS:
        return set()
    return {table for table, count in counts.items() if count > min(tuning.MOST_MULTIPLEXERS, len(words[table]) // 3)}


def _multiplexers(words: tuple[int, ...]) -> int:
    """How many choose among these; the count stops soon after it is too high."""
    work.spend(work.Stage.GRAPH, 4 * len(words))
    count, level = 0, {words}
    while level and count <= tuning.MOST_MULTIPLEXERS:
        parts = [(each[: len(each) // 2], _changes(each)) for each in level if len(set(each)) > 1]
        count += sum(any(changes) for _, changes in parts)
        level = {half for halves in parts for half in halves}
    return count


def _changes(words: Sequence[int]) -> tuple[int, ...]:
    return tuple(a ^ b for a, b in zip(words, words[len(words) // 2 :], strict=False))


def _low_bits(table: Table, word_bits: int) -> int:
    """The index bits that pick an entry within a word."""
    return min(table.inputs, max(1, word_bits // table.outputs).bit_length() - 1)


def _grouped(table: Table, low: int) -> tuple[int, ...]:
    groups = (table.entries[at : at + (1 << low)] for at in range(0, len(table.entries), 1 << low))
    return tuple(sum(entry << i * table.outputs for i, entry in enumerate(group)) for group in groups)


def _in_rows(table: Table, limb_bits: int) -> Table:
    low = min(table.inputs - 1, _low_bits(table, tuning.LIMBS_IN_A_SCANNED_ROW * limb_bits))
    return Table(table.inputs - low, table.outputs << low, _grouped(table, low), table.name, scanned=True)


def _multiplexed(builder: Builder, table: Table, index: Wires, limb_bits: int) -> Wires:
    low = _low_bits(table, limb_bits)
    used = table.outputs << low
    width = used + -used % limb_bits

    def chosen(words: Sequence[int]) -> Wires:
        work.spend(work.Stage.GRAPH, len(words) // 8 + width)
        if len(set(words)) == 1:
            return constant(words[0], width)
        half, changes = len(words) // 2, _changes(words)
        if not any(changes):
            return chosen(words[:half])
        change = _masked(builder, chosen(changes), index[low + half.bit_length() - 1], limb_bits)
        return builder.apply(Op.XOR, change, chosen(words[:half])) if any(words[:half]) else change

    work.spend(work.Stage.GRAPH, len(table.entries) // 2)
    return _picked(builder, chosen(_grouped(table, low))[:used], index[:low], limb_bits)


def _picked(builder: Builder, word: Wires, index: Wires, limb_bits: int) -> Wires:
    """One of the entries that lie side by side in the word."""
    for chooser in reversed(index):
        first, second = word[: len(word) // 2], word[len(word) // 2 :]
        word = builder.apply(Op.XOR, first, _masked(builder, builder.apply(Op.XOR, first, second), chooser, limb_bits))
    return word


def _masked(builder: Builder, word: Wires, chooser: int, limb_bits: int) -> Wires:
    mask = builder.apply(Op.SUB, constant(0, limb_bits), (chooser, *constant(0, limb_bits - 1)))
    return builder.apply(Op.AND, (mask * -(-len(word) // limb_bits))[: len(word)], word)
