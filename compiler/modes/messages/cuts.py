"""Where a mode is cut into phases. Each is a function that takes the frame, and has room for three arguments."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from lwcc.compiler.errors import InputError
from lwcc.compiler.ir.limbs.form import Cursor
from lwcc.compiler.ir.mode import entry
from lwcc.compiler.ir.mode.form import Give, Item, Items, Message, Restart, Take, gives, mentions, walk

ROOM = 3


@dataclass
class Cut:
    """A phase gets its arguments as the caller gave them, so it takes all of a message or none."""

    cursors: set[Cursor]
    text: Cursor = entry.INPUT  # where the text is read
    items: list[Item] = field(default_factory=list)


def cuts(body: Items, first: Collection[Cursor]) -> list[Cut]:
    """The first phase has these cursors too."""
    found, text = [Cut({*first})], entry.INPUT
    restarts = [at for at, item in enumerate(body) if isinstance(item, Restart)]
    ad = _needs(body, Message.AD, {entry.AD})
    for before, end in pairwise([-1, *restarts, len(body)]):
        items = body[before + 1 : end]
        own = {text, entry.OUTPUT} if gives(_of_text(items)) else {text}
        needs = ad[before + 1 : end], _needs(items, Message.TEXT, own), _needs(items, Message.OUTPUT, {entry.OUTPUT})
        if before >= 0:
            found.append(Cut(set(), text))
        for at, (item, *each) in enumerate(zip(items, *needs, strict=True), before + 1):
            needed = set[Cursor]().union(*each)
            earlier = [needs[1][at - before - 2], needs[2][at - before - 2]] if at > before + 1 else []
            pairs = zip([ad[at - 1] if at else set(), *earlier], each, strict=False)
            is_midway = any(len(last) > 1 and len(own) > 1 for last, own in pairs)
            if is_midway and before >= 0 and at == before + 1:
                raise InputError("this mode cannot be compiled: it reads the text again before it has all of `ad`")
            if len(found[-1].cursors | needed) > ROOM and not is_midway and not needed <= found[-1].cursors:
                found.append(Cut(set(), text))
            found[-1].cursors |= needed
            found[-1].items.append(item)
        text = entry.OUTPUT if entry.OUTPUT in own else text
    return found


def _of_text(items: Items) -> Iterator[Item]:
    return (each for each in walk(items) if isinstance(each, Take | Give) and Message.TEXT in mentions(each))


def _needs(items: Sequence[Item], message: Message, pointers: set[Cursor]) -> list[set[Cursor]]:
    """For each item: the length if it is read, and the pointers too from the first take to the last mention."""
    reading = [at for at, item in enumerate(items) if message in mentions(item)]
    taking = [at for at in reading if any(isinstance(e, Take) and e.message is message for e in walk([items[at]]))]
    span, length = range(taking[0], reading[-1] + 1) if taking else (), {entry.LENGTHS[message]}
    return [length | pointers if at in span else length if at in reading else set() for at in range(len(items))]
