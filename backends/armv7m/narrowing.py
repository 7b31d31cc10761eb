"""The 16-bit encodings. Most need low registers and set the flags, so they serve only where the flags are dead."""

from __future__ import annotations

from lwcc.backends.thumb import accesses
from lwcc.backends.thumb import opcodes as op
from lwcc.backends.thumb.opcodes import Form, Thumb, number, thumb
from lwcc.compiler.ir.machine.form import Instruction

_IN_PLACE = ("and", "orr", "eor", "bic", "adc", "sbc", "mul")


def narrow(instruction: Instruction, flags_live: bool = False) -> Instruction:
    """The shortest form of an allocated instruction. Branches and literals are left to the layout."""
    opcode, defs, uses = thumb(instruction), instruction.defs, instruction.uses
    if opcode.size != 4:
        return instruction
    if opcode.form is Form.OFFSET and number(instruction) < 0:
        return instruction._replace(opcode=accesses.with_negative_offset(opcode))
    if opcode.commutes and defs[0] == uses[1]:
        uses = uses[::-1]
    short = _short_opcode(instruction, opcode, uses) if max(defs + uses, default=8) < 8 else None
    if short and short.writes_flags and flags_live and not opcode.writes_flags:
        short = None
    if short is None and opcode is op.binary("add") and defs[0] == uses[0]:
        short = op.SHORT_ADD
    return Instruction(short, defs, uses, instruction.immediates, instruction.note) if short else instruction


def _short_opcode(instruction: Instruction, opcode: Thumb, uses: tuple[int, ...]) -> Thumb | None:
    name, in_place = opcode.name, instruction.defs[:1] == uses[:1]
    match opcode.form:
        case Form.REGISTERS if opcode.shift:
            return op.short_shift(opcode.shift) if name == "mov" and opcode.shift != "ror" else None
        case Form.REGISTERS if len(uses) == 1:
            return op.unary(name, True)
        case Form.REGISTERS if name in ("add", "sub") or (name in _IN_PLACE and in_place):
            return op.short_binary(name)
        case Form.IMMEDIATE if name in ("add", "sub") and number(instruction) < (256 if in_place else 8):
            return op.short_immediate(name, in_place)
        case Form.IMMEDIATE if name == "rsb" and number(instruction) == 0:
            return op.short_immediate(name, False)
        case Form.IMMEDIATE if name == "mov" and number(instruction) < 256:
            return op.SHORT_MOV_IMMEDIATE
        case Form.OFFSET if number(instruction) in range(0, 32 * opcode.width, opcode.width):
            return accesses.single(opcode.stores, opcode.width, opcode.region, short=True)
        case Form.FRAME if number(instruction) < 1024:
            return accesses.frame_access(opcode.stores, True)
        case Form.INDEXED if not opcode.shift:
            return accesses.indexed(opcode.width, False, True)
        case Form.LIST if name in ("ldm", "stm") and (opcode.writeback or uses[0] in instruction.defs):
            count = len(accesses.moved_registers(instruction, opcode))
            return accesses.multiple(opcode.stores, count, opcode.region, False, opcode.writeback, True)
    if opcode is op.COMPARE and number(instruction) < 256:
        return op.SHORT_COMPARE
    return op.SHORT_ROR_BY if opcode is op.ROR_BY and in_place else None
