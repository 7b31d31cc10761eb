"""Liveness in code as it lies in memory, as masks with a bit for each register or place."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Symbol

CARRY = 1 << 16  # stands for all the flags: the others are read only straight after a comparison, which writes it too


def mask_of(units: Iterable[int]) -> int:
    return sum({1 << unit for unit in units})


def goal_of(line: Line) -> Label | None:
    if isinstance(line, Instruction) and line.opcode.reach and isinstance(goal := line.immediates[0], Symbol):
        return Label(goal.name)
    return None


def live_after(code: Sequence[Line], departures: Iterable[int]) -> list[int]:
    """For each line. Every branch is taken to be conditional, which is safe."""
    effects = [(0, 0) if isinstance(line, Label) else _effects(line) for line in code]
    goals, after = [goal_of(line) for line in code], [0] * len(code)
    at_labels: dict[Label | None, int] = {}
    while True:
        live, known = mask_of(departures), dict(at_labels)
        for at in reversed(range(len(code))):
            after[at] = live = live | at_labels.get(goals[at], 0)
            if isinstance(line := code[at], Label):
                at_labels[line] = live
            live = live & ~effects[at][0] | effects[at][1]
        if at_labels == known:
            return after


def _effects(instruction: Instruction) -> tuple[int, int]:
    """What it kills, and what it reads."""
    opcode = instruction.opcode
    killed = mask_of(instruction.defs) | CARRY * ("c" in opcode.writes_flags)
    return killed, mask_of(instruction.uses) | CARRY * bool(opcode.reads_flags)
