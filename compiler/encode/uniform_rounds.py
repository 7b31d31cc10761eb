"""Making the first and last rounds like the others, so that a loop holds them all.

Left alone, the first round finds its bits as they lie in memory, and the last lays them out for memory. After a
rehearsal, every round can repeat the choices of one from the middle, and the first be handed its bits where a round
before it would have left them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from lwcc.compiler import tuning
from lwcc.compiler._native import following, stretches
from lwcc.compiler.encode.layer import Layer, Scene
from lwcc.compiler.encode.layouts import ANY, Layout
from lwcc.compiler.ir.graph.form import ONE, ZERO, Bit, Wires
from lwcc.compiler.ir.limbs.form import Site

T = TypeVar("T")


@dataclass(frozen=True)
class ModelRound:
    first: int  # the number of the first round's first layer
    entry: Layout
    patterns: dict[int, Layout | None]  # by the number of the layer

    def takes(self, block: Wires) -> bool:
        """Whether the first round is handed this block as it is."""
        return {bit for limb in self.entry for bit in limb} - {ANY} == set(block)


def rehearsed(lower: Callable[[ModelRound | None], tuple[T, list[Layer], Scene]]) -> T:
    """Lower once; and again, if the encoding asks for it and there are rounds to make alike."""
    result, layers, scene = lower(None)
    if scene.encoding.uniform and (model_round := _find_model_round(layers, scene)):
        result, _, _ = lower(model_round)
    return result


def prescribe(epochs: list[list[Layer]], model_round: ModelRound | None) -> list[Layer]:
    """Returns the layers, without the one that this adds."""
    layers = [layer for epoch in epochs for layer in epoch]
    if model_round:
        for number, pattern in model_round.patterns.items():
            layers[number].prescribed = pattern
        opening = next(epoch for epoch in epochs if layers[model_round.first] in epoch)
        opening.insert(opening.index(layers[model_round.first]), _RoundEntry(model_round.entry))
    return layers


class _RoundEntry(Layer):
    """Lays the state out, and forgets where it was."""

    def __init__(self, layout: Layout) -> None:
        super().__init__((), tuple(bit for limb in layout for bit in limb if bit > ONE), Site("the first round"))
        self.layout = layout

    def plan(self, scene: Scene) -> list[Layout]:
        return []

    def emit(self, scene: Scene) -> None:
        scene.router.define_all(scene.fetch(self.layout, self.site), self.layout)


def _find_model_round(layers: Sequence[Layer], scene: Scene) -> ModelRound | None:
    """From layers that have been emitted in this scene."""
    numbers: dict[object, int] = {}
    signatures = ((type(layer), layer.site, len(layer.bits), len(layer.reads)) for layer in layers)
    if not (found := stretches([numbers.setdefault(signature, len(numbers)) for signature in signatures])):
        return None
    length, end, round_layers = found[0]
    first, last = end - length, end + round_layers
    for rounds in tuning.LAYOUT_PERIODS:
        period = rounds * round_layers
        model = first + max(1, (last - first) // period // 2 - 1) * period
        patterns = [layer.pattern for layer in layers[model : model + period]]
        if model + 2 * period <= last and patterns == [each.pattern for each in layers[model + period :][:period]]:
            entry = _entry(layers[first:last], model - first, scene)
            return ModelRound(first, entry or (), {i: patterns[(i - first) % period] for i in range(first, last)})
    return None


def _entry(layers: Sequence[Layer], distance: int, scene: Scene) -> Layout | None:
    """Each bit that enters the rounds goes where its counterpart, `distance` layers on, was then."""
    made = {bit for layer in layers for bit in layer.bits}
    counterparts: dict[Bit, Bit] = {}
    for layer, later in zip(layers, layers[distance:], strict=False):
        for bit, counterpart in zip(layer.reads, later.reads, strict=True):
            if bit > ONE and bit not in made and bit in scene.router.home and counterpart in scene.router.home:
                counterparts.setdefault(bit, counterpart)
    homes = scene.router.homes[: layers[distance].homes_before]
    wanted = set(counterparts.values())
    places = {bit: (value, at) for value, limb in homes for at, bit in enumerate(limb) if bit in wanted}
    moved = [(bit, counterpart) for bit, counterpart in counterparts.items() if counterpart in places]
    layout = following(moved, places, scene.bits)
    if layout is None:
        return None
    contents = (scene.router.contents[places[counterparts[max(limb)]][0]] for limb in layout)
    return tuple(
        tuple(ZERO if (bit, held) == (ANY, ZERO) else bit for bit, held in zip(limb, content, strict=True))
        for limb, content in zip(layout, contents, strict=True)
    )
