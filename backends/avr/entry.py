"""NIST's two functions. The text's length and the associated data arrive in registers that every phase keeps."""

from __future__ import annotations

from dataclasses import replace

from lwcc.backends.avr import opcodes as op
from lwcc.backends.avr.frame import READ_SP, WRITE_SP, status
from lwcc.backends.avr.part import Part
from lwcc.backends.avr.peephole import subtract
from lwcc.backends.avr.registers import ARGUMENT_PAIRS, ONLY_PAIR, RESULT, ZERO, X, Y, Z
from lwcc.backends.avr.routine import AvrRoutine, noted
from lwcc.backends.avr.wiping import ending
from lwcc.compiler.codegen.arguments import Arrival, sizes, stacked_bytes
from lwcc.compiler.ir.limbs.form import Cursor, Function
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Symbol
from lwcc.compiler.ir.mode import entry as roles
from lwcc.compiler.ir.mode.entry import Entry

_SET_SP = Instruction(replace(WRITE_SP, uses=(ONLY_PAIR[RESULT],)), (), (RESULT,))


def arrivals(function: Function) -> dict[Cursor, Arrival]:
    """From r25 down to r8. Once an argument does not fit, it and all that follow are on the stack."""
    found, unit = dict[Cursor, Arrival](), ARGUMENT_PAIRS[0] + 2
    for cursor, size in sizes(function, 2).items():
        unit -= size
        fits = unit >= ARGUMENT_PAIRS[-1]
        found[cursor] = Arrival(size, unit) if fits else Arrival(size, None, stacked_bytes(found.values()))
    return found


def build_entry(entry: Entry, part: Part) -> AvrRoutine:
    """Y stays just above the frame, where the saved pointers and the caller's arguments are within its reach."""
    arrived = arrivals(entry.function)
    units = {cursor: arrival.unit for cursor, arrival in arrived.items() if arrival.unit is not None}
    pushed = (Y, units.pop(roles.INPUT), units.pop(roles.OUTPUT))
    above = 1 + 2 * len(pushed) + part.return_bytes
    slots = {cursor: above + arrival.offset for cursor, arrival in arrived.items() if arrival.unit is None}
    slots |= {roles.OUTPUT: 1, roles.INPUT: 3}

    def fetch(pair: int, cursor: Cursor) -> list[Instruction]:
        if cursor == roles.FRAME:
            return [Instruction(op.MOVW, (pair,), (Y,)), subtract(pair, entry.frame_bytes - 1)]
        if cursor in slots:
            return [Instruction(op.LDD, (pair + half,), (Y,), (slots[cursor] + half,)) for half in (0, 1)]
        shortens = entry.decrypts and cursor == roles.TEXT_LEFT
        return [Instruction(op.MOVW, (pair,), (units[cursor],)), *[subtract(pair, entry.tag_bytes)] * shortens]

    code = _output_length(entry, units[roles.TEXT_LEFT], units[roles.OUTPUT_LENGTH])
    making = [Instruction(op.PUSH, (), (pair + half,)) for pair in pushed for half in (1, 0)]
    making += [Instruction(READ_SP, (Y,)), Instruction(op.MOVW, (RESULT,), (Y,)), subtract(RESULT, entry.frame_bytes)]
    code += noted([*making, _SET_SP], roles.MAKE_FRAME)
    for call in entry.calls:
        loads = [
            line for pair, cursor in zip(ARGUMENT_PAIRS, call.passed, strict=False) for line in fetch(pair, cursor)
        ]
        code += noted([*loads, Instruction(op.CALL[0], immediates=(Symbol(call.symbol),))], call.note)
    leaving = [Instruction(op.POP, (RESULT,)), Instruction(op.MOV, (RESULT + 1,), (RESULT,))]
    leaving += [
        subtract(Y, -4),
        Instruction(WRITE_SP, (), (Y,)),
        *(Instruction(op.POP, (Y + half,)) for half in (0, 1)),
    ]
    code += noted(leaving, roles.GIVE_VERDICT)
    own = 2 * len(pushed) + entry.frame_bytes
    code += ending(entry.wipe.deeper(own), keeps_result=True) if entry.wipe else [Instruction(op.RET)]
    return AvrRoutine(entry.function, tuple(code), 0, part.return_bytes + own, roles.ABOUT)


def _output_length(entry: Entry, length: int, pointer: int) -> list[Line]:
    change = op.SBIW if entry.decrypts else op.ADIW
    code: list[Line] = [Instruction(op.MOVW, (X,), (length,)), Instruction(change, (X,), (X,), (entry.tag_bytes,))]
    if entry.decrypts:
        enough = Label(f".L{entry.function.symbol}_enough")
        refusal = [Instruction(op.BRSH, immediates=(Symbol(enough.name),)), *status(0xFF), Instruction(op.RET)]
        code += [*noted(refusal, roles.REFUSE), enough]
    values = (X, X + 1, *[ZERO] * (roles.LENGTH_BYTES - 2))
    stores = [Instruction(op.STD, (), (Z, value), (at,)) for at, value in enumerate(values)]
    return [*code, *noted([Instruction(op.MOVW, (Z,), (pointer,)), *stores], roles.TELL_LENGTH)]
