"""How often each line is expected to run. That changes only at labels, which survive every later pass."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import accumulate

from lwcc.compiler.ir.machine.form import Block, If, Label, Line, Loop


def at_labels(block: Block, times: int = 1) -> dict[Label, int]:
    found: dict[Label, int] = {}
    for item in block:
        if isinstance(item, Loop):
            found |= {item.top: times * item.trips, item.end: times} | at_labels(item.body, times * item.trips)
        elif isinstance(item, If):
            found |= {item.middle: 0, item.end: times} | at_labels(item.then, times) | at_labels(item.otherwise, 0)
    return found


def of_lines(code: Iterable[Line], labels: Mapping[Label, int]) -> list[int]:
    return list(
        accumulate(code, lambda now, line: labels.get(line, now) if isinstance(line, Label) else now, initial=1)
    )[1:]


def taken_branches(block: Block) -> int:
    total = 0
    for item in block:
        if isinstance(item, Loop):
            total += max(0, item.trips - 1) + item.trips * taken_branches(item.body)
        elif isinstance(item, If):
            total += taken_branches(item.then)
    return total
