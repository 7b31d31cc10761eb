"""A loop whose last block may be short becomes a loop over whole blocks, and then that last one."""

from __future__ import annotations

from collections.abc import Iterator

from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.form import ONE, constant
from lwcc.compiler.ir.mode.form import (
    Choice,
    Item,
    Items,
    Repeat,
    Take,
    defines,
    mentions,
    nested,
    renamed,
    renamed_wires,
    walk,
    with_nested,
)


def peeled(items: Items, builder: Builder) -> Items:
    """The builder numbers the new bits."""
    inner = (with_nested(item, (peeled(body, builder) for body in nested(item))) for item in items)
    return tuple(each for item in inner for each in _peeled(item, builder))


def _peeled(loop: Item, builder: Builder) -> Iterator[Item]:
    reading = [item for item in loop.body if mentions(item)] if isinstance(loop, Repeat) else []
    take = reading[0] if len(reading) == 1 else None
    if not (isinstance(loop, Repeat) and loop.test and isinstance(take, Take) and not take.is_whole):
        yield loop
        return
    own = [bit for item in walk([loop]) for bit in defines(item)]
    names = dict(zip(own, builder.fresh(len(own)), strict=True))
    padding = take.data[8 * take.size :]
    known = dict.fromkeys(take.present, ONE) | dict(zip(padding, constant(take.mark, len(padding)), strict=True))
    whole = take._replace(data=take.data[: 8 * take.size], present=(), mark=0, is_whole=True, is_last=False)
    body = renamed(tuple(whole if item is take else item for item in loop.body), names | known)
    variables, second = renamed_wires(loop.variables, names), renamed_wires(loop.second, names | known)
    yield Repeat(loop.test._replace(bound=take.size), body, variables, loop.first, second)
    after = dict(zip(loop.variables, variables, strict=True))
    last = renamed(tuple(take._replace(is_last=True) if item is take else item for item in loop.body), after)
    yield Choice(loop.test, last, (), loop.variables, renamed_wires(loop.second, after), variables)
