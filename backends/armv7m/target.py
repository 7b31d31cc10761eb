"""ARMv7-M as the compiler sees it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from lwcc.backends.armv7m.architecture import ARMV7M
from lwcc.backends.armv7m.entry import build_entry
from lwcc.backends.armv7m.prices import price
from lwcc.backends.armv7m.routine import ThumbRoutine, build, link
from lwcc.backends.armv7m.sharing import CONVENTION, SPARE_LIMBS
from lwcc.backends.armv7m.unit import ThumbUnit
from lwcc.backends.armv7m.wiping import Armv7mWiper
from lwcc.backends.devices.reserved import narrowed
from lwcc.compiler.circuits.circuit import GateModel
from lwcc.compiler.codegen.callees import Callees
from lwcc.compiler.codegen.style import STYLES
from lwcc.compiler.codegen.wiping import behind_entries
from lwcc.compiler.ir.limbs.form import Function, Kind, Step
from lwcc.compiler.ir.mode.entry import Entry
from lwcc.compiler.target import Device, Price, Routine, Traits

_OPTIONAL_KINDS = (Kind.ANDN, Kind.ORN, Kind.MUL, Kind.ROTR_BY, Kind.SWAP_BYTES, Kind.EXTRACT, Kind.INSERT, Kind.INVOKE)
_TRAITS = Traits(
    limb_bits=32,
    registers=14,
    optional_kinds=frozenset(_OPTIONAL_KINDS),
    gates=GateModel(two_operand=False, and_not=True, or_not=True),
    scales_index=True,
    free_rotations=True,
)


class Armv7mTarget:
    language = "asm"
    wiper = Armv7mWiper()
    variants = tuple(STYLES)

    def __init__(self, device: Device) -> None:
        self.device, self._reserved = device, ARMV7M.reserved_units(device)
        self.traits, convention = narrowed(_TRAITS, CONVENTION, self._reserved, SPARE_LIMBS)
        self._callees: Callees[ThumbRoutine] = Callees(convention, partial(build, self._reserved))

    def price(self, step: Step) -> Price | None:
        return price(step)

    def build(self, function: Function, variant: str) -> ThumbRoutine:
        return self._callees.build(function, variant)

    def entry(self, entry: Entry) -> ThumbRoutine:
        return build_entry(entry)

    def link(self, routines: Sequence[Routine]) -> ThumbUnit:
        own = [routine for routine in routines if isinstance(routine, ThumbRoutine)]
        assert len(own) == len(routines)
        return ThumbUnit(behind_entries(link([*own, *self._callees.invoked_by(own)])), self._reserved)
