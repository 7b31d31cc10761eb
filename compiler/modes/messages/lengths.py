"""Lengths of messages that between them take every way through a mode."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from lwcc.compiler import work
from lwcc.compiler.ir.mode.form import (
    LARGEST_BLOCK,
    Choice,
    Items,
    Lengths,
    Message,
    Mode,
    Repeat,
    Restart,
    Take,
    executed,
    message_of,
    walk,
)
from lwcc.compiler.job import TYPICAL_AD_BYTES, TYPICAL_MESSAGE_BYTES, TYPICAL_OUTPUT_BYTES

TYPICAL = dict(zip(Message, (TYPICAL_AD_BYTES, TYPICAL_MESSAGE_BYTES, TYPICAL_OUTPUT_BYTES), strict=True))
LONGEST_TRIED = 2 * LARGEST_BLOCK + 4  # a way that only a longer message takes would be too slow to run

_Point = tuple[int, ...]  # a length for each message
_Ways = dict[_Point, set[object]]
_MOST_POINTS = 2500  # to try them all


def typical_lengths(mode: Mode) -> dict[Message, int]:
    """Those that it is costed on."""
    most = {test.message: test.bound - 1 for test in mode.limits}
    return {each: min(length, most.get(each, length)) * (each in mode.messages) for each, length in TYPICAL.items()}


def short_lengths(mode: Mode) -> dict[Message, int]:
    """A byte more than the smallest block of each message."""
    least = {each: min((take.size for take in takes(mode.body, each)), default=0) for each in Message}
    return {each: min(length, least[each] + 1) for each, length in typical_lengths(mode).items()}


@work.limited()
def covering_lengths(mode: Mode) -> list[Lengths]:
    """A few, each of which takes a way that the earlier ones do not."""
    candidates = [_candidates(mode, message) for message in Message]
    if len(candidates[0]) * len(candidates[1]) * len(candidates[2]) <= _MOST_POINTS:
        missing = {point: _ways(mode, point) for point in sorted(product(*candidates), key=sum)}
    else:
        missing = _explored(mode, candidates)
    chosen = []
    while missing[best := max(missing, key=lambda point: len(missing[point]))]:
        chosen.append(_lengths(best))
        work.spend(work.Stage.MODE, sum(map(len, missing.values())) // 16)
        missing = {point: found - missing[best] for point, found in missing.items()}
    return chosen


def takes(items: Items, message: Message) -> list[Take]:
    return [item for item in walk(items) if isinstance(item, Take) and item.message is message]


def _lengths(point: _Point) -> Lengths:
    return dict(zip(Message, point, strict=True))


def _candidates(mode: Mode, message: Message) -> list[int]:
    tests = [item.test for item in walk(mode.body) if isinstance(item, Repeat | Choice) and item.test]
    sizes = {0, *(take.size for take in takes(mode.body, message))}
    bounds = sizes.union(test.bound for test in tests if test.message is message)
    sums = {a + b + c for a in bounds for b in bounds for c in (0, max(sizes))}
    longest = min([LONGEST_TRIED, *(test.bound - 1 for test in mode.limits if test.message is message)])
    found = {min(longest, max(0, total + step)) for total in sums if total <= LONGEST_TRIED for step in (-1, 0, 1)}
    return sorted(found) if message in mode.messages else [0]


def _explored(mode: Mode, candidates: Sequence[Sequence[int]]) -> _Ways:
    """Vary one length at a time. Where that reaches an item for the first time, vary the length that the item reads."""
    order = list(Message)
    unreached = {id(item): order.index(message) for item in walk(mode.body) if (message := message_of(item))}
    found, seen, lines = _Ways(), set[object](), [(at, (0,) * len(order)) for at in range(len(order))]
    for varied, start in lines:
        for point in ((*start[:varied], length, *start[varied + 1 :]) for length in candidates[varied]):
            if (ways := _ways(mode, point)) <= seen:
                continue
            found[point] = ways
            seen |= ways
            for item in executed(mode.body, _lengths(point), tests=True):
                at = unreached.pop(id(item), None)
                if at is not None and (line := (at, (*point[:at], 0, *point[at + 1 :]))) not in lines:
                    lines.append(line)
    return found


def _ways(mode: Mode, point: _Point) -> set[object]:
    """Each step from one item to the next, and how each last block is filled."""
    left, previous, ways, count = dict(_lengths(point)), None, set[object](), 0
    for item in executed(mode.body, _lengths(point)):
        ways.add((previous, (previous := id(item))))
        count += 1
        if isinstance(item, Take):
            if not item.is_whole:
                ways.add((id(item), left[item.message] == 0, max(-1, min(1, left[item.message] - item.size))))
            left[item.message] = max(0, left[item.message] - item.size)
        elif isinstance(item, Restart):
            left[item.message] = _lengths(point)[item.message]
    work.spend(work.Stage.MODE, 2 * count + 2 * len(mode.body))
    return ways
