"""Whether a function that a mode calls is compiled once, or in line at each call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.form import Bit, Graph, Node, Op

# A function is compiled once, and called, if it computes more bits than this, or more that are not linear.
_MOST_BITS_IN_LINE, _MOST_NONLINEAR_BITS_IN_LINE = 2048, 256
_MOST_WRAPPED_CALLS = 4  # more are the rounds of a cipher, which the search does better to see together


class Trial:
    """Which part of a function made each node, as it is unrolled."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self._products: set[Bit] = set()  # each node goes by its first bit
        self._calls: list[tuple[str, set[Bit]]] = []
        self._depth = 0

    @contextmanager
    def product(self) -> Iterator[None]:
        start = len(self.builder.nodes)
        yield
        self._products |= self._since(start)

    @contextmanager
    def call(self, name: str) -> Iterator[None]:
        start, self._depth = len(self.builder.nodes), self._depth + 1
        try:
            yield
        finally:
            self._depth -= 1
        if not self._depth:
            self._calls.append((name, self._since(start)))

    def goes_in_line(self, graph: Graph) -> bool:
        """It does if it is small, apart from its products and a few calls of one large function."""
        nodes = {node.bits[0]: node for node in graph.nodes if node.bits[0] not in self._products}
        large = [(name, made) for name, made in self._calls if not _is_small([nodes[b] for b in made if b in nodes])]
        if len(large) > _MOST_WRAPPED_CALLS or len({name for name, _ in large}) > 1:
            return False
        return _is_small([node for bit, node in nodes.items() if all(bit not in made for _, made in large)])

    def _since(self, start: int) -> set[Bit]:
        return {node.bits[0] for node in self.builder.nodes[start:]}


def _is_small(nodes: Sequence[Node]) -> bool:
    nonlinear = sum(len(node.bits) for node in nodes if node.op not in (Op.XOR, Op.LINEAR))
    return nonlinear <= _MOST_NONLINEAR_BITS_IN_LINE and sum(len(node.bits) for node in nodes) <= _MOST_BITS_IN_LINE
