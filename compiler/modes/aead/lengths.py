"""Lengths of associated data and text that between them take every way through a mode."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

from lwcc.compiler import work
from lwcc.compiler.ir.mode.form import Choice, Item, Items, Message, Mode, Repeat, Take, executed, walk

Lengths = tuple[int, int]  # of the associated data and the text
_Ways = dict[Lengths, set[object]]
_MOST_PAIRS = 2500  # to try them all


@work.limited()
def covering_lengths(mode: Mode) -> list[Lengths]:
    """A few pairs, each of which takes a way that the earlier ones do not."""
    ads, texts = (_candidates(mode, message) for message in Message)
    if len(ads) * len(texts) <= _MOST_PAIRS:
        missing = {pair: _ways(mode, pair) for pair in sorted(product(ads, texts), key=sum)}
    else:
        missing = _explored(mode, ads, texts)
    chosen = []
    while missing[best := max(missing, key=lambda pair: len(missing[pair]))]:
        chosen.append(best)
        work.spend(work.Stage.MODE, sum(map(len, missing.values())) // 16)
        missing = {pair: found - missing[best] for pair, found in missing.items()}
    return chosen


def takes(items: Items, message: Message) -> list[Take]:
    return [item for item in walk(items) if isinstance(item, Take) and item.message is message]


def _candidates(mode: Mode, message: Message) -> list[int]:
    tests = [item.test for item in walk(mode.body) if isinstance(item, Repeat | Choice)]
    bounds = {0, *(test.bound for test in tests if test.message is message)}
    bounds.update(take.size for take in takes(mode.body, message))
    return sorted({max(0, a + b + step) for a in bounds for b in bounds for step in (-1, 0, 1)})


def _explored(mode: Mode, ads: Sequence[int], texts: Sequence[int]) -> _Ways:
    """Vary one length at a time. Where that reaches an item for the first time, vary the length that the item reads."""
    reads = {id(item): item.test.message for item in walk(mode.body) if isinstance(item, Repeat | Choice)}
    reads |= {id(item): item.message for item in walk(mode.body) if isinstance(item, Take)}
    found, seen, lines = _Ways(), set[object](), [(Message.AD, 0), (Message.TEXT, 0)]
    for varied, other in lines:
        for pair in product(ads, [other]) if varied is Message.AD else product([other], texts):
            if (ways := _ways(mode, pair)) <= seen:
                continue
            found[pair] = ways
            seen |= ways
            for item in _reached(mode.body, dict(zip(Message, pair, strict=True))):
                message = reads.pop(id(item), None)
                if message and (line := (message, pair[message is Message.AD])) not in lines:
                    lines.append(line)
    return found


def _reached(items: Items, left: dict[Message, int]) -> Iterator[Item]:
    """As `executed`, with the tests too."""
    for item in items:
        yield item
        if isinstance(item, Repeat):
            while left[item.test.message] >= item.test.bound:
                yield from _reached(item.body, left)
        elif isinstance(item, Choice):
            yield from _reached(item.then if left[item.test.message] >= item.test.bound else item.otherwise, left)
        elif isinstance(item, Take):
            left[item.message] = max(0, left[item.message] - item.size)


def _ways(mode: Mode, lengths: Lengths) -> set[object]:
    """Each step from one item to the next, and how each last block is filled."""
    left, previous, ways, count = dict(zip(Message, lengths, strict=True)), None, set[object](), 0
    for item in executed(mode.body, left):
        ways.add((previous, (previous := id(item))))
        count += 1
        if isinstance(item, Take) and not item.is_whole:
            ways.add((id(item), left[item.message] == 0, max(-1, min(1, left[item.message] - item.size))))
    work.spend(work.Stage.MODE, 2 * count + 2 * len(mode.body))
    return ways
