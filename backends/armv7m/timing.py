"""The Cortex-M3 without wait states: what the pipeline adds to, and takes from, each opcode's usual cycles."""

from __future__ import annotations

from collections.abc import Iterable

from lwcc.backends.armv7m.opcodes import SP, Role, thumb
from lwcc.compiler.ir.machine.form import Instruction

CALL_CYCLES = 2  # the caller's `bl`, which counts as the function's


def misalignment_cycles(address: int, width: int) -> int:
    """The further bus transfers of an access that is not aligned."""
    return 2 if width == 4 and address % 2 else 1


def straddles(instruction: Instruction, address: int) -> bool:
    """Whether a branch to the instruction must wait a cycle for a second fetch."""
    return address % 4 == 2 and instruction.opcode.size > 2


def cycles_after(previous: Instruction | None, instruction: Instruction) -> int:
    """The cycles of an instruction that follows another without a branch between them."""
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


def sequence_cycles(code: Iterable[Instruction]) -> int:
    total, previous = 0, None
    for instruction in code:
        total += cycles_after(previous, instruction)
        previous = instruction
    return total


def executed_cycles(previous: Instruction | None, branched: bool, instruction: Instruction, address: int) -> int:
    """The executor's `Timing`, without the refill after a taken branch."""
    if branched:
        return instruction.opcode.cycles + straddles(instruction, address)
    return cycles_after(previous, instruction)
