"""Clearing up after a function: by default the stack, if it put secrets there; with --wipe, registers and flags too.

Such a function becomes an entry that calls the real code, its body, and then wipes. The body is searched, built and
linked as ever, so wiping holds whatever shape it has. Modes call the body, and so are wiped once, at the end.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import is_
from typing import Any, NamedTuple

from lwcc.compiler.codegen.sharing import local_function
from lwcc.compiler.ir.limbs.form import Function, Kind, steps, subroutines
from lwcc.compiler.ir.machine.form import Instruction, Line, Symbol, Wipe
from lwcc.compiler.ir.machine.routine import MachineRoutine
from lwcc.compiler.job import Job
from lwcc.compiler.policy import policy_for
from lwcc.compiler.target import UNALIGNED, Routine, Target, Unit, Wiper

_DEEPEST_STRAIGHT = 1000  # bytes of stack; every machine's offsets and steps reach so far


def wiping(job: Job, target: Target) -> Target:
    """The target to search with. C has no wiper, and clears its own variables."""
    return _WipingTarget(job, target, target.wiper) if job.clears_stack and target.wiper else target


def wiping_routines(
    job: Job, target: Target, entries: Sequence[tuple[Callable[[Wipe], Routine], int]]
) -> list[Routine]:
    """Each entry, made to wipe to its depth either by straight code or by a shared loop; and that loop, if needed."""
    assert target.wiper
    loop = target.wiper.loop(local_function(_loop_symbol(job)), job.wipe)
    looping = [make(Wipe(depth, job.wipe, loop.function.symbol)) for make, depth in entries]
    straight = [
        make(Wipe(depth, job.wipe, None)) if depth <= _DEEPEST_STRAIGHT else short
        for (make, depth), short in zip(entries, looping, strict=True)
    ]
    allowance = policy_for(job, target.device).straight_wiping
    mixed = [
        long if long.size <= short.size + allowance else short for long, short in zip(straight, looping, strict=True)
    ]
    ways = [[*way, loop] if any(map(is_, way, looping)) else way for way in (straight, mixed)]
    return min(ways, key=lambda way: sum(each.size for each in way))


def body_symbol(function: Function) -> Symbol:
    return Symbol(f"{function.symbol}_body")


def behind_entries(routines: Sequence[MachineRoutine]) -> list[MachineRoutine]:
    """The last step of linking: a routine whose symbol an entry has taken becomes local, under its body's."""
    bodies = {Symbol(each.function.symbol): body_symbol(each.function) for each in routines if each.calls_body}

    def redirected(line: Line) -> Line:
        if isinstance(line, Instruction) and line.immediates and line.immediates[0] in bodies:
            return line._replace(immediates=(bodies[line.immediates[0]],))
        return line

    def behind(routine: MachineRoutine) -> MachineRoutine:
        function = routine.function
        if Symbol(function.symbol) in bodies and not routine.calls_body:
            function = replace(function, symbol=body_symbol(function).name, exported=False)
        return replace(routine, function=function, code=tuple(map(redirected, routine.code)))

    return [*map(behind, routines)] if bodies else [*routines]


class _Charged(NamedTuple):
    """A routine with the bytes that its entry will add, so that limits hold.

    The entry's cycles are left out: they hardly differ between candidates, and a mode's calls do not pay them.
    """

    function: Function
    cycles: float
    size: int
    stack: int
    body: Routine


@dataclass(frozen=True)
class _WipingTarget:
    job: Job
    plain: Target
    wiper: Wiper

    def __getattr__(self, name: str) -> Any:
        return getattr(self.plain, name)

    def build(self, function: Function, variant: str) -> Routine:
        body = self.plain.build(function, variant)
        if not (function.exported and (self.job.wipe or self._leaves_secrets(body, variant))):
            return body
        entry = self._entry(function, Wipe(body.stack, self.job.wipe, _loop_symbol(self.job)))
        # The search adds a callee's stack to its caller's, and only one of their entries runs.
        is_counted = self.job.wipe and not _callees(function).isdisjoint(self.job.symbols.values())
        return _Charged(function, body.cycles, body.size + entry.size, body.stack if is_counted else entry.stack, body)

    def link(self, routines: Sequence[Routine]) -> Unit:
        bodies = {each.function.symbol: each.body if isinstance(each, _Charged) else each for each in routines}
        wiped = [each.body for each in routines if isinstance(each, _Charged)]
        entries = [(partial(self._entry, body.function), stack_depth(body, bodies)) for body in wiped]
        return self.plain.link([*bodies.values(), *wiping_routines(self.job, self.plain, entries)])

    def _leaves_secrets(self, body: Routine, variant: str) -> bool:
        """A function that is called saves its caller's registers, and whatever secrets are in them."""
        manner, invoked = UNALIGNED if variant.startswith(UNALIGNED) else "", subroutines(body.function.body)
        parts = [body, *(self.plain.build(each.function, manner + each.variant) for each in invoked)]
        return bool(_callees(body.function)) or any(isinstance(part, MachineRoutine) and part.spills for part in parts)

    def _entry(self, function: Function, wipe: Wipe) -> Routine:
        return self.wiper.entry(replace(function, body=()), wipe)


def stack_depth(routine: Routine, built: Mapping[str, Routine]) -> int:
    """With the functions that it calls."""
    return routine.stack + max((stack_depth(built[callee], built) for callee in _callees(routine.function)), default=0)


def _callees(function: Function) -> set[str]:
    return {step.symbol for step in steps(function.body) if step.kind is Kind.CALL}


def _loop_symbol(job: Job) -> str:
    return f"{job.prefix}_wipe"
