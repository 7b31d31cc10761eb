"""How repeated sequences become subroutines. `call` and `ret` keep the flags, and reach all of memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from lwcc.backends.msp430 import instructions as isa
from lwcc.backends.msp430.instructions import Form, Mode, Place
from lwcc.compiler.codegen.callees import Convention
from lwcc.compiler.codegen.outlining import Linkage
from lwcc.compiler.codegen.sharing import REPEATED, Sharing
from lwcc.compiler.ir.limbs.form import Function
from lwcc.compiler.ir.machine.form import Instruction, Line, Opcode
from lwcc.compiler.ir.machine.routine import MachineRoutine

RETURN_BYTES = 2
_STATUS_REGISTER = 2


def _is_movable(opcode: Opcode) -> bool:
    return isinstance(opcode, Form) or opcode in (isa.CLEAR_CARRY, isa.SPREAD_BORROW, isa.UNDEFINED)


def _subroutine(function: Function, code: Sequence[Line]) -> MachineRoutine:
    return MachineRoutine(function, tuple(map(_past_return_address, code)), 0, 0, (REPEATED,))


def _past_return_address(line: Line) -> Line:
    """The caller's slots are a word further from the stack pointer."""

    def moved(place: Place) -> Place:
        if place.mode is Mode.TOP:
            return Place(Mode.SLOT, value=RETURN_BYTES)
        if place.mode is Mode.SLOT and isinstance(place.value, int):
            return place._replace(value=place.value + RETURN_BYTES)
        return place

    if not isinstance(line, Instruction) or not isinstance(line.opcode, Form):
        return line
    operation = isa.decode(line)
    return operation._replace(source=moved(operation.source), destination=moved(operation.destination)).encode()


CONVENTION = Convention(
    call=replace(isa.CALL_SUBROUTINE, clobbers=(_STATUS_REGISTER,), writes_flags="cz"),
    copy=isa.move(isa.held(0), 0).opcode,
    cursor=13,
    limbs=(15, 14, 11, 10, 9, 8, 7, 6),
    return_cycles=isa.RETURN.cycles,
)
SPARE_LIMBS = (5, 4)
SHARING = Sharing(Linkage(isa.CALL_SUBROUTINE, isa.RETURN, _is_movable), _subroutine)
