"""Trading registers for loads: words are kept round a loop where registers are spare, and constants are loaded again
where they are scarce.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from lwcc.backends.armv7m.runs import Run, rewrite_runs
from lwcc.backends.thumb.opcodes import Form, Role, thumb
from lwcc.compiler.ir.machine.form import Block, Instruction, Item, Loop, Register, Selected, lines

_LATELY = 20  # instructions


def invariant_loads(loop: Loop) -> list[Instruction]:
    """Those of the body itself whose cursor the loop never moves, and whose buffer it never writes."""
    code = [line for line in lines([loop]) if isinstance(line, Instruction)]
    if any(line.opcode.clobbers for line in code):
        return []
    written = {register for line in code for register in line.defs}
    stored = {thumb(line).region for line in code if thumb(line).stores}
    return [
        item
        for item in loop.body
        if isinstance(item, Instruction)
        and (thumb(item).role, thumb(item).form) == (Role.LOAD, Form.OFFSET)
        and item.uses[0] not in written
        and thumb(item).region not in stored
    ]


def hoist_loads(block: Block, most: int) -> Block:
    """Take up to so many loads out of each outermost loop: the last ones, since the first join the data's batch."""
    items: list[Item] = []
    for item in block:
        if isinstance(item, Loop) and most and (hoisted := invariant_loads(item)[-most:]):
            items += hoisted
            item = replace(item, body=tuple(i for i in item.body if not (isinstance(i, Instruction) and i in hoisted)))
        items.append(item)
    return tuple(items)


def sink_constants(selected: Selected) -> Selected | None:
    """Load each constant again wherever it has not been used lately. None if that changes nothing."""
    code = [line for line in lines(selected.body) if isinstance(line, Instruction)]
    writes = Counter(register for line in code for register in line.defs)
    loaders = {line.defs[0]: line for line in code if line.opcode.is_constant and writes[line.defs[0]] == 1}
    classes = list(selected.classes)

    def rewrite(run: Run) -> list[Instruction]:
        copies: dict[Register, tuple[Register, int]] = {}  # of each constant, and where it was last used
        rewritten: list[Instruction] = []
        for at, instruction in enumerate(run.code):
            if instruction.opcode.is_constant:
                copies[instruction.defs[0]] = instruction.defs[0], at
            elif thumb(instruction).form is not Form.OFFSET and not loaders.keys().isdisjoint(instruction.uses):
                for constant in (register for register in instruction.uses if register in loaders):
                    copy, last = copies.get(constant, (constant, -_LATELY - 1))
                    if at - last > _LATELY:
                        copy = len(classes)
                        classes.append(classes[constant])
                        rewritten.append(loaders[constant]._replace(defs=(copy,), note=instruction.note))
                    copies[constant] = copy, at
                uses = (copies[register][0] if register in loaders else register for register in instruction.uses)
                instruction = instruction._replace(uses=tuple(uses))
            rewritten.append(instruction)
        return rewritten

    body = rewrite_runs(selected.body, selected.departures, rewrite) if loaders else selected.body
    return replace(selected, body=body, classes=tuple(classes)) if len(classes) > len(selected.classes) else None
