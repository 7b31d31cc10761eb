"""Straight runs of instructions, on which the passes of this back end work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from lwcc.compiler.ir.machine.form import Block, If, Instruction, Item, Loop


def map_runs(block: Block, rewrite: Callable[[list[Instruction]], Sequence[Item]]) -> Block:
    """Rewrite each run between loops and branches. No flag is live at either end of one."""
    items: list[Item] = []
    run: list[Instruction] = []
    for item in block:
        if isinstance(item, Instruction):
            run.append(item)
            continue
        items += rewrite(run)
        run = []
        if isinstance(item, Loop):
            items.append(replace(item, body=map_runs(item.body, rewrite)))
        else:
            items.append(replace(item, then=map_runs(item.then, rewrite), otherwise=map_runs(item.otherwise, rewrite)))
    return (*items, *rewrite(run))


def inner_blocks(item: Loop | If) -> tuple[Block, ...]:
    return (item.body,) if isinstance(item, Loop) else (item.then, item.otherwise)


def carry_is_live(code: Sequence[Item | None], start: int) -> bool:
    """Whether the instruction at `start`, or a later one, reads the flags as they are before it."""
    for at in range(start, len(code)):
        item = code[at]
        if isinstance(item, Instruction):
            if item.opcode.reads_flags or item.opcode.writes_flags:
                return bool(item.opcode.reads_flags)
        elif item is not None:
            break
    return False
