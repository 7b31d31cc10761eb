"""Bitslicing: many copies of one circuit, each at its own position in the limbs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from lwcc.compiler import tuning
from lwcc.compiler._native import following
from lwcc.compiler.circuits.circuit import Circuit
from lwcc.compiler.encode.grouping import NodeGroup
from lwcc.compiler.encode.layer import Layer, Scene, site_of, wires_of
from lwcc.compiler.encode.layouts import ANY, Layout, packed
from lwcc.compiler.encode.long_circuits import emit_gate, subroutine_for
from lwcc.compiler.encode.masked import emit_masked, masked_gates, owners_of
from lwcc.compiler.ir.graph.form import BITWISE, ONE, Bit, Node, Op, Wires
from lwcc.compiler.ir.limbs.form import Kind, Site, Step


def column_height(groups: Sequence[NodeGroup]) -> int:
    """How many S-boxes one matrix mixes. If that is most of a layer, the layer is taken for a square instead."""
    layer = max(Counter(group.rank[0] for group in groups for node in group.nodes if node.table).values())
    side = 1 << ((layer - 1).bit_length() + 1) // 2
    boxes: dict[Bit, set[Node]] = {}  # that each bit comes from
    for node in (node for group in groups for node in group.nodes):
        if node.table:
            boxes.update((bit, {node}) for bit in node.bits)
        elif node.op in BITWISE:
            for bit, a, b in zip(node.bits, *node.operands, strict=True):
                boxes[bit] = boxes.get(a, set()) | boxes.get(b, set())
        elif node.op is Op.LINEAR and (mixed := {box for bit in node.operands[0] for box in boxes.get(bit, ())}):
            return min(len(mixed), side)
    return side


class Slicing:
    """An order of the copies is a layout that holds the first result bit of each."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.copies = {node.bits[0]: node for node in nodes}

    def usual_order(self, scene: Scene) -> Layout:
        if mirrored := scene.mirrored(self.nodes, first_only=True):
            return mirrored
        names = tuple(self.copies)
        if height := scene.encoding.column_height:
            names = tuple(name for start in range(height) for name in names[start::height])
        if scene.encoding.folded and (stride := scene.bits // len(names)) > 1:
            names = tuple(each for name in names for each in (name, *[ANY] * (stride - 1)))
        return packed(names, scene.bits)

    def suggested_orders(self, scene: Scene) -> Iterator[Layout | None]:
        width = len(next(iter(self.copies.values())).operands[0])
        for j in range(min(width, tuning.LEADING_INPUTS_TRIED)):
            leaders = ((name, node.operands[0][j]) for name, node in self.copies.items())
            yield following(leaders, scene.router.home, scene.bits)
        yield self._interleaved_order(scene, width)

    def _interleaved_order(self, scene: Scene, width: int) -> Layout | None:
        """Copies whose inputs lie at the same positions of different limbs each take one of those positions.

        Slicing then only trades bits between limbs, and the part of a permutation that would move bits within limbs is
        never applied. This is what fixslicing does.
        """
        home, rivals, places = scene.router.home, Counter[tuple[int, ...]](), {}
        for name, node in self.copies.items():
            if not all(bit in home for bit in node.operands[0]):
                return None
            positions = tuple(sorted(home[bit][1] for bit in node.operands[0]))
            limb, turn = divmod(rivals[positions], width)
            rivals[positions] += 1
            places[name] = limb, positions[turn]
        return following(((name, name) for name in self.copies), places, scene.bits)

    def inputs(self, order: Layout) -> Layout:
        return self._slices(order, {name: node.operands[0] for name, node in self.copies.items()})

    def outputs(self, order: Layout) -> Layout:
        return self._slices(order, {name: node.bits for name, node in self.copies.items()})

    def _slices(self, order: Layout, wires: dict[int, Wires]) -> Layout:
        vacant = (ANY,) * len(next(iter(wires.values())))
        return tuple(s for limb in order for s in zip(*[wires[n] if n > ONE else vacant for n in limb], strict=True))

    def emit(self, scene: Scene, order: Layout, circuit: Circuit, site: Site) -> None:
        scene.record(self.nodes, order, first_only=True)
        inputs, outputs = scene.fetch(self.inputs(order), site), iter(self.outputs(order))
        runs = [inputs[at : at + circuit.inputs] for at in range(0, len(inputs), circuit.inputs)]
        if routine := subroutine_for(circuit, scene.library):
            for values in runs:
                call = Step(Kind.INVOKE, args=tuple(values), symbol=routine.name, routine=routine)
                for result in scene.emitter.add(call, len(circuit.outputs)):
                    scene.router.define(result, next(outputs))
            return
        together = scene.prices.traits.gates.slices
        for start in range(0, len(runs), together):
            for gate in circuit.gates:
                for values in runs[start : start + together]:
                    emit_gate(gate, values, scene.emitter)
        for values in runs:
            for output in circuit.outputs:
                scene.router.define(values[output], next(outputs))


class SlicedLayer(Layer):
    def __init__(self, nodes: Sequence[Node]) -> None:
        super().__init__(*wires_of(nodes), site_of(nodes[0]))
        assert nodes[0].table is not None
        self.table, self.slicing, self.anchored = nodes[0].table, Slicing(nodes), True

    def plan(self, scene: Scene) -> list[Layout]:
        return [self.slicing.inputs(self.slicing.usual_order(scene))]

    def emit(self, scene: Scene) -> None:
        slicing = self.slicing
        usual = slicing.usual_order(scene)
        is_mixed = scene.encoding.masks and any(node.table != self.table for node in slicing.nodes)
        circuit = None if is_mixed else scene.library.circuit(self.table, len(usual))
        count = len(circuit.gates) if circuit else masked_gates(self.table) * self.table.outputs
        gates = count * (1 + 2 * scene.prices.cycles_per_byte)

        def weigh(order: Layout) -> float:
            moves = scene.weight(slicing.inputs(order)) + self.onward_weight(scene, slicing.outputs(order))
            return moves + gates * len(order)

        # A transposed order is what the linear layers need, so the drift starts from there.
        opens = scene.encoding.column_height and scene.encoding.drift and not scene.has_sliced
        settled = scene.encoding.is_settled or opens or scene.mirrored(slicing.nodes, first_only=True)
        scene.has_sliced = True
        order = usual if settled else self.choose([usual, *self._suggestions(scene, usual)], weigh)
        if circuit:
            slicing.emit(scene, order, circuit, self.site)
        else:
            self._emit_masked(scene, order)

    def _emit_masked(self, scene: Scene, order: Layout) -> None:
        scene.record(self.slicing.nodes, order, first_only=True)
        owners = owners_of(self.slicing.nodes)
        inputs, width = scene.fetch(self.slicing.inputs(order), self.site), self.table.inputs
        for number, limb in enumerate(self.slicing.outputs(order)):
            own = inputs[number // self.table.outputs * width :][:width]
            scene.router.define(emit_masked(scene.emitter, limb, owners, own), limb)

    def _suggestions(self, scene: Scene, usual: Layout) -> list[Layout]:
        """Of drifts that cost the same now, a regular one keeps the moves of later rounds cheap."""
        orders = list(filter(None, self.slicing.suggested_orders(scene)))
        return sorted(orders, key=lambda order: not _is_regular(order, usual)) if scene.encoding.drift else orders


def _is_regular(order: Layout, usual: Layout) -> bool:
    """Whether one only permutes and complements the bits of the other's positions."""
    places = {name: at for at, name in enumerate(name for limb in usual for name in limb) if name > ONE}
    sources = [places.get(name, -1) for limb in order for name in limb]
    changes = [source ^ sources[0] for source in sources]
    return -1 not in sources and all(
        change == changes[at & -at] | changes[at & at - 1] and change.bit_count() == at.bit_count()
        for at, change in enumerate(changes)
    )
