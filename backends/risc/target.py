"""Either machine as the compiler sees it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from lwcc.backends.risc.isa import Isa, RiscRoutine
from lwcc.backends.risc.routine import Builder
from lwcc.backends.risc.splitting import parts
from lwcc.backends.risc.unit import RiscUnit
from lwcc.compiler.codegen.callees import Callees
from lwcc.compiler.codegen.style import STYLES
from lwcc.compiler.codegen.wiping import behind_entries
from lwcc.compiler.ir.limbs.form import Function, Kind, Step
from lwcc.compiler.ir.mode.entry import ABOUT, Entry
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.target import Price, Routine


class RiscTarget:
    language = "asm"
    variants = tuple(STYLES)

    def __init__(self, isa: Isa) -> None:
        self.isa, self.device, self.traits, self.wiper = isa, isa.device, isa.traits, isa.wiper
        self._builder = Builder(isa)
        self._callees = Callees(isa.convention, self._builder.build)

    def price(self, step: Step) -> Price | None:
        if step.kind is Kind.INVOKE:
            return self.isa.convention.price(step)
        if step.stride:
            return None
        split = parts(step, Emitter(32))
        prices = [self.isa.price(part) for part in split if len(split) == 1 or part.kind is not Kind.COPY]
        known = [price for price in prices if price]
        return Price(sum(p.cycles for p in known), sum(p.size for p in known)) if known == prices else None

    def build(self, function: Function, variant: str) -> RiscRoutine:
        return self._callees.build(function, variant)

    def entry(self, entry: Entry) -> RiscRoutine:
        code, stack = self.isa.entry(entry)
        return replace(self.isa.lay_out(entry.function, code), stack=stack, register_map=ABOUT)

    def link(self, routines: Sequence[Routine]) -> RiscUnit:
        given = [routine for routine in routines if isinstance(routine, RiscRoutine)]
        assert len(given) == len(routines)
        shared = self._builder.sharing.share([*given, *self._callees.invoked_by(given)])
        return RiscUnit(self.isa, behind_entries(shared))
