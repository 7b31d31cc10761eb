"""Value numbering. Two blocks of CTR start from nearly one counter, so their first rounds have steps in common."""

from __future__ import annotations

from dataclasses import replace

from lwcc.compiler.ir.limbs.form import Block, If, Item, Kind, Loop, Operand, Site, Step, Value
from lwcc.compiler.limbs.emitter import renamed

_UNIQUE = (Kind.JUNK, Kind.CALL, Kind.INVOKE, Kind.ENTER, Kind.LEAVE)


def value_number(block: Block) -> Block:
    """A step that straight code has done before becomes a copy. Nothing is remembered past a loop or a branch."""
    items: list[Item] = []
    known: dict[Step, Value] = {}
    names: dict[Value, Operand] = {}
    for item in block:
        if not isinstance(item, Step):
            known.clear()
            if isinstance(item, Loop):
                item = replace(item, body=value_number(item.body))
            else:
                item = If(item.condition, value_number(item.then), value_number(item.otherwise))
        elif not (item.cursor or item.kind in _UNIQUE) and len(item.results) == 1 and item.results[0] is not None:
            result = item.results[0]
            first = known.setdefault(item._replace(results=(), args=renamed(item.args, names), site=Site()), result)
            if first != result:
                names[result], item = first, Step(Kind.COPY, (result,), (first,))
        items.append(item)
    return tuple(items)
