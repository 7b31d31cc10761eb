"""Where each bit of the graph lies, and the cheapest way to bring bits to where an operation wants them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from lwcc.compiler import work
from lwcc.compiler.encode.gather import Draft, Pattern, Place, gather
from lwcc.compiler.encode.networks import doubled, shift_words, spread, swap_bytes, swap_moves, turn_bytes
from lwcc.compiler.ir.graph.form import ONE, ZERO, Bit, Wires
from lwcc.compiler.ir.limbs.form import Imm, Kind, Operand, Value
from lwcc.compiler.limbs.cleanup import without_dead_code
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.prices import Prices
from lwcc.compiler.partition import connected

ANY: Bit = -1  # a position that may hold anything
Limb = tuple[Bit, ...]  # by position
Layout = tuple[Limb, ...]

# A move with the sources numbered in order of use: their known zeros, and the wanted limbs with each graph bit
# replaced by 2 + source * width + position. Rounds repeat their shapes, so each is solved once.
_Shape = tuple[tuple[int, ...], Layout]
_COPIES_TRIED = 2


class Recipe(NamedTuple):
    kernel: Kernel
    weight: float


def packed(wires: Wires, bits: int, padding: Bit = ANY) -> Layout:
    """The wires in their own order."""
    padded = wires + (padding,) * (-len(wires) % bits)
    return tuple(padded[at : at + bits] for at in range(0, len(padded), bits))


def mask_of(limb: Limb, bit: Bit) -> int:
    return sum(1 << at for at, held in enumerate(limb) if held == bit) if bit in limb else 0


def covers(held: Limb, wanted: Limb) -> bool:
    return held == wanted or all(w in (ANY, h) for h, w in zip(held, wanted, strict=True))


class Recipes:
    """The cheapest known way to do each shape of move, at one set of prices."""

    def __init__(self, prices: Prices) -> None:
        self.prices = prices
        self._whole: dict[_Shape, Recipe] = {}
        self._parts: dict[_Shape, Recipe] = {}

    def find(
        self, wanted: Sequence[Limb], places: Mapping[Bit, Place], zeros: Callable[[Value], int]
    ) -> tuple[Recipe, list[Value]]:
        """The recipe and its inputs. A bit that `places` lacks is not wanted."""
        work.spend(work.Stage.MOVES, len(wanted) * self.prices.bits // 3)
        bases: dict[Value, int] = {}
        limbs = []
        for limb in wanted:
            codes = []
            for bit in limb:
                if bit <= ONE:
                    codes.append(bit)
                elif (place := places.get(bit)) is None:
                    codes.append(ANY)
                else:
                    base = bases.get(place[0])
                    if base is None:
                        base = bases[place[0]] = 2 + len(bases) * len(limb)
                    codes.append(base + place[1])
            limbs.append(tuple(codes))
        shape = tuple(map(zeros, bases)), tuple(limbs)
        if shape not in self._whole:
            self._whole[shape] = self._by_parts(shape)
        return self._whole[shape], list(bases)

    def _by_parts(self, shape: _Shape) -> Recipe:
        """Limbs that share no source are solved apart."""
        zeros, limbs = shape
        bits = self.prices.bits
        emitter, outputs, weight = Emitter(bits, len(zeros)), dict[int, Operand](), 0.0
        sources = [list(dict.fromkeys((code - 2) // bits for code in limb if code > ONE)) for limb in limbs]
        for members in connected(sources):
            used = list(dict.fromkeys(source for member in members for source in sources[member]))
            moves = {source: (number - source) * bits for number, source in enumerate(used)}
            part = (
                tuple(zeros[source] for source in used),
                tuple(tuple(c + moves[(c - 2) // bits] if c > ONE else c for c in limbs[m]) for m in members),
            )
            if part not in self._parts:
                self._parts[part] = self._cheapest(part)
            outputs.update(zip(members, self._parts[part].kernel.apply(emitter, used), strict=True))
            weight += self._parts[part].weight
        results = tuple(outputs[number] for number in range(len(limbs)))
        return Recipe(Kernel(tuple(range(len(zeros))), tuple(emitter.items), results), weight)

    def _cheapest(self, shape: _Shape) -> Recipe:
        zeros, limbs = shape
        patterns = [
            Pattern(
                tuple((at, divmod(code - 2, len(limb))) for at, code in enumerate(limb) if code > ONE),
                mask_of(limb, ZERO),
                mask_of(limb, ONE),
            )
            for limb in limbs
        ]
        if not zeros:
            return Recipe(Kernel((), (), (Imm(patterns[0].ones),)), 0)
        work.spend(work.Stage.MOVES, 100 + sum(map(_work, patterns)))
        recipes = [self._by_copying(shape, distance) for distance in _copy_distances(limbs)]
        for first_stage in (None, shift_words, swap_moves, swap_bytes, turn_bytes, doubled, spread):
            draft = Draft(self.prices, zeros)
            if rest := first_stage(draft, patterns) if first_stage else patterns:
                outputs = tuple(gather(draft, pattern) for pattern in rest)
                body = without_dead_code(tuple(draft.items), outputs)
                kernel = Kernel(tuple(range(len(zeros))), body, outputs)
                recipes.append(Recipe(kernel, self.prices.weight_with_copies(body)))
        return min(recipes, key=lambda recipe: recipe.weight)

    def _by_copying(self, shape: _Shape, distance: int) -> Recipe:
        """Where each bit is wanted twice, this far apart: bring one of the two, and shift a copy into the gaps."""
        zeros, limbs = shape
        half = self._cheapest(
            (zeros, tuple(tuple(ZERO if at & distance else c for at, c in enumerate(limb)) for limb in limbs))
        )
        emitter = Emitter(self.prices.bits, len(zeros))
        halves = half.kernel.apply(emitter, half.kernel.inputs)
        outputs = tuple(emitter.op(Kind.OR, each, emitter.op(Kind.SHL, each, amount=distance)) for each in halves)
        kernel = Kernel(half.kernel.inputs, emitter.take(0), outputs)
        return Recipe(kernel, self.prices.weight_with_copies(kernel.body))


def _work(pattern: Pattern) -> int:
    """Bits that move alike are gathered together."""
    return 6 * len(pattern.bits) + 90 * len({(value, at - source) for at, (value, source) in pattern.bits})


def _copy_distances(limbs: Layout) -> list[int]:
    """The least power of two, if there is one, at which every position has a twin."""
    distances = (1 << i for i in range(len(limbs[0]).bit_length() - 1))
    twins = (d for d in distances if all(limb[at] == limb[at ^ d] != ANY for limb in limbs for at in range(len(limb))))
    return list(islice(twins, 1))


class Router:
    """A bit's home is the limb that computed it. Moves leave copies, and a recent one may be the better source.

    With `latest_only`, each move starts from the latest copies. A register that is only ever rewired
    then needs the same moves in each round. If `forgetful`, each starts from the homes.
    """

    def __init__(self, recipes: Recipes, emitter: Emitter, latest_only: bool = False, forgetful: bool = False) -> None:
        self.recipes, self.emitter, self.latest_only = recipes, emitter, latest_only
        self.forgetful = forgetful and not latest_only
        self.contents: dict[Value, Limb] = {}
        self.home: dict[Bit, Place] = {}
        self.homes: list[tuple[Value, Limb]] = []  # in the order in which they were set up
        self._places: dict[Bit, list[Place]] = {}
        self._zeros: dict[Value, int] = {}

    def define(self, value: Operand, limb: Limb, is_home: bool = True) -> None:
        if isinstance(value, Imm) or value in self.contents:
            value = self.emitter.op(Kind.COPY, value)
        self.contents[value], self._zeros[value] = limb, mask_of(limb, ZERO)
        if is_home or self.latest_only:
            self.homes.append((value, limb))
        for at, bit in enumerate(limb):
            if bit > ONE:
                if is_home or self.latest_only:
                    self.home[bit] = value, at
                    self._places[bit] = [(value, at)]
                elif not self.forgetful:
                    self._places[bit].append((value, at))

    def define_all(self, values: Iterable[Operand], layout: Layout) -> None:
        for value, limb in zip(values, layout, strict=True):
            self.define(value, limb)

    def holder(self, wanted: Limb) -> Operand | None:
        """A limb that needs no move."""
        witness = max(wanted)
        if witness <= ONE:
            return Imm(mask_of(wanted, ONE))
        return next((value for value, _ in self._places[witness] if covers(self.contents[value], wanted)), None)

    def weight(self, wanted: Sequence[Limb]) -> float:
        missing = [limb for limb in wanted if self.holder(limb) is None]
        return self._best(missing)[0].weight if missing else 0.0

    def fetch(self, wanted: Sequence[Limb]) -> list[Operand]:
        held = {limb: self.holder(limb) for limb in wanted}
        found = {limb: operand for limb, operand in held.items() if operand is not None}
        if missing := [limb for limb in held if limb not in found]:
            recipe, inputs = self._best(missing)
            for limb, value in zip(missing, recipe.kernel.apply(self.emitter, inputs), strict=True):
                found[limb] = value
                if value not in self.contents:
                    self.define(value, limb, is_home=False)
        return [found[limb] for limb in wanted]

    def zeros(self, value: Value) -> int:
        return self._zeros[value]

    def _best(self, wanted: Sequence[Limb]) -> tuple[Recipe, list[Value]]:
        best = self.recipes.find(wanted, self.home, self.zeros)
        home = {bit: self.home[bit] for limb in wanted for bit in limb if bit > ONE}
        tried = [home]
        for age in range(1, _COPIES_TRIED + 1):
            places = {bit: self._places[bit][-age:][0] for bit in home}
            if self.latest_only or places in tried:
                break
            tried.append(places)
            if (found := self.recipes.find(wanted, places, self.zeros))[0].weight < best[0].weight:
                best = found
        return best
