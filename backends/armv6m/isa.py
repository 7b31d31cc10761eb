"""ARMv6-M, as the passes in `backends/risc` see it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from lwcc.backends.armv6m import opcodes as op
from lwcc.backends.armv6m.addressing import addressings, in_ascending_lists
from lwcc.backends.armv6m.architecture import ARMV6M
from lwcc.backends.armv6m.entry import entry_code
from lwcc.backends.armv6m.frame import frame
from lwcc.backends.armv6m.homes import find_homes
from lwcc.backends.armv6m.layout import lay_out, with_far_branches
from lwcc.backends.armv6m.machine import LowRegisters
from lwcc.backends.armv6m.peephole import polish
from lwcc.backends.armv6m.prices import price
from lwcc.backends.armv6m.selection import WIDENINGS, Armv6mSelector
from lwcc.backends.armv6m.wiping import Armv6mWiper
from lwcc.backends.armv7m.entry import arrivals
from lwcc.backends.risc.isa import Abi, Frame, Isa, Placed, RiscRoutine
from lwcc.backends.thumb.opcodes import CALLEE_SAVED, CALLER_SAVED, IP, LR, register_name
from lwcc.compiler.circuits.circuit import GateModel
from lwcc.compiler.codegen.arguments import Arrival
from lwcc.compiler.codegen.blocks import BasicBlock
from lwcc.compiler.codegen.callees import Callees, Convention
from lwcc.compiler.codegen.outlining import Linkage
from lwcc.compiler.codegen.regalloc.allocate import allocate
from lwcc.compiler.codegen.style import Rates, Style
from lwcc.compiler.ir.limbs.form import Function, Kind, Step
from lwcc.compiler.ir.machine.form import Instruction, Line, Selected
from lwcc.compiler.ir.machine.timing import Timing
from lwcc.compiler.ir.mode.entry import Entry
from lwcc.compiler.target import Device, Price, Traits

_KINDS = frozenset({Kind.ANDN, Kind.MUL, Kind.ROTR_BY, Kind.SWAP_BYTES, Kind.EXTRACT, Kind.INVOKE})
_CURSOR = 1
_WORTH_OF_HIGH_REGISTERS = 2  # all together, in low ones
_SAVING = {IP: Price(0, 0), LR: Price(2, 0)} | dict.fromkeys(range(8, 12), Price(4.5, 5))


class Armv6m(Isa):
    abi = Abi(
        "ARMv6-M, by the AAPCS",
        tuple(map(register_name, range(16))),
        arguments=CALLER_SAVED[:4],
        scratch=CALLER_SAVED,
        preserved=CALLEE_SAVED,
        link=LR,
        preamble=(".syntax unified", ".thumb"),
        code_bit=1,
    )
    timing = Timing(call=op.BRANCH_AND_LINK.cycles, taken_branch=1, spill=1.3)
    linkage = Linkage(op.BRANCH_AND_LINK, op.RETURN, lambda opcode: not (opcode.clobbers or opcode.reach), IP)
    mask_prices = (1.5, 0.5)

    def __init__(self, device: Device) -> None:
        self.device, self.reserved = device, ARMV6M.reserved_units(device)
        self._low = [unit for unit in range(8) if unit not in self.reserved]
        self._high = [unit for unit in _SAVING if unit not in self.reserved]
        self.working_registers, self.holding_registers = len(self._low), len(self._low) + len(self._high)
        gates = GateModel(two_operand=True, and_not=True)
        self.traits = Traits(32, len(self._low) + _WORTH_OF_HIGH_REGISTERS, _KINDS, gates)
        places = tuple(unit for unit in self._low if unit != _CURSOR)[-self.traits.limbs_in_a_call :]
        self.convention = Convention(op.BRANCH_AND_LINK, op.MOVE, _CURSOR, places, op.RETURN.cycles)
        self.wiper = Armv6mWiper(self)

    def price(self, step: Step) -> Price:
        return price(step)

    def needs_register(self, mask: int) -> bool:
        return mask not in WIDENINGS

    def selector(self, function: Function, callees: Callees[Any], style: Style) -> Armv6mSelector:
        return Armv6mSelector(function, callees, style)

    def addressed(self, block: BasicBlock, aligned: Collection[int]) -> Iterator[list[Instruction]]:
        return addressings(block, aligned, len(self._low))

    def allocate(self, selected: Selected, is_subroutine: bool, rates: Rates) -> Placed:
        units = self.convention.callee_order(self._low) if is_subroutine else self._low
        body, departures = allocate(selected, LowRegisters(units, is_subroutine)).body, [*selected.departures.values()]
        prices = {
            unit: _SAVING[unit].cycles + _SAVING[unit].size * rates.code_byte + 4 * rates.stack_byte * (unit != IP)
            for unit in self._high
            if not (unit == LR and rates.size_first)  # which calls to shared code need
        }
        spare = () if is_subroutine else self.abi.arguments
        code, frame_bytes = find_homes(with_far_branches(body), departures, prices, rates, spare)
        cut = (
            in_ascending_lists(line) if _is_list(line) and isinstance(line, Instruction) else [line] for line in code
        )
        return Placed(polish([line for part in cut for line in part], departures), frame_bytes)

    def frame(self, function: Function, saved: Collection[int], frame_bytes: int) -> Frame:
        return frame(function, saved, frame_bytes)

    def arrivals(self, function: Function) -> list[Arrival]:
        return list(arrivals(function).values())

    def entry(self, entry: Entry) -> Placed:
        return entry_code(entry)

    def lay_out(self, function: Function, code: Sequence[Line]) -> RiscRoutine:
        laid, alignment = lay_out(function.symbol, code)
        return replace(RiscRoutine(function, tuple(laid), 0, 0), alignment=alignment)

    def is_encodable(self, instruction: Instruction) -> bool:
        return not _is_list(instruction) or len(list(in_ascending_lists(instruction))) == 1


def _is_list(line: Line) -> bool:
    return isinstance(line, Instruction) and op.is_multiple(line.opcode)
