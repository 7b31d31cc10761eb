"""Which encodings suit a cipher. Each is tried on its first few rounds, and only the promising ones go further."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from lwcc.compiler import work
from lwcc.compiler.encode.encoding import Boxes, Encoding
from lwcc.compiler.encode.ends import RESULT
from lwcc.compiler.encode.grouping import NodeGroup, group_nodes
from lwcc.compiler.encode.keys import stored_bytes
from lwcc.compiler.encode.library import Library
from lwcc.compiler.encode.lookup_loop import suits_lookup_loop
from lwcc.compiler.encode.lower import DataPath, lower_data_path
from lwcc.compiler.encode.rows import Rows
from lwcc.compiler.encode.scans import needs_matrix_loops, suits_matrix_tables
from lwcc.compiler.graph.canonical import canonical
from lwcc.compiler.graph.invert import invert
from lwcc.compiler.graph.ordering import with_fewer_copies
from lwcc.compiler.graph.stage import flip_boxes, fold_masks, merge_key_additions, split_stages, with_serials
from lwcc.compiler.graph.tabulate import tabulate
from lwcc.compiler.graph.wide_tables import has_wide_tables, split_wide_tables
from lwcc.compiler.ir.graph.form import BITWISE, ONE, ZERO, Graph, Node, Op, Table, needed_nodes
from lwcc.compiler.ir.limbs.form import steps
from lwcc.compiler.job import KEY_FUNCTIONS, Goal, Job
from lwcc.compiler.limbs.pressure import crowding, spilled_bytes
from lwcc.compiler.modes.block import passes
from lwcc.compiler.search.objective import Objective, Totals
from lwcc.compiler.search.strategy import Rewrite, Strategy

_WIDEST_SEARCHED_BOX = 6
_STAGES_SAMPLED = 4
_STAGES_ASSUMED, _LEAST_NODES_IN_STAGE = 32, 12  # where no S-box marks them
_WORTH_INTERLEAVING = 0.8  # passes per block
_CLEARLY = 1.04
_INTERLEAVING_DOUBT = 0.85  # a trial misses much of what so wide a state spills in a mode
_RAM_DOUBT = 12  # bytes, in an estimate that includes round keys
_OTHER_CODE = 200  # bytes, about, that a job needs beside its rounds
_WORK_PER_BULK = 10
_TRIALS_IN_A_PLAN = 2  # by their work

_Samples = tuple[tuple[Graph, float], tuple[Graph, float]]


class Survey:
    def __init__(self, job: Job, library: Library) -> None:
        self.job, self.library, self.bits = job, library, library.prices.bits
        self._splits = not job.tables and any(has_wide_tables(graph) for graph in (job.graph, job.decryption) if graph)
        work.spend(work.Stage.GRAPH, 20_000 + 2 * job.graph.bulk)
        graph = fold_masks(job.graph)
        if self._splits:
            graph = split_wide_tables(graph, self.bits)
        elif not job.decryption:  # which could otherwise no longer share the key schedule
            graph = canonical(graph)
            graph = with_fewer_copies(graph) if library.prices.traits.gates.two_operand else graph
        self.graph = with_serials(graph)
        work.reserve(finishing_work(self.graph, job))
        self.data_nodes = split_stages(self.graph).data_nodes
        self.boxes = Counter(node.table for node in self.data_nodes if node.table and not node.table.scanned)
        self._encryptions: dict[tuple[Rewrite, bool], Graph] = {}
        self._samples: dict[Graph, _Samples] = {}
        self._decryptions: dict[tuple[Rewrite, bool], Graph] = {}

    def encryption(self, strategy: Strategy) -> Graph:
        form = rewrite, fused = strategy.rewrite, strategy.encoding.fused
        if form not in self._encryptions:
            work.spend(work.Stage.GRAPH, 3 * self.graph.bulk * (rewrite is not Rewrite.NONE))
            graph = flip_boxes(self.graph, self._flips) if rewrite is Rewrite.COMPLEMENTS else self.graph
            if rewrite is Rewrite.TABULATED:
                graph = tabulate(graph, self.graph)
            elif rewrite is not Rewrite.NONE:
                graph = merge_key_additions(graph, fused)
            self._encryptions[form] = graph
        return self._encryptions[form]

    def decryption(self, strategy: Strategy) -> Graph:
        """Its key nodes are numbered as encryption's."""
        form = rewrite, fused = strategy.rewrite, strategy.encoding.fused
        if form not in self._decryptions:
            forward = self.encryption(strategy)
            if rewrite is Rewrite.TABULATED:
                plain = self.decryption(replace(strategy, rewrite=Rewrite.NONE))
                graph = tabulate(plain, plain)
            elif self._splits:
                graph = split_wide_tables(fold_masks(self.job.decryption or invert(self.job.graph)), self.bits, forward)
            else:
                graph = fold_masks(self.job.decryption, forward) if self.job.decryption else invert(forward)
            self._decryptions[form] = merge_key_additions(graph, True, forward) if fused else graph
        return self._decryptions[form]

    def lower(self, graph: Graph, strategy: Strategy, mirror: DataPath | None = None) -> DataPath:
        if (rows := strategy.rows) is None:
            return lower_data_path(graph, strategy.encoding, self.library, mirror)
        return rows.lower(graph, strategy.encoding, self.library, mirror)

    def promising(self, objective: Objective) -> list[Strategy]:
        """The best first."""
        kept = objective.shortlist(list(self._trials), self.job.effort, _RAM_DOUBT * (not self.job.keys_in_flash))
        found = [self._trials[totals] for totals in kept]
        refined = self._refinements(found[0]) if len(self._strategies) > 1 and not work.is_short() else ()
        return [*found, *refined]

    @cached_property
    def _trials(self) -> dict[Totals, Strategy]:
        if len(self._strategies) == 1 or work.is_short():
            return {Totals(1, 1, 0): self._strategies[0]}
        trials: dict[Totals, Strategy] = {}
        for strategy in self._strategies:  # the plainer come first, and another must do clearly better in some way
            before = work.spent()
            trial = self._trial(strategy)
            margins = ((other, _margin(each, strategy)) for other, each in trials.items())
            if not any(all(a <= margin * b for a, b in zip(other, trial, strict=True)) for other, margin in margins):
                trials[trial] = strategy
            if work.is_short(rest := _TRIALS_IN_A_PLAN * (1 + self.job.decrypts) * (work.spent() - before)):
                work.reserve(rest)
                break
        return trials

    def plain(self) -> list[Strategy]:
        """For code that is small once it shares subroutines, which no trial of a few rounds shows."""
        narrow = any(len(node.bits) < self.bits for node in self.data_nodes if not node.table)
        encodings = []
        if self.job.tables and self.job.is_short_of_code and suits_lookup_loop(self.boxes, self.bits):
            encodings.append(Encoding(Boxes.TURNED, plain=True))
        if all(table.inputs <= _WIDEST_SEARCHED_BOX for table in self.boxes):
            wordy = all(len(node.bits) >= 8 and node.op is not Op.LINEAR for node in self.data_nodes if not node.table)
            encodings += [Encoding(packing=False, plain=True)] * (wordy and (narrow or bool(self.boxes)))
        return [Strategy(replace(encoding, matrix_loops=self._loops_matrices)) for encoding in encodings]

    def encodings(self, nodes: Sequence[Node], for_schedule: bool = False) -> Iterator[Encoding]:
        for encoding in self._encodings(nodes, for_schedule):
            if not self._loops_matrices:
                yield encoding
            elif not (encoding.matrix_tables or encoding.fused) or suits_matrix_tables(nodes):
                yield replace(encoding, matrix_loops=True)

    @cached_property
    def _loops_matrices(self) -> bool:
        """The inverse of a sparse matrix may be dense."""
        graphs = [self.graph, *([self.decryption(Strategy(Encoding()))] if self.job.decrypts else [])]
        return any(needs_matrix_loops(graph.nodes) for graph in graphs)

    def _encodings(self, nodes: Sequence[Node], for_schedule: bool) -> Iterator[Encoding]:
        boxes = {node.table for node in nodes if node.table}
        mixes = any(node.op is Op.LINEAR for node in nodes)
        narrow = any(node.op in BITWISE and len(node.bits) < self.bits for node in nodes)
        if mixes and self.job.tables and not boxes:
            yield Encoding(matrix_tables=True)
        if not boxes and nodes and all(len(node.bits) == 1 for node in nodes):
            yield from (Encoding(windows=True), Encoding(packing=False))
            return
        if not boxes:
            yield Encoding()
            if narrow:
                yield from (Encoding(packing=False), Encoding(drift=True))
            return
        widest = max(table.inputs for table in boxes)
        if not self.job.tables or widest <= _WIDEST_SEARCHED_BOX or (not for_schedule and self._slices_cheaply(boxes)):
            yield Encoding()
            if mixes and self.job.tables:
                yield Encoding(matrix_tables=True)
            if not for_schedule:
                yield from [
                    Encoding(drift=True),
                    *[Encoding(transposed=True), Encoding(transposed=True, drift=True)] * mixes,
                ]
                if len({node.matrix for node in nodes if node.op is Op.LINEAR}) > 1:
                    yield Encoding(transposed=True, joined=True)
        if self.job.tables:
            merged = 8 if widest <= 4 else 0
            yield Encoding(Boxes.PACKED, compact=True)
            if for_schedule and self.job.is_short_of_code and suits_lookup_loop(boxes, self.bits) and self.bits > 8:
                yield Encoding(Boxes.TURNED, plain=True)
            if mixes and for_schedule:
                yield Encoding(Boxes.PACKED, compact=True, matrix_tables=True)
            if not for_schedule:
                yield from (Encoding(Boxes.CELLS, packing=False), Encoding(Boxes.CELLS, packing=False, fused=True))
                yield Encoding(Boxes.PACKED, index_bits=merged, compact=True)
                if merged and suits_lookup_loop(boxes, self.bits):
                    yield Encoding(Boxes.TURNED, index_bits=merged, plain=True)
                for compact in (True, False):
                    yield Encoding(Boxes.PACKED, index_bits=merged, fused=True, compact=compact)

    def _slices_cheaply(self, boxes: set[Table]) -> bool:
        """A wide S-box competes with its table only if it is built from narrow ones."""

        def small_parts(table: Table) -> bool:
            return table.inputs <= _WIDEST_SEARCHED_BOX or (
                table.formula is not None and all(small_parts(n.table) for n in table.formula.nodes if n.table)
            )

        return all(map(small_parts, boxes))

    @cached_property
    def _strategies(self) -> list[Strategy]:
        return list(self._possibilities())

    def _possibilities(self) -> Iterator[Strategy]:
        for encoding in dict.fromkeys(self.encodings(self.data_nodes)):
            if self.job.goal is Goal.SIZE and (
                encoding.drift or (encoding.index_bits and (encoding.fused or encoding.plain))
            ):
                continue  # these trade bytes for cycles
            strategy = Strategy(encoding, Rewrite.CONSTANTS if encoding.fused else Rewrite.NONE)
            yield strategy
            if encoding.boxes is Boxes.SLICED and encoding.packing and not (encoding.matrix_tables or encoding.windows):
                yield from (replace(strategy, rows=rows) for rows in self._rows())
        tabulated = Strategy(Encoding(Boxes.CELLS, packing=False), Rewrite.TABULATED)
        wordy = any(len(node.bits) > 1 for node in self.data_nodes)
        if (
            self.job.tables
            and wordy
            and not self.boxes
            and not (self._loops_matrices or work.is_short())
            and any(node.table for node in self.encryption(tabulated).nodes)
        ):
            yield tabulated

    def _rows(self) -> Iterator[Rows]:
        is_bitwise = all(node.op in (*BITWISE, Op.TABLE, Op.LINEAR) for node in self.data_nodes)
        if self._splits or self._loops_matrices or not is_bitwise:
            return
        if self.boxes:
            widest = max(len(group.nodes) for group in self._groups if group.nodes[0].table)
        else:
            widest = max((len(node.bits) for node in self.data_nodes), default=self.bits)
        row_bits, job = max(8, 1 << (widest - 1).bit_length()), self.job
        if row_bits < self.bits and len(self.graph.block) % row_bits == 0:
            yield Rows(row_bits, self.bits, interleaved=False)
        elif any(node.op is Op.LINEAR for node in self.data_nodes):
            row_bits = self.bits // 2  # the few copies of a matrix may fill only half a limb
        if row_bits < self.bits and len(self.graph.block) % row_bits == 0:
            share = _passes_per_block(job, self.bits // row_bits)
            if share < (_WORTH_INTERLEAVING if job.goal in (Goal.SPEED, Goal.BALANCED) else 1 / 2 + 1e-9):
                yield Rows(row_bits, self.bits, interleaved=True)

    def _refinements(self, strategy: Strategy) -> Iterator[Strategy]:
        if strategy.rewrite is not Rewrite.NONE:
            return

        def additions(rewrite: Rewrite) -> int:
            nodes = split_stages(self.encryption(replace(strategy, rewrite=rewrite))).data_nodes
            return sum(len(node.bits) for node in nodes if node.op is Op.XOR)

        if additions(Rewrite.CONSTANTS) < additions(Rewrite.NONE):
            yield replace(strategy, rewrite=Rewrite.CONSTANTS)
        sliced = strategy.encoding.boxes is Boxes.SLICED and not self.job.decryption
        sliced &= self.job.goal in (Goal.SPEED, Goal.BALANCED)
        flipped = replace(strategy, rewrite=Rewrite.COMPLEMENTS)
        if sliced and self._flips and self._trial(flipped).cycles < self._trial(strategy).cycles:
            yield flipped

    @property
    def plainest(self) -> Encoding:
        return next(self.encodings(self.data_nodes))

    @property
    def stages(self) -> int:
        """How many layers of S-boxes a block passes through."""
        return self._groups[-1].rank[0] if self._groups else 0

    @cached_property
    def _groups(self) -> list[NodeGroup]:
        return group_nodes(self.data_nodes, split_stages(self.graph).key_bits, Encoding(), self.bits)

    @cached_property
    def _flips(self) -> dict[Table, tuple[int, int]]:
        """The complements of inputs and outputs that shorten each narrow S-box's circuit."""
        flips = {}
        if len(self.boxes) <= 2:
            for table in self.boxes:
                copies = max(len(group.nodes) for group in self._groups if group.nodes[0].table == table)
                slices = -(-copies // self.bits)
                if table.inputs <= _WIDEST_SEARCHED_BOX:
                    plain, free = (self.library.circuit(table, slices, polarity) for polarity in (False, True))
                    if len(free.gates) < len(plain.gates):
                        flips[table] = free.input_flips, free.output_flips
                        self.library.adopt_flipped(table, slices)
        return flips

    def _trial(self, strategy: Strategy) -> Totals:
        """Two samples tell what each round costs from what entering and leaving the encoding costs."""
        graph = self.encryption(strategy)
        if graph not in self._samples:
            self._samples[graph] = _samples(graph, self.bits)
        (short, short_share), (long, long_share) = self._samples[graph]
        lowered = [self.lower(sample, strategy) for sample in (short, long)]
        kernels = [path.kernel for path in lowered]
        paths = [kernel.body for kernel in kernels]
        estimate = self.library.prices.estimate
        small, large = map(estimate, paths)
        # What it costs to leave the encoding depends on how far it has drifted, and is paid only once.
        leaving = [estimate(step for step in steps(path) if step.site == RESULT.moves).cycles for path in paths]
        rounds = large.cycles - leaving[1] - (small.cycles - leaving[0])
        more = max(long_share - short_share, 1e-9)
        cycles = large.cycles + rounds * (1 - long_share) / more
        tables = dict.fromkeys(step.data for step in steps(paths[1]) if step.data)
        size = (
            small.size + (large.size - small.size) / _STAGES_SAMPLED / 2 + sum(len(table.content) for table in tables)
        )
        share = _passes_per_block(self.job, strategy.rows.blocks if strategy.rows else 1)
        return Totals(
            cycles * crowding(kernels[1], self.library.prices) * share,
            _OTHER_CODE + (1 + self.job.decrypts) * round(size),
            self._ram(lowered[1], strategy) if self.job.goal is Goal.RAM else 0,
        )

    def _ram(self, sample: DataPath, strategy: Strategy) -> float:
        """What is spilled; and the key, as much diluted as the round keys are."""
        spilled = spilled_bytes(sample.kernel, self.library.prices)
        if self.job.keys_in_flash:
            return spilled
        requests = set(sample.requests)
        dilution = 8 * sum(map(stored_bytes, requests)) / max(1, len(set().union(*requests) - {ZERO, ONE}))
        return spilled + dilution * self.job.key_bytes * (1 + (strategy.encoding.fused and self.job.decrypts))


def finishing_work(graph: Graph, job: Job) -> int:
    """About what it takes to make one plan, and to build and check its code."""
    return graph.bulk * (1 + job.decrypts) * _WORK_PER_BULK


def _margin(earlier: Strategy, later: Strategy) -> float:
    """The later is dropped if none of the earlier's figures is above its own times this."""
    if earlier.rows == later.rows:
        return _CLEARLY
    return _INTERLEAVING_DOUBT if earlier.rows and earlier.rows.interleaved and not later.rows else 1


def _passes_per_block(job: Job, lanes: int) -> float:
    """How often a kernel for so many blocks at once runs, for each block of the job."""
    names = [name for name in job.symbols if name not in KEY_FUNCTIONS] or ["encrypt"]
    return sum(passes(job, name, lanes) for name in names) / sum(passes(job, name, 1) for name in names)


def _samples(graph: Graph, limb_bits: int) -> _Samples:
    """The first stage and the first few, each with its share of the data path."""
    work.spend(work.Stage.GRAPH, graph.bulk)
    _, data_nodes, key_bits = split_stages(graph)
    groups = group_nodes(data_nodes, key_bits, Encoding(), limb_bits)

    def sample(stages: int) -> tuple[Graph, float]:
        if groups[-1].rank[0]:
            early = {node for group in groups if group.rank[0] <= stages for node in group.nodes}
        else:
            early = set(data_nodes[: stages * max(_LEAST_NODES_IN_STAGE, len(data_nodes) // _STAGES_ASSUMED)])
        read_later = {bit for node in data_nodes if node not in early for wires in node.operands for bit in wires}
        read_later.update(graph.result)
        made = (*graph.block, *(bit for node in data_nodes if node in early for bit in node.bits))
        state = tuple(bit for bit in made if bit in read_later)
        return Graph(graph.key, graph.block, needed_nodes(graph.nodes, state), state), len(early) / len(data_nodes)

    return sample(1), sample(1 + _STAGES_SAMPLED)
