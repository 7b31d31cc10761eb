"""A whole assembly file: its text, its size, and calls into it on the built-in executor."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property

from lwcc.backends.devices.reserved import watch
from lwcc.backends.msp430 import instructions as isa
from lwcc.backends.msp430.entry import arrivals
from lwcc.compiler.codegen.arguments import hand_over, stacked_bytes
from lwcc.compiler.ir.calls import Buffer, Fault, Run
from lwcc.compiler.ir.limbs.form import Data, Space, tables
from lwcc.compiler.ir.machine.executor import Cpu, Program, Region
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Symbol
from lwcc.compiler.ir.machine.listing import Assembled, code_text, comment, data_text
from lwcc.compiler.ir.machine.padding import Padding
from lwcc.compiler.ir.mode.entry import is_entry

# The executor keeps code apart from data, so each can have all 64 KB.
_RETURN_ADDRESS, _CODE_START, _DATA_START = 2, 4, 0x200
_GAP = 16


class Msp430Unit:
    static_ram = 0  # flash is as fast as RAM, so no table is ever copied

    def __init__(self, routines: Sequence[Assembled], reserved: Collection[int] = ()) -> None:
        self._reserved = reserved
        self._routines = {routine.function.symbol: routine for routine in routines}

    @cached_property
    def _tables(self) -> list[Data]:
        """A table that was only read at constant indices is not needed."""
        code = (line for routine in self._routines.values() for line in routine.code if isinstance(line, Instruction))
        named = {word.name for instruction in code for word in instruction.immediates if isinstance(word, Symbol)}
        return [data for data in tables(r.function for r in self._routines.values()) if data.name in named]

    @property
    def code_bytes(self) -> int:
        return sum(routine.size for routine in self._routines.values()) + sum(map(_padded_size, self._tables))

    @property
    def padding(self) -> Padding:
        """Only data ends at an odd address."""
        return Padding(int(bool(self._tables)))

    def source(self, heading: Sequence[str], header_name: str) -> str:
        about = [f"For the MSP430, by the EABI; {header_name} declares the functions. Assemble with clang or gcc."]
        text = comment([*heading, *[""] * bool(heading), *about])
        for routine in self._routines.values():
            text += ["", *_routine_text(routine)]
        for data in self._tables:
            text += ["", *_table_text(data)]
        return "\n".join(text) + "\n"

    def call(self, symbol: str, arguments: Sequence[Buffer | int]) -> Run:
        function = self._routines[symbol].function
        bottom = _after(self._table_regions)
        arrived = list(arrivals(function).values())
        depth = stacked_bytes(arrived) + sum(routine.stack for routine in self._routines.values()) + _GAP
        cpu = Cpu(unit_bits=16, unit_count=16, stack=range(bottom, bottom + depth))
        cpu.regions += self._table_regions
        values = [a if isinstance(a, int) else cpu.place(a, _after(cpu.regions)) for a in arguments]
        if max(_after(cpu.regions), self._program.end) > isa.WORD_MASK:
            raise Fault(f"{symbol} and its buffers do not fit in 64 KB")
        hand_over(cpu, arrived, values)
        before, top = list(cpu.units), cpu.sp

        watch(cpu, self._reserved)
        cpu.cycles = isa.CALL_CYCLES
        cpu.push(2, _RETURN_ADDRESS)
        self._program.run(cpu, symbol, _RETURN_ADDRESS)

        changed = [f"r{unit}" for unit in isa.CALLEE_SAVED if cpu.units[unit] != before[unit]] + ["sp"] * (
            cpu.sp != top
        )
        if changed:
            raise Fault(f"{symbol} does not restore {', '.join(changed)}")
        returned = cpu.units[isa.ARGUMENTS[0]]
        if function.returns_argument and returned != values[0]:
            raise Fault(f"{symbol} does not return its argument")
        status = (returned ^ 0x8000) - 0x8000 if function.length_unit or is_entry(function) else None
        result = arguments[0] if function.returns_argument else status
        return Run(cpu.cycles, top - cpu.lowest_sp, result, cpu.residue())

    @cached_property
    def _table_regions(self) -> list[Region]:
        regions: list[Region] = []
        for data in self._tables:
            regions.append(Region(_after(regions), bytearray(data.content), Space.FLASH, writable=False))
        return regions

    @cached_property
    def _program(self) -> Program:
        code: list[Line] = []
        for symbol, routine in self._routines.items():
            code += [Label(symbol), *routine.code]
        starts = {data.name: region.start for data, region in zip(self._tables, self._table_regions, strict=True)}
        return Program(code, _CODE_START, starts)


def _after(regions: Sequence[Region]) -> int:
    """An aligned address a little above all of them."""
    return (max((region.start + len(region.content) for region in regions), default=_DATA_START) + _GAP) // 4 * 4


def _padded_size(data: Data) -> int:
    return len(data.content) + len(data.content) % 2


def _routine_text(routine: Assembled) -> list[str]:
    symbol = routine.function.symbol
    return [
        *comment([symbol, "", *routine.register_map]),
        f'    .section .text.{symbol},"ax",@progbits',
        "    .p2align 1",
        *[f"    .global {symbol}"] * routine.function.exported,
        f"    .type   {symbol},@function",
        f"{symbol}:",
        *code_text(routine.code, isa.spell),
        f"    .size   {symbol},.-{symbol}",
    ]


def _table_text(data: Data) -> list[str]:
    return [
        f'    .section .rodata.{data.name},"a",@progbits',
        "    .p2align 1",
        f"    .type   {data.name},@object",
        f"{data.name}:",
        *data_text(data),
        f"    .size   {data.name},.-{data.name}",
        *["    .p2align 1"] * (len(data.content) % 2),
    ]
