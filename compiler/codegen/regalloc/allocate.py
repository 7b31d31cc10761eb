"""Register allocation: from selected code on virtual registers to checked code on the machine's own.

The passes are in `native/src/regalloc`. Here it is decided how far to spill and how long to plan, and the independent
checker has the last word.
"""

from __future__ import annotations

from lwcc.compiler import _native, tuning, work
from lwcc.compiler.codegen.liveness import mask_of
from lwcc.compiler.codegen.regalloc.binding import FORMS, to_ssa
from lwcc.compiler.codegen.regalloc.check import check
from lwcc.compiler.codegen.regalloc.interface import Allocation, Machine, NeedsFrame
from lwcc.compiler.codegen.regalloc.lowering import lower
from lwcc.compiler.ir.machine.form import Selected


def allocate(selected: Selected, machine: Machine) -> Allocation:
    """Put a function on physical registers. Raises NeedsFrame only if the machine has no frame."""
    function = to_ssa(selected, machine)
    # Counting values misses only odd overlaps of pinned operands, and a little slack makes room for those.
    for limit in range(len(machine.units), 0, -1):
        attempt = _best_attempt(function, limit)
        if attempt is None and not machine.has_frame:
            raise NeedsFrame
        if attempt and (steps := function.finish(attempt, departing_units(selected), FORMS)) is not None:
            check(selected, steps)
            return lower(steps, selected, machine, attempt.slot_count)
    raise ValueError("an instruction needs more registers than the machine has")


def departing_units(selected: Selected) -> int:
    """As a mask."""
    departures = selected.departures.items()
    return mask_of(unit + half for register, unit in departures for half in range(selected.classes[register].width))


def _best_attempt(function: _native.SsaFunction, limit: int) -> _native.SpillAttempt | None:
    """None if the function cannot be spilled down to the limit."""

    def spilled_to(units: int) -> _native.SpillAttempt | None:
        work.spend(work.Stage.CODE, function.work)
        return function.attempt(max(0, units))

    if (first := spilled_to(limit)) is None:
        return None
    attempts = [first]
    # With nearly every register full, a few more spills can cost less than the moves that they make room for.
    for _ in range(tuning.SPILL_RETREATS if first.pressure > limit - 2 * tuning.RETREAT_UNITS else 0):
        if not _is_cramped(attempts) or work.is_short():
            break
        if (attempt := spilled_to(attempts[-1].pressure - tuning.RETREAT_UNITS)) is None:
            break
        attempts.append(attempt)
    for _ in range(min(tuning.REPLANNINGS, tuning.REPLANNING_POSITIONS // first.positions)):
        hopeful = min(attempts, key=lambda attempt: attempt.cost - (0 if attempt.is_done else attempt.regret / 2))
        if not hopeful.is_done:
            hopeful.improve()
    return min(attempts, key=lambda attempt: attempt.cost)


def _is_cramped(attempts: list[_native.SpillAttempt]) -> bool:
    latest = attempts[-1]
    could_win = latest.cost - latest.regret < min(attempt.cost for attempt in attempts)
    return could_win and latest.regret > max(tuning.RETREAT_CYCLES, tuning.RETREAT_SHARE * latest.operations)
