"""A whole assembly file: its text, its size, and calls into it on the built-in executor."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property

from lwcc.backends.armv7m.cortex_m3 import CORTEX_M3
from lwcc.backends.armv7m.entry import arrivals
from lwcc.backends.armv7m.routine import ThumbRoutine
from lwcc.backends.devices.reserved import watch
from lwcc.backends.thumb.opcodes import CALLEE_SAVED, LR, MASK, register_name
from lwcc.compiler.codegen.arguments import hand_over, stacked_bytes
from lwcc.compiler.ir.calls import Buffer, Fault, Run
from lwcc.compiler.ir.limbs.form import Data, steps
from lwcc.compiler.ir.machine.executor import Cpu, Program, Region
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Symbol
from lwcc.compiler.ir.machine.listing import code_text, comment, data_text
from lwcc.compiler.ir.machine.padding import Padding, Piece, extent, most_flash
from lwcc.compiler.ir.mode.entry import is_entry

_RETURN_ADDRESS, _CODE_START = 0x100, 0x200
_TABLES_START, _STACK_START, _BUFFERS_START = 0x1000_0000, 0x2000_0000, 0x3000_0000
_GAP = 16


class ThumbUnit:
    static_ram = 0  # flash has no wait states, so no table is ever copied

    def __init__(self, routines: Sequence[ThumbRoutine], reserved: Collection[int] = ()) -> None:
        self._reserved = reserved
        # The most strictly aligned come first, which leaves the linker least to pad.
        self._routines = {r.function.symbol: r for r in sorted(routines, key=lambda routine: -routine.alignment)}
        code = (line for routine in routines for line in routine.code if isinstance(line, Instruction))
        named = {i.name for line in code for i in line.immediates if isinstance(i, Symbol)}
        alignments: dict[Data, int] = {}
        for step in (step for routine in routines for step in steps(routine.function.body)):
            if step.data and step.data.name in named:
                access = step.cursor.alignment if step.cursor else step.size
                alignments[step.data] = min(4, max(alignments.get(step.data, step.data.element_bytes), access))
        self._tables = sorted(alignments.items(), key=lambda table: -table[1])

    @property
    def code_bytes(self) -> int:
        return sum(routine.size for routine in self._routines.values()) + extent(self._table_pieces)

    @property
    def padding(self) -> Padding:
        routines = [(routine.size, routine.alignment) for routine in self._routines.values()]
        return Padding(most_flash(routines, self._table_pieces, word=4) - self.code_bytes)

    @property
    def _table_pieces(self) -> list[Piece]:
        return [(len(data.content), alignment) for data, alignment in self._tables]

    def source(self, heading: Sequence[str], header_name: str) -> str:
        about = f"For ARMv7-M, by the AAPCS; {header_name} declares the functions. Assemble with gcc or clang."
        text = [*comment([*heading, *[""] * bool(heading), about]), "", "    .syntax unified", "    .thumb"]
        for routine in self._routines.values():
            text += ["", *_routine_text(routine)]
        for data, alignment in self._tables:
            text += ["", *_table_text(data, alignment)]
        return "\n".join(text) + "\n"

    def call(self, symbol: str, arguments: Sequence[Buffer | int]) -> Run:
        function = self._routines[symbol].function
        arrived = list(arrivals(function).values())
        depth = stacked_bytes(arrived) + sum(routine.stack for routine in self._routines.values()) + _GAP
        cpu = Cpu(unit_bits=32, unit_count=16, stack=range(_STACK_START, _STACK_START + depth))
        cpu.regions += self._table_regions
        values = [
            argument & MASK if isinstance(argument, int) else cpu.place(argument, _after(cpu.regions, _BUFFERS_START))
            for argument in arguments
        ]
        hand_over(cpu, arrived, values)
        cpu.units[LR], cpu.cycles = _RETURN_ADDRESS | 1, CORTEX_M3.call
        before, top = list(cpu.units), cpu.sp

        watch(cpu, self._reserved)
        self._program.run(cpu, symbol, _RETURN_ADDRESS)

        changed = [register_name(unit) for unit in CALLEE_SAVED if cpu.units[unit] != before[unit]]
        if changed or cpu.sp != top:
            raise Fault(f"{symbol} does not restore {', '.join(changed) or 'sp'}")
        if function.returns_argument and cpu.units[0] != values[0]:
            raise Fault(f"{symbol} does not return its argument")
        status = (cpu.units[0] ^ 1 << 31) - (1 << 31) if function.length_unit or is_entry(function) else None
        result = arguments[0] if function.returns_argument else status
        return Run(cpu.cycles, top - cpu.lowest_sp, result, cpu.residue())

    @cached_property
    def _table_regions(self) -> list[Region]:
        regions: list[Region] = []
        for data, _ in self._tables:
            regions.append(Region(_after(regions, _TABLES_START), bytearray(data.content), data.space, writable=False))
        return regions

    @cached_property
    def _program(self) -> Program:
        code: list[Line] = []
        for symbol, routine in self._routines.items():
            code += [Label(symbol), *routine.code]
        starts = {data.name: region.start for (data, _), region in zip(self._tables, self._table_regions, strict=True)}
        return Program(code, _CODE_START, starts, CORTEX_M3)


def _after(regions: Sequence[Region], lowest: int) -> int:
    """An aligned address a little above all of them."""
    return (max([lowest, *(region.start + len(region.content) for region in regions)]) + _GAP) // 4 * 4


def _routine_text(routine: ThumbRoutine) -> list[str]:
    symbol = routine.function.symbol
    return [
        *comment([symbol, "", *routine.register_map]),
        f'    .section .text.{symbol},"ax",%progbits',
        f"    .balign {routine.alignment}",
        *[f"    .global {symbol}"] * routine.function.exported,
        f"    .type   {symbol},%function",
        f"{symbol}:",
        *(line.replace(", #0]", "]") for line in code_text(routine.code, register_name)),
        f"    .size   {symbol},.-{symbol}",
    ]


def _table_text(data: Data, alignment: int) -> list[str]:
    return [
        f'    .section .rodata.{data.name},"a",%progbits',
        f"    .balign {alignment}",
        f"    .type   {data.name},%object",
        f"{data.name}:",
        *data_text(data),
        f"    .size   {data.name},.-{data.name}",
    ]
