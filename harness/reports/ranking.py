"""The report proper: ciphers ranked in each scenario, and the figures derived for each implementation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lwcc.harness.reports.energy import Power
from lwcc.harness.reports.merit import Merit, pareto, ranks
from lwcc.harness.reports.sheets import Column, Sheet, figure
from lwcc.harness.results.entries import METRICS, Entry

Record = dict[str, Any]

COST_TITLES = ("code", "RAM", "cycles")
TABLE_WORDS = {True: "allowed", False: "none", None: "-"}
STACK_WORDS = {True: "cleared", False: "not cleared", None: "-"}
_SAFEGUARD_COLUMNS = (Column("tables", is_text=True), Column("stack", is_text=True))
_DERIVED = {"cycles_per_byte": ("cycles/B", 1), "combined": ("combined", 0), "energy_uj": ("energy uJ", 2)}


def report(entries: Sequence[Entry], merit: Merit, powers: Mapping[str, Power]) -> Record:
    """The command's JSON."""
    rankings, results = [], []
    for scenario in dict.fromkeys(entry.scenario for entry in entries):
        standings, rows = _rank([entry for entry in entries if entry.scenario == scenario], merit, powers)
        rankings += standings
        results += rows
    targets = list(dict.fromkeys(entry.target for entry in entries))
    return {
        "form": merit.form,
        "weights": {name: merit.weight(name) for name in (*METRICS, *targets)},
        "power": {target: power._asdict() for target, power in powers.items()},
        "rankings": rankings,
        "results": results,
    }


def _rank(entries: Sequence[Entry], merit: Merit, powers: Mapping[str, Power]) -> tuple[list[Record], list[Record]]:
    indicators, targets = merit.indicators(entries), list(dict.fromkeys(entry.target for entry in entries))
    rows = [_row(entry, score, powers.get(entry.target)) for entry, score in zip(entries, indicators, strict=True)]
    for target in targets:
        known = [row for row in rows if row["target"] == target and None not in map(row.get, METRICS.values())]
        for row, member in zip(known, pareto([[row[c] for c in METRICS.values()] for row in known]), strict=True):
            row["pareto"] = member
    contenders: dict[tuple[object, ...], dict[tuple[str, bool], Record]] = {_contender(row): {} for row in rows}
    for row in sorted(rows, key=lambda row: _last_if_none(row["indicator"])):
        row["best"] = contenders[_contender(row)].setdefault(_key(row), row) is row
    teams = [team for best in contenders.values() for team in _teams(best, targets)]
    scores = [
        merit.mean({r["target"]: r["indicator"] for r in t if r["indicator"] is not None}, targets) for t in teams
    ]
    standings = [_standing(*each) for each in zip(teams, scores, ranks(scores), strict=True)]
    standings.sort(key=lambda standing: _last_if_none(standing["merit"]))
    places = {_contender(standing): place for place, standing in reversed(list(enumerate(standings)))}
    rows.sort(key=lambda r: (places[_contender(r)], targets.index(r["target"]), _last_if_none(r["indicator"])))
    return standings, rows


def _contender(record: Record) -> tuple[object, ...]:
    return tuple(record[name] for name in ("scenario", "cipher", "origin", "clears_stack"))


def _teams(best: Mapping[tuple[str, bool], Record], targets: Sequence[str]) -> list[list[Record]]:
    """The best row of each target. If a target has one with tables and one without, each gets a merit of its own."""
    present = [target for target in targets if (target, False) in best or (target, True) in best]
    choices = (False, True) if len(best) > len(present) else (False,)
    return [[best.get((target, tables)) or best[target, not tables] for target in present] for tables in choices]


def _standing(team: Sequence[Record], merit: float | None, rank: int | None) -> Record:
    first, is_known = team[0], any(row["tables_allowed"] is not None for row in team)
    return {
        "scenario": first["scenario"],
        "rank": rank,
        "cipher": first["cipher"],
        "origin": first["origin"],
        "merit": merit,
        "tables_on": [row["target"] for row in team if row["tables_allowed"]] if is_known else None,
        "clears_stack": first["clears_stack"],
    }


def _key(row: Record) -> tuple[str, bool]:
    return row["target"], bool(row["tables_allowed"])


def _key_in(standing: Record, target: str) -> tuple[str, bool]:
    """That of the row which the standing takes on this target."""
    return target, target in (standing["tables_on"] or ())


def _last_if_none(score: Any) -> tuple[bool, float]:
    return score is None, score or 0


def _row(entry: Entry, indicator: float | None, power: Power | None) -> Record:
    cycles, code, block, processed = entry.cycles, entry.code_bytes, entry.block_bytes, entry.bytes_processed
    return {name: value for name, value in vars(entry).items() if name != "hardware"} | {
        "cycles_per_byte": round(cycles / processed, 2) if cycles and processed else None,
        "combined": round(code * cycles / (8 * block)) if code and cycles and block else None,
        "energy_uj": round(power.microjoules(cycles), 4) if power and cycles else None,
        "indicator": indicator,
        "best": False,
        "pareto": False,
    }


def records(document: Record, everything: bool) -> list[Record]:
    """For CSV: each implementation, with its cipher's rank."""
    standings: dict[tuple[object, ...], list[Record]] = {}
    for standing in document["rankings"]:
        standings.setdefault(_contender(standing), []).append(standing)

    def ranked(row: Record) -> Record:
        standing = next(each for each in standings[_contender(row)] if _key_in(each, row["target"]) == _key(row))
        return {name: standing[name] for name in ("scenario", "rank", "cipher", "origin", "merit")} | row

    return [ranked(row) for row in document["results"] if everything or row["best"]]


def sheets(document: Record, everything: bool) -> Iterator[Sheet]:
    for scenario in dict.fromkeys(standing["scenario"] for standing in document["rankings"]):
        rows = [row for row in document["results"] if row["scenario"] == scenario]
        yield _ranking_sheet(document, scenario, rows)
        yield _detail_sheet(document, scenario, [row for row in rows if everything or row["best"]], everything)


def _sheet(title: str, columns: Sequence[Column], rows: Sequence[Sequence[str]], notes: Sequence[str]) -> Sheet:
    """Each row ends in its safeguards, which are shown if any are known."""
    if any(cell != TABLE_WORDS[None] for row in rows for cell in row[len(columns) :]):
        return Sheet(title, [*columns, *_SAFEGUARD_COLUMNS], rows, notes)
    return Sheet(title, columns, [row[: len(columns)] for row in rows], notes)


def _ranking_sheet(document: Record, scenario: str, results: Sequence[Record]) -> Sheet:
    targets = list(dict.fromkeys(row["target"] for row in results))
    best = {(_contender(row), _key(row)): row for row in results if row["best"]}
    standings = [standing for standing in document["rankings"] if standing["scenario"] == scenario]
    columns = [Column("rank"), Column("cipher", is_text=True), Column("origin", is_text=True), Column("merit")]
    columns += [Column(title, target) for target in targets for title in COST_TITLES]

    def cells(standing: Record) -> list[str]:
        tables_on = standing["tables_on"]
        team = [best.get((_contender(standing), _key_in(standing, target)), {}) for target in targets]
        return [
            *(figure(standing["rank"]), standing["cipher"], standing["origin"], figure(standing["merit"], 2)),
            *(figure(row.get(column)) for row in team for column in METRICS.values()),
            f"allowed on {', '.join(tables_on)}" if tables_on else TABLE_WORDS[None if tables_on is None else False],
            STACK_WORDS[standing["clears_stack"]],
        ]

    rows = list(map(cells, standings))
    weights = ", ".join(f"{name} {document['weights'][name]:g}" for name in (*METRICS, *targets))
    notes = [f"Merit, in its {document['form']} form: lower is better. Weights: {weights}."]
    if any(standing["merit"] is None for standing in standings):
        notes.append("A cipher that lacks a figure or a target has no merit; --arch or a weight of 0 leaves one out.")
    return _sheet(f"Scenario {scenario}: ranking", columns, rows, [*notes, *document["notes"]])


def _detail_sheet(document: Record, scenario: str, results: Sequence[Record], everything: bool) -> Sheet:
    texts = ("cipher", "origin", "target", "variant")
    titles = (*COST_TITLES, *(title for title, _ in _DERIVED.values()), "indicator")
    decimals = dict.fromkeys(METRICS.values(), 0) | {name: d for name, (_, d) in _DERIVED.items()} | {"indicator": 2}
    rows = [
        [row[name] for name in texts]
        + [figure(row[name], places) for name, places in decimals.items()]
        + [TABLE_WORDS[row["tables_allowed"]], STACK_WORDS[row["clears_stack"]]]
        for row in results
    ]
    targets = {row["target"] for row in results}
    stated = [
        f"{t} {p['power_mw']:g} mW at {p['clock_mhz']:g} MHz" for t, p in document["power"].items() if t in targets
    ]
    notes = ["Combined is code x cycles / block bits."]
    notes += [f"Energy is an estimate, from {'; '.join(stated)}."] if stated else []
    columns = [*(Column(name, is_text=True) for name in texts), *map(Column, titles)]
    return _sheet(f"Scenario {scenario}: {'all' if everything else 'the best'} implementations", columns, rows, notes)
