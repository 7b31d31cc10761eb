"""Loads and stores of one register, which must be aligned."""

from __future__ import annotations

from dataclasses import dataclass

from lwcc.compiler.ir.limbs.calls import Fault
from lwcc.compiler.ir.machine.executor import Cpu
from lwcc.compiler.ir.machine.form import Instruction, Opcode, RegisterClass

MASK = 0xFFFF_FFFF
CONSTANT_DATA = 0  # a region


@dataclass(frozen=True, eq=False)
class Access(Opcode):
    """At its first use plus its first immediate. A store's second use is the value."""

    width: int = 4


def load(cpu: Cpu, address: int, width: int) -> int:
    return cpu.load(_aligned(address, width), width)


def store(cpu: Cpu, address: int, width: int, value: int) -> None:
    cpu.store(_aligned(address, width), width, value)


def _aligned(address: int, width: int) -> int:
    if address % width:
        raise Fault(f"an access of {width} bytes at {address:#x}, which is not aligned")
    return address & MASK


def access(syntax: str, size: int, where: RegisterClass, stores: bool, width: int, region: int) -> Access:
    """Both cores take two cycles."""

    def storing(cpu: Cpu, base: int, value: int, offset: int) -> None:
        store(cpu, base + offset, width, value)

    def loading(cpu: Cpu, base: int, offset: int) -> int:
        return load(cpu, base + offset, width)

    defs, uses = ((), (where, where)) if stores else ((where,), (where,))
    return Access(
        syntax, storing if stores else loading, size, 2, defs, uses, width=width, stores=stores, region=region
    )


def slot_access(syntax: str, size: int, where: RegisterClass, stores: bool) -> Opcode:
    """A word at the stack pointer plus the immediate."""
    if stores:
        return Opcode(syntax, lambda cpu, value, offset: store(cpu, cpu.sp + offset, 4, value), size, 2, uses=(where,))
    return Opcode(syntax, lambda cpu, offset: load(cpu, cpu.sp + offset, 4), size, 2, defs=(where,))


def offset_of(instruction: Instruction) -> int:
    offset = instruction.immediates[0]
    assert isinstance(offset, int)
    return offset
