"""What the kinds of layer share.

Layouts are chosen in two sweeps. Backwards, each layer settles on a default and states what it would then ask of its
operands; S-boxes anchor their demands, and the layers that feed them adopt those. Forwards, each layer weighs a few
layouts by what its operands really cost to fetch, plus what its consumers' defaults would cost, and emits the best.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from lwcc.compiler import work
from lwcc.compiler._native import Router, following
from lwcc.compiler.encode.encoding import Encoding
from lwcc.compiler.encode.keys import KeyRequests
from lwcc.compiler.encode.library import Library
from lwcc.compiler.encode.router import ANY, Layout, Limb, Place, packed, translated
from lwcc.compiler.ir.graph.form import ONE, ZERO, Bit, Node, Op, Wires
from lwcc.compiler.ir.limbs.form import Operand, Site
from lwcc.compiler.limbs.emitter import Emitter

T = TypeVar("T")
_MOST_BITS_ALWAYS_WEIGHED = 1024
Spots = dict[tuple[int, Op, int], tuple[Place, ...]]  # by serial number, operation, and how many results are placed


@dataclass(eq=False)
class Scene:
    """One kernel while it is being emitted."""

    library: Library
    encoding: Encoding
    emitter: Emitter
    router: Router
    keys: KeyRequests
    last_reader: dict[Bit, Layer] = field(default_factory=dict)
    # Where the results of each node lie, by its serial number: in this kernel, and in the other direction's.
    spots: Spots = field(default_factory=dict)
    mirror: Spots = field(default_factory=dict)
    has_sliced: bool = False  # any S-boxes yet

    def __post_init__(self) -> None:
        self.prices, self.bits = self.library.prices, self.library.prices.bits
        # Round keys that were laid out for the other direction are read from the last down.
        self.backwards = bool(self.keys.places) and self.prices.steps_down_freely and not self.encoding.plain

    def weight(self, wanted: Sequence[Limb]) -> float:
        parts = [self.keys.split(limb) for limb in wanted]
        moved = [computed for computed, _ in parts if computed]
        return self.router.weight(moved) + sum(self.keys.weight(stored) for _, stored in parts if stored)

    def prepare(self, wanted: Sequence[Limb], site: Site) -> list[Callable[[], Operand]]:
        """Move computed bits into place. A round-key limb is loaded only when its entry is called."""
        self.emitter.site = site.moves
        parts = [self.keys.split(limb) for limb in wanted]
        for computed, stored in parts:
            if computed and stored:
                self.router.define(self.keys.load(stored, self.emitter), stored)
        moved = iter(self.router.fetch([limb for limb, (computed, _) in zip(wanted, parts, strict=True) if computed]))
        self.emitter.site = site

        def ready(operand: Operand) -> Callable[[], Operand]:
            return lambda: operand

        def later(limb: Limb) -> Callable[[], Operand]:
            return lambda: self.keys.load(limb, self.emitter)

        return [
            ready(next(moved)) if computed else later(limb) for limb, (computed, _) in zip(wanted, parts, strict=True)
        ]

    def record(self, nodes: Sequence[Node], layout: Layout, first_only: bool = False) -> None:
        places = {bit: (number, at) for number, limb in enumerate(layout) for at, bit in enumerate(limb)}
        for node in nodes:
            bits = node.bits[:1] if first_only else node.bits
            if node.origin:
                self.spots[node.serial, node.op, len(bits)] = tuple(places[bit] for bit in bits)

    def mirrored(self, nodes: Sequence[Node], first_only: bool = False) -> Layout | None:
        """The layout that the other direction gave to the same operations."""
        places: dict[Bit, Place] = {}
        for node in nodes if self.mirror else ():
            bits = node.bits[:1] if first_only else node.bits
            if (spots := self.mirror.get((node.serial, node.op, len(bits)))) is None:
                return None
            places.update(zip(bits, spots, strict=True))
        return following(((bit, bit) for bit in places), places, self.bits) or None

    def fetch(self, wanted: Sequence[Limb], site: Site) -> list[Operand]:
        return [get() for get in self.prepare(wanted, site)]


class Layer(ABC):
    """Operations that are emitted together."""

    def __init__(self, bits: Wires, reads: Wires, site: Site) -> None:
        self.bits, self.reads, self.site = bits, reads, site
        self.demands: dict[Layout, bool] = {}  # consumers' defaults, the last first, and whether each is anchored
        self.anchored = False
        self.serial = 0
        self.homes_before = 0  # how many the router had set up when this layer's turn came
        self.chosen: Layout | None = None
        self.prescribed: Layout | None = None  # another layer's pattern, to be taken without weighing

    @abstractmethod
    def plan(self, scene: Scene) -> list[Layout]:
        """Settle on a default, given the demands, and return what that asks of the operands."""

    @abstractmethod
    def emit(self, scene: Scene) -> None: ...

    def choose(self, candidates: Iterable[Layout | None], weigh: Callable[[Layout], float]) -> Layout:
        if self.prescribed is not None:
            names = (ZERO, ONE, *self.bits, ANY)
            return tuple(tuple([names[number] for number in limb]) for limb in self.prescribed)
        is_hasty = len(self.bits) > _MOST_BITS_ALWAYS_WEIGHED and work.is_short()
        layout = cheapest(candidates, (lambda _: 0) if is_hasty else weigh)
        self.chosen = layout
        return layout

    @property
    def pattern(self) -> Layout | None:
        """The layout chosen, with bits numbered within the layer."""
        return self.chosen and translated(self.chosen, {bit: number for number, bit in enumerate(self.bits, 2)})

    def pulled(self, limb_bits: int, anchored_only: bool = True) -> Layout | None:
        """The layout in which the first consumers want the results."""
        missing, limbs = dict.fromkeys(self.bits), []
        for demand, anchored in reversed(self.demands.items()):
            if anchored or not anchored_only:
                for limb in demand:
                    own = tuple([bit if bit == ZERO or missing.pop(bit, ANY) is None else ANY for bit in limb])
                    if max(own) > ONE:
                        limbs.append(own)
        return self.in_order([*limbs, *packed(tuple(missing), limb_bits)]) if limbs else None

    def in_order(self, limbs: Iterable[Limb]) -> Layout:
        rank = {bit: number for number, bit in enumerate(self.bits)}
        return tuple(sorted(limbs, key=lambda limb: min([rank[bit] for bit in limb if bit > ONE])))

    def onward_weight(self, scene: Scene, layout: Layout) -> float:
        """What the consumers' defaults would cost to fetch from this layout."""
        if scene.encoding.drift and not scene.mirror:
            return 0.0
        weight = scene.router.recipes.weight
        return sum([weight(layout, demand) for demand in self.demands if demand != layout])


def site_of(node: Node) -> Site:
    return Site(node.origin.function, node.origin.expression) if node.origin else Site(node.op.value)


def cheapest(candidates: Iterable[T | None], weigh: Callable[[T], float]) -> T:
    """The first of the lightest, so that rounds that are alike choose alike."""
    distinct = [candidate for candidate in dict.fromkeys(candidates) if candidate is not None]
    return distinct[0] if len(distinct) == 1 else min(distinct, key=lambda candidate: round(weigh(candidate), 6))
