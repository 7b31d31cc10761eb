"""Having the target build functions, here or in a worker.

Opcodes hold closures, so a routine cannot leave the process that built it. A worker returns only figures, and the few
of its routines that come to be linked are built again.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lwcc.compiler import passes, work
from lwcc.compiler.ir.limbs.form import Function, steps, subroutines
from lwcc.compiler.limbs.likeness import likeness
from lwcc.compiler.target import Routine, Target

# For each limb: what register allocation will count at the least, and what the rest of a build takes.
_ALLOCATION_WORK, _ASSEMBLY_WORK, _C_WORK = 200, 120, 50


class Report(NamedTuple):
    """What a worker says of a build."""

    digest: bytes  # of the function, which it composed for itself
    cycles: float
    size: int
    stack: int
    receipt: work.Receipt


@dataclass(eq=False)
class Build:
    target: Target
    function: Function
    variant: str
    cycles: float
    size: int
    stack: int

    @cached_property
    def routine(self) -> Routine:
        with work.uncounted():
            return build_routine(self.target, self.function, self.variant)


def build_routine(target: Target, function: Function, variant: str) -> Routine:
    return passes.run("build", None, target.build, function, variant)


def build(target: Target, function: Function, variant: str, report: Report | None) -> Build:
    """The same figures, and the same work counted, with a report as without."""
    limbs = sum(max(1, len(step.results)) for step in steps(function.body))
    if target.language == "asm":
        work.foresee(work.Stage.CODE, _ALLOCATION_WORK * limbs)
    work.spend(work.Stage.CODE, (_ASSEMBLY_WORK if target.language == "asm" else _C_WORK) * limbs)
    if report and report.digest == _digest(function) and work.accept(report.receipt):
        return Build(target, function, variant, report.cycles, report.size, report.stack)
    routine = build_routine(target, function, variant)
    made = Build(target, function, variant, routine.cycles, routine.size, routine.stack)
    made.routine = routine
    return made


def report_on(target: Target, function: Function, variant: str) -> Report:
    routine, receipt = work.itemised(lambda: build_routine(target, function, variant))
    return Report(_digest(function), routine.cycles, routine.size, routine.stack, receipt)


def _digest(function: Function) -> bytes:
    """A table of constants is ordered by the first loop that asks for it, so a worker's function may differ."""
    return hashlib.sha256(
        repr([likeness(function), [each.name for each in subroutines(function.body)]]).encode()
    ).digest()
