"""A mode: the graph's nodes, in a structure that depends on how much of each message is left.

Bits are numbered across the whole mode. Each is defined once, by a node or by one of the other items.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from lwcc.compiler.ir.graph.form import Graph, Node, Wires

LARGEST_BOUND = 255
LARGEST_TAG = 63  # bytes


class Message(Enum):
    AD = "ad"
    TEXT = "text"


class Test(NamedTuple):
    """Whether at least so many bytes are left."""

    message: Message
    bound: int


@dataclass(frozen=True, eq=False)
class Primitive:
    """A function that the mode calls. Its result is as wide as its block, and its tweak is the top of its key."""

    name: str
    graph: Graph
    word_bits: int  # of its block's words, where they lie in memory least significant byte first; otherwise 0
    tweak_bits: int = 0
    is_declared: bool = True  # as a cipher or a permutation; otherwise it is a function too large to repeat
    family: str = ""  # the name in the spec, which calls with other round counts share

    @property
    def key_bits(self) -> int:
        return len(self.graph.key) - self.tweak_bits


class Compute(NamedTuple):
    nodes: tuple[Node, ...]


class Take(NamedTuple):
    """The next `size` bytes, or all that are left. Of the text, it also gives out as many bytes of the other text."""

    message: Message
    size: int
    data: Wires  # plaintext in either direction; then `mark`, then zeros. Just `size` bytes if it is whole
    present: Wires = ()  # ones in each byte that was there
    keystream: Wires = ()  # the XOR of plaintext and ciphertext
    mark: int = 0
    is_whole: bool = True  # `size` bytes are known to be left
    is_last: bool = False  # no more than that are


class Measure(NamedTuple):
    """How many bytes are left."""

    message: Message
    result: Wires
    most: int | None


class Schedule(NamedTuple):
    """Sets the key of a primitive."""

    primitive: Primitive
    key: Wires


class Apply(NamedTuple):
    primitive: Primitive
    block: Wires
    tweak: Wires
    result: Wires


class Repeat(NamedTuple):
    """The variables start as `first`, and become `second` after each trip."""

    test: Test
    body: Items
    variables: Wires
    first: Wires
    second: Wires


class Choice(NamedTuple):
    """The variables are `first` after `then`, and `second` after `otherwise`."""

    test: Test
    then: Items
    otherwise: Items
    variables: Wires
    first: Wires
    second: Wires


Item = Compute | Take | Measure | Schedule | Apply | Repeat | Choice
Items = tuple[Item, ...]


@dataclass(frozen=True, eq=False)
class Mode:
    """Both directions. Every path takes all the associated data, and then all the text."""

    key: Wires  # these three are in memory order
    nonce: Wires
    tag: Wires
    body: Items
    bit_count: int

    @property
    def primitives(self) -> list[Primitive]:
        return list(dict.fromkeys(item.primitive for item in walk(self.body) if isinstance(item, Apply)))


def walk(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        yield item
        if isinstance(item, Repeat):
            yield from walk(item.body)
        elif isinstance(item, Choice):
            yield from walk(item.then + item.otherwise)


def executed(items: Items, left: dict[Message, int]) -> Iterator[Item]:
    """The items in the order in which they run on messages of these lengths. A Repeat comes once for each trip."""
    for item in items:
        if isinstance(item, Repeat):
            while left[item.test.message] >= item.test.bound:
                yield item
                yield from executed(item.body, left)
        elif isinstance(item, Choice):
            yield from executed(item.then if left[item.test.message] >= item.test.bound else item.otherwise, left)
        else:
            yield item
            if isinstance(item, Take):
                left[item.message] = max(0, left[item.message] - item.size)
