"""A piece of limb code with inputs and outputs, such as one encryption."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from lwcc.compiler.ir.limbs.form import Block, Operand, Value, next_value
from lwcc.compiler.limbs.emitter import Emitter, renamed


@dataclass(frozen=True, eq=False)
class Kernel:
    inputs: tuple[Value, ...]
    body: Block
    outputs: tuple[Operand, ...]

    @cached_property
    def next_value(self) -> Value:
        """A number above that of every value in it."""
        return max([next_value(self.body), *(value + 1 for value in self.inputs)])

    def apply(self, emitter: Emitter, inputs: Sequence[Operand]) -> tuple[Operand, ...]:
        names = dict(zip(self.inputs, inputs, strict=True))
        emitter.inline(self.body, names)
        return renamed(self.outputs, names)
