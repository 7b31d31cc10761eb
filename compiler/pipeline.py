"""The compiler, from a job to checked code."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, fields, replace
from typing import Any

from lwcc.compiler import work
from lwcc.compiler.cache import remember
from lwcc.compiler.checks.aead import check_mode
from lwcc.compiler.checks.block import check, check_ram
from lwcc.compiler.checks.work import spend_on_check, spend_on_mode_check
from lwcc.compiler.codegen.wiping import wiping
from lwcc.compiler.graph.invert import invert
from lwcc.compiler.ir.graph.form import note_for
from lwcc.compiler.ir.graph.serial import graph_from_json, graph_to_json
from lwcc.compiler.ir.limbs.form import Kind, Site, steps, tables
from lwcc.compiler.ir.mode.serial import mode_to_json
from lwcc.compiler.job import Candidate, Figures, Generated, Job, Progress, StepCost
from lwcc.compiler.limbs.prices import Prices
from lwcc.compiler.search.advice import advising_tables
from lwcc.compiler.search.aead import search_mode
from lwcc.compiler.search.key_table import KeyTable, layout_digest
from lwcc.compiler.search.limits import search_within_limits
from lwcc.compiler.search.options import direction
from lwcc.compiler.search.padding import linked_padding
from lwcc.compiler.search.search import Outcome
from lwcc.compiler.search.survey import finishing_work
from lwcc.compiler.symbols import with_digest
from lwcc.compiler.target import Target

# The passes make millions of small tuples and few cycles, so at its usual rate the collector finds little, slowly.
_OBJECTS_PER_COLLECTION = 200_000
_GRAPHS = ("graph", "decryption", "mode")


def generate(job: Job, target: Target, progress: Progress) -> Generated:
    return _generated(_compiled(job, target, progress))


def round_keys(job: Job, target: Target, key: bytes, decrypt: bool, progress: Progress) -> tuple[bytes, Generated]:
    """The table for one key, in the layout of the code that `generate` gives for the same job."""
    tables, generated = key_layouts(job, target, progress)
    return tables[decrypt].content(key, generated.keys_bytes), generated


def key_layouts(job: Job, target: Target, progress: Progress) -> tuple[tuple[KeyTable, KeyTable], Generated]:
    """The layouts of the round keys for encryption and for decryption."""
    stored = _compiled(job, target, progress)
    tables = [
        KeyTable(graph_from_json(schedule), {offset: tuple(limb) for offset, limb in entries})
        for schedule, entries in stored["key_tables"]
    ]
    return (tables[0], tables[-1]), _generated(stored)


def _compile(job: Job, target: Target, progress: Progress) -> dict[str, Any]:
    if job.mode:
        return {"generated": asdict(with_digest(_compile_mode(job, target, progress), _request(job, target)))}
    if job.decrypts and job.decryption is None:
        invert(job.graph)  # so that an error is about the graph as the spec wrote it
    result = advising_tables(
        lambda each: search_within_limits(each, wiping(each, target), progress), job, target.device
    )
    best, unit = result.outcomes[0], result.unit
    progress("checking against the interpreter")
    spend_on_check(job, target, best)
    functions = check(job, best.plan, unit)
    check_ram(job, best.plan.keys_bytes, unit, functions)
    key_tables = dict.fromkeys((best.plan.encryption_keys, best.plan.decryption_keys))
    padding = linked_padding(job, target, best.plan, unit)
    generated = Generated(
        source=unit.source([*job.heading, "", f"Strategy: {best.description}."], f"{job.prefix}.h"),
        functions=functions,
        code_bytes=unit.code_bytes,
        padding_bytes=padding.flash,
        static_ram=unit.static_ram,
        ram_padding_bytes=padding.ram,
        keys_bytes=best.plan.keys_bytes,
        keys_alignment=best.plan.alignment,
        layout_digest=layout_digest(key_tables, best.plan.keys_bytes, best.plan.alignment),
        secret_tables=any(table.indexed for table in tables(routine.function for routine in best.routines)),
        candidates=tuple(map(_candidate, result.outcomes)),
        steps=tuple(_step_costs(best, target)),
    )
    layouts = [(graph_to_json(table.schedule), list(table.entries.items())) for table in key_tables]
    return {"generated": asdict(with_digest(generated, _request(job, target))), "key_tables": layouts}


def _compile_mode(job: Job, target: Target, progress: Progress) -> Generated:
    built = advising_tables(lambda each: search_mode(each, target, progress), job, target.device)
    progress("checking against the interpreter")
    spend_on_mode_check(job, target, built)
    functions, unit = check_mode(job, built.unit), built.unit
    check_ram(job, 0, unit, functions)
    return Generated(
        source=unit.source([*job.heading, "", f"Strategy: {built.description}."], f"{job.prefix}.h"),
        functions=functions,
        code_bytes=unit.code_bytes,
        padding_bytes=unit.padding.flash,
        static_ram=unit.static_ram,
        ram_padding_bytes=unit.padding.ram,
        keys_bytes=0,
        keys_alignment=1,
        layout_digest="",
        secret_tables=any(table.indexed for table in tables(routine.function for routine in built.routines)),
        candidates=tuple(_candidate(outcome, f"{each.name}: ") for each, outcome in built.outcomes.items()),
        steps=tuple(
            replace(cost, function=each.name)
            for each, outcome in built.outcomes.items()
            for cost in _step_costs(outcome, target)
            if cost.function == "encrypt"
        ),
    )


def _compiled(job: Job, target: Target, progress: Progress) -> dict[str, Any]:
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_PER_COLLECTION, *thresholds[1:])
    try:
        with work.limited(job.effort):
            work.foresee(work.Stage.GRAPH, finishing_work(job.graph, job))
            return remember("code", _identity(job, target), lambda: _compile(job, target, progress))
    finally:
        gc.set_threshold(*thresholds)


def _generated(stored: dict[str, Any]) -> Generated:
    plain = stored["generated"]
    nested = {
        "functions": {name: Figures(**figures) for name, figures in plain["functions"].items()},
        "candidates": tuple(Candidate(**candidate) for candidate in plain["candidates"]),
        "steps": tuple(StepCost(**step) for step in plain["steps"]),
    }
    return Generated(**plain | nested)


def _candidate(outcome: Outcome, opening: str = "") -> Candidate:
    shapes = "; ".join(f"{name}: {option.shape}" for name, option in outcome.choices.items())
    return Candidate(f"{opening}{outcome.description} ({shapes})", *map(round, outcome.totals))


def _step_costs(outcome: Outcome, target: Target) -> Iterator[StepCost]:
    """By the target's prices, which leave out moves, spills and loop control."""
    prices = Prices(target.traits, target.price, 0)
    kernels = {
        direction(name): option.shape.kernel for name, option in outcome.choices.items() if not option.shape.calls
    }
    for name, number in kernels.items():
        cycles, times, last = dict[Site, float](), Counter[str](), ""
        for step in steps(outcome.plan.kernels[name][number].kernel.body):
            if step.site.scope and step.kind is not Kind.POINT:
                cycles[step.site] = cycles.get(step.site, 0) + prices.unaddressed(step).cycles
                times[step.site.name] += step.site.name != last
                last = step.site.name
        for site, total in cycles.items():
            if total:
                yield StepCost(name, site.note, times[site.name], round(total, 1))


def _identity(job: Job, target: Target) -> list[object]:
    notes = [note_for(node) for graph in (job.graph, job.decryption) if graph for node in graph.nodes]
    return [*_request(job, target), notes, job.mode and mode_to_json(job.mode)]


def _request(job: Job, target: Target) -> list[object]:
    """All that decides the instructions. Where a step stands in the spec decides only their comments."""
    options = [repr(getattr(job, field.name)) for field in fields(job) if field.name not in _GRAPHS]
    graphs = [graph_to_json(graph) for graph in (job.graph, job.decryption) if graph]
    mode = job.mode and mode_to_json(job.mode, notes=False)
    return [options, graphs, mode, asdict(target.device), target.language]
