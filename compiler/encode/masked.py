"""Different S-boxes side by side, through one circuit whose constants differ from position to position.

The circuit is the algebraic normal form by Horner's rule: f = f0 ^ (x & (f0 ^ f1)), for one input after another.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from lwcc.compiler import work
from lwcc.compiler._native import following
from lwcc.compiler.circuits.truth import columns
from lwcc.compiler.encode.layer import Layer, Scene, site_of, wires_of
from lwcc.compiler.encode.layouts import ANY, Layout, Limb, packed
from lwcc.compiler.ir.graph.form import ZERO, Bit, Node, Table
from lwcc.compiler.ir.limbs.form import Imm, Kind, Operand
from lwcc.compiler.limbs.emitter import Emitter

_Owners = dict[Bit, tuple[Node, int]]  # of each result: its S-box, and which of its outputs it is


def owners_of(nodes: Sequence[Node]) -> _Owners:
    return {bit: (node, number) for node in nodes for number, bit in enumerate(node.bits)}


def masked_gates(table: Table) -> int:
    """At most, for one limb of results."""
    return 2 * len(table.entries) - 2


def emit_masked(emitter: Emitter, limb: Limb, owners: _Owners, inputs: Sequence[Operand]) -> Operand:
    """Each input holds, at every position, that input of the S-box whose result the limb wants there."""
    outputs = tuple((owners[bit][0].table, owners[bit][1]) if bit in owners else None for bit in limb)
    used = sum(1 << at for at, output in enumerate(outputs) if output)
    work.spend(work.Stage.LAYOUT, 8 << len(inputs))

    @cache
    def function(entries: tuple[int, ...]) -> Operand:
        if len(entries) == 1:
            return Imm(emitter.ones if entries[0] == used else entries[0])
        half = len(entries) // 2
        low, changes = entries[:half], tuple(a ^ b for a, b in zip(entries[:half], entries[half:], strict=True))
        if not any(changes):
            return function(low)
        term = variable = inputs[half.bit_length() - 1]
        if (factor := function(changes)) != Imm(emitter.ones):
            term = emitter.op(Kind.AND, *((variable, factor) if isinstance(factor, Imm) else (factor, variable)))
        return emitter.op(Kind.XOR, term, function(low)) if any(low) else term

    return function(_entries(outputs, len(inputs)))


@cache
def _entries(outputs: tuple[tuple[Table | None, int] | None, ...], inputs: int) -> tuple[int, ...]:
    """The limb for each value of the inputs."""
    tables = [columns(each[0].entries, each[0].outputs)[each[1]] if each and each[0] else 0 for each in outputs]
    return columns(tables, 1 << inputs)


class MaskedLayer(Layer):
    """On packed cells. Each input is copied across its cell, so that one circuit gives all outputs at once."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        super().__init__(*wires_of(nodes), site_of(nodes[0]))
        self.nodes, self.owners = nodes, owners_of(nodes)
        self.leaders = {out: bit for n in nodes for out, bit in zip(n.bits, n.operands[0], strict=False)}

    def plan(self, scene: Scene) -> list[Layout]:
        return [packed(self.reads, scene.bits)]

    def emit(self, scene: Scene) -> None:
        gates = scene.prices.gate * masked_gates(self._table)

        def weigh(layout: Layout) -> float:
            moves = sum(scene.weight(self._inputs(limb)[0]) for limb in layout)
            return moves + gates * len(layout) + self.onward_weight(scene, layout)

        in_place = following(self.leaders.items(), scene.router.home, scene.bits)
        fitting = [in_place if len(self.leaders) == len(self.bits) else None, packed(self.bits, scene.bits)]
        emitter, layout = scene.emitter, self.choose(fitting, weigh)
        for limb in layout:
            wanted, cell = self._inputs(limb)
            inputs = scene.fetch(wanted, self.site)
            if cell:  # 2^n - 1 times a bit is n copies of it
                shifted = (emitter.op(Kind.SHL, each, amount=cell) for each in inputs)
                inputs = [emitter.op(Kind.SUB, a, b) for a, b in zip(shifted, inputs, strict=True)]
            scene.router.define(emit_masked(emitter, limb, self.owners, inputs), limb)

    @property
    def _table(self) -> Table:
        assert self.nodes[0].table is not None
        return self.nodes[0].table

    def _inputs(self, limb: Limb) -> tuple[Layout, int]:
        """With the width of a cell, if the cells are whole and each input is wanted only at the bottom of its own."""
        cell, nodes = self._table.outputs, [self.owners[bit][0] if bit in self.owners else None for bit in limb]
        starts = {at for at, node in enumerate(nodes) if node and nodes[at : at + cell] == [node] * cell}
        is_whole = 2 < cell < len(limb) and cell * len(starts) == len(nodes) - nodes.count(None)

        def wanted(at: int, number: int) -> Bit:
            node = nodes[at]
            return node.operands[0][number] if node and (at in starts or not is_whole) else ZERO if is_whole else ANY

        inputs = tuple(tuple(wanted(at, number) for at in range(len(limb))) for number in range(self._table.inputs))
        return inputs, cell * is_whole
