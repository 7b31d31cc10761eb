"""The interpreter of modes: the reference that their generated code is held to."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from lwcc.compiler import work
from lwcc.compiler.ir.graph.evaluate import Evaluation, Values
from lwcc.compiler.ir.graph.form import Wires
from lwcc.compiler.ir.mode.form import (
    Apply,
    Choice,
    Compute,
    Items,
    Measure,
    Message,
    Mode,
    Primitive,
    Repeat,
    Take,
    Test,
)

_Call = Callable[[Primitive, int, int], int]  # from its key and its block


def _applied(primitive: Primitive, key: int, block: int) -> int:
    return Evaluation(primitive.graph, key, block).read(primitive.graph.result)


def seal(mode: Mode, key: bytes, nonce: bytes, ad: bytes, plain: bytes, *, apply: _Call = _applied) -> bytes:
    """The ciphertext, and then the tag."""
    done = _Run(mode, key, nonce, ad, plain, decrypts=False, apply=apply)
    return done.output + done.read_bytes(mode.tag)


def unseal(mode: Mode, key: bytes, nonce: bytes, ad: bytes, sealed: bytes, *, apply: _Call = _applied) -> bytes | None:
    """None if the tag is wrong."""
    length = len(sealed) - len(mode.tag) // 8
    if length < 0:
        return None
    done = _Run(mode, key, nonce, ad, sealed[:length], decrypts=True, apply=apply)
    return done.output if done.read_bytes(mode.tag) == sealed[length:] else None


class Memory:
    """Remembers calls, for a caller whose messages begin alike. It holds secrets for as long as it lives."""

    def __init__(self, mode: Mode) -> None:
        self._mode, self._apply = mode, lru_cache(maxsize=1 << 12)(_applied)

    def seal(self, key: bytes, nonce: bytes, ad: bytes, plain: bytes) -> bytes:
        return seal(self._mode, key, nonce, ad, plain, apply=self._apply)

    def unseal(self, key: bytes, nonce: bytes, ad: bytes, sealed: bytes) -> bytes | None:
        return unseal(self._mode, key, nonce, ad, sealed, apply=self._apply)


class _Run(Values):
    def __init__(
        self,
        mode: Mode,
        key: bytes,
        nonce: bytes,
        ad: bytes,
        text: bytes,
        decrypts: bool,
        apply: _Call = _applied,
    ) -> None:
        work.spend(work.Stage.RUNS, mode.bit_count // 8)
        super().__init__(mode.bit_count)
        self.left, self.decrypts, self.apply = {Message.AD: ad, Message.TEXT: text}, decrypts, apply
        self.output, self.keys = b"", dict[Primitive, int]()
        self.write_bytes(mode.key, key)
        self.write_bytes(mode.nonce, nonce)
        self.run(mode.body)

    def read_bytes(self, wires: Wires) -> bytes:
        return self.read(wires).to_bytes(len(wires) // 8, "little")

    def write_bytes(self, wires: Wires, content: bytes) -> None:
        self.write(wires, int.from_bytes(content, "little"))

    def holds(self, test: Test) -> bool:
        return len(self.left[test.message]) >= test.bound

    def run(self, items: Items) -> None:
        for item in items:
            if isinstance(item, Compute):
                self.evaluate(item.nodes)
            elif isinstance(item, Take):
                self.take(item)
            elif isinstance(item, Measure):
                self.write(item.result, len(self.left[item.message]))
            elif isinstance(item, Apply):
                key = self.keys.get(item.primitive, 0) | self.read(item.tweak) << item.primitive.key_bits
                self.write(item.result, self.apply(item.primitive, key, self.read(item.block)))
            elif isinstance(item, Repeat):
                self.write(item.variables, self.read(item.first))
                while self.holds(item.test):
                    self.run(item.body)
                    self.write(item.variables, self.read(item.second))
            elif isinstance(item, Choice):
                branch, values = (item.then, item.first) if self.holds(item.test) else (item.otherwise, item.second)
                self.run(branch)
                self.write(item.variables, self.read(values))
            else:
                self.keys[item.primitive] = self.read(item.key)

    def take(self, item: Take) -> None:
        left = self.left[item.message]
        taken, self.left[item.message] = left[: item.size], left[item.size :]
        if item.message is Message.TEXT:
            other = bytes(a ^ b for a, b in zip(taken, self.read_bytes(item.keystream), strict=False))
            self.output += other
            taken = other if self.decrypts else taken
        self.write_bytes(item.data, taken + bytes([item.mark]))
        self.write_bytes(item.present, b"\xff" * len(taken))
