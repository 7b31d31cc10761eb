"""C as the compiler sees it: a machine whose costs are estimates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from lwcc.backends.c import estimates
from lwcc.backends.c.dialects import dialect_for
from lwcc.backends.c.entry import CEntry
from lwcc.backends.c.unit import CUnit
from lwcc.compiler.ir.limbs.form import Function, Step
from lwcc.compiler.ir.mode.entry import Entry
from lwcc.compiler.target import Device, Price, Routine


class CTarget:
    language = "c"
    wiper = None
    passes: tuple[str, ...] = ()
    variants: tuple[str, ...] = ("plain",)

    def __init__(self, device: Device, clears_stack: bool = True) -> None:
        self.device, self._clears_stack = device, clears_stack
        self._dialect = dialect_for(device)
        self.traits = replace(self._dialect.traits, is_portable=True)

    def price(self, step: Step) -> Price | None:
        return estimates.price(step, self._dialect)

    def build(self, function: Function, variant: str) -> Routine:
        return estimates.estimate(function, self._dialect, self._clears_stack)

    def entry(self, entry: Entry) -> Routine:
        return CEntry(entry, self._dialect)

    def link(self, routines: Sequence[Routine]) -> CUnit:
        return CUnit(routines, self._dialect, self._clears_stack)
