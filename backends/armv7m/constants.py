"""The cheapest ways to load a constant, and to add one."""

from __future__ import annotations

from functools import lru_cache

from lwcc.backends.thumb import opcodes as op
from lwcc.backends.thumb.accesses import LITERAL
from lwcc.backends.thumb.opcodes import MASK, Thumb, is_modified_immediate
from lwcc.compiler.ir.machine.form import Instruction, Register


def loader(value: int) -> tuple[Thumb, int]:
    """The opcode that loads the value, and its immediate."""
    if is_modified_immediate(value):
        return op.MOV_IMMEDIATE, value
    if is_modified_immediate(value ^ MASK):
        return op.MVN_IMMEDIATE, value ^ MASK
    return op.MOVW if value <= 0xFFFF else LITERAL, value


def adder(value: int) -> tuple[Thumb, int] | None:
    """The one instruction that adds the value modulo 2^32, and its immediate."""
    value, negated = value & MASK, -value & MASK
    if is_modified_immediate(value) and not negated < 256:
        return op.binary_immediate("add"), value
    if is_modified_immediate(negated):
        return op.binary_immediate("sub"), negated
    if min(value, negated) < 4096:
        return (op.ADDW, value) if value < 4096 else (op.SUBW, negated)
    return None


def add_offset(to: Register, source: Register, offset: int, note: str = "") -> list[Instruction]:
    """Add an offset of any size without another register or the flags."""
    if not offset:
        return [Instruction(op.MOVE, (to,), (source,), (), note)] * (to != source)
    code = []
    while offset:
        low_bits = 0 if adder(offset) else abs(offset).bit_length() - 8
        part = abs(offset) >> low_bits << low_bits
        part = part if offset > 0 else -part
        found = adder(part)
        assert found is not None
        code.append(Instruction(found[0], (to,), (source,), (found[1],), note))
        source, offset = to, offset - part
    return code


@lru_cache(maxsize=4096)
def two_immediates(value: int) -> tuple[int, int] | None:
    """Two modified immediates without a common bit that make up the value."""
    lowest = value & -value
    first = value & (lowest << 8) - 1
    return (first, value ^ first) if is_modified_immediate(value ^ first) else None


def field(mask: int) -> tuple[int, int] | None:
    """The lowest bit and the width of a mask's only run of ones."""
    lowest = mask & -mask
    return (lowest.bit_length() - 1, mask.bit_count()) if mask and not mask & mask + lowest else None


def bitwise_immediate(name: str, value: int) -> tuple[Thumb, tuple[int, ...]] | None:
    """The one instruction that does `and`, `orr` or `eor` with the value, and its immediates."""
    if name == "and" and value in (0xFF, 0xFFFF):
        return op.unary("uxtb" if value == 0xFF else "uxth"), ()
    if name == "eor" and value == MASK:
        return op.unary("mvn"), ()
    if is_modified_immediate(value):
        return op.binary_immediate(name), (value,)
    if name != "eor" and is_modified_immediate(value ^ MASK):
        return op.binary_immediate("bic" if name == "and" else "orn"), (value ^ MASK,)
    if name == "and" and not value & value + 1:
        return op.UBFX, (0, value.bit_count())
    cleared = field(value ^ MASK) if name == "and" else None
    return (op.BFC, cleared) if cleared else None
