"""Dense matrices and large S-boxes as tables that a loop reads whole. Written out, each takes thousands of steps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise

from lwcc.compiler import tuning, work
from lwcc.compiler.encode.layer import Layer, Scene, site_of
from lwcc.compiler.encode.layouts import Layout, packed
from lwcc.compiler.ir.graph.form import ZERO, Node
from lwcc.compiler.ir.limbs.form import Data, Kind, Step
from lwcc.compiler.limbs.scans import MATRIX, TABLE


def is_dense(node: Node) -> bool:
    ones = _ones(node)
    return ones >= tuning.DENSE_MATRIX_ONES and tuning.DENSE_ENTRIES_PER_ONE * ones >= len(node.bits) * len(
        node.operands[0]
    )


def needs_matrix_loops(nodes: Iterable[Node]) -> bool:
    return sum(map(_ones, filter(is_dense, nodes))) > tuning.MOST_ONES_WRITTEN_OUT


def suits_matrix_tables(nodes: Iterable[Node]) -> bool:
    entries = {node.matrix: len(node.bits) * len(node.operands[0]) for node in filter(is_dense, nodes)}
    return sum(entries.values()) <= tuning.MOST_ENTRIES_LOOKED_UP


def _ones(node: Node) -> int:
    return sum(map(int.bit_count, node.matrix))


class ScanLayer(Layer):
    def __init__(self, node: Node) -> None:
        super().__init__(node.bits, node.operands[0], site_of(node))
        self.node = node

    def plan(self, scene: Scene) -> list[Layout]:
        # An index needs a bit for its sign.
        return [packed((*self.reads, ZERO), scene.bits, ZERO) if self.node.table else packed(self.reads, scene.bits)]

    def emit(self, scene: Scene) -> None:
        node, layout, width = self.node, packed(self.bits, scene.bits), len(self.reads)
        args = tuple(scene.fetch(self.plan(scene)[0], self.site))
        data = scene.library.remembered((node.table, node.matrix, width, scene.bits), lambda: self._data(scene))
        step = Step(Kind.MACRO, args=args, size=width, data=data, symbol=TABLE if node.table else MATRIX)
        scene.router.define_all(scene.emitter.add(step, len(layout)), layout)

    def _data(self, scene: Scene) -> Data:
        table, bits = self.node.table, scene.bits
        rows = [a ^ b for a, b in pairwise((0, *table.entries))] if table else self._columns(bits)
        work.spend(work.Stage.LAYOUT, len(rows) * len(self.bits) // 8)
        limbs = [row >> at & scene.emitter.ones for row in rows for at in range(0, len(self.bits), bits)]
        return scene.library.data(table.name or TABLE if table else MATRIX, limbs, bits // 8, indexed=False)

    def _columns(self, bits: int) -> Sequence[int]:
        """In the order in which the loop takes the operand's bits."""
        width = len(self.reads) + -len(self.reads) % bits
        digits = (f"{row:0{width}b}"[::-1] for row in reversed(self.node.matrix))
        columns = [int("".join(column), 2) for column in zip(*digits, strict=True)]
        return [columns[at ^ bits - 1] for at in range(width)]
