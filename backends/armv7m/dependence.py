"""Which neighbouring instructions may trade places."""

from __future__ import annotations

from lwcc.backends.thumb.opcodes import Form, Role, number, thumb
from lwcc.compiler.ir.machine.form import Instruction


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
