"""The cycles of one run, by the step that each instruction serves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from lwcc.compiler.ir.machine.form import Instruction

MOVES, SPILLS, LOOPS = "moves between registers", "spills, and other use of the stack", "loops, calls and addresses"


def profile(executed: Iterable[tuple[Instruction, int, int, bool]], cycles: int) -> dict[str, int]:
    """From each instruction's runs, its cycles in one, and whether it uses the stack. The rows add up to `cycles`."""
    rows, own = Counter[str](), Counter(dict.fromkeys((MOVES, SPILLS, LOOPS), 0))
    for instruction, runs, each, uses_stack in executed:
        if uses_stack:
            # An operation on a spilled operand would take a cycle even in registers.
            works = bool(instruction.note) and bool(instruction.defs) and bool(instruction.uses) and each > 1
            rows[instruction.note] += runs * works
            own[SPILLS] += runs * (each - works)
        elif instruction.opcode.is_copy:
            own[MOVES] += runs * each
        else:
            rows[instruction.note] += runs * each
    del rows[""]
    own[LOOPS] = cycles - rows.total() - own.total()  # with what branches take
    return dict(rows) | dict(own)
