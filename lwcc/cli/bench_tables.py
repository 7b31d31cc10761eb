"""The results of `lwcc bench`, as tables and as CSV."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import fields

from lwcc.cli.terminal import table
from lwcc.harness.measurement import NOT_MODELLED, LengthCost, Measurement
from lwcc.harness.reports.ranking import STACK_WORDS, TABLE_WORDS
from lwcc.harness.reports.sheets import Column, Sheet, csv_text, figure, terminal
from lwcc.harness.results.records import Figures
from lwcc.output.kinds import KINDS

_TITLES = {name: name for name in ("instance", "arch", "device", "lang", "opt", "scenario")} | {
    "code_bytes": "code",
    "ram_bytes": "RAM",
    "cycles": "cycles",
    "cycles_per_byte": "cycles/B",
    "tables": "tables",
    "stack": "stack",
    "timing": "timing",
}


def tables(results: Sequence[Figures]) -> str:
    return "\n\n".join([_summary(results), *map(terminal, _by_length(results))]) if results else ""


def brief(result: Figures) -> str:
    cycles = f", {result['cycles']} cycles" if result["cycles"] else ""
    return f"{result['code_bytes']} bytes of code, {result['ram_bytes']} of RAM{cycles}"


def csv(results: Sequence[Figures]) -> str:
    """A result with lengths has a line for each pair."""
    columns = [field.name for field in fields(Measurement) if field.name not in ("functions", "lengths")]
    columns += ["board", "seconds"] if any("board" in result for result in results) else []
    if used := {name for result in results if result.get("lengths") for name in _costs(result["scenario"]).values()}:
        columns += [field.name for field in fields(LengthCost) if field.name in {"ad_bytes", "message_bytes", *used}]
    lines = [result | cost for result in results for cost in result.get("lengths") or [{}]]
    return csv_text([{name: line.get(name) for name in columns} for line in lines], columns)


def _summary(results: Sequence[Figures]) -> str:
    results = [result | _safeguards(result) for result in results]
    titles = _TITLES | {"board": "board"} if any("board" in result for result in results) else dict(_TITLES)
    rows = [[result.get(name, "" if name == "board" else None) for name in titles] for result in results]
    if any(result.get("seconds") for result in results):
        titles["seconds"] = "microseconds"
        rows = [[*row, r.get("seconds") and r["seconds"] * 1e6] for row, r in zip(rows, results, strict=True)]
    return table(tuple(titles.values()), rows)


def _safeguards(result: Figures) -> dict[str, str]:
    tables = "used" if result["secret_tables"] else TABLE_WORDS[result["tables_allowed"]]
    return {"tables": tables, "stack": STACK_WORDS[result["clears_stack"]]}


def _costs(scenario: str) -> dict[str, str]:
    """The fields of a `LengthCost` that it fills, by their titles."""
    if scenario == "aead":
        return {"encrypt": "encrypt_cycles", "decrypt": "decrypt_cycles"}
    return {KINDS[scenario].chief: "call_cycles"}


def _by_length(results: Sequence[Figures]) -> Iterator[Sheet]:
    groups: dict[tuple[str, str, bool], list[Figures]] = {}
    for result in results:
        if result.get("lengths") and result["timing"] != NOT_MODELLED:
            target = f"the board {result['board']}" if "board" in result else result["device"]
            has_ad = any(cost["ad_bytes"] for cost in result["lengths"])
            groups.setdefault((target, result["scenario"], has_ad), []).append(result)
    for (target, scenario, has_ad), found in groups.items():
        short, whole = ("AD", "associated data") if scenario == "aead" else ("custom", "customisation")
        lengths = ({short: "ad_bytes"} if has_ad else {}) | {"message": "message_bytes"}
        columns = [*map(Column, lengths)]
        columns += [Column(title, _label(result, found)) for result in found for title in _costs(scenario)]
        rows = [
            [figure(costs[0][name]) for name in lengths.values()]
            + [figure(cost[name]) for cost in costs for name in _costs(scenario).values()]
            for costs in zip(*(result["lengths"] for result in found), strict=True)
        ]
        notes = (
            ["Lengths without cycles do not fit the RAM or the mode, or would take too long."]
            if any(figure(None) in row for row in rows)
            else []
        )
        yield Sheet(f"Cycles on {target}, by the bytes {f'of {whole} and ' * has_ad}of message", columns, rows, notes)


def _label(result: Figures, among: Sequence[Figures]) -> str:
    """With the language and the goal, where they tell it from another."""
    namesakes = [other for other in among if other["instance"] == result["instance"]]
    telling = [axis for axis in ("lang", "opt") if any(other[axis] != result[axis] for other in namesakes)]
    return " ".join(result[name] for name in ("instance", *telling))
