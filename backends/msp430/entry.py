"""NIST's two functions. What the phases need is pushed, so that no register has to be saved."""

from __future__ import annotations

from lwcc.backends.msp430 import instructions as isa
from lwcc.backends.msp430.instructions import Mode, Operation, Place, constant, held
from lwcc.backends.msp430.sharing import RETURN_BYTES
from lwcc.backends.msp430.wiping import ending
from lwcc.compiler.codegen.arguments import Arrival, sizes, stacked_bytes
from lwcc.compiler.codegen.sharing import Sharer
from lwcc.compiler.ir.limbs.form import Cursor, Function
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Opcode, Symbol
from lwcc.compiler.ir.mode import entry as roles
from lwcc.compiler.ir.mode.entry import Entry

_RESULT, _LENGTH = isa.ARGUMENTS[0], 11
_READ_SP = Opcode("mov sp, {d[0]}", lambda cpu: cpu.sp, 2, 1, (isa.GENERAL,))


def arrivals(function: Function) -> dict[Cursor, Arrival]:
    """No 64-bit length comes first, so none finds four registers. A word after it takes one that is still free."""
    found, free = dict[Cursor, Arrival](), list(isa.ARGUMENTS)
    for cursor, size in sizes(function, 2).items():
        fits = size == 2 and free
        found[cursor] = Arrival(size, free.pop(0)) if fits else Arrival(size, None, stacked_bytes(found.values()))
    return found


def build_entry(entry: Entry) -> Sharer:
    arrived = arrivals(entry.function)
    units = {cursor: arrival.unit for cursor, arrival in arrived.items() if arrival.unit is not None}
    code = _output_length(entry, RETURN_BYTES + arrived[roles.TEXT_LEFT].offset, units[roles.OUTPUT_LENGTH])
    needed = {cursor for call in entry.calls for cursor in call.passed}
    pushed = {cursor: unit for cursor, unit in units.items() if cursor in needed}
    if entry.decrypts:
        pushed[roles.TEXT_LEFT] = _LENGTH
    depth = entry.frame_bytes + 2 * len(pushed)
    slots = {cursor: depth + RETURN_BYTES + arrival.offset for cursor, arrival in arrived.items()}
    slots |= {cursor: depth - 2 * (at + 1) for at, cursor in enumerate(pushed)}

    code += [Instruction(isa.PUSH, (), (unit,), note=roles.MAKE_FRAME) for unit in pushed.values()]
    code.append(Instruction(isa.stack_adjustment(-entry.frame_bytes), note=roles.MAKE_FRAME))
    for call in entry.calls:
        code.append(Instruction(_READ_SP, (isa.ARGUMENTS[0],), note=call.note))
        for unit, cursor in zip(isa.ARGUMENTS[1:], call.passed[1:], strict=False):
            code.append(isa.move(Place(Mode.SLOT, value=slots[cursor]), unit, note=call.note))
        code.append(Instruction(isa.CALL_SUBROUTINE, immediates=(Symbol(call.symbol),), note=call.note))
    code.append(isa.move(Place(Mode.TOP), _RESULT, note=roles.GIVE_VERDICT))
    code.append(Instruction(isa.stack_adjustment(depth)))
    code += ending(entry.wipe.deeper(depth), keeps_result=True) if entry.wipe else [Instruction(isa.RETURN)]
    return Sharer(entry.function, tuple(code), 0, RETURN_BYTES + depth, roles.ABOUT)


def _output_length(entry: Entry, slot: int, pointer: int) -> list[Line]:
    change = -entry.tag_bytes if entry.decrypts else entry.tag_bytes
    code: list[Line] = [isa.move(Place(Mode.SLOT, value=slot), _LENGTH), isa.advance(_LENGTH, change)]
    if entry.decrypts:
        enough = Label(f".L{entry.function.symbol}_enough")
        code.append(Instruction(isa.JHS, immediates=(Symbol(enough.name),), note=roles.REFUSE))
        code += [isa.move(constant(-1), _RESULT), Instruction(isa.RETURN), enough]
    for at in range(0, roles.LENGTH_BYTES, 2):
        word = constant(0) if at else held(_LENGTH)
        code.append(Operation("mov", word, Place(Mode.INDEXED, pointer, at), note=roles.TELL_LENGTH).encode())
    return code
