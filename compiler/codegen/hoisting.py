"""Trading registers for loads, before allocation.

Where registers are spare, invariant loads are hoisted out of loops. Where they are scarce, constants are
rematerialised. A target says which loads and how many.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from lwcc.compiler import tuning
from lwcc.compiler.codegen.blocks import BasicBlock, instructions, rewrite_blocks
from lwcc.compiler.ir.machine.form import Block, Instruction, Item, Loop, Register, Selected


def invariant_loads(loop: Loop, may_hoist: Callable[[Instruction], bool]) -> list[Instruction]:
    """Those of the body itself whose base the loop never moves, and whose region it never writes.

    `may_hoist` picks accesses at an offset from their first use, which do no harm if the loop never runs.
    """
    code = instructions([loop])
    if any(each.opcode.clobbers for each in code):
        return []
    written = {register for each in code for register in each.defs}
    stored = {each.opcode.region for each in code if each.opcode.stores}
    accesses = (item for item in loop.body if isinstance(item, Instruction) and may_hoist(item))
    return [each for each in accesses if each.uses[0] not in written and each.opcode.region not in stored]


def hoist_loads(body: Block, choose: Callable[[Loop], Sequence[Instruction]]) -> Block:
    """Take out of each outermost loop those of its invariant loads that are chosen."""
    items: list[Item] = []
    for item in body:
        if isinstance(item, Loop) and (hoisted := choose(item)):
            items += hoisted
            item = replace(item, body=tuple(each for each in item.body if each not in hoisted))
        items.append(item)
    return tuple(items)


def constant_loaders(body: Block) -> dict[Register, Instruction]:
    """For each register that only ever holds one constant."""
    code = instructions(body)
    writes = Counter(register for each in code for register in each.defs)
    return {each.defs[0]: each for each in code if each.opcode.is_constant and writes[each.defs[0]] == 1}


def rematerialise(selected: Selected, keeps_operands: Callable[[Instruction], bool]) -> Selected:
    """Load each constant again wherever it has not been used lately."""
    loaders, classes = constant_loaders(selected.body), list(selected.classes)

    def rewrite(block: BasicBlock) -> list[Instruction]:
        copies: dict[Register, tuple[Register, int]] = {}  # of each constant, and where it was last used
        code: list[Instruction] = []
        for at, instruction in enumerate(block.code):
            if instruction.opcode.is_constant:
                copies[instruction.defs[0]] = instruction.defs[0], at
            elif not (loaders.keys().isdisjoint(instruction.uses) or keeps_operands(instruction)):
                for constant in (register for register in instruction.uses if register in loaders):
                    copy, last = copies.get(constant, (constant, None))
                    if last is None or at - last > tuning.REMATERIALISING_GAP:
                        copy = len(classes)
                        classes.append(classes[constant])
                        code.append(loaders[constant]._replace(defs=(copy,), note=instruction.note))
                    copies[constant] = copy, at
                uses = (copies[register][0] if register in loaders else register for register in instruction.uses)
                instruction = instruction._replace(uses=tuple(uses))
            code.append(instruction)
        return code

    body = rewrite_blocks(selected.body, selected.departures, rewrite) if loaders else selected.body
    return replace(selected, body=body, classes=tuple(classes))
