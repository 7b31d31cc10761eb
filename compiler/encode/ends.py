"""The layers at the two ends of a kernel: where the block arrives, and where the result or a round key leaves."""

from __future__ import annotations

from dataclasses import dataclass

from lwcc.compiler._native import Router, following
from lwcc.compiler.encode.keys import REQUESTS, stored_bytes
from lwcc.compiler.encode.layer import Layer, Scene
from lwcc.compiler.encode.layouts import ANY, Layout, Limb, packed
from lwcc.compiler.ir.graph.form import ONE, Bit, Wires
from lwcc.compiler.ir.limbs.form import Operand, Site, Value
from lwcc.compiler.limbs.emitter import pieces

RESULT = Site("the result")


@dataclass(frozen=True)
class Batch:
    """Round-key limbs that are stored together, by request number."""

    epoch: int
    limbs: dict[int, Limb]
    word: Wires = ()


def in_memory(wires: Wires, limb_bits: int, padding: Bit) -> Layout:
    """The limbs that `pieces` loads or stores."""
    if limb_bits < 8:  # rows, which are never loaded as such
        return packed(wires, limb_bits, padding)
    parts = (wires[8 * offset : 8 * (offset + size)] for offset, size in pieces(-(-len(wires) // 8), limb_bits))
    return tuple(part + (padding,) * (limb_bits - len(part)) for part in parts)


class Arrival(Layer):
    """The block, in the given layout; or if `loose`, in the one that its first readers want."""

    def __init__(self, layout: Layout, loose: bool) -> None:
        super().__init__(tuple(bit for limb in layout for bit in limb if bit > ONE), (), Site("the block"))
        self.layout, self.loose = layout, loose
        self.values: tuple[Value, ...] = ()

    def plan(self, scene: Scene) -> list[Layout]:
        if self.loose and (wanted := self.pulled(scene.bits, anchored_only=False)):
            self.layout = tuple(tuple(bit if bit > ONE else ANY for bit in limb) for limb in wanted)
        return []

    def emit(self, scene: Scene) -> None:
        self.values = scene.emitter.fresh(len(self.layout))
        scene.router.define_all(self.values, self.layout)


class Departure(Layer):
    """The result, in the given layout; or if `loose`, as it lies."""

    def __init__(self, layout: Layout, loose: bool = False) -> None:
        super().__init__((), tuple(bit for limb in layout for bit in limb if bit > ONE), RESULT)
        self.layout = layout
        self.loose = loose and all(bit > ONE or bit == ANY for limb in layout for bit in limb)
        self.values: list[Operand] = []

    def plan(self, scene: Scene) -> list[Layout]:
        return [] if self.loose else [self.layout]

    def emit(self, scene: Scene) -> None:
        if self.loose:
            self.layout = following(((bit, bit) for bit in self.reads), scene.router.home, scene.bits) or self.layout
        self.values = scene.fetch(self.layout, self.site)


class Stores(Departure):
    def __init__(self, batch: Batch) -> None:
        self.sizes = {number: stored_bytes(limb) for number, limb in batch.limbs.items()}
        limbs = zip(batch.limbs.values(), self.sizes.values(), strict=True)
        super().__init__(tuple(limb[: 8 * size] + (ANY,) * (len(limb) - 8 * size) for limb, size in limbs))
        self.site, self.word = Site("a round key"), batch.word

    def emit(self, scene: Scene) -> None:
        if scene.encoding.via_words and set(self.word) >= set(self.reads):
            word, aside = packed(self.word, scene.bits), Router(scene.router.recipes, scene.emitter)
            aside.define_all(scene.fetch(word, self.site), word)
            self.values = aside.fetch(self.layout)
        else:
            super().emit(scene)
        scene.emitter.note = "store a round key"
        for (number, size), value in zip(self.sizes.items(), self.values, strict=True):
            scene.emitter.store(REQUESTS, number, size, value)
