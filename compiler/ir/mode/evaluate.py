"""The interpreter of modes: the reference that their generated code is held to."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from lwcc.compiler import work
from lwcc.compiler.ir.graph.evaluate import Evaluation, Values
from lwcc.compiler.ir.graph.form import Wires
from lwcc.compiler.ir.mode.form import (
    Apply,
    Choice,
    Compute,
    Give,
    Items,
    Measure,
    Message,
    Mode,
    Primitive,
    Repeat,
    Restart,
    Take,
    Test,
)


class Inputs(NamedTuple):
    """What a kind of mode does not take stays empty."""

    key: bytes = b""
    nonce: bytes = b""
    ad: bytes = b""
    text: bytes = b""
    out_bytes: int = 0  # of an XOF
    counter: int = 0  # of a stream's first block

    @property
    def lengths(self) -> dict[Message, int]:
        return {Message.AD: len(self.ad), Message.TEXT: len(self.text), Message.OUTPUT: self.out_bytes}


def _applied(primitive: Primitive, key: int, block: int) -> int:
    return Evaluation(primitive.graph, key, block).read(primitive.graph.result)


class Reference:
    """It remembers calls, as messages often begin alike. So it holds secrets for as long as it lives."""

    def __init__(self, mode: Mode) -> None:
        self._mode, self._apply = mode, lru_cache(maxsize=1 << 12)(_applied)

    def result(self, inputs: Inputs) -> bytes:
        """Any ciphertext or output, and then any tag or digest."""
        done = _Run(self._mode, inputs, self._apply, None)
        return bytes(done.output) + done.read_bytes(self._mode.tag)

    def opened(self, inputs: Inputs) -> bytes | None:
        """The plaintext of a text that ends with its tag. None if that is wrong, or a length is refused."""
        length = len(inputs.text) - len(self._mode.tag) // 8
        inputs, tag = inputs._replace(text=inputs.text[:length]), inputs.text[length:]
        if length < 0 or self._mode.refuses(inputs.lengths):
            return None
        done = _Run(self._mode, inputs, self._apply, tag)
        return bytes(done.output) if done.read_bytes(self._mode.tag) == tag else None


class _Run(Values):
    def __init__(
        self, mode: Mode, inputs: Inputs, apply: Callable[[Primitive, int, int], int], tag: bytes | None
    ) -> None:
        """It decrypts if it is given a tag."""
        work.spend(work.Stage.RUNS, mode.bit_count // 8)
        super().__init__(mode.bit_count)
        self.inputs, self.apply, self.decrypts, self.output = inputs, apply, tag is not None, bytearray()
        contents = {Message.AD: inputs.ad, Message.TEXT: inputs.text, Message.OUTPUT: bytes(inputs.out_bytes)}
        self.left = {message: memoryview(content) for message, content in contents.items()}
        self.write_bytes(mode.key, inputs.key)
        self.write_bytes(mode.nonce, inputs.nonce)
        self.write_bytes(mode.given, tag or b"")
        self.write(mode.counter, inputs.counter)
        self.run(mode.directed(self.decrypts).body)

    def read_bytes(self, wires: Wires) -> bytes:
        return self.read(wires).to_bytes(len(wires) // 8, "little")

    def write_bytes(self, wires: Wires, content: bytes) -> None:
        self.write(wires, int.from_bytes(content, "little"))

    def holds(self, test: Test) -> bool:
        return len(self.left[test.message]) >= test.bound

    def run(self, items: Items) -> None:
        for item in items:
            match item:
                case Compute(nodes):
                    self.evaluate(nodes)
                case Take():
                    self.take(item)
                case Give(data):
                    self.output += self.read_bytes(data)
                case Measure(message, result):
                    self.write(result, len(self.left[message]))
                case Restart(message):
                    self.left[message] = memoryview(bytes(self.output) or self.inputs.text)
                case Apply(primitive, block, key, tweak, result):
                    self.write(result, self.apply(primitive, self.read(key + tweak), self.read(block)))
                case Repeat(test, body, variables, first, second, trips):
                    self.write(variables, self.read(first))
                    while self.holds(test) if test else (trips := trips - 1) >= 0:
                        self.run(body)
                        self.write(variables, self.read(second))
                case Choice(test, then, otherwise, variables, first, second):
                    branch, values = (then, first) if self.holds(test) else (otherwise, second)
                    self.run(branch)
                    self.write(variables, self.read(values))

    def take(self, item: Take) -> None:
        left = self.left[item.message]
        taken, self.left[item.message] = bytes(left[: item.size]), left[item.size :]
        if item.keystream:
            other = bytes(a ^ b for a, b in zip(taken, self.read_bytes(item.keystream), strict=False))
            self.output += other
            taken = other if self.decrypts else taken
        self.write_bytes(item.data, taken + bytes([item.mark]))
        self.write_bytes(item.present, b"\xff" * len(taken))
