"""How repeated sequences become subroutines. `bl` leaves the stack alone, but needs `lr`.

Each is in a section of its own, so the linker may add a veneer to a call, and that may change r12 and the flags.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from lwcc.backends.armv7m.layout import lay_out, shortened
from lwcc.backends.thumb import opcodes as op
from lwcc.backends.thumb.accesses import FRAME_REGION, moved_registers
from lwcc.backends.thumb.opcodes import IP, LR, Form, Role, Thumb, thumb
from lwcc.compiler.codegen.blocks import frequencies
from lwcc.compiler.codegen.callees import Convention
from lwcc.compiler.codegen.outlining import Linkage
from lwcc.compiler.codegen.sharing import REPEATED, Sharing
from lwcc.compiler.ir.limbs.form import Function
from lwcc.compiler.ir.machine.form import Block, Instruction, Line, Opcode, lines
from lwcc.compiler.ir.machine.routine import MachineRoutine
from lwcc.compiler.ir.machine.timing import Timing


def _is_movable(opcode: Opcode) -> bool:
    return isinstance(opcode, Thumb) and opcode.role is not Role.BRANCH and not opcode.clobbers


# Both count as reading the flags, so that layout narrows nothing whose flags the other side might meet.
CALL = replace(op.call(0), clobbers=(IP, LR), reads_flags="nzcv", writes_flags="")
BACK = replace(op.RETURN, reads_flags="nzcv")
# The outliner only prices its return, so that one can carry the refills of both branches.
LINKAGE = Linkage(CALL, replace(BACK, cycles=BACK.cycles + 2), _is_movable, IP)
CONVENTION = Convention(
    call=replace(op.call(0), clobbers=(IP, LR)),
    copy=op.MOVE,
    cursor=1,
    limbs=(2, 3, 4, 5, 6, 7, 8, 9, 10),
    return_cycles=LINKAGE.back.cycles,
)
SPARE_LIMBS = (11,)


def is_encodable(instruction: Instruction) -> bool:
    """Lists must ascend, and the sequences for far frames borrow a fixed register."""
    opcode = thumb(instruction)
    if opcode.form is Form.LIST:
        listed = moved_registers(instruction, opcode)
        return list(listed) == sorted(listed)
    return not (opcode.role is Role.MULTIPLE and opcode.region == FRAME_REGION)


def counted(body: Block) -> tuple[list[Line], list[int]]:
    """The lines at their likely sizes, and how often each runs."""
    code = shortened(list(lines(body)))
    return code, frequencies(code, body)


def sharing(timing: Timing) -> Sharing:
    def subroutine(function: Function, code: Sequence[Line]) -> MachineRoutine:
        return replace(lay_out(function, [*code[:-1], Instruction(BACK, (), (LR,))], timing), register_map=(REPEATED,))

    return Sharing(LINKAGE, subroutine, is_encodable)
