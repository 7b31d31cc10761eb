"""Renaming allocated registers, so that sequences which differ only in their registers become the same.

A web is the set of lines over which one register holds one value or is named. Two registers can be exchanged over a
chain of webs that is closed under overlap, and the code then means what it did. For each pair of similar sequences,
such exchanges give the one the other's registers. They stay if the code as a whole has become more repetitive.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple

from lwcc.compiler.codegen.liveness import branch_target, line_liveness, mask_of, members, on_units
from lwcc.compiler.ir.machine.form import Instruction, Label, Line

_WINDOWS = (4, 6)  # in instructions: about the shortest sequences that are worth a subroutine
_LONGEST = 40
_MODELS_TRIED = 4
_PASSES = 3
_MOST_WORK = 3_000_000  # trials times lines


class Piece(NamedTuple):
    """Code whose registers are all one unit wide, and whose branches stay inside it."""

    code: Sequence[Line]
    writable: Collection[int]
    departures: Collection[int]  # what is live at its end


@dataclass(eq=False)
class _Web:
    unit: int
    lines: int  # a bit for each
    mentions: list[int]
    is_pinned: bool


def _webs(piece: Piece, start: int) -> Iterator[_Web]:
    """Lines are numbered from `start`."""
    code = [*piece.code, Label("")]
    live = [set(members(mask)) for mask in line_liveness(piece.code, mask_of(piece.departures), on_units).live_in]
    named = [line.defs + line.uses if isinstance(line, Instruction) else () for line in code]
    clobbered = [line.opcode.clobbers if isinstance(line, Instruction) else () for line in code]
    edges: list[list[tuple[int, int]]] = [[] for _ in code]  # a neighbour, and the later of the two
    for at, line in enumerate(piece.code):
        for to in [at + 1, code.index(target)] if (target := branch_target(line)) else [at + 1]:
            edges[at].append((to, to))
            edges[to].append((at, to))
    seen: set[tuple[int, int]] = set()
    for first in range(len(code)):
        for unit in sorted(live[first].union(named[first], clobbered[first])):
            if (first, unit) in seen:
                continue
            seen.add((first, unit))
            points = [first]
            for at in points:
                for other, later in edges[at]:
                    if unit in live[later] and (other, unit) not in seen:
                        seen.add((other, unit))
                        points.append(other)
            pinned = unit not in piece.writable or any(
                unit in clobbered[at] or (at in (0, len(code) - 1) and unit in live[at]) for at in points
            )
            mentions = [start + at for at in points if unit in named[at]]
            yield _Web(unit, sum(1 << at for at in points) << start, mentions, pinned)


def match(pieces: Sequence[Piece], is_encodable: Callable[[Instruction], bool]) -> list[list[Line]]:
    """The pieces, line for line. `is_encodable` adds the machine's own rules to those of the register classes."""
    search = _Search(pieces, is_encodable)
    search.run()
    lines = iter(search.code)
    return [[next(lines) for _ in range(len(piece.code) + 1)][:-1] for piece in pieces]


class _Search:
    def __init__(self, pieces: Sequence[Piece], is_encodable: Callable[[Instruction], bool]) -> None:
        self.is_encodable = is_encodable
        self.code: list[Line] = []
        self.homes: list[tuple[Piece, list[_Web]]] = []
        for piece in pieces:
            self.homes += [(piece, list(_webs(piece, len(self.code))))] * (len(piece.code) + 1)
            self.code += [*piece.code, Label("")]
        self.numbers: dict[object, int] = {}
        self.tokens = [self._token(at) for at in range(len(self.code))]

    def run(self) -> None:
        pairs, least, trials = self._similar(), self._variety(), _MOST_WORK // len(self.code)
        for _ in range(_PASSES):
            before = least
            for at, model, length in pairs:
                code, tokens = list(self.code), list(self.tokens)
                moved = self._imitate(at, model, length)
                if moved and (variety := self._variety()) < least:
                    least = variety
                else:
                    self.code, self.tokens = code, tokens
                    for web, unit in reversed(moved):
                        web.unit = unit
                if not (trials := trials - 1):
                    return
            if least == before:
                return

    def _token(self, at: int) -> int:
        line = self.code[at]
        return self.numbers.setdefault(line[:4], len(self.numbers)) if isinstance(line, Instruction) else -1 - at

    def _variety(self) -> int:
        """How many different short sequences there are."""
        return sum(len(set(zip(*(self.tokens[i:] for i in range(width)), strict=False))) for width in _WINDOWS)

    def _registers(self, at: int) -> tuple[int, ...]:
        line = self.code[at]
        return line.defs + line.uses if isinstance(line, Instruction) else ()

    def _shape(self, start: int) -> Iterator[object]:
        """The instructions up to the next label, with registers numbered in order of appearance."""
        order: dict[int, int] = {}
        while isinstance(line := self.code[start], Instruction):
            yield line.opcode, line.immediates, *(order.setdefault(unit, len(order)) for unit in line.defs + line.uses)
            start += 1

    def _similar(self) -> list[tuple[int, int, int]]:
        """Two places and the length for which they have one shape, the longest first."""
        places: dict[object, list[int]] = {}
        pairs: list[tuple[int, int, int]] = []
        for at in range(len(self.code)):
            opening = tuple(islice(self._shape(at), _WINDOWS[0]))
            if len(opening) == _WINDOWS[0]:
                earlier = places.setdefault(opening, [])
                for model in earlier[:_MODELS_TRIED]:
                    both = islice(zip(self._shape(at), self._shape(model), strict=False), min(at - model, _LONGEST))
                    length = sum(1 for _ in takewhile(lambda shapes: shapes[0] == shapes[1], both))
                    pairs += [(at, model, length), (model, at, length)]
                earlier.append(at)
        return sorted(pairs, key=lambda pair: -pair[2])

    def _imitate(self, at: int, model: int, length: int) -> list[tuple[_Web, int]]:
        """Go as far as exchanges can, and return the webs that moved with the units that they left."""
        moved: list[tuple[_Web, int]] = []
        for step in range(length):
            for operand in range(len(self._registers(at + step))):
                has, wants = (self._registers(start + step)[operand] for start in (at, model))
                if has != wants:
                    chain = self._exchange(at + step, has, wants) or self._exchange(model + step, wants, has)
                    moved += [(web, has + wants - web.unit) for web in chain]
                    if self._registers(at + step)[operand] != self._registers(model + step)[operand]:
                        return moved
        return moved

    def _exchange(self, at: int, old: int, new: int) -> list[_Web]:
        """The chain through this line, whose webs have now traded units; or nothing, if they cannot."""
        piece, webs = self.homes[at]
        if new not in piece.writable:
            return []
        candidates, covered = [web for web in webs if web.unit in (old, new)], 1 << at
        chain: list[_Web] = []
        while met := [web for web in candidates if web.lines & covered]:
            candidates = [web for web in candidates if not web.lines & covered]
            for web in met:
                if web.is_pinned:
                    return []
                covered |= web.lines
            chain += met
        trade = {old: new, new: old}
        renamed = {}
        for mention in (mention for web in chain for mention in web.mentions):
            line = self.code[mention]
            assert isinstance(line, Instruction)
            defs, uses = (tuple(trade.get(unit, unit) for unit in units) for units in (line.defs, line.uses))
            renamed[mention] = line = Instruction(line.opcode, defs, uses, line.immediates, line.note)
            operands = zip(defs + uses, line.opcode.defs + line.opcode.uses, strict=True)
            if not (all(unit in allowed.units for unit, allowed in operands) and self.is_encodable(line)):
                return []
        for mention, line in renamed.items():
            self.code[mention] = line
            self.tokens[mention] = self._token(mention)
        for web in chain:
            web.unit = trade[web.unit]
        return chain
