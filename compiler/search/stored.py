"""Plans in which a key schedule stores the round keys, and the data paths load them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from lwcc.compiler.encode.lower import DataPath
from lwcc.compiler.encode.router import Limb
from lwcc.compiler.graph.stage import joint_schedule
from lwcc.compiler.ir.graph.form import Graph
from lwcc.compiler.ir.limbs.form import Cursor, Kind, Step
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.parking import park_in_table
from lwcc.compiler.limbs.reroll import Roller
from lwcc.compiler.modes.block import keys_cursor
from lwcc.compiler.search.key_table import KeyTable, batches, borrowed_offsets, lay_out, placed, recalled
from lwcc.compiler.search.plan import Plan, directions, roller_for
from lwcc.compiler.search.schedules import Schedules
from lwcc.compiler.search.strategy import KeyStorage, Strategy
from lwcc.compiler.search.survey import Survey
from lwcc.compiler.search.tweaks import two_stages

_WORKING_REGISTERS = 3
_WORTH_SHARING = 0.9  # of the round keys are distinct


class StoredKeys:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.job, self.library, self.bits = survey, survey.job, survey.library, survey.bits
        self.keys = keys_cursor(self.job, self.bits)
        self.encrypts, self.decrypts = (name in directions(self.job) for name in ("encrypt", "decrypt"))
        self._roller = partial(roller_for, library=self.library)
        self.work = 0  # limb steps lowered
        self.rewired = False  # most round-key bits are old bits in new places, rather than newly computed
        self._schedules = Schedules(survey)

    def plans(self, strategy: Strategy) -> Iterator[Plan]:
        survey, in_flash = self.survey, self.job.keys_in_flash
        graphs = {"encrypt": survey.encryption(strategy)} if self.encrypts else {}
        paths = {name: survey.lower(graph, strategy) for name, graph in graphs.items()}
        if self.decrypts:
            graphs["decrypt"] = survey.decryption(strategy)
            paths["decrypt"] = survey.lower(graphs["decrypt"], strategy, None if in_flash else paths.get("encrypt"))
        schedule = replace(survey.encryption(strategy), nodes=joint_schedule(graphs.values()), result=())
        first, second = next(iter(paths.values())), paths["decrypt"] if len(paths) > 1 else None
        separate = second is not None and (in_flash or not set(first.requests) >= set(second.requests))
        schedules = []
        self.rewired = sum(len(node.bits) for node in schedule.nodes) < sum(map(len, first.words))
        if self.job.tweak_bits:
            yield self._with_tweak(strategy, paths, schedule)
            return
        if "key_schedule" in self.job.symbols:
            stores = batches(schedule.nodes, first, second if separate else None)
            schedules = self._schedules.kernels(strategy, schedule, stores, self.rewired)
        self.work += sum(len(k.body) for k in (*schedules, *(path.kernel for path in paths.values())))
        repeats = len(set(first.requests)) < _WORTH_SHARING * len(first.requests)
        for storage in (KeyStorage.SHARED, KeyStorage.KEPT, KeyStorage.COPIES) if repeats else (KeyStorage.COPIES,):
            chosen = replace(strategy, keys=storage, own_decryption_keys=separate and not in_flash)
            if storage is not KeyStorage.KEPT or self._can_keep_keys(first):
                yield self._with_table(chosen, paths, schedule, schedules)

    def _with_tweak(self, strategy: Strategy, paths: dict[str, DataPath], schedule: Graph) -> Plan:
        stages = two_stages(self.survey, schedule, batches(schedule.nodes, paths["encrypt"], None))
        self.work += sum(len(kernel.body) for kernel in (stages.of_tweak, *stages.of_key, paths["encrypt"].kernel))
        plan = self._with_table(strategy, paths, schedule, ())
        opening = Step(Kind.POINT, cursor=stages.cursor, source=self.keys, offset=plan.keys_bytes)
        of_tweak = placed(stages.of_tweak, [(self.keys, at) for at in lay_out(paths["encrypt"].requests, share=False)])
        schedules = {
            name: [self._roller(replace(kernel, body=(opening, *kernel.body))) for kernel in kernels]
            for name, kernels in (("key_schedule", stages.of_key), ("tweak_schedule", [of_tweak]))
        }
        return replace(plan, kernels=plan.kernels | schedules, expanded_bytes=stages.size)

    def _can_keep_keys(self, path: DataPath) -> bool:
        """Whether the limbs that will be asked for again always fit in the registers, beside the state."""
        last = {limb: number for number, limb in enumerate(path.requests)}
        room, kept = self.library.prices.traits.registers - len(path.kernel.inputs) - _WORKING_REGISTERS, set[Limb]()
        for number, limb in enumerate(path.requests):
            (kept.add if last[limb] > number else kept.discard)(limb)
            if len(kept) > room:
                return False
        return True

    def _with_table(
        self, strategy: Strategy, paths: dict[str, DataPath], schedule: Graph, schedules: Sequence[Kernel]
    ) -> Plan:
        share, keep = strategy.keys is not KeyStorage.COPIES, strategy.keys is KeyStorage.KEPT
        tables: list[KeyTable] = []
        kernels: dict[str, list[Roller]] = {}
        places: list[tuple[Cursor, int]] = []
        for name, path in paths.items():
            in_common = bool(tables) and not self.job.keys_in_flash
            offsets = borrowed_offsets(path, paths["encrypt"], [at for _, at in places]) if in_common else None
            if offsets is None:
                offsets = lay_out(path.requests, share, tables[0].size if in_common else 0)
                # Two streams of stores that run at different rates need a cursor each.
                cursor = self.keys._replace(name="decryption_keys") if in_common else self.keys
                places += [(cursor, offset) for offset in offsets]
                entries = dict(zip(offsets, path.requests, strict=True))
                tables = (
                    [KeyTable(schedule, tables[0].entries | entries)]
                    if in_common
                    else [*tables, KeyTable(schedule, entries)]
                )
            kernels[name] = [self._roller(placed(path.kernel, [(self.keys, at) for at in offsets], keep))]
        if schedules:
            opening = [Step(Kind.POINT, cursor=c, source=self.keys) for c in dict(places) if c != self.keys]
            requests = [limb for path in paths.values() for limb in path.requests][: len(places)]
            if not share and len(set(requests)) < _WORTH_SHARING * len(requests):
                schedules = [*schedules, *(recalled(kernel, requests, self.bits) for kernel in schedules)]
            stored = [placed(kernel, places) for kernel in schedules]
            stored += filter(None, [park_in_table(stored[0], self.library.prices.traits.registers, self.bits)])
            kernels["key_schedule"] = [self._roller(replace(k, body=(*opening, *k.body))) for k in stored]
        return Plan(strategy, kernels, tables[0], tables[-1], self.bits // 8)
