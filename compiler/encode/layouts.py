"""Layouts, which say where bits lie in limbs, and the moves between them. native/src/limbs/router.rs finds those."""

from __future__ import annotations

from functools import partial
from itertools import compress
from operator import ne

from lwcc.compiler import work
from lwcc.compiler._native import Recipes
from lwcc.compiler.ir.graph.form import Bit, Wires
from lwcc.compiler.ir.limbs.form import Value
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.prices import Prices

ANY: Bit = -1  # a position that may hold anything
Limb = tuple[Bit, ...]  # by position
Layout = tuple[Limb, ...]
Place = tuple[Value, int]  # a limb, and a position in it


def packed(wires: Wires, bits: int, padding: Bit = ANY) -> Layout:
    """The wires in their own order."""
    padded = wires + (padding,) * (-len(wires) % bits)
    return (padded,) if len(padded) == bits else tuple([padded[at : at + bits] for at in range(0, len(padded), bits)])


def folded(layout: Layout) -> Layout:
    """With each limb moved up into the gaps of the one before it, where it fits."""
    limbs: list[Limb] = []
    for limb in layout:
        last, room = limbs[-1] if limbs else limb, next(at for at, bit in enumerate(reversed(limb)) if bit != ANY)
        shifted = ((ANY,) * distance + limb[:-distance] for distance in range(1, room + 1))
        if moved := next(
            (each for each in shifted if limbs and all(ANY in pair for pair in zip(last, each, strict=True))), None
        ):
            limbs[-1] = tuple(map(max, last, moved))
        else:
            limbs.append(limb)
    return tuple(limbs)


def translated(layout: Layout, names: dict[Bit, Bit]) -> Layout:
    """With the bits that `names` has replaced."""
    return tuple([tuple(map(names.get, limb, limb)) for limb in layout])


def mask_of(limb: Limb, bit: Bit) -> int:
    return sum(1 << at for at, held in enumerate(limb) if held == bit) if bit in limb else 0


def covers(held: Limb, wanted: Limb) -> bool:
    return held == wanted or {ANY}.issuperset(compress(wanted, map(ne, held, wanted)))


def recipes_at(prices: Prices) -> Recipes:
    return Recipes(prices, partial(work.spend, work.Stage.MOVES))


def move(recipes: Recipes, held: Layout, wanted: Layout) -> Kernel:
    return Kernel(tuple(range(len(held))), *recipes.route(held, wanted))
