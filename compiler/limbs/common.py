"""Finding stretches of straight code that occur in several places, whatever their operands are called.

Two stretches are the same if their steps are, with each operand given as the distance back to its previous mention,
or as new. Stretches are grown side by side from every likely start. Only what rolled code will hold is credited: the
steps outside the runs, and one trip of each.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from lwcc.compiler import work
from lwcc.compiler.ir.limbs.form import Cursor, Imm, Kind, Operand, Site, Step, Value
from lwcc.compiler.limbs.reroll import Roller

# A constant of these may differ from place to place, and is then passed as an argument.
TAKE_ANY_CONSTANT = (Kind.XOR, Kind.ADD, Kind.SUB)
_IMMOVABLE = (Kind.POINT, Kind.ADVANCE, Kind.GATHER)
_LONGEST = 400
_NEVER = 1 << 30
_RETURN_BYTES = 4


class Text:
    """A kernel's steps, described for comparison."""

    def __init__(self, roller: Roller, numbers: dict[object, int]) -> None:
        work.spend(work.Stage.LOOPS, 15 * len(roller.steps))
        self.roller, self.steps, finder = roller, roller.steps, roller.finder
        self.last_use = finder.last_use
        self.shapes = [numbers.setdefault(_shape(step), len(numbers)) for step in self.steps]
        self.links = list(_links(self.steps))
        self.sizes = [0.0, *accumulate(price.size for price in roller.prices.each(self.steps))]
        self.born = [sum(result in self.last_use for result in step.results) for step in self.steps]
        self.dying = [  # where each value that is last read here was made
            [finder.definition.get(arg, (-1, 0))[0] for arg in _values(step.args) if self.last_use[arg] == i]
            for i, step in enumerate(self.steps)
        ]
        live = [0, *accumulate(born - len(dying) for born, dying in zip(self.born, self.dying, strict=True)), 0]
        sites = [Site(), *(step.site for step in self.steps), Site()]
        self.is_seam = [
            sites[i] != sites[i + 1] or live[i - 1] >= live[i] < live[i + 1] or live[i - 1] > live[i] <= live[i + 1]
            for i in range(len(self.steps) + 1)
        ]

    def token(self, start: int, length: int) -> object:
        """The step that follows a stretch, as seen from inside it."""
        at = start + length
        return self.shapes[at], *[link if link[0] <= length else None for link in self.links[at]]

    def starts(self) -> Iterator[tuple[int, int]]:
        """Each with how far a stretch from there may go."""
        done = 0
        for run in self.roller.runs:
            yield from ((at, run.start - at) for at in range(done, run.start) if self.is_seam[at])
            yield from ((at, run.period) for at in range(run.start, run.start + run.period) if self.is_seam[at])
            done = run.end
        yield from ((at, len(self.steps) - at) for at in range(done, len(self.steps)) if self.is_seam[at])


class Stretch(NamedTuple):
    text: Text
    start: int
    length: int

    @property
    def steps(self) -> list[Step]:
        return self.text.steps[self.start : self.start + self.length]

    def places_in(self, text: Text) -> list[int]:
        shapes, found = self.text.shapes[self.start : self.start + self.length], list[int]()
        tokens = [self.text.token(self.start, i) for i in range(self.length)]
        for at, shape in enumerate(text.shapes):
            is_free = shape == shapes[0] and (not found or at >= found[-1] + self.length)
            if is_free and text.shapes[at : at + self.length] == shapes:
                found += [at] * all(text.token(at, i) == token for i, token in enumerate(tokens))
        return found


class Find(NamedTuple):
    stretch: Stretch
    gain: float  # in bytes
    arguments: int


@dataclass(slots=True)
class _Place:
    text: Text
    start: int
    room: int
    results: int = 0


def common_stretches(texts: Sequence[Text], most_limbs: int) -> list[Find]:
    """Those worth a subroutine with at most so many arguments and results, the most valuable first."""
    found: list[Find] = []
    everywhere = [_Place(text, start, min(room, _LONGEST)) for text in texts for start, room in text.starts()]
    growing: list[tuple[list[_Place], int, int, Cursor | None]] = [(everywhere, 0, 0, None)]
    while growing and not work.is_short():
        places, length, arguments, cursor = growing.pop()
        work.spend(work.Stage.LOOPS, 6 + 3 * len(places))
        by_next: dict[object, list[_Place]] = {}
        for place in places:
            if length < place.room:
                by_next.setdefault(place.text.token(place.start, length), []).append(place)
        for group in by_next.values():
            text, at = group[0].text, group[0].start + length
            step = text.steps[at]
            if len(group) < 2 or step.kind in _IMMOVABLE or (cursor and step.cursor and step.cursor != cursor):
                continue
            new = sum(link[0] > length for link in text.links[at][: len(step.args)])
            if arguments + new > most_limbs:
                continue
            for place in group:
                i = place.start + length
                place.results += place.text.born[i] - sum(made >= place.start for made in place.text.dying[i])
            if text.is_seam[at + 1] and (gain := _gain(group, length + 1, arguments + new, most_limbs)) > 0:
                found.append(Find(Stretch(text, group[0].start, length + 1), gain, arguments + new))
            growing.append((group, length + 1, arguments + new, cursor or step.cursor))
    return sorted(found, key=lambda find: (-find.gain, find.stretch.length))


def _gain(group: Sequence[_Place], length: int, arguments: int, most_limbs: int) -> float:
    first, results = group[0], max(place.results for place in group)
    count, last = 1, first
    for place in group[1:]:
        if place.text is not last.text or place.start >= last.start + length:
            count, last = count + 1, place
    if count < 2 or results > most_limbs:
        return 0
    size = first.text.sizes[first.start + length] - first.text.sizes[first.start]
    call = first.text.roller.prices.price(Step(Kind.INVOKE, (0,) * results, (0,) * arguments))
    return (count - 1) * size - count * call.size - _RETURN_BYTES


def _values(operands: Sequence[Operand]) -> list[Value]:
    return [operand for operand in dict.fromkeys(operands) if not isinstance(operand, Imm)]


def _shape(step: Step) -> object:
    any_constant = step.kind in TAKE_ANY_CONSTANT
    args = [(any_constant or arg) if isinstance(arg, Imm) else None for arg in step.args]
    unread = [result is None for result in step.results]
    return step.kind, tuple(unread), tuple(args), step.amount, 0 if step.cursor else step.offset, step[5:-1]


def _links(steps: Sequence[Step]) -> Iterator[list[tuple[int, int]]]:
    """For each argument, how far back it was mentioned and as what. Then the same for an access, with its distance."""
    mentioned: dict[Value, tuple[int, int]] = {}
    accessed: dict[Cursor, tuple[int, int]] = {}
    for i, step in enumerate(steps):
        links = []
        for number, arg in enumerate(step.args):
            if isinstance(arg, Imm):
                links.append((0, number))
            else:
                at, role = mentioned.get(arg, (-_NEVER, 0))
                links.append((i - at, role))
                mentioned[arg] = i, number
        mentioned.update((result, (i, -1 - n)) for n, result in enumerate(step.results) if result is not None)
        if step.cursor:
            at, offset = accessed.get(step.cursor, (-_NEVER, 0))
            links.append((i - at, step.offset - offset))
            accessed[step.cursor] = i, step.offset
        yield links
