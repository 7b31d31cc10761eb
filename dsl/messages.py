"""Recording a mode: its items, and what is known at each point of how much of each message is left."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.evaluate import Evaluation
from lwcc.compiler.ir.graph.form import ONE, ZERO, Wires, constant, constant_value
from lwcc.compiler.ir.mode.form import Apply, Compute, Item, Items, Measure, Message, Primitive, Restart, Take, Test
from lwcc.dsl.ciphertext import Answers
from lwcc.dsl.problems import Mistake, counted
from lwcc.dsl.values import Kind, RunTime


@dataclass(frozen=True)
class Stream(RunTime):
    name: str
    message: Message
    is_second: bool = False  # the text's second pass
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


class Recorder:
    def __init__(self, builder: Builder, most: Mapping[Message, int]) -> None:
        """`most` is the longest that some messages can be."""
        self.builder, self.answers = builder, Answers(builder)
        self.items: list[Item] = []
        self.left = {message: Left(0, most.get(message), object()) for message in Message}
        self._top, self._whole = self.items, dict(self.left)
        self.is_second_pass = False
        self.has_yielded = self._has_silent = False  # whether takes of the text got a `yield`, and whether some did not
        self._unanswered: int | None = None  # where the last take of the text stands, while a `yield` may follow

    @property
    def is_nested(self) -> bool:
        return self.items is not self._top

    def decided(self, test: Test) -> bool | None:
        left = self.left[test.message]
        return True if left.least >= test.bound else False if left.most is not None and left.most < test.bound else None

    def cut(self) -> None:
        """Close the computation so far, before an item of another kind."""
        if nodes := self.builder.cut():
            self.items.append(Compute(nodes))

    def settle(self) -> None:
        """The same, before an item that no `yield` may be put off past."""
        self.cut()
        if self._unanswered is not None:
            self._unanswered, self._has_silent = None, True
            self._check_pass()

    @contextmanager
    def nested(self) -> Iterator[list[Item]]:
        outer, unanswered, self.items, self._unanswered = self.items, self._unanswered, [], None
        try:
            yield self.items
            self.settle()
        finally:
            self.items, self._unanswered = outer, unanswered

    def take(self, message: Message, count: int, mark: int, size: int) -> Wires:
        self.settle()
        left = self.left[message]
        is_whole, is_last = left.least >= count, left.most is not None and left.most <= count
        width = 0 if left.most == 0 else 8 * (count if is_whole else min(size, count + 1))
        data = self.builder.fresh(width)
        present = (ONE,) * 8 * count if is_whole else self.builder.fresh(8 * count) if width else (ZERO,) * 8 * count
        if message is not Message.AD:
            self._unanswered = len(self.items)
        item = Take(message, count, data, () if is_whole else present, (), mark, is_whole, is_last)
        self.items.append(item if data else Compute(()))
        most = None if left.most is None else max(0, left.most - count)
        self.left[message] = Left(max(0, left.least - count), most, object(), left.takes + 1, present)
        return (data + constant(mark * (is_whole or not data), 8 * size))[: 8 * size]

    def forget_take(self) -> None:
        """After a faulty `yield`, so that one fault gives one message."""
        self._unanswered, self.has_yielded = None, True

    def answer(self, cipher: Wires) -> None:
        """The ciphertext for the plaintext that was last taken."""
        at = self._unanswered
        self.cut()
        self.forget_take()
        if at is None:
            raise Mistake("this `yield` follows no `take` of plaintext", "each `take` of it has one `yield`")
        if not isinstance(take := self.items[at], Take):  # nothing was left
            return
        if len(cipher) != 8 * take.size:
            message = f"this is {counted(len(cipher) // 8, 'byte')} of ciphertext for {take.size} of plaintext"
            raise Mistake(message, "yield as many bytes as were taken; of a short block, only its length is used")
        self._check_pass()
        self.items[at:] = self.answers.answered(take, self.items[at + 1 :], cipher)

    def output(self, data: Wires) -> None:
        """The next bytes of an XOF."""
        self.take(Message.OUTPUT, len(data) // 8, 0, len(data) // 8)
        take, self._unanswered = self.items.pop(), None
        if isinstance(take, Take):
            self.items.append(take._replace(data=(), present=(), keystream=data))

    def restart(self) -> None:
        self.settle()
        self.items.append(Restart())
        self.left[Message.TEXT] = self._whole[Message.TEXT]._replace(moment=object())
        self.is_second_pass, self.has_yielded, self._has_silent = True, False, False

    def measure(self, message: Message, bits: int) -> Wires:
        self.cut()
        least, most, moment, *_ = self.left[message]
        if least == most:
            return constant(least, bits)
        result = self.builder.fresh(min(bits, 64 if most is None else most.bit_length()))
        self.items.append(Measure(message, result, moment is self._whole[message].moment and not self.is_nested))
        return result + (ZERO,) * (bits - len(result))

    def apply(self, primitive: Primitive, block: Wires, key: Wires = (), tweak: Wires = ()) -> Wires:
        known_block, known_key = constant_value(block), constant_value(key + tweak)
        if known_block is not None and known_key is not None:
            graph = primitive.graph
            return constant(Evaluation(graph, known_key, known_block).read(graph.result), len(block))
        self.cut()
        result = self.builder.fresh(len(block))
        self.items.append(Apply(primitive, block, key, tweak, result))
        return result

    def finish(self) -> Items:
        self.settle()
        return tuple(self.items)

    def _check_pass(self) -> None:
        if self.has_yielded and self._has_silent:
            self._has_silent = False
            hint = "in the pass that yields, each `take` of plaintext has a `yield`, before the next `take` or branch"
            raise Mistake("some plaintext that was taken has no ciphertext yet", hint)
