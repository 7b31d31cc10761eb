"""The AVR, as the compiler sees it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from lwcc.backends.avr import opcodes as op
from lwcc.backends.avr.building import VARIANTS, Allocator, build
from lwcc.backends.avr.entry import build_entry
from lwcc.backends.avr.frame import CONVENTION, SPARE_LIMBS
from lwcc.backends.avr.part import part_of
from lwcc.backends.avr.recipes import recipe_for
from lwcc.backends.avr.registers import MAX_DISPLACEMENT
from lwcc.backends.avr.routine import AvrRoutine
from lwcc.backends.avr.tables import PAGE, stays_in_page
from lwcc.backends.avr.unit import AvrUnit
from lwcc.backends.avr.wiping import AvrWiper
from lwcc.backends.devices.reserved import narrowed
from lwcc.compiler.circuits.circuit import GateModel
from lwcc.compiler.codegen.callees import Callees
from lwcc.compiler.ir.limbs.form import Function, Kind, Space, Step
from lwcc.compiler.ir.mode.entry import Entry
from lwcc.compiler.target import UNALIGNED, Device, Price, Routine, Traits

_KINDS, _PRODUCTS = frozenset({Kind.INSERT, Kind.SELECT, Kind.INVOKE}), frozenset({Kind.MUL, Kind.MUL_WIDE})


class AvrTarget:
    language = "asm"
    variants = tuple(VARIANTS)

    def __init__(self, device: Device) -> None:
        self.device, self._part = device, part_of(device)
        traits = Traits(
            limb_bits=8,
            registers=31,
            optional_kinds=_KINDS | _PRODUCTS if self._part.has_mul else _KINDS,
            gates=GateModel(two_operand=True, slices=2),
            ram_is_faster=True,
            folds_tails=True,
            page_bytes=PAGE,
        )
        self.traits, convention = narrowed(traits, CONVENTION, self._part.reserved, SPARE_LIMBS)
        self.wiper = AvrWiper(self._part.return_bytes)
        self._priced_style = VARIANTS["fast"].style_for(self._part)
        self._allocator: tuple[bool, Allocator] | None = None  # for the function built last
        self._callees = {aligns: Callees(convention, partial(self._build, aligns)) for aligns in (True, False)}

    def price(self, step: Step) -> Price | None:
        match step.kind:
            case Kind.LOAD | Kind.STORE:
                return _access_price(step)
            case Kind.LOOKUP:
                return self._look_up_price(step)
            case Kind.POINT if step.source is None:
                return Price(op.LDI_PAIR.cycles, op.LDI_PAIR.size)
            case Kind.POINT | Kind.ADVANCE:
                copies = step.kind is Kind.POINT and step.source != step.cursor
                words = 0 if not step.offset else 1 if abs(step.offset) <= MAX_DISPLACEMENT else 2
                return Price(copies + 2 * bool(words), 2 * (copies + words))
            case Kind.COPY:
                return Price(op.MOV.cycles, op.MOV.size)
            case Kind.INVOKE:
                return CONVENTION.price(step)
            case Kind.CALL:
                return Price(op.RCALL.cycles + len(step.passed), op.RCALL.size + 2 * len(step.passed))
        recipe, _ = recipe_for(step, step.args, self._priced_style)
        return Price(recipe.cycles, recipe.size)

    def _look_up_price(self, step: Step) -> Price:
        """One move takes the index to the pointer, whose high byte is usually there already."""
        assert step.data is not None
        index_bytes = 1 if stays_in_page(step) else 2
        setting_up = index_bytes * (1 + step.amount + bool(step.offset % PAGE)) + (
            index_bytes > 1 and not step.offset % PAGE
        )
        load = op.LOOK_UP_FLASH if step.data.space is Space.FLASH else op.LD[0]
        return Price(setting_up + load.cycles, 2 * setting_up + load.size)

    def build(self, function: Function, variant: str) -> Routine:
        return self._callees[not variant.startswith(UNALIGNED)].build(function, variant.removeprefix(UNALIGNED))

    def _build(self, aligns: bool, function: Function, variant: str, callees: Callees[AvrRoutine]) -> AvrRoutine:
        if self._allocator is None or (self._allocator[0], self._allocator[1].function) != (aligns, function):
            self._allocator = aligns, Allocator(function, callees, self._part)
        chosen = VARIANTS[variant] if aligns else VARIANTS[variant].unaligned()
        return callees.charged(build(self._allocator[1], chosen))

    def entry(self, entry: Entry) -> AvrRoutine:
        return build_entry(entry, self._part)

    def link(self, routines: Sequence[Routine]) -> AvrUnit:
        own = [routine for routine in routines if isinstance(routine, AvrRoutine)]
        assert len(own) == len(routines), "a routine was built for another target"
        invoked = [
            subroutine
            for aligns, callees in self._callees.items()
            for subroutine in callees.invoked_by(each for each in own if each.aligns_tables == aligns)
        ]
        return AvrUnit([*own, *invoked], self._part)


def _access_price(step: Step) -> Price | None:
    if step.cursor is not None and step.cursor.space is Space.FLASH:
        opcode = op.LPM.get(step.stride) if step.offset == 0 else None
    elif step.offset:
        opcode = op.LDD if 0 < step.offset <= MAX_DISPLACEMENT and not step.stride else None
    else:
        opcode = op.LD.get(step.stride)
    return Price(opcode.cycles, opcode.size) if opcode else None
