"""From the answers of a point's tasks to its record, and from all records to their ranks and the Pareto set."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from lwcc.analysis.explore.space import Point
from lwcc.compiler.errors import LwccError
from lwcc.harness.reports.merit import Merit, pareto, ranks
from lwcc.harness.reports.ranking import Record
from lwcc.harness.results.entries import METRICS, Entry, target_name
from lwcc.harness.results.records import Figures, Topic

TRAIL_FIGURES = ("active_sboxes", "differential_weight", "linear_active_sboxes", "linear_weight")
# Of several S-boxes, a point is as good as its worst.
WORST = {
    "differential_uniformity": max,
    "linearity": max,
    "degree": min,
    "differential_branch_number": min,
    "linear_branch_number": min,
    "fixed_points": max,
}


def point_record(point: Point, answers: Sequence[tuple[Topic, Figures | LwccError]]) -> Record:
    record: Record = {
        "settings": {name: choice.value for name, choice in point.items()},
        "labels": {name: choice.label for name, choice in point.items()},
        **{"rank": None, "merit": None, "pareto": False, "own": False, "error": None, "reason": None},
        **{"costs": {}, "rounds": None, "diffusion_rounds": None, "sboxes": [], "trails": []},
    }
    trails: dict[int, Record] = {}
    for topic, answer in answers:
        if isinstance(answer, LwccError):
            if record["error"] is None or (answer.kind == "check" != record["error"]):
                record |= {"error": answer.kind, "reason": _reason(topic, answer)}
        elif topic.kind == "cost":
            record["costs"][_target(topic)] = {"device": topic.device} | {
                name: answer[name] for name in (*METRICS.values(), "keys_bytes", "secret_tables", "functions")
            }
        elif topic.kind == "trails":
            for trail in answer["trails"]:
                trails.setdefault(trail["rounds"], {}).update(trail)
        else:
            record |= {name: answer[name] for name in ("rounds", "diffusion_rounds", "sboxes")}
            record["own"] = not set(answer["changed"]) & set(point)
    return record | {"trails": list(trails.values())}


def _target(topic: Topic) -> str:
    return target_name(str(topic.arch), topic.device)


def _reason(topic: Topic, error: LwccError) -> str:
    first = error.diagnostics[0]
    message = first.message.removeprefix("--set ")  # the value came from a sweep
    return "".join(
        [f"{_target(topic)}: " if topic.arch else "", f"line {first.span.line}: " if first.span else "", message]
    )


def security(record: Record) -> dict[str, Any]:
    """The figures that stand for a point: those of its longest trails and its worst S-box. Absent ones are None."""
    longest = record["trails"][-1] if record["trails"] else {}
    known = [sbox for sbox in record["sboxes"] if sbox["degree"] is not None]
    worst = {name: pick((sbox[name] for sbox in known), default=None) for name, pick in WORST.items()}
    trails = {name: longest.get(name) for name in TRAIL_FIGURES}
    return {"diffusion_rounds": record["diffusion_rounds"], "trail_rounds": longest.get("rounds"), **trails, **worst}


def rank(records: Sequence[Record], archs: Sequence[str], merit: Merit) -> None:
    """Give each valid point its merit, rank and place in the Pareto set. Without costs, security ranks them."""
    valid = [record for record in records if record["error"] is None]
    scores = iter(merit.indicators([_entry(arch, record["costs"][arch]) for record in valid for arch in archs]))
    for record in valid:
        record["merit"] = merit.mean({arch: next(scores) or 0 for arch in archs}, archs)
    vectors = [(record["merit"] or 0, *_weaknesses(record)) for record in valid]
    places = {vector: place for place, vector in enumerate(sorted(set(vectors)))}
    order = ranks([places[vector] for vector in vectors])
    for record, place, member in zip(valid, order, pareto(vectors), strict=True):
        record |= {"rank": place, "pareto": member}


def _entry(arch: str, cost: Mapping[str, Any]) -> Entry:
    """Where a device's cycles are not known, they count for nothing."""
    figures: dict[str, Any] = {name: cost[name] or 0 for name in METRICS.values()}
    return Entry(cipher="", origin="", variant="", scenario="", arch=arch, target=arch, **figures)


def _weaknesses(record: Record) -> list[float]:
    """Less is better in each. Trail weights, where there are any, already hold what the S-box is worth."""
    figures = security(record)
    weights = [(figures[name] or {}).get("value") for name in ("differential_weight", "linear_weight")]
    sbox = [0 if None not in weights else figures[name] or 0 for name in ("differential_uniformity", "linearity")]
    diffusion = figures["diffusion_rounds"]["value"]
    return [
        *(-(w or 0) for w in weights),
        *sbox,
        math.inf if diffusion is None else diffusion,
        -(record["rounds"] or 0),
    ]
