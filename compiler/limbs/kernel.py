"""A piece of limb code with inputs and outputs, such as one encryption."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from lwcc.compiler.ir.limbs.form import Block, Operand, Value
from lwcc.compiler.limbs.emitter import Emitter, renamed


@dataclass(frozen=True, eq=False)
class Kernel:
    inputs: tuple[Value, ...]
    body: Block
    outputs: tuple[Operand, ...]

    def apply(self, emitter: Emitter, inputs: Sequence[Operand]) -> tuple[Operand, ...]:
        names = dict(zip(self.inputs, inputs, strict=True))
        emitter.inline(self.body, names)
        return renamed(self.outputs, names)
