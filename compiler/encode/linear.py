"""Linear maps: as sums of rotated and masked limbs, by Horner's rule over a field, or as bitsliced XOR programs."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

from lwcc.compiler import tuning, work
from lwcc.compiler._native import following
from lwcc.compiler.encode.drifted import drifted, find_drift
from lwcc.compiler.encode.encoding import Boxes
from lwcc.compiler.encode.fields import FieldMatrix, as_field_matrix
from lwcc.compiler.encode.layer import Layer, Scene, cheapest, site_of, wires_of
from lwcc.compiler.encode.layouts import ANY, Layout, Limb, folded, mask_of, packed
from lwcc.compiler.encode.sliced import Slicing
from lwcc.compiler.ir.graph.form import ONE, ZERO, Node
from lwcc.compiler.ir.limbs.form import Value
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.prices import IMPOSSIBLE

_Term = tuple[Value, int]  # a limb, rotated left
_Sums = tuple[tuple[tuple[int, tuple[_Term, ...]], ...], ...]  # for each result: masks, and the terms under each
_WIDEST_XOR_SEARCH = 128  # inputs, as native/src/linear.rs holds a row in one integer


class _Recipe(NamedTuple):
    kernel: Kernel
    weight: float


class LinearLayer(Layer):
    """Copies of one matrix. Its results take the positions of its operands."""

    def __init__(self, nodes: Sequence[Node], scene: Scene) -> None:
        super().__init__(*wires_of(nodes), site_of(nodes[0]))
        self.nodes, self.matrix, self.width = nodes, nodes[0].matrix, len(nodes[0].operands[0])
        if any(node.matrix != self.matrix for node in nodes):  # they are the blocks of a larger one
            self.matrix = tuple(row << at * self.width for at, node in enumerate(nodes) for row in node.matrix)
            self.width *= len(nodes)
        self.index = {bit: i for i, bit in enumerate(self.bits)}
        self.square = len(self.matrix) == self.width
        self.leaders = dict(zip(self.bits, self.reads, strict=False))
        self.natural = self.default = self.usual = packed(self.bits, scene.bits)

    def plan(self, scene: Scene) -> list[Layout]:
        if self.square and (pulled := self.pulled(scene.bits)):
            self.usual = self.default = folded(pulled) if scene.encoding.folded else pulled
            self.anchored = True
        if order := scene.mirrored(self.nodes, first_only=True):
            return [Slicing(self.nodes).inputs(order)]
        self.default = scene.mirrored(self.nodes) or self.default
        return [self._inputs(scene, self.default)]

    def emit(self, scene: Scene) -> None:
        def weigh(layout: Layout) -> float:
            moves = scene.weight(self._inputs(scene, layout)) + self.onward_weight(scene, layout)
            return moves + self._recipe(scene, layout).weight

        suggested = following(self.leaders.items(), scene.router.home, scene.bits) if self.square else None
        if suggested and scene.encoding.drift and (found := find_drift(self.usual, suggested)):
            suggested = found[0]
        layout = self.choose([suggested, self.default, self.natural], weigh)
        if not self._emit_sliced(scene, weigh(layout)):
            scene.record(self.nodes, layout)
            inputs = scene.fetch(self._inputs(scene, layout), self.site)
            scene.router.define_all(self._recipe(scene, layout).kernel.apply(scene.emitter, inputs), layout)

    def _emit_sliced(self, scene: Scene, to_beat: float) -> bool:
        slicing, gate = Slicing(self.nodes), scene.prices.gate
        is_lone = scene.encoding.boxes is not Boxes.SLICED and len(self.nodes) < tuning.LEAST_COPIES_TO_SLICE
        is_joined = self.matrix != self.nodes[0].matrix
        if not all(self.matrix) or self.width > _WIDEST_XOR_SEARCH or is_lone or is_joined or scene.encoding.plain:
            return False

        def onward(order: Layout) -> tuple[float, bool]:
            """And whether to move all results at once, as a transposition must, before their readers ask."""
            results = slicing.outputs(order)
            together = scene.router.recipes.weight(results, self.default) + self.onward_weight(scene, self.default)
            return min((self.onward_weight(scene, results), False), (together, True))

        def weigh(order: Layout, gates: int = 2 * len(self.matrix)) -> float:
            return scene.weight(slicing.inputs(order)) + onward(order)[0] + gate * gates * len(order)

        if gate * 2 * len(self.matrix) >= to_beat:
            return False
        usual = scene.mirrored(self.nodes, first_only=True), packed(tuple(slicing.copies), scene.bits)
        order = cheapest([usual[0], *slicing.suggested_orders(scene), usual[1]], weigh)
        if weigh(order) >= to_beat:  # not worth a search
            return False
        circuit = scene.library.xor_program(self.matrix, self.width)
        if weigh(order, len(circuit.gates)) >= to_beat:
            return False
        slicing.emit(scene, order, circuit, self.site)
        if onward(order)[1]:
            scene.router.define_all(scene.fetch(self.default, self.site), self.default)
        return True

    def _inputs(self, scene: Scene, layout: Layout) -> Layout:
        if not self.square:
            return packed(self.reads, scene.bits)
        return tuple(tuple(map(self.leaders.get, limb, repeat(ANY))) for limb in layout)

    def _recipe(self, scene: Scene, layout: Layout) -> _Recipe:
        direct = self._direct_recipe(scene, layout)
        found = find_drift(self.usual, layout) if scene.encoding.drift else None
        if found is None or found[0] != layout:
            return direct
        usual, drift = self._direct_recipe(scene, self.usual).kernel, found[1]

        def adapted() -> _Recipe | None:
            kernel = drifted(usual, drift, scene.router.recipes)
            return _Recipe(kernel, scene.prices.weight_with_copies(kernel.body)) if kernel else None

        other = scene.library.remembered((usual, drift), adapted)
        return other if other and other.weight < direct.weight else direct

    def _direct_recipe(self, scene: Scene, layout: Layout) -> _Recipe:
        results = tuple(tuple(map(self.index.get, limb, repeat(ANY))) for limb in layout)
        operands = results if self.square else packed(tuple(range(len(self.reads))), scene.bits)
        quiet = tuple(mask_of(limb, ZERO) | mask_of(limb, ONE) for limb in layout)
        shape = self.width, results, operands, quiet

        def synthesise() -> _Recipe:
            work.spend(work.Stage.MOVES, len(self.bits) * self.width // 2)
            recipes = []
            if (field := as_field_matrix(self.matrix, self.width)) and (starts := _cell_starts(results, field)):
                powers = [_diagonals(power, *shape) for power in field.powers]
                recipes.append(_synthesise(scene, powers, len(operands), (field.cell_bits, field.reduction, starts)))
            if not recipes or recipes[0].weight >= IMPOSSIBLE.cycles or len(self.matrix) <= tuning.WIDEST_PLAIN_RIVAL:
                recipes.append(_synthesise(scene, [_diagonals(self.matrix, *shape)], len(operands), None))
            return min(recipes, key=lambda recipe: recipe.weight)

        return scene.library.remembered((self.matrix, shape), synthesise)


def _cell_starts(results: Layout, field: FieldMatrix) -> list[int] | None:
    """For each limb, the mask of its cells' lowest bits, if every cell lies whole and in order."""
    size = field.cell_bits
    starts = [[at for at, i in enumerate(limb) if i >= 0 and i % size == 0] for limb in results]
    for limb, found in zip(results, starts, strict=True):
        if any(limb[at : at + size] != tuple(range(limb[at], limb[at] + size)) for at in found):
            return None
    return [sum(1 << at for at in found) for found in starts]


def _diagonals(matrix: Sequence[int], width: int, results: Layout, operands: Layout, quiet: Sequence[int]) -> _Sums:
    """Split the map into diagonals: the bits that one rotation of one limb contributes to one result."""
    places = {i: (number, at) for number, limb in enumerate(operands) for at, i in enumerate(limb)}
    columns = [[column for column in range(width) if row >> column & 1] for row in matrix]

    def sums(limb: Limb, zeros: int) -> tuple[tuple[int, tuple[_Term, ...]], ...]:
        masks: dict[_Term, int] = {}
        for at, i in enumerate(limb):
            copy, row = divmod(i, len(matrix))
            for column in columns[row] if i >= 0 else ():
                source, position = places[copy * width + column]
                term = source, (at - position) % len(limb)
                masks[term] = masks.get(term, 0) | 1 << at
        matters, by_mask = zeros | sum(1 << at for at, i in enumerate(limb) if i >= 0), dict[int, list[_Term]]()
        for term, mask in masks.items():
            by_mask.setdefault((1 << len(limb)) - 1 if mask == matters else mask, []).append(term)
        return tuple((mask, tuple(terms)) for mask, terms in by_mask.items())

    return tuple(map(sums, results, quiet))


def _synthesise(
    scene: Scene, powers: Sequence[_Sums], sources: int, field: tuple[int, int, list[int]] | None
) -> _Recipe:
    code, weight = scene.router.recipes.linear(list(zip(*powers, strict=True)), sources, field)
    return _Recipe(Kernel(tuple(range(sources)), *code), weight)
