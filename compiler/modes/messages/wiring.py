"""The exported functions of a mode, each of which calls its phases in turn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from lwcc.compiler import passes
from lwcc.compiler.codegen.wiping import stack_depth, wiping_routines
from lwcc.compiler.encode.library import Library
from lwcc.compiler.ir.exports import Export
from lwcc.compiler.ir.limbs.form import Block, Cursor, Function, Kind, Site, Step, walk
from lwcc.compiler.ir.machine.form import Wipe
from lwcc.compiler.ir.mode import entry
from lwcc.compiler.job import Job
from lwcc.compiler.limbs.cleanup import clean
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.likeness import likeness
from lwcc.compiler.modes.block import with_addressing
from lwcc.compiler.modes.messages.layout import Written
from lwcc.compiler.modes.messages.phases import Phase
from lwcc.compiler.target import Routine, Target


class Wired(NamedTuple):
    entries: list[Routine]
    routines: list[Routine]  # all that they call
    mode_cycles: float  # without the primitives
    stack: int


class Wiring:
    def __init__(self, job: Job, target: Target, library: Library, written: Written) -> None:
        self.job, self.target, self.library, self.written = job, target, library, written
        self._built: dict[str, tuple[object, Routine]] = {}

    def wired(self, primitives: Sequence[Routine]) -> Wired:
        """A later routine replaces an earlier one of its name."""
        built = {routine.function.symbol: routine for routine in primitives}
        built |= {routine.function.symbol: routine for routine in map(self._routine, self.written.called)}
        wanted = [self._entry(export, built) for export in self.job.exports]
        if self.job.clears_stack and self.target.wiper:
            depths = [max(stack_depth(built[call.symbol], built) for call in each.calls) for each in wanted]
            makers = [partial(self._wiping_entry, each) for each in wanted]
            made = wiping_routines(self.job, self.target, list(zip(makers, depths, strict=True)))
        else:
            made = [*map(self.target.entry, wanted)]
        entries, shared = made[: len(wanted)], made[len(wanted) :]
        cycles = sum(built[call.symbol].cycles for each in wanted for call in each.calls)
        return Wired(entries, [*built.values(), *shared], cycles, max(stack_depth(each, built) for each in entries))

    def _entry(self, export: Export, built: dict[str, Routine]) -> entry.Entry:
        """Adds the functions that it calls to `built`."""
        assert self.job.mode is not None
        parameters, own = entry.parameters(export, self.job.mode), self.written.phases[export]
        roles, calls = {cursor.name: cursor for cursor in (entry.FRAME, *parameters)}, []
        for phase in own.phases:
            routine = self._routine(phase)
            built[routine.function.symbol] = routine
            passed = tuple(roles[each.name] for each in routine.function.parameters)
            calls.append(Step(Kind.CALL, symbol=routine.function.symbol, passed=passed, site=Site(phase.name)))
        function = Function(export.name, self.job.symbols[export.name], parameters, tuple(calls))
        tag_bytes = len(self.job.mode.tag) // 8
        frame_bytes = self.written.frames[export] * any(entry.FRAME in call.passed for call in calls)
        return entry.Entry(function, frame_bytes, tag_bytes, own.is_guarded, own.slots)

    def _wiping_entry(self, wanted: entry.Entry, wipe: Wipe) -> Routine:
        return self.target.entry(replace(wanted, wipe=wipe))

    def _routine(self, phase: Phase) -> Routine:
        """Functions share a phase that they would write alike."""
        body = clean(Kernel((), phase.body, ()), self.library.prices.bits).body
        used = _cursors(body)
        parameters = tuple(each for each in phase.parameters if each in used)
        shape = likeness(Function("", "", parameters, body))
        symbol, namesakes = phase.symbol(self.job.prefix), 1
        while symbol in self._built and self._built[symbol][0] != shape:
            namesakes += 1
            symbol = f"{phase.symbol(self.job.prefix)}_{namesakes}"
        if symbol not in self._built:
            plain = passes.derived(Function(symbol, symbol, parameters, body, exported=False), phase)
            function = with_addressing(plain, self.library)
            self._built[symbol] = shape, passes.run("build", None, self.target.build, function, self.library.variant)
        return self._built[symbol][1]


def _cursors(body: Block) -> set[Cursor | None]:
    found = set[Cursor | None]()
    for item in walk(body):
        if isinstance(item, Step):
            found.update((item.cursor, item.source, *item.passed))
        elif item.condition:
            found.add(item.condition.length)
    return found
