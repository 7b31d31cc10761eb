"""Lowering the straight computation between two calls or branches of a mode, from memory to memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from lwcc.compiler import work
from lwcc.compiler.encode.encoding import Boxes, Encoding
from lwcc.compiler.encode.layouts import ANY
from lwcc.compiler.encode.library import Library
from lwcc.compiler.encode.lower import lower_data_path
from lwcc.compiler.encode.scans import needs_matrix_loops
from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.graph.wide_tables import has_wide_tables, split_wide_tables
from lwcc.compiler.ir.graph.form import ONE, ZERO, Graph, Node, Wires, bulk_of, needed_nodes
from lwcc.compiler.ir.limbs.form import Cursor, Kind, Operand, Site, Step, steps
from lwcc.compiler.job import Job
from lwcc.compiler.lifting.known_bits import fold_known_bits
from lwcc.compiler.limbs.emitter import Emitter, pieces
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.reroll import Roller, Rolling
from lwcc.compiler.policy import Policy


class Access(NamedTuple):
    """At most a limb of memory, and the bits that it holds or is to hold."""

    cursor: Cursor
    offset: int
    bits: Wires


def accesses(cursor: Cursor, offset: int, wires: Wires, limb_bits: int) -> list[Access]:
    parts = pieces(len(wires) // 8, limb_bits)
    return [Access(cursor, offset + at, wires[8 * at : 8 * (at + size)]) for at, size in parts]


def lower_segment(
    nodes: Sequence[Node],
    sources: Sequence[Access],
    sinks: Sequence[Access],
    job: Job,
    policy: Policy,
    library: Library,
) -> Kernel:
    """Every source is read before a sink overwrites it, even through another cursor at the same offset."""
    bits, wanted = library.prices.bits, tuple(bit for sink in sinks for bit in sink.bits if bit != ANY)
    nodes = needed_nodes(nodes, wanted)
    missing = {*wanted}.union(*(w for node in nodes for w in node.operands)).difference(*(n.bits for n in nodes))
    missing -= {ZERO, ONE}
    used = []
    for source in sources:
        if not missing.isdisjoint(source.bits):
            used.append(source._replace(bits=tuple(bit if bit in missing else ANY for bit in source.bits)))
            missing.difference_update(source.bits)
    assert not missing, "a mode has lost a bit"

    work.spend(work.Stage.MODE, 500 + bits * len(sources) // 4 + 2 * bulk_of(nodes))
    builder = Builder(0, bits * len(used))
    block = tuple(bit for source in used for bit in _padded(source.bits, bits))
    graph = fold_known_bits(builder.finish(builder.splice(Graph((), block, nodes, wanted), (), builder.block)))
    if not job.tables and has_wide_tables(graph):
        graph = split_wide_tables(graph, bits)
    results = iter(graph.result)
    placed = tuple(ANY if bit == ANY else next(results) for sink in sinks for bit in _padded(sink.bits, bits))
    kernels = [lower_data_path(replace(graph, result=placed), e, library).kernel for e in _encodings(graph, job)]
    kernel = min(kernels, key=lambda each: library.prices.weight_with_copies(each.body))

    roller = Roller(_with_accesses(kernel, used, sinks, bits), library.prices, library.constants)
    if policy.straight_modes:
        return roller.finished(Rolling(0))
    rollings = Rolling(0), Rolling(1), Rolling(1, nested=True)
    return roller.finished(min(rollings, key=lambda rolling: roller.estimate(rolling).size))


def on_limbs(emitter: Emitter, graph: Graph, limbs: Sequence[Operand], library: Library) -> Sequence[Operand]:
    """Emit a small graph on values that are in limbs already."""
    kernel = lower_data_path(graph, Encoding(), library).kernel
    body = tuple(step._replace(site=Site()) for step in steps(kernel.body))
    return Kernel(kernel.inputs, body, kernel.outputs).apply(emitter, limbs)


def _padded(wires: Wires, bits: int) -> Wires:
    return wires + (ANY,) * (bits - len(wires))


def _encodings(graph: Graph, job: Job) -> Iterator[Encoding]:
    usual = Encoding(matrix_loops=needs_matrix_loops(graph.nodes))
    if job.tables and has_wide_tables(graph):
        yield replace(usual, boxes=Boxes.PACKED, compact=True)
    else:
        yield usual
        if graph.nodes and not work.is_short():
            yield replace(usual, drift=True)


def _with_accesses(kernel: Kernel, sources: Sequence[Access], sinks: Sequence[Access], bits: int) -> Kernel:
    """Each sink in turn is computed and stored, so that a wide state passes through a few registers."""
    emitter, names = Emitter(bits), dict[int, Operand]()
    unloaded = dict(zip(kernel.inputs, sources, strict=True))
    origins = dict[Operand, Access](unloaded.items())
    makers = {result: step for step in steps(kernel.body) for result in step.results if result is not None}

    def compute(wanted: Operand) -> None:
        pending = [wanted]
        while pending:
            value = pending[-1]
            if not isinstance(value, int) or value in names:
                pending.pop()
            elif source := unloaded.pop(value, None):
                emitter.note = f"load the {source.cursor.name}"
                names[value] = emitter.load(source.cursor, source.offset, len(source.bits) // 8)
            elif missing := [arg for arg in makers[value].args if isinstance(arg, int) and arg not in names]:
                pending += reversed(missing)
            else:
                emitter.inline((makers[value],), names)

    for sink, output in sorted(zip(sinks, kernel.outputs, strict=True), key=lambda pair: pair[0].offset):
        if (source := origins.get(output)) and _is_same_place(source, sink):
            continue
        compute(output)
        for value, source in list(unloaded.items()):
            if _may_overlap(source, sink):
                compute(value)
        stored = names[output] if isinstance(output, int) else output
        site, size = Site("" if emitter.items else f"store the {sink.cursor.name}"), len(sink.bits) // 8
        emitter.items.append(
            Step(Kind.STORE, (), (stored,), cursor=sink.cursor, offset=sink.offset, size=size, site=site)
        )
    return Kernel((), emitter.take(0), ())


def _is_same_place(source: Access, sink: Access) -> bool:
    return (source.cursor, source.offset, len(source.bits)) == (sink.cursor, sink.offset, len(sink.bits))


def _may_overlap(source: Access, sink: Access) -> bool:
    """The text may be turned into the other text in place."""
    same = source.cursor == sink.cursor or (source.cursor.name, sink.cursor.name) == ("input", "output")
    return (
        same
        and source.offset < sink.offset + len(sink.bits) // 8
        and sink.offset < source.offset + len(source.bits) // 8
    )
