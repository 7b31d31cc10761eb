"""Liveness in machine code, before or after allocation.

Structured code needs one walk backwards. Code as it lies in memory is walked until its labels settle. Virtual
registers are too many for masks to be quick, so they come in sets; a set of units is a mask with a bit for each.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from lwcc.compiler.ir.machine.form import Instruction, Item, Label, Line, Loop, Opcode, RegisterClass, Symbol

Effects = Callable[[Instruction], tuple[Sequence[int], Sequence[int]]]  # what an instruction kills, and what it reads
operands_of: Effects = attrgetter("defs", "uses")


def units_of(instruction: Instruction) -> tuple[list[int], list[int]]:
    """The effects on the register file: both halves of a pair, and the clobbers."""
    opcode, defs, uses, _, _ = instruction
    return [*spanned(defs, opcode.defs), *opcode.clobbers], spanned(uses, opcode.uses)


def spanned(units: Sequence[int], classes: Sequence[RegisterClass]) -> list[int]:
    return [unit + half for unit, allowed in zip(units, classes, strict=True) for half in range(allowed.width)]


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


@lru_cache(maxsize=1 << 13)  # allocated code says the same again and again
def unit_masks(instruction: Instruction) -> tuple[int, int]:
    killed, read = units_of(instruction)
    return mask_of(killed), mask_of(read)


def operand_masks(instruction: Instruction) -> tuple[int, int]:
    return mask_of(instruction.defs), mask_of(instruction.uses)


def live_in(block: Sequence[Item], live_out: Iterable[int], effects: Effects = operands_of) -> set[int]:
    live = set(live_out)
    for item in reversed(block):
        if isinstance(item, Instruction):
            killed, read = effects(item)
            live.difference_update(killed)
            live.update(read)
        elif isinstance(item, Loop):
            live = live_in(item.enter, live_between_trips(item, live, effects), effects)
            live.update(phi.initial for phi in item.carried)
        else:
            live = live_in(item.then, live, effects) | live_in(item.otherwise, live, effects)
            live = live_in(item.test, live, effects)
    return live


def live_between_trips(loop: Loop, live_out: set[int], effects: Effects = operands_of) -> set[int]:
    """Apart from the carried values."""
    read = live_in(loop.body + loop.repeat, (phi.next for phi in loop.carried), effects)
    return (read | live_out).difference(*((phi.variable, phi.final) for phi in loop.carried))


def live_units(block: Sequence[Item], live_out: int) -> list[int]:
    """Before each item of allocated code, and last after them all."""
    points = [live := live_out]
    for item in reversed(block):
        if isinstance(item, Instruction):
            killed, read = unit_masks(item)
            live = live & ~killed | read
        else:
            live = mask_of(live_in([item], members(live), units_of))
        points.append(live)
    return points[::-1]


def branch_target(line: Line) -> Label | None:
    if isinstance(line, Instruction) and line.opcode.reach and isinstance(goal := line.immediates[0], Symbol):
        return Label(goal.name)
    return None


class Liveness(NamedTuple):
    """Of code as it lies in memory."""

    live_in: list[int]  # for each line, and last for the end
    live_out: list[int]


def line_liveness(
    code: Sequence[Line],
    at_end: int,
    masks: Callable[[Instruction], tuple[int, int]] = unit_masks,
    is_jump: Callable[[Opcode], bool] = lambda opcode: False,
) -> Liveness:
    """Any branch but a jump may fall through. To know of no jump is safe."""
    steps = [masks(line) if isinstance(line, Instruction) else (0, 0) for line in code]
    labels = {line: at for at, line in enumerate(code) if isinstance(line, Label)}
    branches = {
        at: (labels[target], is_jump(line.opcode))
        for at, line in enumerate(code)
        if isinstance(line, Instruction) and line.opcode.reach and (target := branch_target(line)) in labels
    }
    heads = [to for at, (to, _) in branches.items() if to < at]
    before, after = [0] * len(code) + [at_end], [0] * len(code)
    while True:
        live, assumed = at_end, [before[at] for at in heads]
        for at in reversed(range(len(code))):
            if at in branches:
                to, jumps = branches[at]
                live = before[to] if jumps else before[to] | live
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
