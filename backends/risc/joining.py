"""Narrow loads that cover one aligned word become a load of it, and shifts.

A shift is quicker than a load, and the mask that would follow it goes wherever the upper bits are never read.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from lwcc.compiler.ir.limbs.form import Block, Cursor, Function, If, Imm, Item, Kind, Loop, Step, next_value
from lwcc.compiler.limbs.emitter import Emitter

KEYS = "keys"  # the name of the parameter whose type makes it aligned to a word

Places = Mapping[Cursor, int]  # of the cursors for which it is known: how many bytes past a word boundary


def join_loads(function: Function, body: Block) -> Block:
    keys = (
        ()
        if function.is_subroutine
        else (each for each in function.parameters if each.name == KEYS and each.alignment >= 4)
    )
    return _joined(body, dict.fromkeys(keys, 0), Emitter(32, next_value(body)))[0]


def _joined(block: Block, places: Places, emitter: Emitter) -> tuple[Block, Places]:
    pieces: list[Sequence[Item]] = []
    loads: dict[tuple[Cursor, int], dict[int, Step]] = defaultdict(dict)  # by the offset of their word
    for item in block:
        if isinstance(item, Loop):
            body, after = _joined(item.body, places, emitter)
            while (steady := _agreed(places, after)) != places:
                body, after = _joined(item.body, places := steady, emitter)
            item = replace(item, body=body)
        elif isinstance(item, If):
            (then, one), (otherwise, other) = (_joined(arm, places, emitter) for arm in (item.then, item.otherwise))
            item, places = If(item.condition, then, otherwise), _agreed(one, other)
        elif item.kind is not Kind.LOAD:
            places = _after(item, places)
        pieces.append([item])
        if not isinstance(item, Step) or item.kind is Kind.CALL or (item.cursor and item.kind is not Kind.LOAD):
            loads.clear()
        elif item.cursor and item.cursor in places and item.size < 4:
            word = item.offset - (places[item.cursor] + item.offset) % 4
            (parts := loads[item.cursor, word])[len(pieces) - 1] = item
            covered = {part.offset + at for part in parts.values() for at in range(part.size)}
            if covered == set(range(word, word + 4)):
                _replace(pieces, loads.pop((item.cursor, word)), item.cursor, word, emitter)
    return tuple(item for piece in pieces for item in piece), places


def _replace(
    pieces: list[Sequence[Item]], parts: Mapping[int, Step], cursor: Cursor, word: int, emitter: Emitter
) -> None:
    emitter.note = parts[min(parts)].note
    whole = emitter.load(cursor, word, 4)
    for at, part in parts.items():
        emitter.note, below = part.note, 8 * (part.offset - word)
        lowered = emitter.op(Kind.SHR, whole, amount=below) if below else whole
        value = emitter.op(Kind.AND, lowered, Imm((1 << 8 * part.size) - 1))
        pieces[at] = [*emitter.take(0), Step(Kind.COPY, part.results, (value,))]


def _agreed(one: Places, other: Places) -> Places:
    return {cursor: place for cursor, place in one.items() if other.get(cursor) == place}


def _after(step: Step, places: Places) -> Places:
    if step.cursor is None or step.kind is Kind.STORE:
        return places
    start = None
    if step.kind is Kind.ADVANCE:
        start = places.get(step.cursor)
    elif step.kind is Kind.POINT and not step.args:
        start = places.get(step.source) if step.source else 0 if step.data and step.cursor.alignment >= 4 else None
    others = {cursor: place for cursor, place in places.items() if cursor != step.cursor}
    return others if start is None else others | {step.cursor: (start + step.offset) % 4}
