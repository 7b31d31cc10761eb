"""The Cortex-M3 without wait states: what the pipeline adds to, and takes from, each opcode's usual cycles."""

from __future__ import annotations

from lwcc.backends.thumb.opcodes import SP, Role, thumb
from lwcc.compiler.ir.machine.form import Instruction
from lwcc.compiler.ir.machine.timing import Fetch, Timing
from lwcc.compiler.target import Device


class CortexM3(Timing):
    def after(self, previous: Instruction | None, instruction: Instruction) -> int:
        opcode = thumb(instruction)
        if previous is None or opcode.role is Role.COMPUTE:
            return opcode.cycles
        before = thumb(previous)
        if opcode.via_sp:
            waits = SP in before.clobbers
        else:
            waits = any(unit in previous.defs for unit in instruction.uses[: opcode.address_uses])
        if waits:
            # Addresses are formed in the decode stage, to which no result is forwarded.
            return opcode.cycles + (before.role is Role.COMPUTE or opcode.role is Role.BRANCH)
        overlaps = before.role is Role.LOAD and opcode.role in (Role.LOAD, Role.STORE) and not opcode.writeback
        return opcode.cycles - overlaps

    def misaligned(self, address: int, width: int) -> int:
        return 2 if width == 4 and address % 2 else 1

    def fetch(self) -> Fetch:
        return _second_fetch


def _second_fetch(instruction: Instruction, address: int, branched: bool) -> int:
    """A branch to an instruction that straddles two words waits for both."""
    return branched and address % 4 == 2 and instruction.opcode.size > 2


def timing(device: Device) -> Timing:
    return CortexM3(call=2, taken_branch=1, taken_test=2, loaded_branch=3, spill=3)
