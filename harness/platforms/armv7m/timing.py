"""The timing model of a Cortex-M3 without wait states, as docs/measuring.md tabulates it."""

from __future__ import annotations

from collections.abc import Callable

from lwcc.compiler.ir.limbs.calls import Fault
from lwcc.harness.platforms.armv7m.decode import Group, Instruction

_CALL = Instruction(Group.BRANCH, size=4, cycles=1, refill=1)


class Clock:
    """Counts cycles from the addresses of the instructions that run, starting with the `bl` that makes the call."""

    def __init__(self, instruction_at: Callable[[int], Instruction]) -> None:
        self._instruction_at = instruction_at
        self.cycles = _CALL.cycles
        self.last = _CALL
        self._in_sequence = 0

    def issue(self, address: int) -> Instruction:
        instruction, last = self._instruction_at(address), self.last
        jumped = address != self._in_sequence
        self.cycles += instruction.cycles
        if last.refill and (jumped or not last.may_fall_through):
            self.cycles += last.refill + (instruction.size == 4 and address % 4 == 2)
        elif jumped:
            self.cycles += self._skipped(address)
        else:
            self.cycles += _interplay(last, instruction)
        self.last, self._in_sequence = instruction, address + instruction.size
        return instruction

    def access(self, address: int, width: int) -> None:
        """Charge the last instruction for the extra bus transfers of a misaligned address."""
        if address % width:
            if self.last.group is Group.TRANSFER:
                raise Fault(f"a transfer of several registers at the misaligned address {address:#x}")
            self.cycles += 2 if width == 4 and address % 2 else 1

    def _skipped(self, address: int) -> int:
        """How many instructions an IT block passed over on the way here."""
        count, at = 0, self._in_sequence
        while at < address:
            count, at = count + 1, at + self._instruction_at(at).size
        return count


def _interplay(first: Instruction, second: Instruction) -> int:
    """What an instruction gains or loses by running straight after another."""
    if second.group is Group.IT:
        return -(first.size == 2)
    if first.written & second.needed_early:
        return first.group is Group.DATA or second.group is Group.BRANCH
    return -(first.group is Group.LOAD and second.group in (Group.LOAD, Group.STORE) and not second.writeback)
