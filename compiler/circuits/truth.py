"""Boolean functions as integers: bit x of a truth table is the function's value at x."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache


def all_rows(inputs: int) -> int:
    return (1 << (1 << inputs)) - 1


def columns(entries: Sequence[int], width: int) -> tuple[int, ...]:
    """The truth table of each bit of the entries. This transposes any bit matrix."""
    return tuple(sum((entry >> bit & 1) << x for x, entry in enumerate(entries)) for bit in range(width))


@cache
def variables(inputs: int) -> tuple[int, ...]:
    return columns(range(1 << inputs), inputs)


def algebraic_form(function: int, inputs: int) -> int:
    """Bit x says whether the product of the variables in x is a term: the Moebius transform."""
    for number, variable in enumerate(variables(inputs)):
        function ^= (function & ~variable) << (1 << number)
    return function


def set_bits(mask: int) -> list[int]:
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]


class LinearSpan:
    """The sums of some vectors over GF(2)."""

    def __init__(self, vectors: Iterable[int] = ()) -> None:
        self._count = 0
        self._by_length: dict[int, tuple[int, int]] = {}
        for vector in vectors:
            self.add(vector)

    def add(self, vector: int) -> bool:
        """Append a vector, and say whether it widened the span."""
        rest, mask = self._reduce(vector)
        if rest:
            self._by_length[rest.bit_length()] = rest, mask | 1 << self._count
        self._count += 1
        return bool(rest)

    def __contains__(self, vector: int) -> bool:
        return not self._reduce(vector)[0]

    def coordinates(self, vector: int) -> int:
        """A mask of the vectors that sum to this one."""
        rest, mask = self._reduce(vector)
        if rest:
            raise ValueError("the vector is outside the span")
        return mask

    def _reduce(self, vector: int) -> tuple[int, int]:
        mask = 0
        while pivot := self._by_length.get(vector.bit_length()):
            vector ^= pivot[0]
            mask ^= pivot[1]
        return vector, mask
