"""The register file, as the allocator sees it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from lwcc.backends.risc.accesses import Access
from lwcc.backends.rv32 import opcodes as op
from lwcc.backends.rv32.registers import POPULAR, T0
from lwcc.compiler.codegen.regalloc.interface import Machine, Preference
from lwcc.compiler.ir.machine.form import Instruction, Opcode

_FRAME = -1  # a region
_IN_PLACE, _IN_PLACE_IF_POPULAR = ("add", "addi", "slli"), ("sub", "and", "or", "xor", "andi", "srli", "srai")
_SAVING_CYCLES = 4


class RegisterFile(Machine):
    """Slots beyond the reach of an offset need t0, which must then be left out of the units."""

    unit_bytes = 4
    coalesces = False

    def __init__(self, units: Sequence[int], saved: Collection[int]) -> None:
        self.units, self.prices = tuple(units), dict.fromkeys(saved, _SAVING_CYCLES)

    def move(self, to: int, source: int, width: int) -> Sequence[Instruction]:
        return [Instruction(op.MOVE, (to,), (source,))]

    def swap(self, first: int, second: int) -> Sequence[Instruction]:
        return [Instruction(op.binary("xor"), (to,), (first, second)) for to in (first, second, first)]

    def spill(self, offset: int, unit: int, width: int) -> Sequence[Instruction]:
        if offset in op.IMMEDIATES:
            return [Instruction(op.SPILL, (), (unit,), (offset,))]
        return _far(offset, Instruction(op.access(True, 4, _FRAME), (), (T0, unit)))

    def reload(self, unit: int, offset: int, width: int) -> Sequence[Instruction]:
        return reload(unit, offset)

    def preference(self, opcode: Opcode) -> Preference | None:
        if isinstance(opcode, Access):
            return Preference(POPULAR) if opcode.width == 4 else None
        name = opcode.name if isinstance(opcode, op.Named) else ""
        if name in _IN_PLACE:
            return Preference(self.units, ((0, 0),))
        if name in _IN_PLACE_IF_POPULAR:
            return Preference(POPULAR, ((0, 0),))
        return Preference(POPULAR) if name in ("beqz", "bnez") else None


def reload(unit: int, offset: int) -> list[Instruction]:
    if offset in op.IMMEDIATES:
        return [Instruction(op.RELOAD, (unit,), (), (offset,))]
    return _far(offset, Instruction(op.access(False, 4, _FRAME), (unit,), (T0,)))


def _far(offset: int, access: Instruction) -> list[Instruction]:
    """Each instruction clobbers t0, which keeps it out of shared code, where t0 is the way back."""
    upper, lower = op.halves(offset)
    code = Instruction(op.LUI, (T0,), (), (upper,)), Instruction(op.ADD_SP, (T0,), (T0,))
    return [
        each._replace(opcode=replace(each.opcode, clobbers=(T0,)))
        for each in (*code, access._replace(immediates=(lower,)))
    ]
