"""ARMv6-M. Its instructions are some of ARMv7-M's, and the assembler refuses the others."""

from __future__ import annotations

from lwcc.compiler.ir.limbs.form import Space
from lwcc.proof.cores.armv7m import Armv7m
from lwcc.proof.logic import Word
from lwcc.proof.numbers import Number


class Armv6m(Armv7m):
    """Every access must be aligned."""

    def load(self, address: Number, size: int, alignment: int = 1, space: Space | None = None) -> Word:
        return super().load(address, size, min(size, 4), space)

    def store(self, address: Number, word: Word, alignment: int = 1) -> None:
        super().store(address, word, min(len(word) // 8, 4))

    def call(self, target: int, following: int) -> None:
        """`bl` also closes a loop that is too long for `b`."""
        super().call(target, following)
        if following >= 0 and all(self.listing.labels.get(name) != target for name in self.listing.functions):
            self.jump(target)
