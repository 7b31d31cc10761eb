"""Finding what repeats in straight code.

The spec's loops are gone by now, and would be poor guides: a last round differs, an index runs modulo 3, a layout
drifts for two rounds. So steps are compared by signature, in which each operand is its distance to the value's
previous mention and each address its distance to the previous access. Constants count as alike. The distances between
equal stretches of signatures suggest periods; the longest run at each is then checked operand by operand.

For small code there are also loops over lanes: the same steps on each of several limbs that were computed before.
Those limbs queue up, and the results take their places at the back.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lwcc.compiler import work
from lwcc.compiler.ir.limbs.form import Cursor, Imm, Kind, Operand, Step, Value
from lwcc.compiler.repeats import numbered, stretches

_MOST_MULTIPLES = 4
_MOST_QUEUED = 20
_MOST_PASSES, _STEPS_ALWAYS_ALLOWED = 8, 300_000  # each run that is found costs a pass over the code round it
_STEPS_IN_A_MACRO = 10
_LOOP_STEPS = 4  # what a loop's own instructions are worth


@dataclass(frozen=True)
class Run:
    start: int
    period: int
    trips: int
    # By position in the period and argument: how many steps back the operand is computed, and as which result.
    # Any other argument is a constant, or the same value in every trip.
    sources: dict[tuple[int, int], tuple[int, int]]
    strides: dict[Cursor, int]
    queued: frozenset[tuple[int, int]] = frozenset()  # arguments that take another lane in each trip
    before: int = 0  # steps that keep to its pattern, but make no whole trip
    after: int = 0

    @property
    def end(self) -> int:
        return self.start + self.period * self.trips

    def moved(self, distance: int) -> Run:
        """The same trips, starting at another step of the pattern."""

        def turned(argument: tuple[int, int]) -> tuple[int, int]:
            return (argument[0] - distance) % self.period, argument[1]

        sources = {turned(argument): source for argument, source in self.sources.items()}
        run = replace(self, start=self.start + distance, sources=sources, queued=frozenset(map(turned, self.queued)))
        return replace(run, before=self.before + distance, after=self.after - distance)


class Finder:
    def __init__(self, steps: Sequence[Step], outputs: Sequence[Operand]) -> None:
        work.spend(work.Stage.LOOPS, 6 * len(steps))
        self.steps = steps
        self.definition = {
            r: (i, k) for i, step in enumerate(steps) for k, r in enumerate(step.results) if r is not None
        }
        self.last_use = {arg: i for i, step in enumerate(steps) for arg in step.args}
        self.last_use.update(dict.fromkeys(outputs, len(steps)))
        self.shapes = numbered([_shape(step) for step in steps])
        self.signatures = numbered(list(zip(self.shapes, _distances(steps), strict=True)))

    def runs(self, lanes: bool = False, taken: Sequence[Run] = ()) -> list[Run]:
        """Runs that do not overlap, in order. The one that saves most is taken first."""
        found = list(taken)
        gaps = list(
            zip([0, *(run.end for run in taken)], [*(run.start for run in taken), len(self.steps)], strict=True)
        )
        allowed = _MOST_PASSES * len(self.steps) + _STEPS_ALWAYS_ALLOWED
        while gaps and allowed > 0:
            low, high = gaps.pop()
            allowed -= high - low
            work.spend(work.Stage.LOOPS, (high - low) * (4 + 4 * lanes))
            if run := self._best_run(low, high, lanes):
                found.append(run)
                gaps += [(low, run.start), (run.end, high)]
        return sorted(found, key=lambda run: run.start)

    def _best_run(self, low: int, high: int, lanes: bool) -> Run | None:
        runs = self._round_runs(low, high)
        return max([*runs, *(self._lane_runs(low, high) if lanes else ())], key=self._saving, default=None)

    def _round_runs(self, low: int, high: int) -> Iterator[Run]:
        most = 0
        for length, end, period in stretches(self.signatures[low:high]):
            for multiple in range(1, _MOST_MULTIPLES + 1):
                if length + period > most and (run := self._checked(low, low + end + period, period * multiple, False)):
                    if (saving := self._saving(run)) > most:
                        most = saving
                        yield run
                    break

    def _lane_runs(self, low: int, high: int) -> Iterator[Run]:
        for length, end, period in stretches(self.shapes[low:high]):
            for multiple in range(1, _MOST_MULTIPLES + 1):
                span = period * multiple
                for last in dict.fromkeys([end + period, end + period - (length + period) % span]):
                    if (run := self._checked(low, low + last, span, True)) and self._saving(run) > 0:
                        yield run

    def _checked(self, low: int, end: int, period: int, lanes: bool) -> Run | None:
        """Take the pattern from the last two trips, and go back for as long as steps keep to it."""
        steps, last = self.steps, end - period
        if last - period < low or self.shapes[last - period : last] != self.shapes[last:end]:
            return None
        work.spend(work.Stage.LOOPS, 5 + period)
        sources: dict[tuple[int, int], tuple[int, int]] = {}
        strides: dict[Cursor, int] = {}
        queued = set()
        for position in range(period):
            step, before = steps[last + position], steps[last + position - period]
            if step.kind in (Kind.POINT, Kind.ADVANCE):
                return None
            if step.cursor:
                strides.setdefault(step.cursor, step.offset - before.offset)
            for number, arg in enumerate(step.args):
                if not isinstance(arg, Imm) and arg != before.args[number]:
                    at, result = self.definition.get(arg, (-1, 0))
                    if lanes and at < last - period:
                        queued.add((position, number))
                    elif at < 0 or self.shapes[at] != self.shapes[last + (at - last) % period]:
                        return None
                    else:
                        sources[position, number] = last + position - at, result
        start = self._earliest_start(low, Run(last, period, 1, sources, strides, frozenset(queued)))
        work.spend(work.Stage.LOOPS, 3 * (end - start))
        trips = (end - start) // period
        if trips < 2:
            return None
        first = self._narrowest(start, end - trips * period)
        latest = Run(end - trips * period, period, trips, sources, strides, frozenset(queued), (end - start) % period)
        return self._without_odd_ends(latest.moved(first - latest.start))

    def _earliest_start(self, low: int, last: Run) -> int:
        steps, period, start = self.steps, last.period, low
        standing_for: dict[tuple[int, int], Operand] = {}
        i = last.end - 1
        while i >= start:
            trips_on, position = divmod(i - last.start, period)
            step, model = steps[i], steps[last.start + position]
            if self.shapes[i] != self.shapes[last.start + position] or (
                step.cursor and step.offset - model.offset != trips_on * last.strides[step.cursor]
            ):
                return i + 1
            for number, arg in enumerate(step.args):
                actual = (-1, -1) if isinstance(arg, Imm) else self.definition.get(arg, (-1, -1))
                if source := last.sources.get((position, number)):
                    expected = i - source[0], source[1]
                    if standing_for.setdefault(expected, arg) != arg:
                        return i + 1
                    if actual != expected:  # it can only be a carried value's first
                        start = max(start, min(i, max(expected[0], actual[0])) + 1)
                elif _alike(arg, model.args[number]) or (position, number) in last.queued:
                    start = max(start, min(i, actual[0]) + 1)
                else:
                    return i + 1
            i -= 1
        return start

    def _narrowest(self, low: int, high: int) -> int:
        """The step in this range, ends included, into which the fewest values are live."""
        counts = [0]
        for i, step in enumerate(self.steps[low:high], low):
            born = sum(result in self.last_use for result in step.results)
            ended = sum(self.last_use[arg] == i for arg in set(step.args) if not isinstance(arg, Imm))
            counts.append(counts[-1] + born - ended)
        return low + counts.index(min(counts))

    def _without_odd_ends(self, run: Run) -> Run:
        """Leave out a first or last trip if it alone has other constants, which would all have to come from a table."""

        def constants(trip: int) -> list[Operand]:
            first = run.start + trip * run.period
            return [
                arg
                for position, step in enumerate(self.steps[first : first + run.period])
                for number, arg in enumerate(step.args)
                if isinstance(arg, Imm) and (position, number) not in run.sources
            ]

        if run.trips < 8 or run.queued:
            return run
        columns = list(zip(*map(constants, range(run.trips)), strict=True))
        steady = [column for column in columns if len(set(column[1:-1])) == 1]
        head, tail = any(c[0] != c[1] for c in steady), any(c[-1] != c[1] for c in steady)
        if not head and not tail:
            return run
        return replace(run, start=run.start + head * run.period, trips=run.trips - head - tail, before=0, after=0)

    def _saving(self, run: Run) -> int:
        """In steps. A value that waits several trips moves along a chain of variables, at a copy for each."""
        waits: dict[tuple[int, int], int] = {}
        for (position, _), (distance, result) in run.sources.items():
            trips_back, at = divmod(position - distance, run.period)
            waits[at, result] = max(waits.get((at, result), 0), -trips_back)
        for i in range(run.start, run.end):
            for result, value in enumerate(self.steps[i].results):
                if value is not None and self.last_use.get(value, 0) >= run.end:
                    trip, at = divmod(i - run.start, run.period)
                    waits[at, result] = max(waits.get((at, result), 0), run.trips - trip)
        copies = sum(wait - 1 for wait in waits.values() if wait)
        period = sum(map(_weight, self.steps[run.start : run.start + run.period]))
        saving = (run.trips - 1) * period - _LOOP_STEPS
        if run.queued:
            queues = {tuple(self.column(run, 1, *argument)) for argument in run.queued}
            copies = max(copies, len(queues) * (run.trips - 1))
            return saving - 2 * copies if len(queues) * run.trips <= _MOST_QUEUED else 0
        return saving - 2 * copies if copies <= 2 * period else 0

    def column(self, run: Run, unroll: int, position: int, number: int) -> list[Operand]:
        """One argument, trip by trip."""
        span = run.period * unroll
        return [self.steps[run.start + trip * span + position].args[number] for trip in range(run.trips // unroll)]


def _weight(step: Step) -> int:
    """In steps."""
    if step.kind is Kind.INVOKE:
        return 2 + len(step.args)
    return _STEPS_IN_A_MACRO if step.kind in (Kind.MACRO, Kind.SUBSTITUTE) else 1


def _alike(a: Operand, b: Operand) -> bool:
    return a == b or (isinstance(a, Imm) and isinstance(b, Imm))


def _shape(step: Step) -> tuple[object, ...]:
    unread = [result is None for result in step.results]
    return step.kind, *unread, len(step.args), step.amount, 0 if step.cursor else step.offset, *step[5:-1]


def _distances(steps: Sequence[Step]) -> Iterator[tuple[object, ...]]:
    mentioned: dict[Value, tuple[int, int]] = {}
    offsets: dict[Cursor, int] = {}
    for i, step in enumerate(steps):
        distances: list[object] = []
        for number, arg in enumerate(step.args):
            if isinstance(arg, Imm):
                distances.append(None)
            else:
                at, role = mentioned.get(arg, (-1, 0))
                distances.append((i - at, role))
                mentioned[arg] = i, number
        for number, result in enumerate(step.results):
            if result is not None:
                mentioned[result] = i, -1 - number
        if step.cursor:
            distances.append(step.offset - offsets.get(step.cursor, 0))
            offsets[step.cursor] = step.offset
        yield tuple(distances)
