"""Plans in which a key schedule stores the round keys, and the data paths load them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from lwcc.compiler import forms, passes, tuning
from lwcc.compiler.encode.layouts import Limb
from lwcc.compiler.encode.lower import DataPath
from lwcc.compiler.graph.stage import joint_schedule
from lwcc.compiler.ir.exports import DECRYPT, ENCRYPT, KEY_SCHEDULE, TWEAK_SCHEDULE
from lwcc.compiler.ir.graph.form import Graph
from lwcc.compiler.ir.limbs.form import Cursor, Kind, Step
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.parking import park_in_table
from lwcc.compiler.limbs.reroll import Roller
from lwcc.compiler.modes.block import keys_cursor
from lwcc.compiler.search.choices import FileChoices, KeyStorage
from lwcc.compiler.search.key_table import KeyTable, batches, borrowed_offsets, lay_out, place_keys, placed, recalled
from lwcc.compiler.search.plan import Plan, directions, roller_for
from lwcc.compiler.search.schedules import Schedules
from lwcc.compiler.search.survey import Survey
from lwcc.compiler.search.tweaks import EXPANDED, TwoStages, two_stages


class StoredKeys:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.job, self.library, self.bits = survey, survey.job, survey.library, survey.bits
        self.graphs, self.keys = survey.graphs, keys_cursor(self.job, self.bits)
        self.steps = 0  # lowered so far
        self.rewired = False  # most round-key bits are old bits in new places, rather than newly computed
        self._schedules = Schedules(survey)

    def plans(self, choices: FileChoices) -> Iterator[Plan]:
        in_flash, graphs, paths = self.job.keys_in_flash, [], dict[str, DataPath]()
        for name, graph in directions(self.graphs, choices):
            graphs.append(graph)
            paths[name] = self.graphs.lower(graph, choices, None if in_flash else paths.get(ENCRYPT.kernel))
        schedule = replace(self.graphs.encryption(choices), nodes=joint_schedule(graphs), result=())
        first, second = next(iter(paths.values())), paths[DECRYPT.kernel] if len(paths) > 1 else None
        separate = second is not None and (in_flash or not set(first.requests) >= set(second.requests))
        schedules = []
        self.rewired = sum(len(node.bits) for node in schedule.nodes) < sum(map(len, first.words))
        stages = None
        if not {KEY_SCHEDULE, TWEAK_SCHEDULE}.isdisjoint(self.job.exports):
            stores = batches(schedule.nodes, first, second if separate else None)
            stages = two_stages(self.survey, schedule, stores) if self.job.tweak_bits else None
            schedules = stages.of_tweak if stages else self._schedules.kernels(choices, schedule, stores, self.rewired)
        self.steps += sum(len(k.body) for k in (*schedules, *(path.kernel for path in paths.values())))
        repeats = len(set(first.requests)) < tuning.KEYS_WORTH_SHARING * len(first.requests)
        for storage in (KeyStorage.SHARED, KeyStorage.KEPT, KeyStorage.COPIES) if repeats else (KeyStorage.COPIES,):
            chosen = replace(choices, keys=storage, own_decryption_keys=separate and not in_flash)
            if storage is not KeyStorage.KEPT or self._can_keep_keys(first):
                yield self._with_table(chosen, paths, schedule, schedules, stages)

    def _roller(self, kernel: Kernel, *opening: Step) -> Roller:
        return roller_for(passes.derived(replace(kernel, body=(*opening, *kernel.body)), kernel), self.library)

    def _can_keep_keys(self, path: DataPath) -> bool:
        """Whether the limbs that will be asked for again always fit in the registers, beside the state."""
        last = {limb: number for number, limb in enumerate(path.requests)}
        room, kept = (
            self.library.prices.traits.registers - len(path.kernel.inputs) - tuning.WORKING_REGISTERS,
            set[Limb](),
        )
        for number, limb in enumerate(path.requests):
            (kept.add if last[limb] > number else kept.discard)(limb)
            if len(kept) > room:
                return False
        return True

    def _with_table(
        self,
        choices: FileChoices,
        paths: dict[str, DataPath],
        schedule: Graph,
        schedules: Sequence[Kernel],
        stages: TwoStages | None,
    ) -> Plan:
        share, keep = choices.keys is not KeyStorage.COPIES, choices.keys is KeyStorage.KEPT
        tables: list[KeyTable] = []
        kernels: dict[str, list[Roller]] = {}
        places: list[tuple[Cursor, int]] = []
        for name, path in paths.items():
            in_common = bool(tables) and not self.job.keys_in_flash
            offsets = borrowed_offsets(path, paths[ENCRYPT.kernel], [at for _, at in places]) if in_common else None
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
            kernels[name] = [self._roller(place_keys(path.kernel, self.keys, offsets, self.bits, keep))]
        if schedules:
            opening = [Step(Kind.POINT, cursor=c, source=self.keys) for c in dict(places) if c != self.keys]
            requests = [limb for path in paths.values() for limb in path.requests][: len(places)]
            form, registers = forms.kernel(self.bits), self.library.prices.traits.registers
            if not share and len(set(requests)) < tuning.KEYS_WORTH_SHARING * len(requests):
                copying = (passes.run("recall-keys", form, recalled, each, requests, self.bits) for each in schedules)
                schedules = [*schedules, *copying]
            stored = [passes.run("place-keys", form, placed, kernel, places) for kernel in schedules]
            if parked := passes.run(
                "park-keys", forms.maybe_kernel(self.bits), park_in_table, stored[0], registers, self.bits
            ):
                stored.append(parked)
            if stages:
                tables = [stages.whole(tables[0], self.bits // 8)]
                cursor = self.keys._replace(name=EXPANDED)
                opening.append(Step(Kind.POINT, cursor=cursor, source=self.keys, offset=tables[0].tweaked))
                kernels[KEY_SCHEDULE.kernel] = [self._roller(kernel, opening[-1]) for kernel in stages.of_key]
            writer = TWEAK_SCHEDULE if stages else KEY_SCHEDULE
            kernels[writer.kernel] = [self._roller(kernel, *opening) for kernel in stored]
        return Plan(choices, kernels, tables[0], tables[-1], self.bits // 8)
