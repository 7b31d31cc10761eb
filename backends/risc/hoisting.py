"""Keeping round keys in spare registers from one block to the next."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace

from lwcc.backends.risc.accesses import Access
from lwcc.compiler.ir.machine.form import Block, Instruction, Item, Loop, Register, lines


def hoist_loads(block: Block, keys: Collection[Register], room: Callable[[Loop], int]) -> Block:
    """Out of each outermost loop. Only through `keys`, which can be read even if the loop never runs."""
    items: list[Item] = []
    for item in block:
        if isinstance(item, Loop) and (loads := _invariant_loads(item, keys)):
            hoisted = loads[: max(0, room(item))]
            items += hoisted
            item = replace(item, body=tuple(each for each in item.body if each not in hoisted))
        items.append(item)
    return tuple(items)


def _invariant_loads(loop: Loop, keys: Collection[Register]) -> list[Instruction]:
    steady, changed = set(keys), set()
    for line in lines([loop]):
        if isinstance(line, Instruction):
            steady.difference_update(keys if line.opcode.clobbers else line.defs)
            if isinstance(line.opcode, Access) and line.opcode.stores:
                changed.add(line.opcode.region)
    return [
        item
        for item in loop.body
        if isinstance(item, Instruction) and isinstance(item.opcode, Access)
        if item.uses[0] in steady and item.opcode.region not in changed
    ]
