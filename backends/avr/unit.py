"""A whole source file: its text, its size as linked, and calls into it on the built-in executor."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from lwcc.backends.avr import opcodes as op
from lwcc.backends.avr.clang import relocated_branches
from lwcc.backends.avr.entry import arrivals
from lwcc.backends.avr.flash import SET_RAMPZ, Section, link_check, most_padding, near_section, with_far_tables
from lwcc.backends.avr.frame import IO_NAMES
from lwcc.backends.avr.part import Part
from lwcc.backends.avr.registers import CALLEE_SAVED, RESULT, ZERO, spell
from lwcc.backends.avr.routine import RCALL_REACH, AvrRoutine, laid_out
from lwcc.backends.avr.sharing import share
from lwcc.backends.devices.reserved import watch
from lwcc.compiler.codegen.arguments import hand_over, stacked_bytes
from lwcc.compiler.codegen.wiping import behind_entries
from lwcc.compiler.errors import InputError
from lwcc.compiler.ir.calls import Buffer, Fault, Run
from lwcc.compiler.ir.limbs.form import Data, Space, subroutines
from lwcc.compiler.ir.machine.executor import Program, Region
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Symbol
from lwcc.compiler.ir.machine.listing import code_text, comment, data_text
from lwcc.compiler.ir.machine.padding import Padding
from lwcc.compiler.ir.mode.entry import is_entry

_CALLER = 2  # the address that a call on the executor returns to
_FIRST_ADDRESS = 0x100
_STACK_TOP = 0xFF20  # near the bottom of a page, so that frames cross into the next


class AvrUnit:
    def __init__(self, routines: Sequence[AvrRoutine], part: Part) -> None:
        # The address of round keys has 16 bits, and one subroutine may read both them and tables.
        keys_in_flash = any(
            p.space is Space.FLASH for r in routines if not r.function.is_subroutine for p in r.function.parameters
        )
        far_tables = part.uses_elpm and not keys_in_flash
        near = sum(routine.size + SET_RAMPZ.size * far_tables for routine in routines) <= RCALL_REACH
        routines = behind_entries(share(routines, part) if near else routines)
        linked = _with_wrapping_jumps if not part.has_jmp else _with_near_calls if near else _with_far_calls
        self._routines, self._part = {routine.function.symbol: linked(routine) for routine in routines}, part
        self._alignments: dict[Data, int] = {}
        operands = (i for line in self._instructions() for i in line.immediates)
        named = {operand.name for operand in operands if isinstance(operand, Symbol)}
        for routine in routines:
            for data, aligned_to in routine.alignments.items():
                if data.name in named:
                    self._alignments[data] = max(aligned_to, self._alignments.get(data, 1))
        self._sections = [near_section(data, aligned_to) for data, aligned_to in self._alignments.items()]
        if far_tables:
            self._routines, self._sections = with_far_tables(self._routines, self._alignments)
        self._sections.sort(key=lambda section: -section.alignment)  # so that the linker pads only before the first

    @property
    def code_bytes(self) -> int:
        in_flash = self._table_bytes(Space.FLASH)
        return sum(routine.size for routine in self._routines.values()) + in_flash + in_flash % 2 + self.static_ram

    @property
    def padding(self) -> Padding:
        return most_padding(self._sections)

    @property
    def static_ram(self) -> int:
        return self._table_bytes(Space.RAM)

    def _table_bytes(self, space: Space) -> int:
        return sum(section.size for section in self._sections if section.space is space)

    def source(self, heading: Sequence[str], header_name: str) -> str:
        if self._part.has_short_sp and self._mentions("__SP_H__"):
            raise InputError(
                "this part's stack pointer has 8 bits, and the assembly needs 16 to make a frame or to clear the stack",
                hint="use --lang c; without a frame, --no-wipe does too",
            )
        text = comment([*heading, "", f"For avr-gcc or Clang. {header_name} declares the functions."])
        if ports := [f"{name} = {address:#x}" for name, address in IO_NAMES.items() if self._mentions(name)]:
            text += ["", *ports]
        syntaxes = {line.opcode.syntax for line in self._instructions()}
        text += relocated_branches({word for syntax in syntaxes for word in syntax.split()})
        for symbol, routine in self._routines.items():
            text += ["", *comment([symbol, *routine.register_map])]
            text += [f'    .section .text.{symbol},"ax",@progbits', "    .p2align 1"]
            text += [f"    .global {symbol}"] * routine.function.exported
            text += [f"    .type   {symbol}, @function", f"{symbol}:", *code_text(routine.code, spell)]
            text.append(f"    .size   {symbol}, . - {symbol}")
        for section in self._sections:
            text += _section_text(section)
        if self.static_ram:
            text += ["", "    /* the startup code that fills tables in RAM */", "    .global __do_copy_data"]
        return "\n".join([*text, *link_check(self._routines.values()), ""])

    def _mentions(self, name: str) -> bool:
        return any(name in line.opcode.syntax for line in self._instructions())

    def call(self, symbol: str, arguments: Sequence[Buffer | int]) -> Run:
        function = self._routines[symbol].function
        arrived = list(arrivals(function).values())
        depth = stacked_bytes(arrived) + sum(routine.stack for routine in self._routines.values())
        cpu = op.AvrCpu(range(_STACK_TOP - depth, _STACK_TOP), self._part.return_bytes)
        cpu.regions += self._tables.values()
        values = [cpu.place(a, _FIRST_ADDRESS + 0xE0) if isinstance(a, Buffer) else a for a in arguments]
        hand_over(cpu, arrived, values)
        cpu.units[ZERO] = 0
        before, top = list(cpu.units), cpu.sp
        watch(cpu, self._part.reserved)
        cpu.push_return(_CALLER)
        cpu.cycles = self._part.call_cycles
        self._program.run(cpu, symbol, _CALLER)

        changed = [f"r{unit}" for unit in (ZERO, *CALLEE_SAVED) if cpu.units[unit] != before[unit]]
        if changed := changed + ["SP"] * (cpu.sp != top):
            raise Fault(f"{symbol} changed {', '.join(changed)}")
        returned = int.from_bytes(cpu.units[RESULT : RESULT + 2], "little", signed=True)
        result: int | Buffer | None = returned if function.length_unit or is_entry(function) else None
        if function.returns_argument:
            if returned & 0xFFFF != values[0]:
                raise Fault(f"{symbol} did not return its argument")
            result = arguments[0]
        return Run(cpu.cycles, top - cpu.lowest_sp, result, cpu.residue())

    def _instructions(self) -> Iterator[Instruction]:
        return (line for line in self._code() if isinstance(line, Instruction))

    def _code(self) -> Iterator[Line]:
        for symbol, routine in self._routines.items():
            yield from (Label(symbol), *routine.code)

    @cached_property
    def _tables(self) -> dict[str, Region]:
        """Each at an odd multiple of its alignment, so that code which assumes more goes wrong."""
        regions, address = {}, _FIRST_ADDRESS
        for data, aligned_to in self._alignments.items():
            address = (address // aligned_to + 1 | 1) * aligned_to
            regions[data.name] = Region(address, bytearray(data.content), data.space, writable=False)
            address += len(data.content)
        return regions

    @cached_property
    def _program(self) -> Program:
        return Program(self._code(), _FIRST_ADDRESS, {name: region.start for name, region in self._tables.items()})


def _section_text(section: Section) -> list[str]:
    flags = "a" if section.space is Space.FLASH else "aw"
    text = [f'    .section {section.name},"{flags}",@progbits']
    for at, (data, aligned_to) in enumerate(section.tables.items()):
        alignment = aligned_to if at else section.alignment
        text += [f"    .balign {alignment}"] * (alignment > 1)
        text += [f"    .type   {data.name}, @object", f"{data.name}:", *data_text(data)]
        text.append(f"    .size   {data.name}, . - {data.name}")
    return ["", *text]


def _with_wrapping_jumps(routine: AvrRoutine) -> AvrRoutine:
    code = (
        line._replace(opcode=op.WRAPPING.get(line.opcode, line.opcode)) if isinstance(line, Instruction) else line
        for line in _with_near_calls(routine).code
    )
    return replace(routine, code=tuple(code))


def _with_far_calls(routine: AvrRoutine) -> AvrRoutine:
    """Its subroutines are called by rcall until the file turns out too large."""
    far = {Symbol(each.name) for each in subroutines(routine.function.body)}
    call = replace(op.CALL[0], clobbers=())
    code = (
        Instruction(call, immediates=line.immediates, note=line.note)
        if isinstance(line, Instruction) and not far.isdisjoint(line.immediates)
        else line
        for line in routine.code
    )
    return replace(routine, code=laid_out(code)) if far else routine


def _with_near_calls(routine: AvrRoutine) -> AvrRoutine:
    """The linker keeps one file's sections together, so in a small file every function is within reach of rcall."""
    calls = set(op.CALL)
    code = [
        line._replace(opcode=op.RCALL, uses=()) if isinstance(line, Instruction) and line.opcode in calls else line
        for line in routine.code
    ]
    return replace(routine, code=tuple(code))
