"""What repeats in straight code. native/src/limbs/periods.rs finds it, and says how."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from lwcc.compiler import _native, work
from lwcc.compiler.ir.limbs.form import Cursor, Operand, Step


@dataclass(frozen=True)
class Repetition:
    start: int
    period: int
    trips: int
    # By position in the period and argument: how many steps back the operand is computed, and as which result.
    # Any other argument is a constant, or the same value in every trip.
    sources: dict[tuple[int, int], tuple[int, int]]
    strides: dict[Cursor, int]
    queued: frozenset[tuple[int, int]]  # arguments that take another lane in each trip
    before: int  # steps that keep to its pattern, but make no whole trip
    after: int

    @property
    def end(self) -> int:
        return self.start + self.period * self.trips

    def moved(self, distance: int) -> Repetition:
        """The same trips, starting at another step of the pattern."""

        def turned(argument: tuple[int, int]) -> tuple[int, int]:
            return (argument[0] - distance) % self.period, argument[1]

        sources = {turned(argument): source for argument, source in self.sources.items()}
        run = replace(self, start=self.start + distance, sources=sources, queued=frozenset(map(turned, self.queued)))
        return replace(run, before=self.before + distance, after=self.after - distance)


class PeriodFinder:
    def __init__(self, steps: Sequence[Step], outputs: Sequence[Operand]) -> None:
        work.spend(work.Stage.LOOPS, 6 * len(steps))
        self.steps, self.outputs = steps, outputs

    @cached_property
    def last_use(self) -> dict[Operand, int]:
        last_use = {arg: i for i, step in enumerate(self.steps) for arg in step.args}
        return last_use | dict.fromkeys(self.outputs, len(self.steps))

    def runs(self, lanes: bool = False, taken: Sequence[Repetition] = ()) -> list[Repetition]:
        """Those taken and more, in order and without overlaps. With `lanes`, also loops over limbs."""
        lows, highs = [0, *(run.end for run in taken)], [*(run.start for run in taken), len(self.steps)]
        found, units = _native.repetitions(self.steps, self.outputs, list(zip(lows, highs, strict=True)), lanes)
        work.spend(work.Stage.LOOPS, units)
        return sorted([*taken, *(Repetition(*fields) for fields in found)], key=lambda run: run.start)

    def column(self, run: Repetition, unroll: int, position: int, number: int) -> list[Operand]:
        """One argument, trip by trip."""
        span, first = run.period * unroll, run.start + position
        return [step.args[number] for step in self.steps[first : first + run.trips // unroll * span : span]]
