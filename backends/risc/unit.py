"""A whole assembly file for either machine."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from lwcc.backends.risc.accesses import MASK
from lwcc.backends.risc.isa import Isa, RiscRoutine
from lwcc.compiler.codegen.arguments import hand_over, stacked_bytes
from lwcc.compiler.ir.calls import Buffer, Fault, Run
from lwcc.compiler.ir.limbs.form import Data, steps
from lwcc.compiler.ir.machine.executor import Cpu, Program, Region
from lwcc.compiler.ir.machine.form import Instruction, Label, Symbol
from lwcc.compiler.ir.machine.listing import code_text, comment, data_text
from lwcc.compiler.ir.machine.padding import Padding, Piece, extent, most_flash
from lwcc.compiler.ir.mode.entry import is_entry

_CALLER, _CODE, _TABLES, _STACK_TOP, _BUFFERS = 0x100, 0x200, 0x1000_0000, 0x2800_0000, 0x3000_0000
_APART = 1 << 24  # buffers start at such steps, so that no stray access lands in another
_SPARE_STACK = 16


class RiscUnit:
    static_ram = 0  # neither core reads RAM faster than flash

    def __init__(self, isa: Isa, routines: Sequence[RiscRoutine]) -> None:
        self._isa = isa
        self._routines = sorted(routines, key=lambda routine: -routine.alignment)
        self._tables = sorted(_alignments(routines).items(), key=lambda table: -table[1])

    @property
    def code_bytes(self) -> int:
        return sum(routine.size for routine in self._routines) + extent(self._table_pieces)

    @property
    def padding(self) -> Padding:
        routines = [(routine.size, routine.alignment) for routine in self._routines]
        return Padding(most_flash(routines, self._table_pieces, word=4) - self.code_bytes)

    @property
    def _table_pieces(self) -> list[Piece]:
        return [(len(data.content), alignment) for data, alignment in self._tables]

    def source(self, heading: Sequence[str], header_name: str) -> str:
        abi = self._isa.abi
        about = f"For {abi.title}; {header_name} declares the functions. Assemble with gcc or clang."
        text = [*comment([*heading, "", about] if heading else [about]), "", *(f"    {each}" for each in abi.preamble)]
        for routine in self._routines:
            function, code = routine.function, code_text(routine.code, lambda unit, _: abi.names[unit])
            text += ["", *comment([function.symbol, "", *routine.register_map])]
            text += _section(function.symbol, True, routine.alignment, function.exported, code)
        for data, alignment in self._tables:
            text += ["", *_section(data.name, False, alignment, False, data_text(data))]
        return "\n".join(text).replace(", #0]", "]") + "\n"

    def call(self, symbol: str, arguments: Sequence[Buffer | int]) -> Run:
        abi = self._isa.abi
        function = next(routine.function for routine in self._routines if routine.function.symbol == symbol)
        arrivals = self._isa.arrivals(function)
        room = _SPARE_STACK + stacked_bytes(arrivals) + sum(routine.stack for routine in self._routines)
        cpu = Cpu(32, len(abi.names), range(_STACK_TOP - room, _STACK_TOP))
        cpu.regions += self._mapped_tables
        values = [
            cpu.place(given, _BUFFERS + _APART * place) if isinstance(given, Buffer) else given & MASK
            for place, given in enumerate(arguments)
        ]
        hand_over(cpu, arrivals, values)
        cpu.units[abi.link], cpu.cycles = _CALLER | abi.code_bit, self._isa.timing.call
        kept, top = {unit: cpu.units[unit] for unit in abi.preserved}, cpu.sp

        self._program.run(cpu, symbol, _CALLER)

        lost = [abi.names[unit] for unit, value in kept.items() if cpu.units[unit] != value]
        if lost := lost + ["sp"] * (cpu.sp != top):
            raise Fault(f"{symbol} does not restore {', '.join(lost)}")
        returned = cpu.units[abi.arguments[0]]
        result: Buffer | int | None = None
        if function.length_unit or is_entry(function):
            result = returned - (returned >> 31 << 32)
        elif function.returns_argument and returned == values[0]:
            result = arguments[0]
        return Run(cpu.cycles, top - cpu.lowest_sp, result, cpu.residue())

    @cached_property
    def _mapped_tables(self) -> list[Region]:
        regions, start = [], _TABLES
        for data, alignment in self._tables:
            regions.append(Region(start + alignment, bytearray(data.content), data.space, writable=False))
            start += (len(data.content) // 16 + 2) * 16
        return regions

    @cached_property
    def _program(self) -> Program:
        code = [line for routine in self._routines for line in (Label(routine.function.symbol), *routine.code)]
        for line in code:
            if isinstance(line, Instruction) and self._isa.reserved & {*line.defs, *line.opcode.clobbers}:
                raise Fault(f"`{line.opcode.syntax}` writes a reserved register")
        starts = {data.name: region.start for (data, _), region in zip(self._tables, self._mapped_tables, strict=True)}
        return Program(code, _CODE, starts, self._isa.timing)


def _alignments(routines: Sequence[RiscRoutine]) -> dict[Data, int]:
    """For each table that the code names, its widest access."""
    lines = (line for routine in routines for line in routine.code if isinstance(line, Instruction))
    named = {value.name for line in lines for value in line.immediates if isinstance(value, Symbol)}
    widest: dict[Data, int] = {}
    for routine in routines:
        for step in steps(routine.function.body):
            if (data := step.data) and data.name in named:
                width = min(4, step.cursor.alignment) if step.cursor else step.size
                widest[data] = max(width, widest.get(data, data.element_bytes))
    return widest


def _section(name: str, is_code: bool, alignment: int, exported: bool, content: Sequence[str]) -> Iterator[str]:
    section, flags, kind = ("text", "ax", "function") if is_code else ("rodata", "a", "object")
    yield from (f'    .section .{section}.{name},"{flags}",%progbits', f"    .balign {alignment}")
    yield from [f"    .global {name}"] * exported
    yield from (f"    .type   {name},%{kind}", f"{name}:", *content, f"    .size   {name},.-{name}")
