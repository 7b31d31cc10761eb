"""Building CNF: relations on a few literals from their truth tables, parities, and counters."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, reduce
from operator import and_

from lwcc.compiler.circuits.truth import all_rows, variables

Literal = int
TRUE: Literal = 1
FALSE: Literal = -TRUE

Cube = tuple[tuple[int, int], ...]  # the value of some positions
_PARITY_TERMS = 3


class Formula:
    def __init__(self) -> None:
        self.clauses: list[list[Literal]] = [[TRUE]]
        self._last = TRUE

    def fresh(self) -> Literal:
        self._last += 1
        return self._last

    def add(self, *literals: Literal) -> None:
        if TRUE not in literals:
            self.clauses.append([literal for literal in literals if literal != FALSE] or [FALSE])

    def forbid(self, cubes: Iterable[Cube], literals: Sequence[Literal], *unless: Literal) -> None:
        for cube in cubes:
            self.add(*(-literals[i] if value else literals[i] for i, value in cube), *unless)

    def require(self, relation: Callable[..., object], *literals: Literal) -> None:
        """`relation` takes a 0 or 1 for each literal. Its clauses are cached, so it should be a named function."""
        self.forbid(_cubes_where(relation, len(literals), False), literals)

    def equate(self, result: Literal, function: Callable[..., object], *literals: Literal) -> Literal:
        self.forbid(_cubes_where(function, len(literals), True), literals, result)
        self.forbid(_cubes_where(function, len(literals), False), literals, -result)
        return result

    def define(self, function: Callable[..., object], *literals: Literal) -> Literal:
        return self.equate(self.fresh(), function, *literals)

    def parity(self, literals: Iterable[Literal]) -> Literal:
        terms = [literal for literal in literals if literal != FALSE]
        while len(terms) > 1:
            terms = [*terms[_PARITY_TERMS:], self.define(_odd, *terms[:_PARITY_TERMS])]
        return terms[0] if terms else FALSE

    def any(self, literals: Sequence[Literal]) -> Literal:
        result = self.fresh()
        self.add(-result, *literals)
        for literal in literals:
            self.add(result, -literal)
        return result

    def all(self, literals: Sequence[Literal]) -> Literal:
        return -self.any([-literal for literal in literals])

    def count(self, literals: Sequence[Literal], most: int) -> list[Literal]:
        """A totalizer: element i holds whenever more than i of the literals do, for i below `most`."""
        if len(literals) < 2:
            return list(literals)
        half = len(literals) // 2
        return self.add_counts(self.count(literals[:half], most), self.count(literals[half:], most), most)

    def add_counts(self, left: list[Literal], right: list[Literal], most: int) -> list[Literal]:
        if not (left and right):
            return left or right
        total = [self.fresh() for _ in range(min(most, len(left) + len(right)))]
        for i, a in enumerate([TRUE, *left]):
            for j, b in enumerate([TRUE, *right]):
                if 0 < i + j <= len(total):
                    self.add(-a, -b, total[i + j - 1])
        return total


def _odd(*bits: int) -> int:
    return sum(bits) % 2


@cache
def _cubes_where(function: Callable[..., object], width: int, outcome: bool) -> tuple[Cube, ...]:
    rows = sum(1 << x for x in range(1 << width) if bool(function(*(x >> i & 1 for i in range(width)))) == outcome)
    return cover(rows, rows, width)


@lru_cache(maxsize=1024)
def cover(wanted: int, allowed: int, width: int) -> tuple[Cube, ...]:
    """Prime cubes that hold all the wanted rows of a truth table, and only allowed ones. Few, if not the fewest."""
    everything = all_rows(width)
    halves = [(everything ^ ones, ones) for ones in variables(width)]

    def rows(cube: Iterable[tuple[int, int]]) -> int:
        return reduce(and_, (halves[i][value] for i, value in cube), everything)

    cubes = []
    while wanted:
        row = wanted.bit_length() - 1
        cube = tuple((i, row >> i & 1) for i in range(width))
        while wider := [c for i in range(len(cube)) if not rows(c := cube[:i] + cube[i + 1 :]) & ~allowed]:
            cube = max(wider, key=lambda candidate: (rows(candidate) & wanted).bit_count())
        cubes.append(cube)
        wanted &= ~rows(cube)
    return tuple(cubes)
