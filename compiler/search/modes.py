"""Compiling a mode: each primitive goes through the usual search, and the mode's own code is written round them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice, product
from operator import or_

from lwcc.compiler import forms, passes, tuning, work
from lwcc.compiler.encode.encoding import Encoding
from lwcc.compiler.encode.lower import lower_data_path
from lwcc.compiler.encode.scans import needs_matrix_loops
from lwcc.compiler.graph.wide_tables import has_wide_tables
from lwcc.compiler.ir.exports import ENCRYPT, KEY_SCHEDULE, TWEAK_SCHEDULE
from lwcc.compiler.ir.graph.form import Graph
from lwcc.compiler.ir.machine.padding import Padding
from lwcc.compiler.ir.mode.form import Apply, Mode, Primitive, Schedule, executed, walk
from lwcc.compiler.job import Goal, Job, Progress
from lwcc.compiler.modes.messages.interleaving import can_interleave, dealt, interleaved
from lwcc.compiler.modes.messages.layout import Layout, Written, bodies
from lwcc.compiler.modes.messages.lengths import typical_lengths
from lwcc.compiler.modes.messages.merge_round_counts import merged
from lwcc.compiler.modes.messages.wiring import Wired, Wiring
from lwcc.compiler.modes.messages.writer import Callee, Setting
from lwcc.compiler.policy import Totals, policy_for
from lwcc.compiler.search.builds import build_routine
from lwcc.compiler.search.candidates import FileCandidate
from lwcc.compiler.search.files import link
from lwcc.compiler.search.limits import refusal, unfinished
from lwcc.compiler.search.products import product_for
from lwcc.compiler.search.search import Search, library_for
from lwcc.compiler.target import Routine, Target, Unit


@dataclass(frozen=True)
class LinkedMode:
    unit: Unit
    routines: list[Routine]
    winners: dict[Primitive, FileCandidate]
    description: str
    totals: Totals  # its cycles are an estimate
    runs: dict[str, list[tuple[FileCandidate, str, int]]]  # how often each export runs each function of each winner
    keys_bytes: int
    context_bytes: int
    cycles: dict[Primitive, float]  # of one call
    has_secret_table: bool  # in the round keys of a product


def search_mode(job: Job, target: Target, progress: Progress) -> LinkedMode:
    """Limits do not steer this search. If the goal's best breaks one, the goals that need less are tried."""
    limits, found = policy_for(job, target.device), list[LinkedMode]()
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
        self.policy = policy_for(job, target.device)
        self.library = library_for(job, target, self.policy)
        self.bits = target.traits.limb_bits
        self.bodies, typical = bodies(self.mode, job.exports), typical_lengths(self.mode)
        self.calls = {
            export: Counter((type(i), i.primitive) for i in executed(items, typical) if isinstance(i, Apply | Schedule))
            for export, items in self.bodies.items.items()
        }
        self.runs = reduce(or_, self.calls.values())  # the most in any one function
        items = (item for body in self.bodies.items.values() for item in walk(body))
        used = dict.fromkeys(item.primitive for item in items if isinstance(item, Apply | Schedule))
        self.searches: dict[Primitive, Search] = {}  # the latest of each
        self.used = sorted(used, key=lambda primitive: -self._work(primitive))
        products = {each: product_for(each, self._symbols(each), job, target, self.library) for each in self.used}
        self.products = {each: made for each, made in products.items() if made}
        self.primitives = [each for each in self.used if each not in self.products]  # those to search

    def ways(self) -> Iterator[LinkedMode]:
        wordy = [each for each in self.primitives if can_interleave(each, self.bits)]
        if self.policy.dearer_keys and wordy and (busiest := wordy[0]) is self.primitives[0]:
            wide = {each: passes.run("interleave-bits", forms.GRAPH, interleaved, each, self.bits) for each in wordy}
            if self._cycles(wide[busiest]) < tuning.CYCLES_WORTH_INTERLEAVING * self._cycles(busiest.graph):
                yield from self._built(wide)
                if work.is_short(work.spent()):
                    return
        yield from self._built({})

    def _work(self, primitive: Primitive) -> int:
        return max(1, self.runs[Apply, primitive]) * max(1, sum(len(node.bits) for node in primitive.graph.nodes))

    def _cycles(self, graph: Graph) -> float:
        if has_wide_tables(graph) or needs_matrix_loops(graph.nodes) or work.is_short(20 * graph.bulk):
            return 0
        path = passes.run("encode", forms.encoded(self.bits), lower_data_path, graph, Encoding(), self.library)
        return self.library.prices.estimate(path.kernel.body).cycles

    def _built(self, rewritten: Mapping[Primitive, Graph]) -> Iterator[LinkedMode]:
        winners: dict[Primitive, FileCandidate] = {}
        for primitive in self.primitives:
            winners[primitive] = self._search(primitive, rewritten.get(primitive, primitive.graph), winners)
        orders: dict[Primitive, Sequence[int]] = {each: made.order for each, made in self.products.items()}
        for each in winners:
            width = len(each.graph.block)
            orders[each] = dealt(width, each.word_bits, self.bits) if each in rewritten else range(width)
        callees = {each: Callee(self._symbols(each), range(each.key_bits)) for each in winners}
        callees |= {each: Callee(self._symbols(each), made.key_order) for each, made in self.products.items()}
        keys_bytes = {each: winner.plan.keys_bytes for each, winner in winners.items()}
        keys_bytes |= {each: made.keys_bytes for each, made in self.products.items()}
        self.progress("writing the mode")
        setting = Setting(self.job, self.mode, self.policy, self.library, self.target.traits, orders, callees)
        code = Layout(setting, self.bodies, keys_bytes).written()
        routines = [routine for winner in winners.values() for routine in winner.routines]
        routines += [routine for made in self.products.values() for routine in made.routines.values()]
        parts = [
            f"{each.name}: {winner.description}{', bits interleaved' if each in rewritten else ''}"
            for each, winner in winners.items()
        ]
        parts += [f"{each.name}: {made.description}" for each, made in self.products.items()]
        description = "; ".join(parts) or "no calls"
        wiring = Wiring(self.job, self.target, self.library, code)
        yield self._linked(winners, description, code, wiring.wired(routines), 0)
        shared, delay = self._merged(winners)
        if shared:
            yield self._linked(winners, description, code, wiring.wired(routines + shared), delay)

    def _linked(
        self, winners: dict[Primitive, FileCandidate], description: str, code: Written, file: Wired, delay: float
    ) -> LinkedMode:
        def times(calls: Mapping[tuple[type, Primitive], int], primitive: Primitive, name: str) -> int:
            return calls[Schedule if name == KEY_SCHEDULE.name else Apply, primitive]

        runs = {
            export.name: [
                (won, name, times(calls, each, name)) for each, won in winners.items() for name in won.functions
            ]
            for export, calls in self.calls.items()
        }
        each_call = {each: winner.functions[ENCRYPT.name].cycles for each, winner in winners.items()}
        each_call |= {each: made.routines[ENCRYPT.name].cycles for each, made in self.products.items()}
        cycles = delay + sum(each.totals.cycles for each in winners.values())
        cycles += sum(self.runs[Apply, each] * each_call[each] for each in self.products)
        cycles = file.mode_cycles + cycles * max(1, sum(not (each.writes_keys or each.piece) for each in self.calls))
        unit = link(self.target, [*file.entries, *file.routines])
        padding = unit.padding if self.job.counts_padding else Padding()
        ram = unit.static_ram + padding.ram + file.stack + code.keys_bytes + code.context_bytes
        totals = Totals(cycles, unit.code_bytes, ram, padding.flash)
        is_tabled = any(made.has_secret_table for made in self.products.values())
        return LinkedMode(
            unit,
            file.routines,
            winners,
            description,
            totals,
            runs,
            code.keys_bytes,
            code.context_bytes,
            each_call,
            is_tabled,
        )

    def _twins(self, primitive: Primitive) -> list[Primitive]:
        """It, and the same permutation with other round counts."""
        return [each for each in self.primitives if each is primitive or each.family == primitive.family != ""]

    def _merged(self, winners: Mapping[Primitive, FileCandidate]) -> tuple[list[Routine], float]:
        """Routines that replace those of twins, and the cycles that this adds to a run."""
        routines, delay = list[Routine](), 0.0
        form = forms.functions(self.bits)
        for twins in dict.fromkeys(tuple(self._twins(each)) for each in winners):
            model, symbol = winners[twins[0]], f"{self.job.prefix}_{twins[0].family}_rounds"
            first = model.routines[0].function
            others = (self.searches[each].functions_like(model, ENCRYPT.name) for each in twins[1:])
            attempts = (
                passes.run("merge-round-counts", form, merged, each, symbol, self.library)
                for each in islice(product([first], *others), tuning.MOST_MERGES)
                if len(each) > 1
            )
            if functions := next(filter(None, attempts), None):
                common, *stubs = (build_routine(self.target, each, model.variant(ENCRYPT.name)) for each in functions)
                routines += [passes.derived(common, functions, first), *stubs]
                delay += sum(self.runs[Apply, each] for each in twins) * stubs[0].cycles
                delay += sum(map(self._work, twins)) / self._work(twins[0]) * self.runs[Apply, twins[0]] * common.cycles
                delay -= sum(self.runs[Apply, each] * winners[each].routines[0].cycles for each in twins)
        return routines, delay

    def _symbols(self, primitive: Primitive) -> dict[str, str]:
        namesakes = [each for each in self.used if each.name == primitive.name]
        stem = f"{self.job.prefix}_{primitive.name}"
        if len(namesakes) > 1:
            stem += f"_{namesakes.index(primitive) + 1}"
        schedules = (KEY_SCHEDULE, primitive.key_bits), (TWEAK_SCHEDULE, primitive.tweak_bits)
        return {each.name: f"{stem}_{each.name}" for each, bits in schedules if bits} | {ENCRYPT.name: stem}

    def _search(self, primitive: Primitive, graph: Graph, earlier: Mapping[Primitive, FileCandidate]) -> FileCandidate:
        """The busiest comes first, and the others are weighed against what it costs."""
        symbols, times = self._symbols(primitive), max(1, self.runs[Apply, primitive])
        if not self.policy.straight_modes:  # its code may come to serve its twins too
            twins = self._twins(primitive)
            times = round(times * sum(map(self._work, twins)) / self._work(primitive))
            earlier = {each: winner for each, winner in earlier.items() if each not in twins}
        schedules = max(1, self.runs[Schedule, primitive])
        job = replace(
            self.job,
            graph=graph,
            decryption=None,
            mode=None,
            symbols=symbols,
            aligned=True,
            tweak_bits=primitive.tweak_bits,
            times={name: schedules if name == KEY_SCHEDULE.name else times for name in symbols},
        )
        cycles = sum(winner.totals.cycles for winner in earlier.values())
        beside = Totals(cycles, tuning.MODE_BYTES + sum(winner.totals.code for winner in earlier.values()), 0)
        search = Search(job, self.target, replace(self.policy, beside=beside), self.progress, self.library)
        self.searches[primitive] = search
        return search.run().candidate
