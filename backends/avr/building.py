"""Building a routine: a few selections are allocated, and the best for the variant is kept."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from lwcc.backends.avr.accesses import with_batched_flash_loads, with_eager_look_ups, with_walks
from lwcc.backends.avr.draft import Style
from lwcc.backends.avr.machine import AvrMachine
from lwcc.backends.avr.part import Part
from lwcc.backends.avr.register_loops import with_register_loops
from lwcc.backends.avr.registers import CALLEE_SAVED, Y
from lwcc.backends.avr.routine import AvrRoutine, Parts, finish
from lwcc.backends.avr.selection import Selection, select
from lwcc.backends.devices.reserved import without
from lwcc.compiler.codegen.callees import Callees
from lwcc.compiler.codegen.regalloc.allocate import allocate
from lwcc.compiler.codegen.regalloc.interface import Allocation, NeedsFrame
from lwcc.compiler.ir.limbs.form import Function, subroutines
from lwcc.compiler.ir.machine.form import expected_cycles, lines, size


class Variant(NamedTuple):
    style: Style
    exponent: float  # it seeks the least cycles * size ** exponent
    least_loop_gains: tuple[int, ...] = ()  # the thresholds to try for loops over registers, in bytes
    shares: bool = False  # linking may trade more cycles and stack for bytes
    least_stack: bool = False  # before all else

    def style_for(self, part: Part) -> Style:
        return self.style._replace(multiplies=self.style.multiplies and part.has_mul)

    def unaligned(self) -> Variant:
        return self._replace(style=self.style._replace(aligns_tables=False))

    def cost(self, cycles: float, code_bytes: int) -> float:
        return math.log(max(1, cycles)) + self.exponent * math.log(max(1, code_bytes))


_BALANCED = Variant(Style(byte_cycles=0.25, multiplies=True, page_tables=False), 1, (12,))
VARIANTS = {
    "fast": Variant(Style(byte_cycles=0.01, multiplies=True, page_tables=True), 0.02),
    "balanced": _BALANCED,
    "tight": _BALANCED._replace(shares=True),
    "small": Variant(Style(byte_cycles=1000, multiplies=True, page_tables=False), 1e6, (2, 12), shares=True),
    "lean": Variant(Style(0.25, multiplies=False, page_tables=False, keeps_zero=False), 1, least_stack=True),
}
_LARGEST_TO_RETRY = 2400  # bytes; a function beyond this was unrolled for speed, and is dear to allocate
_FLASH_BATCHES = (4, 8)


class Allocator:
    """Variants often select the same instructions for a function, and then share the dearest part of the work."""

    def __init__(self, function: Function, callees: Callees[AvrRoutine], part: Part) -> None:
        self.function, self.select = function, partial(select, callees=callees)
        self.part, self.convention, self.savable = part, callees.convention, without(part.reserved, CALLEE_SAVED)
        self._known: list[tuple[Selection, Allocation]] = []

    def allocate(self, selection: Selection) -> Allocation:
        for earlier, allocation in self._known:
            if earlier.selected == selection.selected:
                return allocation
        self._known.append((selection, self.allocate_saving(selection, self.savable)))
        return self._known[-1][1]

    def allocate_saving(self, selection: Selection, saved: Sequence[int]) -> Allocation:
        convention = self.convention if selection.function.is_subroutine else None
        machine = partial(AvrMachine, selection.keeps_zero, saved=saved, convention=convention)
        try:
            return allocate(selection.selected, machine(has_frame=False))
        except NeedsFrame:
            return allocate(selection.selected, machine(has_frame=True))


def build(allocator: Allocator, variant: Variant) -> AvrRoutine:
    trials = _Trials(allocator, variant)
    if variant.least_stack:
        trials.give_up_saved_registers()
        return trials.routine
    trials.reorder_accesses()
    if trials.routine.size <= _LARGEST_TO_RETRY:
        trials.do_without_mul()
        trials.loop_over_registers()
    return trials.routine


class _Trials:
    """Holds the best routine so far. Each method tries one idea on it."""

    def __init__(self, allocator: Allocator, variant: Variant) -> None:
        self.allocator, self.variant, self.part = allocator, variant, allocator.part
        self.style = variant.style_for(self.part)
        self.selection = allocator.select(allocator.function, self.style)
        self.allocation = allocator.allocate(self.selection)
        self.routine = self._finish(self.selection, self.allocation)

    def reorder_accesses(self) -> None:
        """What comes early needs a register for longer."""
        eager = with_eager_look_ups(self.selection.function)
        if eager != self.selection.function:
            self._try(self.allocator.select(eager, self.style))
        function = self.selection.function
        for batch in _FLASH_BATCHES:
            batched = with_batched_flash_loads(function, batch)
            if batched == self.selection.function or not self._try(self.allocator.select(batched, self.style)):
                return

    def do_without_mul(self) -> None:
        """Rotations by `mul` tie up three registers and scatter their results, which may cost more than they save."""
        if self.selection.shifts_by_multiplying:
            style = self.style._replace(multiplies=False)
            plain = self.allocator.select(self.selection.function, style)
            body = plain.selected.body
            at_best = self.variant.cost(expected_cycles(body, taken_branch=1), size(lines(body)))
            if at_best < self._cost(self.routine) and self._try(plain):
                self.style = style

    def loop_over_registers(self) -> None:
        """These loops pin the state, which may cost more moves than they save."""
        if not self.variant.least_loop_gains:
            return
        walking = self.allocator.select(with_walks(self.allocator.function), self.style)
        byte_cycles = self.variant.exponent * self.routine.cycles / self.routine.size

        def looped(least_gain: int, uniform: bool = False) -> Selection:
            selected = with_register_loops(walking.selected, byte_cycles, least_gain, uniform, self.part)
            return replace(walking, selected=selected)

        @cache
        def uniform_parts() -> Parts | None:
            selection = looped(least_gain=2, uniform=True)
            routine = self._finish(selection, self.allocator.allocate_saving(selection, self.allocator.savable))
            fits = routine.stack <= self.routine.stack and routine.spills <= self.routine.spills
            return routine.parts if fits else None

        tried = [walking.selected]
        for selection in map(looped, self.variant.least_loop_gains):
            if selection.selected not in tried:
                tried.append(selection.selected)
                self._try(selection)
        if self.variant.shares and len(tried) > 1 and not self.allocator.function.is_subroutine:
            self.routine = replace(self.routine, uniform_parts=uniform_parts)

    def give_up_saved_registers(self) -> None:
        """Take them from the allocator one at a time, until it has to spill instead."""
        if subroutines(self.allocator.function.body):  # whose registers are settled
            return
        low = [unit for unit in self.allocator.savable if unit < Y]
        while not self.allocation.frame_bytes and not self.allocation.pushed_bytes:
            used = sum(unit in CALLEE_SAVED for unit in self.allocation.written)
            if not used:
                return
            allocation = self.allocator.allocate_saving(self.selection, low[::-1][: used - 1])
            routine = self._finish(self.selection, allocation)
            if routine.stack >= self.routine.stack:
                return
            self.allocation, self.routine = allocation, routine

    def _try(self, selection: Selection) -> bool:
        allocation = self.allocator.allocate(selection)
        routine = self._finish(selection, allocation)
        if self._cost(routine) >= self._cost(self.routine):
            return False
        self.selection, self.allocation, self.routine = selection, allocation, routine
        return True

    def _cost(self, routine: AvrRoutine) -> float:
        return self.variant.cost(routine.cycles, routine.size)

    def _finish(self, selection: Selection, allocation: Allocation) -> AvrRoutine:
        exponent = 0 if self.variant.least_stack else self.variant.exponent  # every way to save bytes takes stack
        routine = finish(selection, allocation, exponent, self.variant.shares, self.part, self.allocator.convention)
        return replace(routine, function=self.allocator.function, aligns_tables=self.style.aligns_tables)
