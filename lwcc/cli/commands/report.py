"""`lwcc report`."""

from __future__ import annotations

import shlex
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from lwcc.cli.reply import Reply
from lwcc.cli.studies import Outputs, Views, listed
from lwcc.cli.terminal import table
from lwcc.compiler.errors import InputError
from lwcc.compiler.job import Progress
from lwcc.harness.measurement import NOT_MODELLED
from lwcc.harness.reports import ranking
from lwcc.harness.reports.comparison import compare, comparison_sheet
from lwcc.harness.reports.energy import powers
from lwcc.harness.reports.merit import CAPACITIES, FORMS, Merit, read_weights
from lwcc.harness.reports.pages import page
from lwcc.harness.results.entries import RAM_DEFINITIONS, Entry, current, entry_of
from lwcc.harness.results.imports import import_entries
from lwcc.harness.results.records import BASELINE, Run
from lwcc.harness.results.store import Store, open_store, results_path
from lwcc.output.options import check_choice


def run(given: Namespace, _progress: Progress) -> Reply:
    outputs, path = Outputs(given, map(Path, given.imports)), results_path(given.results)
    check_choice("merit", given.merit, FORMS)
    check_choice("ram", given.ram, RAM_DEFINITIONS)
    if not path.exists() and (given.results or given.run or given.compare or given.runs or not given.imports):
        raise InputError(f"there are no results at {path}", hint="run `lwcc bench` first, or name a file: --results")
    with open_store(path if path.exists() else None) as store:
        if given.runs:
            return _list_runs(store.runs(), given)
        read = [_entries(store, runs, given.ram) for runs in _selections(store.runs(), given)]

    sides = [_filtered(entries, given) for entries, _ in read]
    comparison = dict(zip(("before", "after"), given.compare, strict=True)) | compare(*sides) if given.compare else None
    if given.compare:
        sides = [
            [replace(e, origin=f"run {name}") for e in side] for name, side in zip(given.compare, sides, strict=True)
        ]
    imported = [entry for name in dict.fromkeys(given.imports) for entry in import_entries(Path(name))]
    _check_filters([*(entry for entries, _ in read for entry in entries), *imported], given, path)
    ours, imported = [entry for side in sides for entry in side], _filtered(imported, given)
    entries = ours + imported
    if not entries:
        raise InputError("no result has both that --arch and that --scenario")

    merit = Merit(given.merit, read_weights(given.weights, list(dict.fromkeys(entry.target for entry in entries))))
    document = ranking.report(entries, merit, powers(entries, given.power))
    document |= {"ram": given.ram, "notes": _notes(ours, imported, sum(stale for _, stale in read), given.ram)}
    if comparison:
        document["comparison"] = comparison
    views = Views(
        document,
        sheets=lambda _: [comparison_sheet(comparison)] if comparison else ranking.sheets(document, given.all),
        records=lambda _: comparison["rows"] if comparison else ranking.records(document, given.all),
        html=lambda _: page("report", "Cipher benchmarks", document | {"capacities": _capacities(entries)}),
    )
    return Reply(document, outputs.deliver(views), outputs.note)


def _list_runs(runs: Sequence[Run], given: Namespace) -> Reply:
    if given.format or given.output:
        raise InputError("--runs prints a list, and takes no --format or -o", hint="use --json")
    rows = [
        (
            r.id,
            r.label or "",
            r.started,
            "finished" if r.finished else "cut short",
            r.results,
            r.failures,
            shlex.join(r.arguments),
        )
        for r in runs
    ]
    titles = ("run", "label", "started", "state", "results", "failed", "command")
    return Reply({"runs": list(map(asdict, runs))}, table(titles, rows))


def _selections(runs: Sequence[Run], given: Namespace) -> list[list[Run]]:
    """The runs of each side of a comparison, or of the one report. A label may stand for several."""

    def named(names: Sequence[str]) -> list[Run]:
        for name in names:
            if not any(name in (str(run.id), run.label) for run in runs):
                raise InputError(f"there is no run `{name}`", hint="`lwcc report --runs` lists them")
        return [run for run in runs if str(run.id) in names or run.label in names]

    if given.compare:
        return [named([name]) for name in given.compare]
    if given.run:
        return [named(listed(given.run))]
    measured = [run for run in runs if run.results > run.failures]
    return [[run for run in measured if run.command == "bench"] or ([] if given.imports else measured[-1:])]


def _entries(store: Store, runs: Sequence[Run], ram: str) -> tuple[list[Entry], int]:
    costs = (result for run in runs for result in store.results(run.id) if result.figures and result.topic.arch)
    results, stale = current(result for result in costs if result.topic.origin != BASELINE)
    return [entry_of(result.topic, result.figures or {}, ram) for result in results], stale


def _filtered(entries: Sequence[Entry], given: Namespace) -> list[Entry]:
    archs, scenarios = (text and listed(text) for text in (given.arch, given.scenario))
    entries = [entry for entry in entries if not archs or entry.arch in archs or entry.target in archs]
    return [entry for entry in entries if not scenarios or entry.scenario in scenarios]


def _check_filters(entries: Sequence[Entry], given: Namespace, path: Path) -> None:
    if not entries:
        raise InputError(f"those runs of {path} hold no costs", hint="`lwcc report --runs` lists the runs")
    present = {
        "arch": dict.fromkeys(name for entry in entries for name in (entry.arch, entry.target)),
        "scenario": dict.fromkeys(entry.scenario for entry in entries),
    }
    for option, names in present.items():
        for name in listed(getattr(given, option)) if getattr(given, option) else ():
            if name not in names:
                raise InputError(f"--{option}: there is no result for `{name}`", hint=f"choose from {', '.join(names)}")


def _notes(ours: Sequence[Entry], imported: Sequence[Entry], stale: int, ram: str) -> list[str]:
    notes = []
    if any(entry.arch == "armv7m" and entry.timing in ("model", None) for entry in ours):
        notes.append("Cortex-M3 cycles measured by lwcc are from a model without wait states.")
    if untimed := dict.fromkeys(entry.target for entry in ours if entry.timing == NOT_MODELLED):
        notes.append(f"There are no cycles where the timing is not modelled: {', '.join(untimed)}.")
    if ours and ram == "felics":
        notes.append("RAM is as FELICS counts it: with the caller's buffers, and without the return address.")
    if ours and imported:
        advice = "; to count RAM as FELICS does, use --ram felics" * (ram != "felics")
        notes.append(f"Imported figures stand as published, and may be defined otherwise than ours{advice}.")
    if imported and any(entry.tables_allowed is False or entry.clears_stack for entry in ours):
        notes.append(
            "Imported code may read tables at secret addresses, and leave secrets on its stack; "
            "`lwcc bench --tables --no-wipe` gives ours the same freedom."
        )
    if stale:
        notes.append(f"Left out, because their spec has changed since: {stale} of the stored results.")
    return notes


def _capacities(entries: Sequence[Entry]) -> dict[str, dict[str, Any]]:
    return {entry.target: {name: entry.hardware.get(fact) for name, fact in CAPACITIES.items()} for entry in entries}
