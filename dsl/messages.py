"""Recording a mode: its items, and what is known at each point of how much of each message is left."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.form import ONE, ZERO, Wires, constant
from lwcc.compiler.ir.mode.form import Apply, Compute, Item, Items, Measure, Message, Primitive, Schedule, Take, Test
from lwcc.compiler.modes.aead.keystream import keystream
from lwcc.dsl.problems import Mistake, counted
from lwcc.dsl.values import Kind, RunTime


@dataclass(frozen=True)
class Stream(RunTime):
    name: str
    message: Message
    kind = Kind.MESSAGE


@dataclass(frozen=True)
class Length(RunTime):
    name: str
    message: Message
    moment: object  # it holds for as long as the message's is this one
    kind = Kind.LENGTH


class Left(NamedTuple):
    """What is known of a message."""

    least: int
    most: int | None
    moment: object  # changes whenever its length may have
    takes: int = 0  # the fewest on any path
    present: Wires | None = None  # of the last take

    def given(self, bound: int, holds: bool) -> Left:
        if holds:
            return self._replace(least=max(self.least, bound))
        return self._replace(most=bound - 1 if self.most is None else min(self.most, bound - 1))

    def either(self, other: Left) -> Left:
        most = None if self.most is None or other.most is None else max(self.most, other.most)
        same = self.moment is other.moment
        moment, present = (self.moment, self.present) if same else (object(), None)
        return Left(min(self.least, other.least), most, moment, min(self.takes, other.takes), present)


@dataclass
class _Construct:
    """The outermost loop or branch that is open."""

    first_bit: int
    has_ad_left: bool
    keyed: set[Primitive]


class Recorder:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.items: list[Item] = []
        self.left = {message: Left(0, None, object()) for message in Message}
        self._top, self._keys = self.items, dict[Primitive, Wires]()
        self._construct: _Construct | None = None
        self._unanswered: Take | None = None  # a take of plaintext that has had no `yield` yet

    def decided(self, test: Test) -> bool | None:
        left = self.left[test.message]
        return True if left.least >= test.bound else False if left.most is not None and left.most < test.bound else None

    def settle(self) -> None:
        """Close the computation so far, before an item of another kind."""
        if self._unanswered:
            self._unanswered = None
            hint = "put the `yield` next; call the cipher or the permutation for the keystream before the `take`"
            raise Mistake("the plaintext that was last taken has no ciphertext yet", hint)
        if nodes := self.builder.cut():
            self.items.append(Compute(nodes))

    @contextmanager
    def construct(self) -> Iterator[None]:
        self.settle()
        outer = self._construct
        self._construct = outer or _Construct(self.builder.bit_count, self.left[Message.AD].most != 0, set())
        try:
            yield
        finally:
            self._construct = outer

    @contextmanager
    def nested(self) -> Iterator[list[Item]]:
        outer, self.items = self.items, []
        try:
            yield self.items
            self.settle()
        finally:
            self.items = outer

    def take(self, message: Message, count: int, mark: int, size: int) -> Wires:
        self.settle()
        left = self.left[message]
        if message is Message.TEXT and (
            self._construct.has_ad_left if self._construct else self.left[Message.AD].most != 0
        ):
            hint = "take all the associated data first, outside the `if` or `while` that takes plaintext"
            raise Mistake("some associated data may still be left here", hint)
        is_whole, is_last = left.least >= count, left.most is not None and left.most <= count
        width = 0 if left.most == 0 else 8 * (count if is_whole else min(size, count + 1))
        data = self.builder.fresh(width)
        present = (ONE,) * 8 * count if is_whole else self.builder.fresh(8 * count) if width else (ZERO,) * 8 * count
        item = Take(message, count, data, () if is_whole else present, (), mark, is_whole, is_last)
        if message is Message.TEXT:
            self._unanswered = item
        elif data:
            self.items.append(item)
        most = None if left.most is None else max(0, left.most - count)
        self.left[message] = Left(max(0, left.least - count), most, object(), left.takes + 1, present)
        return (data + constant(mark * (is_whole or not data), 8 * size))[: 8 * size]

    def forget_take(self) -> None:
        """After a faulty `yield`, so that one fault gives one message."""
        self._unanswered = None

    def answer(self, cipher: Wires) -> None:
        """The ciphertext for the plaintext that was last taken."""
        item, self._unanswered = self._unanswered, None
        if item is None:
            raise Mistake("this `yield` follows no `take` of plaintext", "each `take` of it has one `yield`")
        if len(cipher) != 8 * item.size:
            message = f"this is {counted(len(cipher) // 8, 'byte')} of ciphertext for {item.size} of plaintext"
            raise Mistake(message, "yield as many bytes as were taken; of a short block, only its length is used")
        if not item.data:
            return
        found = keystream(self.builder, item.data, cipher)
        if found is None:
            hint = "decryption is derived where each byte of ciphertext is that of the plaintext, XOR a keystream"
            raise Mistake("no decryption can be derived for this ciphertext", hint)
        self.items += [Compute(found.before), item._replace(keystream=found.wires), Compute(found.after)]

    def measure(self, message: Message, bits: int) -> Wires:
        self.settle()
        least, most = self.left[message][:2]
        if least == most:
            return constant(least, bits)
        result = self.builder.fresh(bits if most is None else min(bits, most.bit_length()))
        self.items.append(Measure(message, result, most))
        return result + (ZERO,) * (bits - len(result))

    def apply(self, primitive: Primitive, block: Wires, key: Wires = (), tweak: Wires = ()) -> Wires:
        self.settle()
        if key and self._keys.get(primitive) != key:
            if self._construct and (primitive in self._construct.keyed or max(key) >= self._construct.first_bit):
                hint = "compute it before the `if` or `while`, and use one key inside; what changes is a tweak"
                raise Mistake("the cipher's key changes with the message", hint)
            self._keys[primitive] = key
            self._top.append(Schedule(primitive, key))
        if self._construct:
            self._construct.keyed.add(primitive)
        result = self.builder.fresh(len(block))
        self.items.append(Apply(primitive, block, tweak, result))
        return result

    def finish(self) -> Items:
        self.settle()
        return tuple(self.items)
