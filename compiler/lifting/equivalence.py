"""S-boxes that differ only in the order of their bits, and in constants, become one: a single circuit then serves."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

from lwcc.compiler import work
from lwcc.compiler.circuits.truth import all_rows, columns
from lwcc.compiler.graph.stage import Rewriter, split_stages
from lwcc.compiler.ir.graph.form import Graph, Node, Op, Table, Wires, constant

_WIDEST = 4  # every order and complement of the inputs is tried


class _Equivalence(NamedTuple):
    """Of a table to a model."""

    inputs: tuple[int, ...]  # for each of the model's, the table's
    before: int  # added to the model's inputs
    outputs: tuple[int, ...]  # for each of the table's, the model's
    after: int


def unite_boxes(graph: Graph) -> Graph:
    """As it is, unless the data path is left with half as many S-boxes at most."""
    nodes = [node for node in split_stages(graph).data_nodes if node.table and node.table.inputs <= _WIDEST]
    tables, models, found = (
        Counter(node.table for node in nodes),
        list[Table](),
        dict[Table | None, tuple[Table, _Equivalence]](),
    )
    for table, _ in tables.most_common() if len(tables) > 1 else ():
        assert table is not None
        work.spend(work.Stage.GRAPH, 200 * len(models))
        ways = ((model, way) for model in models if (way := _equivalence(table, model)))
        if known := next(ways, None):
            found[table] = known
        elif len(models) < len(tables) // 2:
            models.append(table)
        else:
            return graph
    if not found:
        return graph
    rewriter, chosen = Rewriter(graph), set(nodes)
    builder = rewriter.builder
    flips = [any(way.before for _, way in found.values()), any(way.after for _, way in found.values())]

    def rewrite(node: Node, operands: tuple[Wires, ...]) -> Wires | None:
        if node not in chosen or node.table is None:
            return None
        table = node.table
        model, way = found.get(table) or (table, _Equivalence((*range(table.inputs),), 0, (*range(table.outputs),), 0))
        index = tuple(operands[0][at] for at in way.inputs)
        # Even a zero is added, so that all cells of a layer take the same steps.
        index = builder.apply(Op.XOR, index, constant(way.before, len(index))) if flips[0] else index
        result = builder.lookup(model, index)
        result = tuple(result[at] for at in way.outputs)
        return builder.apply(Op.XOR, result, constant(way.after, len(result))) if flips[1] else result

    return rewriter.run(rewrite)


def _equivalence(table: Table, model: Table) -> _Equivalence | None:
    """The plainest."""
    if (table.inputs, table.outputs) != (model.inputs, model.outputs):
        return None
    ones, own = all_rows(table.inputs), columns(table.entries, table.outputs)
    ways = []
    for inputs, before, theirs in _variants(model).get(frozenset(min(each, each ^ ones) for each in own), ()):
        outputs = tuple(theirs.index(each if each in theirs else each ^ ones) for each in own)
        ways.append(_Equivalence(inputs, before, outputs, sum((c not in theirs) << at for at, c in enumerate(own))))
    return min(ways, key=lambda way: (way.before > 0, way.after > 0), default=None)


@lru_cache(maxsize=32)
def _variants(model: Table) -> dict[frozenset[int], list[tuple[tuple[int, ...], int, tuple[int, ...]]]]:
    """Its outputs under each order and complement of its inputs, by what they are but for order and complements."""
    found: dict[frozenset[int], list[tuple[tuple[int, ...], int, tuple[int, ...]]]] = {}
    ones, size = all_rows(model.inputs), len(model.entries)
    for order in permutations(range(model.inputs)):
        indices = [sum((x >> source & 1) << at for at, source in enumerate(order)) for x in range(size)]
        for before in range(size):
            own = columns([model.entries[index ^ before] for index in indices], model.outputs)
            found.setdefault(frozenset(min(each, each ^ ones) for each in own), []).append((order, before, own))
    return found
