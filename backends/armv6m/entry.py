"""NIST's two functions. Their arguments arrive, and are kept, as on ARMv7-M."""

from __future__ import annotations

from lwcc.backends.armv6m import opcodes as op
from lwcc.backends.armv6m.frame import move_stack, refusal, reload
from lwcc.backends.armv6m.wiping import ending
from lwcc.backends.armv7m.entry import PUSHED, READ_SP, Stacked
from lwcc.backends.risc.isa import Placed
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Symbol
from lwcc.compiler.ir.mode import entry as roles
from lwcc.compiler.ir.mode.entry import Entry


def entry_code(entry: Entry) -> Placed:
    frame_bytes, depth, length, length_slot, slots = Stacked.of(entry)
    too_short, tag = Label(f".L{entry.function.symbol}_too_short"), (entry.tag_bytes,)
    code: list[Line] = [*reload(length, length_slot)]
    if entry.decrypts:
        code.append(Instruction(op.immediate("sub", True), (length,), (length,), tag, roles.REFUSE))
        code.append(Instruction(op.branch("lo"), immediates=(Symbol(too_short.name),)))
    code += [op.push(PUSHED)._replace(note=roles.MAKE_FRAME), *move_stack(frame_bytes, down=True)]
    code.append(Instruction(op.BYTE, (0,), (), (0,), roles.TELL_LENGTH))
    code += [Instruction(op.immediate("add", True), (length,), (length,), tag)] * (not entry.decrypts)
    code += [Instruction(op.access(True, 4, 0), (), (1, unit), (at,)) for unit, at in ((length, 0), (0, 4))]
    for call in entry.calls:
        code.append(Instruction(READ_SP, (0,), note=call.note))
        code += [line for unit, cursor in enumerate(call.passed) if unit for line in reload(unit, slots[cursor])]
        code.append(Instruction(op.BRANCH_AND_LINK, immediates=(Symbol(call.symbol),)))
    code.append(Instruction(op.RELOAD, (0,), (), (0,), roles.GIVE_VERDICT))
    code += move_stack(depth - 4, down=False)
    code += ending(entry.wipe.deeper(depth - 4), keeps_result=True) if entry.wipe else [op.pop((), returns=True)]
    return Placed(code + [too_short, *refusal()] * entry.decrypts, depth)
