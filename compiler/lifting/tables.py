"""What a table is made of: T-tables, SP-tables, merged S-boxes and tables of products are S-boxes and a linear map."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from lwcc.compiler import work
from lwcc.compiler.circuits.truth import LinearSpan, algebraic_form, all_rows, variables
from lwcc.compiler.graph.bit_level import transposed
from lwcc.compiler.ir.graph.form import Graph, Table, Wires
from lwcc.compiler.partition import connected

_Columns = tuple[int, ...]  # a truth table for each output
_FEWEST_INPUTS = 3  # of an S-box


class Factored(NamedTuple):
    """Without parts, the sums are of the index itself."""

    parts: tuple[tuple[Table, tuple[int, ...]], ...]  # each with where its inputs are in the index
    sums: tuple[int, ...]  # for each output, a mask: of a complement, and then of the parts' outputs


class _Part(NamedTuple):
    """A table with all of its index but these bits held at zero."""

    table: Table
    places: tuple[int, ...]
    columns: _Columns

    @property
    def span(self) -> _Columns:
        """A basis of the sums of its outputs and the constants, which is the same for equal spans."""
        basis = [all_rows(len(self.places))]
        for column in self.columns:
            for vector in basis:
                column = min(column, column ^ vector)
            if column:
                basis = [*(min(vector, vector ^ column) for vector in basis), column]
        return tuple(sorted(basis))

    @property
    def is_box(self) -> bool:
        return len(self.places) == self.table.inputs and len(self.span) > len(self.columns)


def factor_tables(graph: Graph) -> dict[Table | None, Factored]:
    """Those that are not one S-box as they stand."""
    uses: dict[Table, set[Wires]] = {}
    for node in graph.nodes:
        if node.table:
            uses.setdefault(node.table, set()).add(node.operands[0])
    parts = {table: _parts(table) for table in uses}
    families: dict[_Columns, list[_Part]] = {}
    for part in (part for own in parts.values() for part in own):
        families.setdefault(part.span, []).append(part)
    boxes: dict[_Part, Table] = {}
    for family in families.values():
        box = _common_box(family, uses)
        for part in family:
            # An S-box stays itself, unless another's look-up serves for it too.
            is_apart = part.is_box and (box not in uses or uses[box].isdisjoint(uses[part.table]))
            boxes[part] = part.table if is_apart else box
    changed = (table for table, own in parts.items() if [boxes[part] for part in own] != [table])
    return {table: _factored(table, [(part, boxes[part]) for part in parts[table]]) for table in changed}


def _columns(table: Table) -> _Columns:
    return tuple(transposed(table.entries, table.outputs))


def _parts(table: Table) -> list[_Part]:
    """The table is the sum of these and a constant. An affine one has none."""
    work.spend(work.Stage.GRAPH, 20 * table.outputs + (table.outputs << table.inputs) // 16)
    columns, bits, monomials = _columns(table), variables(table.inputs), 0
    for column in columns:
        monomials |= algebraic_form(column, table.inputs)
    products = [pair for pair in combinations(range(table.inputs), 2) if monomials & bits[pair[0]] & bits[pair[1]]]
    groups = connected([[n for n, pair in enumerate(products) if at in pair] for at in range(table.inputs)])
    if not products:
        return []
    if len(groups) == 1 or min(map(len, groups)) < _FEWEST_INPUTS:
        return [_Part(table, tuple(range(table.inputs)), columns)]

    def alone(places: Sequence[int]) -> _Part:
        indices = [0]
        for at in places:
            indices += [index | 1 << at for index in indices]
        return _Part(table, tuple(places), tuple(transposed([table.entries[i] for i in indices], table.outputs)))

    return list(map(alone, groups))


def _common_box(family: Sequence[_Part], uses: dict[Table, set[Wires]]) -> Table:
    """An S-box that the spec has, or else the outputs from which the others take the fewest XORs."""
    inputs = len(family[0].places)

    def terms(basis: _Columns) -> int:
        span = LinearSpan((all_rows(inputs), *basis))
        return sum(span.coordinates(column).bit_count() for part in family for column in part.columns)

    if given := [part for part in family if part.is_box]:
        return min(given, key=lambda part: (-len(uses[part.table]), terms(part.columns))).table
    bases = dict.fromkeys(basis for part in family for basis in _bases(part))
    work.spend(work.Stage.GRAPH, 2 * len(bases) * sum(len(part.columns) for part in family))
    basis = min(bases, key=terms)
    return Table(inputs, len(basis), tuple(transposed(basis, 1 << inputs)), family[0].table.name)


def _bases(part: _Part) -> Iterator[_Columns]:
    """The first independent outputs from the start of each cell."""
    columns = part.columns
    for start in range(0, min(len(columns), 64), len(part.span) - 1):
        span = LinearSpan((all_rows(len(part.places)),))
        yield tuple(filter(span.add, columns[start:] + columns[:start]))


def _factored(table: Table, parts: Sequence[tuple[_Part, Table]]) -> Factored:
    zero = table.entries[0]
    if not parts:
        changes = (table.entries[1 << at] ^ zero for at in range(table.inputs))
        return Factored((), tuple(transposed([zero, *changes], table.outputs)))
    # Each part holds the table's value at zero, which is wanted once.
    sums, first = [zero >> at & (len(parts) + 1) & 1 for at in range(table.outputs)], 0
    for part, box in parts:
        span = LinearSpan((all_rows(box.inputs), *_columns(box)))
        for at, mask in enumerate(map(span.coordinates, part.columns)):
            sums[at] ^= mask & 1 | (mask & ~1) << first
        first += box.outputs
    return Factored(tuple((box, part.places) for part, box in parts), tuple(sums))
