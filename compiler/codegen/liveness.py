"""Liveness in machine code, before or after allocation. A set of registers is a mask with a bit for each.

Structured code needs one walk backwards. Code as it lies in memory is walked until its labels settle.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from lwcc.compiler.ir.machine.form import Instruction, Item, Label, Line, Loop, Opcode, Symbol

Effects = Callable[[Instruction], tuple[int, int]]  # what an instruction kills, and what it reads


def mask_of(registers: Iterable[int]) -> int:
    mask = 0
    for register in registers:
        mask |= 1 << register
    return mask


def members(mask: int) -> Iterator[int]:
    """Lowest first."""
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


def on_operands(instruction: Instruction) -> tuple[int, int]:
    """The effects on virtual registers, or on physical ones that are named."""
    killed = read = 0
    for register in instruction.defs:
        killed |= 1 << register
    for register in instruction.uses:
        read |= 1 << register
    return killed, read


def on_units(instruction: Instruction) -> tuple[int, int]:
    """The effects on the register file: both halves of a pair, and the clobbers."""
    opcode, defs, uses, _, _ = instruction
    killed, read = mask_of(opcode.clobbers), 0
    for unit, allowed in zip(defs, opcode.defs, strict=True):
        killed |= (1 << allowed.width) - 1 << unit
    for unit, allowed in zip(uses, opcode.uses, strict=True):
        read |= (1 << allowed.width) - 1 << unit
    return killed, read


def live_in(block: Sequence[Item], live_out: int, effects: Effects = on_operands) -> int:
    return live_points(block, live_out, effects)[0]


def live_points(block: Sequence[Item], live_out: int, effects: Effects = on_operands) -> list[int]:
    """What is live before each item, and last after them all."""
    points = [live := live_out]
    for item in reversed(block):
        if isinstance(item, Instruction):
            killed, read = effects(item)
            live = live & ~killed | read
        elif isinstance(item, Loop):
            live = live_in(item.enter, live_between_trips(item, live, effects), effects)
            live |= mask_of(phi.initial for phi in item.carried)
        else:
            live = live_in(item.then, live, effects) | live_in(item.otherwise, live, effects)
            live = live_in(item.test, live, effects)
        points.append(live)
    return points[::-1]


def live_between_trips(loop: Loop, live_out: int, effects: Effects = on_operands) -> int:
    """Apart from the carried values."""
    read = live_in(loop.body + loop.repeat, mask_of(phi.next for phi in loop.carried), effects)
    return (read | live_out) & ~mask_of(each for phi in loop.carried for each in (phi.variable, phi.final))


def branch_target(line: Line) -> Label | None:
    if isinstance(line, Instruction) and line.opcode.reach and isinstance(goal := line.immediates[0], Symbol):
        return Label(goal.name)
    return None


class Liveness(NamedTuple):
    """Of code as it lies in memory."""

    live_in: list[int]  # for each line, and last for the end
    live_out: list[int]


def line_liveness(
    code: Sequence[Line], at_end: int, effects: Effects, is_jump: Callable[[Opcode], bool] = lambda opcode: False
) -> Liveness:
    """Any branch but a jump may fall through. To know of no jump is safe."""
    steps = [effects(line) if isinstance(line, Instruction) else (0, 0) for line in code]
    labels = {line: at for at, line in enumerate(code) if isinstance(line, Label)}
    branches = {
        at: (labels[target], is_jump(line.opcode))
        for at, line in enumerate(code)
        if isinstance(line, Instruction) and line.opcode.reach and (target := branch_target(line)) in labels
    }
    heads = [target for at, (target, _) in branches.items() if target < at]
    before, after = [0] * len(code) + [at_end], [0] * len(code)
    while True:
        live, assumed = at_end, [before[at] for at in heads]
        for at in reversed(range(len(code))):
            if at in branches:
                target, jumps = branches[at]
                live = before[target] if jumps else before[target] | live
            after[at], (killed, read) = live, steps[at]
            before[at] = live = live & ~killed | read
        if assumed == [before[at] for at in heads]:
            return Liveness(before, after)


def live_flags(code: Sequence[Line]) -> list[frozenset[str]]:
    """The flags that are live before each line, and last at the end. None is live across a label."""
    points = [flags := frozenset[str]()]
    for line in reversed(code):
        if isinstance(line, Label):
            flags = points[0]
        elif line.opcode.reads_flags or (flags and line.opcode.writes_flags):
            flags = flags.difference(line.opcode.writes_flags).union(line.opcode.reads_flags)
        points.append(flags)
    return points[::-1]


def flags_are_live(code: Sequence[Item | None], start: int) -> bool:
    """Before the item at `start`, on a machine whose instructions write all flags or none. A None is a gap."""
    for at in range(start, len(code)):
        item = code[at]
        if isinstance(item, Instruction):
            if item.opcode.reads_flags or item.opcode.writes_flags:
                return bool(item.opcode.reads_flags)
        elif item is not None:
            break
    return False
