"""Renaming allocated registers, so that sequences which differ only in their registers become the same.

Two registers can be exchanged over a chain of webs that is closed under overlap, and the code then means what it did.
For each pair of similar sequences, such exchanges give the one the other's registers. They stay if the code as a whole
then has fewer different short sequences. The search itself is `native/src/matching.rs`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from itertools import islice, takewhile
from operator import eq
from typing import NamedTuple

from lwcc.compiler import _native, tuning
from lwcc.compiler.codegen.liveness import mask_of
from lwcc.compiler.codegen.webs import Web, find_webs, with_units
from lwcc.compiler.ir.machine.form import Instruction, Label, Line


class Piece(NamedTuple):
    """Code whose registers are all one unit wide, and whose branches stay inside it."""

    code: Sequence[Line]
    writable: Collection[int]
    departures: Collection[int]  # what is live at its end


def match(pieces: Sequence[Piece], is_encodable: Callable[[Instruction], bool]) -> list[list[Line]]:
    """The pieces, line for line. `is_encodable` adds the machine's own rules to those of the register classes."""
    code, webs, described = list[Line](), list[Web](), list[tuple[int, list[int], int]]()
    shapes: dict[object, int] = {}
    for piece in pieces:
        own, operands = find_webs(piece.code, piece.departures)
        start, first_web, writable = len(code), len(webs), mask_of(piece.writable)
        for web in own:  # here two webs overlap if they share a line
            ranges = [(start + first // 2, start + (end + 1) // 2) for first, end in web.ranges]
            webs.append(Web(web.unit, ranges, web.is_pinned or web.unit not in piece.writable))
        for line, named in zip([*piece.code, Label("")], [*operands, []], strict=True):
            shape = (line.opcode, line.immediates) if isinstance(line, Instruction) else len(code)
            described.append((shapes.setdefault(shape, len(shapes)), [first_web + web for web in named], writable))
            code.append(line)

    def allows(at: int, units: Sequence[int]) -> bool:
        line = with_units(code[at], units)
        assert isinstance(line, Instruction)
        classes = line.opcode.defs + line.opcode.uses
        return all(unit in allowed.units for unit, allowed in zip(units, classes, strict=True)) and is_encodable(line)

    budget = tuning.MATCHING_PASSES, tuning.MATCHING_WORK // len(code)
    units = _native.match_registers(webs, described, _similar(code), allows, tuning.MATCHING_WINDOWS, budget)
    lines = (with_units(line, [units[web] for web in each[1]]) for line, each in zip(code, described, strict=True))
    return [list(islice(lines, len(piece.code) + 1))[:-1] for piece in pieces]


def _shape(code: Sequence[Line], start: int) -> Iterator[object]:
    """The instructions up to the next label, with registers numbered in order of appearance."""
    order: dict[int, int] = {}
    while isinstance(line := code[start], Instruction):
        yield line.opcode, line.immediates, *[order.setdefault(unit, len(order)) for unit in line.defs + line.uses]
        start += 1


def _similar(code: Sequence[Line]) -> list[tuple[int, int, int]]:
    """Two places and the length for which they have one shape, the longest first."""
    places: dict[object, list[int]] = {}
    pairs: list[tuple[int, int, int]] = []

    @cache
    def whole(at: int) -> list[object]:
        return list(islice(_shape(code, at), tuning.LONGEST_MATCH))

    for at in range(len(code)):
        opening = tuple(islice(_shape(code, at), tuning.MATCHING_WINDOWS[0]))
        if len(opening) == tuning.MATCHING_WINDOWS[0]:
            earlier = places.setdefault(opening, [])
            for model in earlier[: tuning.MATCHING_MODELS]:
                length = sum(takewhile(bool, map(eq, whole(at)[: at - model], whole(model))))
                pairs += [(at, model, length), (model, at, length)]
            earlier.append(at)
    return sorted(pairs, key=lambda pair: -pair[2])
