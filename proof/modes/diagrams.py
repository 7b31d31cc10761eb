"""Ordered binary decision diagrams: a form in which two bits are equal just if they are the same function."""

from __future__ import annotations

from collections.abc import Sequence

from lwcc.proof.failures import OutOfReach
from lwcc.proof.logic import Bit, Logic

_MOST_PRODUCTS = 100_000


class Diagrams(Logic):
    """A bit is twice its node's number, plus one if it is complemented. Later variables are tested first."""

    def __init__(self) -> None:
        self._nodes = [(-1, 0, 0)]  # a variable, and the bits for when it is clear and set
        self._made: dict[tuple[int, Bit, Bit], Bit] = {}
        self._products: dict[tuple[Bit, Bit], Bit] = {}
        self._variables = 0

    def variable(self) -> Bit:
        self._variables += 1
        return self._node(self._variables - 1, 0, 1)

    def xor(self, a: Bit, b: Bit) -> Bit:
        return self.or_(self.and_(a, b ^ 1), self.and_(a ^ 1, b))

    def and_(self, a: Bit, b: Bit) -> Bit:
        waiting = [(a, b)] if self._product(a, b) is None else []
        while waiting:
            if len(self._products) > _MOST_PRODUCTS:
                raise OutOfReach("the prover does not follow this comparison of the tag")
            x, y = waiting[-1]
            top = max(self._top(x), self._top(y))
            (x_low, x_high), (y_low, y_high) = self._halves(x, top), self._halves(y, top)
            if (low := self._product(x_low, y_low)) is None:
                waiting.append((x_low, y_low))
            elif (high := self._product(x_high, y_high)) is None:
                waiting.append((x_high, y_high))
            else:
                self._products[min(x, y), max(x, y)] = self._node(top, low, high)
                waiting.pop()
        return self._product(a, b) or 0

    def has_one_solution(self, bit: Bit, unknowns: Sequence[Bit], given: Sequence[Bit]) -> bool:
        """Whether it reads no other variable, and whatever is given holds for just one value of the unknowns."""
        solved, free = set(map(self._top, unknowns)), {self._top(each): each for each in given}
        below = [0]  # how many unknowns come before each variable
        for variable in range(self._variables):
            below.append(below[-1] + (variable in solved))
        counts = {0: (0, 0), 1: (1, 0)}  # when there is a solution, and when there are several

        def count(part: Bit, above: int) -> tuple[Bit, Bit]:
            some, several = counts[part]
            return some, some if below[above] > below[self._top(part) + 1] else several

        for part in self._parts(bit):
            top = self._top(part)
            low, high = (count(half, top) for half in self._halves(part, top))
            if top in solved:
                counts[part] = self.or_(low[0], high[0]), self.any_of((low[1], high[1], self.and_(low[0], high[0])))
            elif top in free:
                counts[part] = self.choose(free[top], high[0], low[0]), self.choose(free[top], high[1], low[1])
            else:
                return False
        return count(bit, self._variables) == (1, 0)

    def solution(self, bit: Bit) -> set[Bit]:
        """Variables to set, with all others clear, so that a bit which is not zero holds."""
        chosen = set()
        while bit > 1:
            low, high = self._halves(bit, self._top(bit))
            if not low:
                chosen.add(self._node(self._top(bit), 0, 1))
            bit = low or high
        return chosen

    def _top(self, bit: Bit) -> int:
        return self._nodes[bit >> 1][0]

    def _halves(self, bit: Bit, variable: int) -> tuple[Bit, Bit]:
        top, low, high = self._nodes[bit >> 1]
        return (low ^ bit & 1, high ^ bit & 1) if top == variable else (bit, bit)

    def _parts(self, bit: Bit) -> list[Bit]:
        """Each after its halves, and without the constants."""
        found, waiting = set[Bit](), [bit]
        while waiting:
            if (part := waiting.pop()) > 1 and part not in found:
                found.add(part)
                waiting += self._halves(part, self._top(part))
        return sorted(found)

    def _product(self, a: Bit, b: Bit) -> Bit | None:
        if a > b:
            a, b = b, a
        if a <= 1:
            return a and b
        if a ^ b <= 1:
            return a if a == b else 0
        return self._products.get((a, b))

    def _node(self, variable: int, low: Bit, high: Bit) -> Bit:
        if low == high:
            return low
        flip = low & 1
        node = variable, low ^ flip, high ^ flip
        if node not in self._made:
            self._made[node] = 2 * len(self._nodes)
            self._nodes.append(node)
        return self._made[node] ^ flip
