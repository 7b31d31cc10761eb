"""NIST's two functions. What the phases need is pushed, so that no register has to be saved."""

from __future__ import annotations

from typing import NamedTuple

from lwcc.backends.armv7m.frame import move_stack
from lwcc.backends.armv7m.layout import lay_out
from lwcc.backends.armv7m.routine import ThumbRoutine
from lwcc.backends.armv7m.wiping import ending
from lwcc.backends.thumb import accesses
from lwcc.backends.thumb import opcodes as op
from lwcc.backends.thumb.opcodes import LR, Thumb
from lwcc.compiler.codegen.arguments import Arrival, sizes, stacked_bytes
from lwcc.compiler.ir.limbs.form import Cursor, Function
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Symbol
from lwcc.compiler.ir.mode import entry as roles
from lwcc.compiler.ir.mode.entry import Entry

READ_SP = Thumb("mov {d[0]}, sp", lambda cpu: cpu.sp, 2, 1, (op.LOW,))
_SHORT_REACH = 1020
PUSHED = (0, 2, 3, LR)  # the output, and the input and the length in either order


def arrivals(function: Function) -> dict[Cursor, Arrival]:
    """No 64-bit length comes before the fourth word, so each is on the stack, aligned, and so is all that follows."""
    found = dict[Cursor, Arrival]()
    for at, (cursor, size) in enumerate(sizes(function, 4).items()):
        used = stacked_bytes(found.values())
        fits = size == 4 and at < len(op.ARGUMENTS)
        found[cursor] = Arrival(size, at) if fits else Arrival(size, None, used + -used % size)
    return found


class Stacked(NamedTuple):
    """The stack, once PUSHED and then the frame are on it."""

    frame_bytes: int
    depth: int
    length: int  # the register that holds nothing of use, and is loaded with the text's length before the push
    length_slot: int  # from the caller's stack pointer
    slots: dict[Cursor, int]

    @staticmethod
    def of(entry: Entry) -> Stacked:
        arrived, frame_bytes = arrivals(entry.function), entry.frame_bytes + entry.frame_bytes % 8
        depth, length = frame_bytes + 4 * len(PUSHED), 2 if entry.decrypts else 3
        slots = {cursor: depth + arrival.offset for cursor, arrival in arrived.items()}
        pushed = {arrival.unit: cursor for cursor, arrival in arrived.items()} | {length: roles.TEXT_LEFT}
        slots |= {pushed[unit]: frame_bytes + 4 * at for at, unit in enumerate(PUSHED[:-1])}
        return Stacked(frame_bytes, depth, length, arrived[roles.TEXT_LEFT].offset, slots)


def build_entry(entry: Entry) -> ThumbRoutine:
    frame_bytes, depth, length, length_slot, slots = Stacked.of(entry)
    code: list[Line] = [_load(length, length_slot)]
    refusal: list[Line] = []
    if entry.decrypts:
        label = Label(f".L{entry.function.symbol}_too_short")
        code.append(Instruction(op.short_immediate("sub", True), (length,), (length,), (entry.tag_bytes,)))
        code.append(Instruction(op.branch("lo", True), immediates=(Symbol(label.name),), note=roles.REFUSE))
        refusal = [label, Instruction(op.MVN_IMMEDIATE, (0,), (), (0,)), Instruction(op.RETURN, (), (LR,))]
    code += [accesses.push(PUSHED)._replace(note=roles.MAKE_FRAME), *move_stack(frame_bytes, down=True)]
    if not entry.decrypts:
        code.append(Instruction(op.short_immediate("add", True), (length,), (length,), (entry.tag_bytes,)))
    store = accesses.single(True, 4, 0, short=True)
    code.append(Instruction(op.SHORT_MOV_IMMEDIATE, (0,), (), (0,), roles.TELL_LENGTH))
    code += [Instruction(store, (), (1, length), (0,)), Instruction(store, (), (1, 0), (4,))]
    for call in entry.calls:
        code.append(Instruction(READ_SP, (0,), note=call.note))
        code += [_load(unit, slots[cursor]) for unit, cursor in enumerate(call.passed) if unit]
        code.append(Instruction(op.call(0), immediates=(Symbol(call.symbol),)))
    code += [_load(0, 0)._replace(note=roles.GIVE_VERDICT), *move_stack(depth - 4, down=False)]
    code += ending(entry.wipe.deeper(depth - 4), keeps_result=True) if entry.wipe else [accesses.pop((), True)]
    laid, alignment = lay_out(entry.function.symbol, [*code, *refusal], ())
    return ThumbRoutine(entry.function, laid, 0, depth, roles.ABOUT, alignment)


def _load(unit: int, offset: int) -> Instruction:
    near = accesses.frame_access(False, short=offset <= _SHORT_REACH)
    return Instruction(near if offset in accesses.OFFSETS else accesses.FAR_FRAME_LOAD, (unit,), (), (offset,))
