"""Plans in which only the key is stored, and the key schedule runs inside the rounds.

To decrypt, `invert_keys` runs the schedule to its last state, and the rounds then run it backwards.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from lwcc.compiler.encode.encoding import Encoding
from lwcc.compiler.encode.ends import Batch, in_memory
from lwcc.compiler.encode.keys import REQUESTS, stored_bytes
from lwcc.compiler.encode.lower import lower_data_path, lower_schedule
from lwcc.compiler.encode.router import ANY, Limb
from lwcc.compiler.graph.rewind import rewind
from lwcc.compiler.graph.stage import split_stages
from lwcc.compiler.ir.graph.form import ZERO, Graph
from lwcc.compiler.ir.limbs.form import steps
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.pressure import crowding, spilled_bytes
from lwcc.compiler.limbs.reloading import reloaded
from lwcc.compiler.limbs.reroll import Roller
from lwcc.compiler.modes.block import keys_cursor
from lwcc.compiler.search.key_table import KeyTable, lay_out, placed
from lwcc.compiler.search.plan import Plan, directions, roller_for
from lwcc.compiler.search.strategy import Strategy
from lwcc.compiler.search.survey import Survey


class StreamedKeys:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.job, self.library, self.bits = survey, survey.job, survey.library, survey.bits
        self.keys = keys_cursor(self.job, self.bits)
        self.encrypts, self.decrypts = (name in directions(self.job) for name in ("encrypt", "decrypt"))
        self._roller = partial(roller_for, library=self.library)

    def plans(self, strategy: Strategy, bytes_if_stored: int, rewired: bool) -> Iterator[Plan]:
        graphs = {"encrypt": self.survey.encryption(strategy)} if self.encrypts else {}
        whole = self.survey.encryption(strategy)
        key = in_memory(whole.key, self.bits, ANY)
        tables = [_table(replace(whole, nodes=()), key)]
        if not split_stages(whole).key_nodes:
            return
        prices, steady = self.library.prices, replace(strategy.encoding, steady=True)
        encodings = [steady, replace(steady, latest_only=True, strict=not rewired)]
        kernels: dict[str, list[Roller]] = {}
        if self.decrypts:
            graphs["decrypt"] = self.survey.decryption(strategy)
            if rewound := rewind(graphs["decrypt"]):
                graphs["decrypt"] = rewound.graph
                tables.append(_table(rewound.forward, in_memory(rewound.state, self.bits, ANY)))
                if "invert_keys" in self.job.symbols:
                    kernels["invert_keys"] = [self._converter(tables[1], encoding) for encoding in encodings]
        if "key_schedule" in self.job.symbols:
            kernels["key_schedule"] = [self._roller(self._storing(tables[0], strategy.encoding))]
        for name, graph in graphs.items():
            stored = in_memory(graph.key, self.bits, ANY)
            kernels[name], offsets = [], lay_out(stored, share=False)
            for encoding in encodings:
                kernel = lower_data_path(graph, encoding, self.library, streamed=stored).kernel
                if crowding(kernel, prices) > 1 and (lighter := reloaded(kernel, self.bits)):
                    kernel = lighter
                if spilled_bytes(kernel, prices) + self.job.key_bytes > bytes_if_stored:
                    return  # the schedule's own state is as large as its output
                if self.job.keys_in_flash and len(graphs) == 1 and not kernels[name]:
                    tables[-1], offsets = _in_order_of_loading(tables[-1], kernel)
                kernels[name].append(self._roller(placed(kernel, [(self.keys, at) for at in offsets])))
        yield Plan(strategy, kernels, tables[0], tables[-1], self.bits // 8)

    def _storing(self, table: KeyTable, encoding: Encoding) -> Kernel:
        key, stores = in_memory(table.schedule.key, self.bits, ZERO), Batch(0, dict(enumerate(table.entries.values())))
        kernel = lower_schedule(table.schedule.nodes, key, [stores], encoding, self.library).kernel
        return placed(kernel, [(self.keys, offset) for offset in table.entries])

    def _converter(self, table: KeyTable, encoding: Encoding) -> Roller:
        """From the key to the schedule's last state, in place."""
        emitter = Emitter(self.bits)
        emitter.note = "load the key"
        key = [emitter.load(self.keys, offset, stored_bytes(limb)) for offset, limb in table.entries.items()]
        self._storing(table, encoding).apply(emitter, key)
        return self._roller(Kernel((), emitter.take(0), ()))


def _in_order_of_loading(table: KeyTable, kernel: Kernel) -> tuple[KeyTable, list[int]]:
    """The table, and each limb's new offset. Flash may be cheap to read only from one byte to the next."""
    limbs = list(table.entries.values())
    loaded = (step.offset for step in steps(kernel.body) if step.cursor == REQUESTS)
    order = list(dict.fromkeys([*loaded, *range(len(limbs))]))
    table = _table(table.schedule, [limbs[number] for number in order])
    return table, [offset for _, offset in sorted(zip(order, table.entries, strict=True))]


def _table(schedule: Graph, limbs: Sequence[Limb]) -> KeyTable:
    return KeyTable(schedule, dict(zip(lay_out(limbs, share=False), limbs, strict=True)))
