"""The exported functions of a mode, each of which calls its phases in turn."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from lwcc.compiler import passes
from lwcc.compiler.codegen.wiping import stack_depth, wiping_routines
from lwcc.compiler.encode.library import Library
from lwcc.compiler.ir.limbs.form import Function, Kind, Site, Step
from lwcc.compiler.ir.machine.form import Wipe
from lwcc.compiler.ir.mode import entry
from lwcc.compiler.job import Job
from lwcc.compiler.limbs.cleanup import clean
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.modes.messages.phases import Phase
from lwcc.compiler.modes.block import with_addressing
from lwcc.compiler.target import Routine, Target


class Wired(NamedTuple):
    entries: list[Routine]
    routines: list[Routine]  # all that they call
    mode_cycles: float  # without the primitives
    stack: int


class Wiring:
    def __init__(
        self, job: Job, target: Target, library: Library, phases: Mapping[str, Sequence[Phase]], frame_bytes: int
    ) -> None:
        self.job, self.target, self.library, self.frame_bytes = job, target, library, frame_bytes
        self._phases = {name: [phase for phase in own if phase.body] for name, own in phases.items()}
        self._built: dict[str, Routine] = {}

    def wired(self, primitives: Sequence[Routine]) -> Wired:
        """A later routine replaces an earlier one of its name."""
        built = {routine.function.symbol: routine for routine in primitives}
        wanted = [self._entry(name, built) for name in self._phases]
        if self.job.clears_stack and self.target.wiper:
            depths = [max(stack_depth(built[call.symbol], built) for call in each.calls) for each in wanted]
            makers = [partial(self._wiping_entry, each) for each in wanted]
            made = wiping_routines(self.job, self.target, list(zip(makers, depths, strict=True)))
        else:
            made = [*map(self.target.entry, wanted)]
        entries, shared = made[: len(wanted)], made[len(wanted) :]
        cycles = sum(built[call.symbol].cycles for each in wanted for call in each.calls)
        return Wired(entries, [*built.values(), *shared], cycles, max(stack_depth(each, built) for each in entries))

    def _entry(self, name: str, built: dict[str, Routine]) -> entry.Entry:
        """Adds the functions that it calls to `built`."""
        assert self.job.mode is not None
        roles = {cursor.name: cursor for cursor in (entry.FRAME, *entry.PARAMETERS[name])}
        calls = []
        for phase in self._phases[name]:
            symbol = f"{self.job.prefix}_mode_{phase.name}"
            built[symbol] = self._routine(symbol, phase)
            passed = tuple(roles[each.name] for each in phase.parameters)
            calls.append(Step(Kind.CALL, symbol=symbol, passed=passed, site=Site(phase.name)))
        function = Function(name, self.job.symbols[name], entry.PARAMETERS[name], tuple(calls))
        return entry.Entry(function, self.frame_bytes, len(self.job.mode.tag) // 8)

    def _wiping_entry(self, wanted: entry.Entry, wipe: Wipe) -> Routine:
        return self.target.entry(replace(wanted, wipe=wipe))

    def _routine(self, symbol: str, phase: Phase) -> Routine:
        if symbol not in self._built:
            body = clean(Kernel((), phase.body, ()), self.library.prices.bits).body
            plain = passes.derived(Function(symbol, symbol, phase.parameters, body, exported=False), phase)
            function = with_addressing(plain, self.library)
            self._built[symbol] = passes.run("build", None, self.target.build, function, self.library.variant)
        return self._built[symbol]
