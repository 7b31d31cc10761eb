"""Derived decryption.

The result mirrors the cipher word for word wherever it can, and is as periodic as the cipher is. Nodes that depend on
the key alone keep their bit numbers, and no new node takes a number that the cipher uses.
"""

from __future__ import annotations

import random
from dataclasses import replace
from functools import cache

from lwcc.compiler import work
from lwcc.compiler.errors import CheckError, Diagnostic, InputError
from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.graph.masks import readings
from lwcc.compiler.graph.solve import Plan, Replay
from lwcc.compiler.graph.undo import InvertTable
from lwcc.compiler.ir.graph.evaluate import Evaluation
from lwcc.compiler.ir.graph.form import ONE, ZERO, Bit, Graph, Node, Op, Table

TRIALS = 3
_HINT = "leave decryption out of `--emit`, or give the spec a `decrypt` of its own"


@work.limited()
def invert(graph: Graph) -> Graph:
    """The graph from the key and the result, on the wires of `graph.block`, back to the block."""
    if len(graph.result) != len(graph.block):
        raise InputError(f"cannot derive decryption: {len(graph.block)} bits go in, {len(graph.result)} come out")
    work.spend(work.Stage.INVERSION, graph.bulk)
    fixed = key_only_bits(graph)
    plan = _best_plan(graph, fixed)
    # Without the data path, no new node can be merged into an old one and so lose its place in the order. The node
    # with the highest numbers stays, to keep the new numbers clear of the old.
    kept = tuple(node for node in graph.nodes if node.bits[0] in fixed or node.bits[-1] == graph.bit_count - 1)
    builder = Builder.extending(replace(graph, nodes=kept))
    given = {bit: new for bit, new in zip(plan.given, graph.block, strict=True) if bit not in fixed}
    inverse = builder.finish(Replay(plan, builder, given).obtain(graph.block))
    _check(graph, inverse)
    return inverse


def key_only_bits(graph: Graph) -> frozenset[Bit]:
    """The constants, the key, and the results of the nodes that read nothing else."""
    bits = {ZERO, ONE, *graph.key}
    for node in graph.nodes:
        if all(map(bits.issuperset, node.operands)):
            bits.update(node.bits)
    return frozenset(bits)


def invert_table(table: Table) -> Table:
    """The inverse of a permutation, with the inverse of its formula if that can be derived."""
    entries = tuple(sorted(range(len(table.entries)), key=table.entries.__getitem__))
    if entries == table.entries:
        return table
    try:
        formula = invert(table.formula) if table.formula else None
    except InputError:
        formula = None
    name = table.name[len("inverse(") : -1] if table.name.startswith("inverse(") else f"inverse({table.name})"
    return Table(table.outputs, table.inputs, entries, name, formula)


def table_inverter() -> InvertTable:
    """`invert_table` with a memory for one job: equal tables of different specs may differ in name and formula."""
    return cache(invert_table)


def _best_plan(graph: Graph, fixed: frozenset[Bit]) -> Plan:
    plans, inverter = [], table_inverter()
    for reading in readings(graph, fixed):
        work.spend(work.Stage.INVERSION, 2 * reading.bulk)
        data_path = [node for node in reading.nodes if node.bits[0] not in fixed]
        plans.append(Plan(data_path, reading.result, fixed, graph.block, inverter))
        if plans[-1].complete and not plans[-1].piecemeal:
            return plans[-1]
    if complete := [plan for plan in plans if plan.complete]:
        return complete[0]
    raise InputError(_explain(plans[-1]))


def _check(graph: Graph, inverse: Graph) -> None:
    rng = random.Random(0)
    for _ in range(TRIALS):
        key, block = rng.getrandbits(len(graph.key)), rng.getrandbits(len(graph.block))
        result = Evaluation(graph, key, block).read(graph.result)
        if Evaluation(inverse, key, result).read(inverse.result) != block:
            raise CheckError("the derived decryption does not undo encryption", hint="this is a bug in lwcc")


def _explain(plan: Plan) -> Diagnostic:
    """Blame the latest node that is known to lose information, or else the latest that could not be undone."""
    known = plan.known
    stuck = [n for n in plan.nodes if not known.isdisjoint(n.bits) and not all(map(known.issuperset, n.operands))]
    for node in reversed(stuck):
        if known.issuperset(node.bits) and (reason := _loss(node)):
            return _blame(node, reason)
    for node in reversed(stuck):
        if dropped := [i for i, bit in enumerate(node.bits) if bit not in plan.live]:
            return _blame(node, f"bit {dropped[0]} of this value never reaches the result")
    if stuck:
        return _blame(stuck[-1], f"no operand of this {stuck[-1].op.name} can be recovered from the result")
    lost = next(i for i, bit in enumerate(plan.wanted) if bit not in known)
    return _blame(None, f"bit {lost % 8} of byte {lost // 8} of the block never reaches the result")


def _loss(node: Node) -> str | None:
    if node.table and not node.table.is_permutation:
        first: dict[int, int] = {}
        for x, y in enumerate(node.table.entries):
            if first.setdefault(y, x) != x:
                return f"`{node.table.name}` is no permutation: it maps both {first[y]:#x} and {x:#x} to {y:#x}"
    if node.op in (Op.AND, Op.OR):
        return f"this {node.op.name} loses information"
    if node.op is Op.MUL:
        return "this product can be undone only if one factor is an odd constant"
    return "this linear map is singular" if node.op is Op.LINEAR else None


def _blame(node: Node | None, reason: str) -> Diagnostic:
    return Diagnostic(f"cannot derive decryption: {reason}", node.origin.span if node and node.origin else None, _HINT)
