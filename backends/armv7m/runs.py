"""Straight-line runs of instructions: what is live after each, and what may be reordered within one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from lwcc.backends.thumb.opcodes import Form, Role, number, thumb
from lwcc.compiler.ir.machine.form import Block, If, Instruction, Item, Line, Loop, Register, lines


class Run(NamedTuple):
    code: list[Instruction]
    live_after: frozenset[Register]
    times: int  # how often it is expected to run


def live_before(block: Sequence[Item], live_after: Iterable[Register]) -> set[Register]:
    live = set(live_after)
    for item in reversed(block):
        if isinstance(item, Instruction):
            live.difference_update(item.defs)
            live.update(item.uses)
        elif isinstance(item, Loop):
            live = live_before(item.enter, _live_round(item, live)) | {carry.initial for carry in item.carried}
        else:
            live = live_before(item.test, live_before(item.then, live) | live_before(item.otherwise, live))
    return live


def _live_round(loop: Loop, live_after: set[Register]) -> set[Register]:
    """What is live between trips, apart from the carried values."""
    read = live_before(loop.body + loop.repeat, (carry.next for carry in loop.carried))
    return (read | live_after).difference(*((carry.variable, carry.final) for carry in loop.carried))


def rewrite_runs(
    block: Block, live_after: Iterable[Register], rewrite: Callable[[Run], Sequence[Instruction]], times: int = 1
) -> Block:
    """The block with each run rewritten, the last first. Tests and branches belong to no run."""
    live, backwards, end = set(live_after), list[Item](), len(block)
    while end:
        item = block[end - 1]
        start = end - 1
        rewritten: Sequence[Item]
        if isinstance(item, Loop):
            after_body = live_before(item.repeat, _live_round(item, live)) | {carry.next for carry in item.carried}
            rewritten = [replace(item, body=rewrite_runs(item.body, after_body, rewrite, times * item.trips))]
        elif isinstance(item, If):
            then, otherwise = (rewrite_runs(branch, live, rewrite, times) for branch in (item.then, item.otherwise))
            rewritten = [replace(item, then=then, otherwise=otherwise)]
        else:
            while start and isinstance(block[start - 1], Instruction):
                start -= 1
            code = [line for line in block[start:end] if isinstance(line, Instruction)]
            rewritten = rewrite(Run(code, frozenset(live), times))
        backwards += reversed(rewritten)
        live, end = live_before(rewritten, live), start
    return tuple(reversed(backwards))


def map_instructions(block: Block, change: Callable[[Instruction], Instruction | None]) -> Block:
    """Replace or drop every instruction, tests and branches too, in the order in which they lie in memory."""

    def straight(code: Sequence[Item]) -> tuple[Instruction, ...]:
        return tuple(new for old in code if isinstance(old, Instruction) and (new := change(old)))

    items: list[Item] = []
    for item in block:
        if isinstance(item, Loop):
            enter, body = straight(item.enter), map_instructions(item.body, change)
            items.append(replace(item, enter=enter, body=body, repeat=straight(item.repeat)))
        elif isinstance(item, If):
            test, then, leave = straight(item.test), map_instructions(item.then, change), straight(item.leave)
            items.append(If(test, then, leave, map_instructions(item.otherwise, change), item.middle, item.end))
        else:
            items += straight([item])
    return tuple(items)


def weighted_lines(block: Block, times: int = 1) -> tuple[list[Line], list[int]]:
    """The block as it lies in memory, and how often each line is expected to run."""
    code, weights = list[Line](), list[int]()
    for item in block:
        if isinstance(item, Instruction):
            code.append(item)
            weights.append(times)
            continue
        code += lines([item])
        if isinstance(item, Loop):
            inside = weighted_lines(item.body + item.repeat, times * item.trips)[1]
            weights += [times] * (len(item.enter) + 1) + inside + [times]
        else:
            weights += weighted_lines(item.test + item.then + item.leave, times)[1]
            weights += [0, *weighted_lines(item.otherwise, 0)[1], times]
    return code, weights


def without_dead_code(run: Run) -> list[Instruction]:
    live, kept, flags_wanted = set(run.live_after), [], False
    for instruction in reversed(run.code):
        opcode = instruction.opcode
        if (
            not instruction.defs
            or opcode.clobbers
            or not live.isdisjoint(instruction.defs)
            or (flags_wanted and opcode.writes_flags)
        ):
            live.difference_update(instruction.defs)
            live.update(instruction.uses)
            flags_wanted = bool(opcode.reads_flags) or (flags_wanted and not opcode.writes_flags)
            kept.append(instruction)
    return kept[::-1]


def may_overlap(first: Instruction, second: Instruction) -> bool:
    """Whether two accesses of one region may touch the same byte, if no register changes between them."""
    a, b = thumb(first), thumb(second)
    if a.form is b.form and (a.form is Form.FRAME or (a.form is Form.OFFSET and first.uses[0] == second.uses[0])):
        return -b.width < number(second) - number(first) < a.width
    return True


def commute(first: Instruction, second: Instruction) -> bool:
    """Whether two neighbours may trade places. Nothing passes a branch, or a change of the stack pointer."""
    a, b = thumb(first), thumb(second)
    for register in first.defs:
        if register in second.uses or register in second.defs:
            return False
    for register in second.defs:
        if register in first.uses:
            return False
    if a.role is Role.BRANCH or b.role is Role.BRANCH or a.clobbers or b.clobbers:
        return False
    if (a.writes_flags or a.reads_flags) and (b.writes_flags or b.reads_flags):
        return False
    return not ((a.stores or b.stores) and a.region == b.region and may_overlap(first, second))
