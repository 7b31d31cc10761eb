"""S-boxes for small code: one step looks up every cell of a limb in place, and becomes a loop that turns the limb."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cache

from lwcc.compiler import tuning
from lwcc.compiler._native import following
from lwcc.compiler.encode.layer import Layer, Scene, site_of, wires_of
from lwcc.compiler.encode.layouts import ANY, Layout, packed
from lwcc.compiler.ir.graph.form import Node, Table
from lwcc.compiler.ir.limbs.form import Kind, Step


def suits_lookup_loop(tables: Collection[Table], limb_bits: int) -> bool:
    fit = all(table.inputs == table.outputs <= 8 and limb_bits % table.inputs == 0 for table in tables)
    return fit and 0 < len(tables) <= tuning.MOST_TABLES_IN_LOOPS and all(table.inputs < limb_bits for table in tables)


@cache
def _side_by_side(table: Table, index_bits: int) -> tuple[int, ...]:
    """The entries for as many cells as such an index holds."""
    return tuple(
        sum(table.entries[(index >> at) % len(table.entries)] << at for at in range(0, index_bits, table.inputs))
        for index in range(1 << index_bits)
    )


class LookupLoopLayer(Layer):
    """Copies of one table, in any layout that keeps cells whole."""

    def __init__(self, nodes: Sequence[Node], limb_bits: int) -> None:
        super().__init__(*wires_of(nodes), site_of(nodes[0]))
        assert nodes[0].table is not None
        self.table, self.leaders = nodes[0].table, dict(zip(self.bits, self.reads, strict=True))
        self.cells = {(ANY,) * self.table.inputs, *(node.bits for node in nodes)}
        self.natural = self.default = packed(self.bits, limb_bits)

    def plan(self, scene: Scene) -> list[Layout]:
        if pulled := self._if_whole(self.pulled(scene.bits)):
            self.default, self.anchored = pulled, True
        return [self._inputs(self.default)]

    def emit(self, scene: Scene) -> None:
        step = self._step(scene)

        def weigh(layout: Layout) -> float:
            moves = scene.weight(self._inputs(layout)) + self.onward_weight(scene, layout)
            return moves + len(layout) * scene.prices.weight(step)

        suggested = self._if_whole(following(self.leaders.items(), scene.router.home, scene.bits))
        layout = self.choose([suggested, self.default, self.natural], weigh)
        for limb, value in zip(layout, scene.fetch(self._inputs(layout), self.site), strict=True):
            scene.router.define(scene.emitter.add(step._replace(args=(value,)), 1)[0], limb)

    def _step(self, scene: Scene) -> Step:
        index_bits = max(self.table.inputs, scene.encoding.index_bits)
        merged = _side_by_side(self.table, index_bits)
        data = scene.library.data(self.table.name or "table", merged, 1, indexed=True)
        if index_bits == scene.bits:
            return Step(Kind.LOOKUP, (1,), (0,), size=1, data=data)
        return Step(Kind.SUBSTITUTE, (1,), (0,), size=index_bits, data=data)

    def _inputs(self, layout: Layout) -> Layout:
        return tuple(tuple([self.leaders.get(bit, ANY) for bit in limb]) for limb in layout)

    def _if_whole(self, layout: Layout | None) -> Layout | None:
        width = self.table.inputs
        cells = (limb[at : at + width] for limb in layout or () for at in range(0, len(limb), width))
        return layout if self.cells.issuperset(cells) else None
