"""RV32, as the passes in `backends/risc` see it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from lwcc.backends.risc.isa import Abi, Frame, Isa, Placed, RiscRoutine
from lwcc.backends.rv32 import layout, prices
from lwcc.backends.rv32 import opcodes as op
from lwcc.backends.rv32.architecture import RV32
from lwcc.backends.rv32.entry import arrivals, entry_code
from lwcc.backends.rv32.frame import frame
from lwcc.backends.rv32.machine import RegisterFile
from lwcc.backends.rv32.registers import ARGUMENTS, CALLEE_SAVED, CALLER_SAVED, NAMES, POPULAR, RA, T0
from lwcc.backends.rv32.selection import Rv32Selector
from lwcc.backends.rv32.wiping import Rv32Wiper
from lwcc.compiler.circuits.circuit import GateModel
from lwcc.compiler.codegen.arguments import Arrival
from lwcc.compiler.codegen.callees import Callees, Convention
from lwcc.compiler.codegen.outlining import Linkage
from lwcc.compiler.codegen.regalloc.allocate import allocate
from lwcc.compiler.codegen.style import Rates, Style
from lwcc.compiler.ir.limbs.form import Function, Kind, Step
from lwcc.compiler.ir.machine.form import Instruction, Line, Selected, lines
from lwcc.compiler.ir.machine.timing import Timing
from lwcc.compiler.ir.mode.entry import Entry
from lwcc.compiler.target import Device, Price, Traits

_KINDS = {"m": (Kind.MUL, Kind.MUL_WIDE), "zbb": (Kind.ANDN, Kind.ORN, Kind.SWAP_BYTES)}


class Rv32(Isa):
    abi = Abi("RV32, by the ILP32 ABI", NAMES, ARGUMENTS, CALLER_SAVED, CALLEE_SAVED, RA, (".option norelax",))
    timing = Timing(call=2, taken_branch=2, spill=2)
    # t0 is the ABI's second link register, so a function that only calls shared code need not save ra.
    linkage = Linkage(
        op.jump_and_link(T0), layout.short_form(op.RETURN_BY_T0), lambda opcode: not (opcode.clobbers or opcode.reach)
    )
    mask_prices = (0.2,)
    joins_loads = True

    def __init__(self, device: Device) -> None:
        self.device, self.reserved = device, RV32.reserved_units(device)
        self._compresses, self._has_zbb = "c" in device.features, "zbb" in device.features
        self._units = [unit for unit in (*CALLER_SAVED, *CALLEE_SAVED, RA) if unit not in self.reserved]
        self.working_registers = self.holding_registers = len(self._units)
        kinds = [Kind.ROTR_BY, Kind.INVOKE, *(kind for name in device.features for kind in _KINDS.get(name, ()))]
        gates = GateModel(two_operand=False, and_not=self._has_zbb, or_not=self._has_zbb)
        self.traits = Traits(32, len(self._units) - 1, frozenset(kinds), gates)
        cursor = ARGUMENTS[1]
        places = [unit for unit in self._units if unit not in (cursor, T0, RA)][: self.traits.limbs_in_a_call]
        call = replace(op.jump_and_link(RA), clobbers=(RA, T0))
        self.convention = Convention(call, op.MOVE, cursor, tuple(places), op.RETURN.cycles)
        self.wiper = Rv32Wiper(self)

    def price(self, step: Step) -> Price | None:
        return prices.price(step, self._has_zbb)

    def needs_register(self, mask: int) -> bool:
        return prices.needs_register(mask, Kind.AND, self._has_zbb)

    def selector(self, function: Function, callees: Callees[Any], style: Style) -> Rv32Selector:
        return Rv32Selector(function, callees, style, self._has_zbb, self.reserved)

    def allocate(self, selected: Selected, is_subroutine: bool, rates: Rates) -> Placed:
        units, saved = self._units, (RA, *CALLEE_SAVED)
        if is_subroutine:  # its callers save what it writes, so it keeps to scratch registers while they last
            ordered = sorted(self.convention.callee_order(units), key=lambda unit: (unit in saved, unit not in POPULAR))
            units = [unit for unit in ordered if unit != RA]
        without_t0 = RegisterFile([unit for unit in units if unit != T0], saved)
        allocation = allocate(selected, without_t0 if rates.size_first else RegisterFile(units, saved))
        if allocation.frame_bytes > op.IMMEDIATES.stop and not rates.size_first:
            allocation = allocate(selected, without_t0)
        return Placed(layout.sized(lines(allocation.body), self._compresses), allocation.frame_bytes)

    def frame(self, function: Function, saved: Collection[int], frame_bytes: int) -> Frame:
        return frame(function, saved, frame_bytes)

    def arrivals(self, function: Function) -> list[Arrival]:
        return list(arrivals(function).values())

    def entry(self, entry: Entry) -> Placed:
        return entry_code(entry, self.reserved)

    def lay_out(self, function: Function, code: Sequence[Line]) -> RiscRoutine:
        laid = layout.lay_out(code, self._compresses)
        return RiscRoutine(function, tuple(laid), 0, 0, alignment=2 if self._compresses else 4)

    def is_encodable(self, instruction: Instruction) -> bool:
        return not self._compresses or layout.shortest(instruction).opcode.size <= instruction.opcode.size
