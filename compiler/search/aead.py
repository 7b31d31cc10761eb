"""Compiling a mode: each primitive goes through the usual search, and the mode's own code is written round them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

from lwcc.compiler import work
from lwcc.compiler.encode.encoding import Encoding
from lwcc.compiler.encode.lower import lower_data_path
from lwcc.compiler.encode.scans import needs_matrix_loops
from lwcc.compiler.graph.wide_tables import has_wide_tables
from lwcc.compiler.ir.graph.form import Graph
from lwcc.compiler.ir.machine.padding import Padding
from lwcc.compiler.ir.mode.form import Apply, Mode, Primitive, Schedule, walk
from lwcc.compiler.job import Goal, Job, Progress
from lwcc.compiler.modes.aead.interleaving import can_interleave, dealt, interleaved
from lwcc.compiler.modes.aead.liveness import pruned
from lwcc.compiler.modes.aead.merge_round_counts import merged
from lwcc.compiler.modes.aead.phases import Callee, Phase, Phases, typical_run
from lwcc.compiler.modes.aead.wiring import Wired, Wiring
from lwcc.compiler.search.limits import objective_for, refusal, unfinished
from lwcc.compiler.search.objective import Totals
from lwcc.compiler.search.search import Outcome, Search, library_for
from lwcc.compiler.target import Routine, Target, Unit

_WORTH_INTERLEAVING = 0.95
_MOST_MERGES = 256
_MODE_BYTES = 1000  # about, beside the primitives


@dataclass(frozen=True)
class Built:
    unit: Unit
    routines: list[Routine]
    outcomes: dict[Primitive, Outcome]
    description: str
    totals: Totals  # its cycles are an estimate


def search_mode(job: Job, target: Target, progress: Progress) -> Built:
    """Limits do not steer this search. If the goal's best breaks one, the goals that need less are tried."""
    limits, found = objective_for(job, target), list[Built]()
    for goal in dict.fromkeys((job.goal, Goal.BALANCED, Goal.SIZE, Goal.RAM)):
        try:
            found += _Builder(replace(job, goal=goal, max_code=None, max_ram=None), target, progress).ways()
        except work.TooMuchWork:
            if not found:
                raise
            if not any(limits.allows(built.totals) for built in found):
                raise unfinished([built.totals for built in found], job, target) from None
        if fitting := [built for built in found if limits.allows(built.totals)]:
            return min(fitting, key=lambda built: limits.score(built.totals))
    if roomy := [built.totals.flash for built in found if built.totals.ram <= limits.max_ram]:
        raise refusal("code", limits.max_code, round(min(roomy)), target.device)
    raise refusal("RAM", limits.max_ram, round(min(built.totals.ram for built in found)), target.device)


class _Builder:
    def __init__(self, job: Job, target: Target, progress: Progress) -> None:
        assert job.mode is not None
        self.job, self.target, self.progress = job, target, progress
        self.mode: Mode = job.mode
        self.objective = objective_for(job, target)
        self.library = library_for(job, target, self.objective)
        self.bits = target.traits.limb_bits
        body, _ = pruned(self.mode.body, {*self.mode.tag})
        self.runs = Counter((type(i), i.primitive) for i in typical_run(body) if isinstance(i, Apply | Schedule))
        used = dict.fromkeys(item.primitive for item in walk(body) if isinstance(item, Apply))
        self.searches: dict[Primitive, Search] = {}  # the latest of each
        self.primitives = sorted(used, key=lambda primitive: -self._work(primitive))

    def ways(self) -> Iterator[Built]:
        wordy = [each for each in self.primitives if can_interleave(each, self.bits)]
        if self.job.goal in (Goal.SPEED, Goal.BALANCED) and wordy and (busiest := wordy[0]) is self.primitives[0]:
            wide = {each: interleaved(each, self.bits) for each in wordy}
            if self._cycles(wide[busiest]) < _WORTH_INTERLEAVING * self._cycles(busiest.graph):
                yield from self._built(wide)
                if work.is_short(work.spent()):
                    return
        yield from self._built({})

    def _work(self, primitive: Primitive) -> int:
        return max(1, self.runs[Apply, primitive]) * max(1, sum(len(node.bits) for node in primitive.graph.nodes))

    def _cycles(self, graph: Graph) -> float:
        if has_wide_tables(graph) or needs_matrix_loops(graph.nodes) or work.is_short(20 * graph.bulk):
            return 0
        return self.library.prices.estimate(lower_data_path(graph, Encoding(), self.library).kernel.body).cycles

    def _built(self, rewritten: Mapping[Primitive, Graph]) -> Iterator[Built]:
        outcomes: dict[Primitive, Outcome] = {}
        for primitive in self.primitives:
            outcomes[primitive] = self._search(primitive, rewritten.get(primitive, primitive.graph), outcomes)
        orders = {
            each: dealt(len(each.graph.block), each.word_bits, self.bits)
            if each in rewritten
            else range(len(each.graph.block))
            for each in self.primitives
        }
        self.progress("writing the mode")
        # The round keys come last in the frame, so that the mode's own cells are within easy reach.
        callees = {each: Callee(self._symbols(each), 0) for each in outcomes}
        written = {name: self._phases(orders, callees, name) for name in self.job.symbols}
        frame_bytes = max(size for _, size in written.values())
        for primitive, outcome in outcomes.items():
            callees[primitive] = callees[primitive]._replace(keys_offset=frame_bytes)
            frame_bytes += outcome.plan.keys_bytes * bool(primitive.graph.key)
        if any(each.graph.key for each in outcomes):
            written = {name: self._phases(orders, callees, name) for name in self.job.symbols}
        phases = {name: own for name, (own, _) in written.items()}
        routines = [routine for outcome in outcomes.values() for routine in outcome.routines]
        parts = [
            f"{each.name}: {o.description}{', bits interleaved' * (each in rewritten)}" for each, o in outcomes.items()
        ]
        description, wiring = (
            "; ".join(parts) or "no calls",
            Wiring(self.job, self.target, self.library, phases, frame_bytes),
        )
        yield self._linked(outcomes, description, wiring.wired(routines), 0)
        shared, delay = self._merged(outcomes)
        if shared:
            yield self._linked(outcomes, description, wiring.wired(routines + shared), delay)

    def _linked(self, outcomes: dict[Primitive, Outcome], description: str, file: Wired, delay: float) -> Built:
        cycles = file.mode_cycles + len(file.entries) * (delay + sum(each.totals.cycles for each in outcomes.values()))
        unit = self.target.link([*file.entries, *file.routines])
        padding = unit.padding if self.job.counts_padding else Padding()
        totals = Totals(cycles, unit.code_bytes, unit.static_ram + padding.ram + file.stack, padding.flash)
        return Built(unit, file.routines, outcomes, description, totals)

    def _twins(self, primitive: Primitive) -> list[Primitive]:
        """It, and the same permutation with other round counts."""
        return [each for each in self.primitives if each is primitive or each.family == primitive.family != ""]

    def _merged(self, outcomes: Mapping[Primitive, Outcome]) -> tuple[list[Routine], float]:
        """Routines that replace those of twins, and the cycles that this adds to a run."""
        routines, delay = list[Routine](), 0.0
        for twins in dict.fromkeys(tuple(self._twins(each)) for each in outcomes):
            model, symbol = outcomes[twins[0]], f"{self.job.prefix}_{twins[0].family}_rounds"
            choices = [
                [model.routines[0].function],
                *(self.searches[t].functions_like(model, "encrypt") for t in twins[1:]),
            ]
            attempts = (
                merged(each, symbol, self.library) for each in islice(product(*choices), _MOST_MERGES) if len(each) > 1
            )
            if functions := next(filter(None, attempts), None):
                common, *stubs = (self.target.build(each, model.variant("encrypt")) for each in functions)
                routines += [common, *stubs]
                delay += sum(self.runs[Apply, each] for each in twins) * stubs[0].cycles
                delay += sum(map(self._work, twins)) / self._work(twins[0]) * self.runs[Apply, twins[0]] * common.cycles
                delay -= sum(self.runs[Apply, each] * outcomes[each].routines[0].cycles for each in twins)
        return routines, delay

    def _symbols(self, primitive: Primitive) -> dict[str, str]:
        namesakes = [each for each in self.primitives if each.name == primitive.name]
        stem = f"{self.job.prefix}_{primitive.name}" + f"_{namesakes.index(primitive) + 1}" * (len(namesakes) > 1)
        schedules = ["key_schedule"] * bool(primitive.key_bits) + ["tweak_schedule"] * bool(primitive.tweak_bits)
        return {name: f"{stem}_{name}" for name in schedules} | {"encrypt": stem}

    def _search(self, primitive: Primitive, graph: Graph, earlier: Mapping[Primitive, Outcome]) -> Outcome:
        """The busiest comes first, and the others are weighed against what it costs."""
        symbols, times = self._symbols(primitive), max(1, self.runs[Apply, primitive])
        if self.job.goal is not Goal.SPEED:  # its code may come to serve its twins too
            twins = self._twins(primitive)
            times = round(times * sum(map(self._work, twins)) / self._work(primitive))
            earlier = {each: outcome for each, outcome in earlier.items() if each not in twins}
        job = Job(
            graph,
            None,
            self.job.prefix,
            symbols,
            0,
            self.job.goal,
            aligned=True,
            tables=self.job.tables,
            ram_tables=self.job.ram_tables,
            effort=self.job.effort,
            counts_padding=self.job.counts_padding,
            tweak_bits=primitive.tweak_bits,
            times={
                name: max(1, self.runs[Schedule, primitive]) if name == "key_schedule" else times for name in symbols
            },
        )
        cycles = sum(outcome.totals.cycles for outcome in earlier.values())
        beside = Totals(cycles, _MODE_BYTES + sum(outcome.totals.code for outcome in earlier.values()), 0)
        search = Search(job, self.target, replace(self.objective, beside=beside), self.progress, self.library)
        self.searches[primitive] = search
        return search.run().outcomes[0]

    def _phases(
        self, orders: Mapping[Primitive, Sequence[int]], callees: Mapping[Primitive, Callee], name: str
    ) -> tuple[list[Phase], int]:
        writer = Phases(self.job, self.library, orders, callees, decrypts=name == "aead_decrypt")
        return writer.written(), writer.frame.size * self.bits // 8
