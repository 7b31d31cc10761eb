"""The MSP430 as the compiler sees it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from lwcc.backends.devices.reserved import narrowed, without
from lwcc.backends.msp430 import instructions as isa
from lwcc.backends.msp430 import prices, routine
from lwcc.backends.msp430.architecture import MSP430
from lwcc.backends.msp430.entry import build_entry
from lwcc.backends.msp430.sharing import CONVENTION, SHARING, SPARE_LIMBS
from lwcc.backends.msp430.unit import Msp430Unit
from lwcc.backends.msp430.wiping import Msp430Wiper
from lwcc.compiler.circuits.circuit import GateModel
from lwcc.compiler.codegen.callees import Callees
from lwcc.compiler.codegen.sharing import Sharer
from lwcc.compiler.codegen.wiping import behind_entries
from lwcc.compiler.ir.limbs.form import Function, Kind, Step
from lwcc.compiler.ir.mode.entry import Entry
from lwcc.compiler.target import Device, Price, Routine, Traits

_REGISTERS = len(isa.GENERAL.units)
_TRAITS = Traits(
    limb_bits=16,
    registers=_REGISTERS,
    optional_kinds=frozenset({Kind.ANDN, Kind.SWAP_BYTES, Kind.ROTL_BYTE, Kind.INVOKE}),
    # Two registers are left for the round keys' address and the count of rounds.
    gates=GateModel(two_operand=True, and_not=True, registers=_REGISTERS - 2),
)


class Msp430Target:
    language = "asm"
    wiper = Msp430Wiper()
    variants: tuple[str, ...] = ("fast", "small", "lean")

    def __init__(self, device: Device) -> None:
        self.device, self._reserved = device, MSP430.reserved_units(device)
        self.traits, convention = narrowed(_TRAITS, CONVENTION, self._reserved, SPARE_LIMBS)
        self._callees: Callees[Sharer] = Callees(
            convention, partial(routine.build, without(self._reserved, isa.GENERAL.units))
        )

    def price(self, step: Step) -> Price | None:
        return prices.price(step)

    def build(self, function: Function, variant: str) -> Sharer:
        return self._callees.build(function, variant)

    def entry(self, entry: Entry) -> Sharer:
        return build_entry(entry)

    def link(self, routines: Sequence[Routine]) -> Msp430Unit:
        assembled = [each for each in routines if isinstance(each, Sharer)]
        assert len(assembled) == len(routines), "only this target's routines can be linked"
        shared = SHARING.share([*assembled, *self._callees.invoked_by(assembled)])
        return Msp430Unit(behind_entries(shared), self._reserved)
