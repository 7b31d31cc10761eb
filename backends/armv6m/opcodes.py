"""The instructions that generated code uses, with the cycles of a Cortex-M0+.

Those that only compute are ARMv7-M's 16-bit ones. Nearly all set N and Z, but only a carry ever has to outlast another
instruction, so `movs` may count as a constant and be repeated anywhere.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from lwcc.backends.risc import accesses
from lwcc.backends.risc.accesses import Access
from lwcc.backends.thumb import accesses as wide
from lwcc.backends.thumb import opcodes as thumb
from lwcc.backends.thumb.opcodes import ANY, LOW, LR, PC, SP, register_name
from lwcc.compiler.ir.machine.executor import Cpu
from lwcc.compiler.ir.machine.form import Instruction, Opcode

SLOT_OFFSETS = range(0, 1024, 4)
_SUFFIXES = {1: "b", 2: "h", 4: ""}

MOVE, ADD_IN_PLACE, ROTATE = thumb.MOVE, thumb.SHORT_ADD, thumb.SHORT_ROR_BY
binary, immediate, shift = thumb.short_binary, thumb.short_immediate, thumb.short_shift
BYTE = replace(thumb.SHORT_MOV_IMMEDIATE, is_constant=True)
LITERAL = wide.SHORT_LITERAL  # layout pools its value, and adds the label as a second immediate
COMPARE = thumb.SHORT_COMPARE
COMPARE_REGISTERS = replace(COMPARE, syntax="cmp {u[0]}, {u[1]}", uses=(ANY, ANY))
ADD_SP = Opcode("add {d[0]}, sp", lambda cpu, a: a + cpu.sp, 2, 1, (LOW,), (LOW,), ((0, 0),))
SPILL = accesses.slot_access("str {u[0]}, [sp, #{i[0]}]", 2, LOW, stores=True)
RELOAD = accesses.slot_access("ldr {d[0]}, [sp, #{i[0]}]", 2, LOW, stores=False)


def unary(name: str) -> Opcode:
    return thumb.unary(name, True)


def offsets(width: int) -> range:
    return range(0, 32 * width, width)


@cache
def access(stores: bool, width: int, region: int) -> Access:
    first = f"str{_SUFFIXES[width]} {{u[1]}}" if stores else f"ldr{_SUFFIXES[width]} {{d[0]}}"
    return accesses.access(first + ", [{u[0]}, #{i[0]}]", 2, LOW, stores, width, region)


@cache
def indexed(width: int) -> Opcode:
    syntax = f"ldr{_SUFFIXES[width]} {{d[0]}}, [{{u[0]}}, {{u[1]}}]"
    return Opcode(syntax, lambda cpu, a, b: accesses.load(cpu, a + b, width), 2, 2, (LOW,), (LOW, LOW))


@cache
def multiple(stores: bool, count: int) -> Opcode:
    """It steps its base, which is its first use and its last def. Once allocated, the other registers must ascend."""
    return wide.multiple(stores, count, region=1, below=False, writeback=True, short=True)


def is_multiple(opcode: Opcode) -> bool:
    return isinstance(opcode, thumb.Thumb) and opcode.form is thumb.Form.LIST


def listed(instruction: Instruction) -> tuple[int, ...]:
    """The registers that such an instruction moves."""
    return instruction.uses[1:] or instruction.defs[:-1]


@cache
def branch(condition: str, far: bool = False) -> thumb.Thumb:
    """A far one may have to become a `bl`."""
    return replace(thumb.branch(condition, True), clobbers=(LR,) if far else ())


def _link(cpu: Cpu, *operands: int) -> None:
    cpu.target, cpu.units[LR] = operands[-1], cpu.following | 1


def _call(cpu: Cpu, *operands: int) -> None:
    thumb.pass_veneer(cpu)
    _link(cpu, *operands)


FAR_BRANCH = Opcode("bl {i[0]}", _link, 4, 3, clobbers=(LR,))  # within a section, where no veneer can come
BRANCH_AND_LINK = replace(FAR_BRANCH, meaning=_call, clobbers=(thumb.IP, LR))
RETURN = Opcode("bx lr", lambda cpu: setattr(cpu, "target", cpu.units[LR] ^ 1), 2, 2)


@cache
def call(arguments: int) -> Opcode:
    return replace(BRANCH_AND_LINK, uses=thumb.ARGUMENTS[:arguments], clobbers=(*thumb.CALLER_SAVED, LR))


def move_stack(down: bool) -> Opcode:
    return wide.move_stack(down, True)


push = wide.push


@cache
def pop(units: tuple[int, ...], returns: bool = False) -> Instruction:
    """If it returns, it pops the pc after the units."""

    def meaning(cpu: Cpu) -> None:
        for unit in units:
            cpu.units[unit] = cpu.pop(4)
        cpu.target = cpu.pop(4) ^ 1 if returns else None

    names = ", ".join(map(register_name, units + ((PC,) if returns else ())))
    return Instruction(Opcode(f"pop {{{{{names}}}}}", meaning, 2, 1 + len(units) + 3 * returns, clobbers=(SP, *units)))
