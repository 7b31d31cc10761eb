"""A graph as JSON values, without the origins of its nodes."""

from __future__ import annotations

from typing import Any

from lwcc.compiler.ir.graph.form import Graph, Node, Op, Table


def graph_to_json(graph: Graph) -> dict[str, Any]:
    tables = {table: number for number, table in enumerate(dict.fromkeys(n.table for n in graph.nodes if n.table))}
    return {
        "wires": [graph.key, graph.block, graph.result],
        "tables": [[t.inputs, t.outputs, t.entries, t.name, t.formula and graph_to_json(t.formula)] for t in tables],
        "nodes": [
            [n.op.value, n.operands, n.bits[0], len(n.bits), tables[n.table] if n.table else None, n.matrix]
            for n in graph.nodes
        ],
    }


def graph_from_json(stored: dict[str, Any]) -> Graph:
    tables = [
        Table(inputs, outputs, tuple(entries), name, formula and graph_from_json(formula))
        for inputs, outputs, entries, name, formula in stored["tables"]
    ]
    nodes = tuple(
        Node(
            Op(op),
            tuple(map(tuple, operands)),
            tuple(range(first, first + width)),
            table=None if table is None else tables[table],
            matrix=tuple(matrix),
        )
        for op, operands, first, width, table, matrix in stored["nodes"]
    )
    key, block, result = map(tuple, stored["wires"])
    return Graph(key, block, nodes, result)
