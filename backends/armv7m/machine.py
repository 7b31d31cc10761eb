"""The register file, as the allocator sees it."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from lwcc.backends.thumb import accesses
from lwcc.backends.thumb import opcodes as op
from lwcc.backends.thumb.opcodes import IP, LOW, LR, Form, Thumb, thumb
from lwcc.compiler.codegen.callees import Convention
from lwcc.compiler.codegen.regalloc.interface import Machine, Preference
from lwcc.compiler.codegen.reserved import without
from lwcc.compiler.codegen.style import Rates
from lwcc.compiler.ir.machine.form import Instruction, Opcode, Register

_IN_PLACE = ("and", "orr", "eor", "bic", "adc", "sbc", "mul", "ror")


class RegisterFile(Machine):
    unit_bytes = 4
    coalesces = False

    def __init__(self, rates: Rates, reserved: Collection[int] = (), convention: Convention | None = None) -> None:
        if convention:  # of a subroutine, which saves nothing
            self.units, self.prices = (*convention.callee_order(LOW.units), IP, 8, 9, 10, 11), {}
        elif rates.size_first:
            self.units = (*LOW.units, IP, 8, 9, 10, 11)  # lr is kept for calls to shared code
            self.prices = dict.fromkeys((8, 9, 10, 11), 2)
        else:
            self.units = (*op.CALLER_SAVED, *op.CALLEE_SAVED, LR)
            self.prices = dict.fromkeys(op.CALLEE_SAVED, 2) | {LR: 3}
        self.units = without(reserved, self.units)

    def move(self, to: int, source: int, width: int) -> Sequence[Instruction]:
        return [Instruction(op.MOVE, (to,), (source,))]

    def swap(self, first: int, second: int) -> Sequence[Instruction]:
        pairs = (first, second), (second, first), (first, second)
        return [Instruction(op.binary("eor"), pair[:1], pair) for pair in pairs]

    def spill(self, offset: int, unit: int, width: int) -> Sequence[Instruction]:
        if offset in accesses.OFFSETS:
            return [Instruction(accesses.frame_access(True), (), (unit,), (offset,))]
        return [Instruction(accesses.far_frame_store(int(unit == 0)), (), (unit,), (offset + 4,))]

    def reload(self, unit: int, offset: int, width: int) -> Sequence[Instruction]:
        if offset in accesses.OFFSETS:
            return [Instruction(accesses.frame_access(False), (unit,), (), (offset,))]
        return [Instruction(accesses.FAR_FRAME_LOAD, (unit,), (), (offset,))]

    def preference(self, opcode: Opcode) -> Preference | None:
        assert isinstance(opcode, Thumb)
        if opcode.shift and opcode.name != "mov":
            return None
        if opcode.name in _IN_PLACE:
            return None if opcode.form is Form.IMMEDIATE else Preference(LOW.units, ((0, 0),))
        return Preference(LOW.units) if opcode.form is not Form.OTHER and opcode.shift != "ror" else None

    def ascending(self, instruction: Instruction) -> Sequence[Register]:
        opcode = thumb(instruction)
        return accesses.moved_registers(instruction, opcode) if opcode.form is Form.LIST else ()
