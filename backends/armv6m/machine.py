"""The low registers, as the allocator sees them. It spills to numbered places, and `homes` says what those are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from lwcc.backends.armv6m import opcodes as op
from lwcc.compiler.codegen.regalloc.interface import Machine, Preference
from lwcc.compiler.ir.machine.form import Instruction, Opcode, Register

FIRST_PLACE = 32  # places are numbered like registers, from here
PUT, GET = replace(op.MOVE, is_copy=False), replace(op.MOVE, is_copy=False)
_SAVING_CYCLES = 2


class LowRegisters(Machine):
    unit_bytes = 4
    coalesces = False

    def __init__(self, units: Sequence[int], is_subroutine: bool) -> None:
        self.units = tuple(units)
        self.prices = {unit: _SAVING_CYCLES for unit in units if unit >= 4 and not is_subroutine}

    def move(self, to: int, source: int, width: int) -> Sequence[Instruction]:
        return [Instruction(op.MOVE, (to,), (source,))]

    def swap(self, first: int, second: int) -> Sequence[Instruction]:
        """It leaves the carry alone, which is all that matters."""
        there, back = (Instruction(op.binary("eor"), pair[:1], pair) for pair in ((first, second), (second, first)))
        return [there, back, there]

    def spill(self, offset: int, unit: int, width: int) -> Sequence[Instruction]:
        return [Instruction(PUT, (FIRST_PLACE + offset // 4,), (unit,))]

    def reload(self, unit: int, offset: int, width: int) -> Sequence[Instruction]:
        return [Instruction(GET, (unit,), (FIRST_PLACE + offset // 4,))]

    def preference(self, opcode: Opcode) -> Preference | None:
        """In place, a sum can take its other operand from a high register."""
        return Preference(self.units, ((0, 0),)) if opcode is op.binary("add") else None

    def ascending(self, instruction: Instruction) -> Sequence[Register]:
        return op.listed(instruction) if op.is_multiple(instruction.opcode) else ()
