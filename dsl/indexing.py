"""Reading and replacing parts of words and arrays."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache

from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.form import BITWISE, ONE, ZERO, Bit, Op, Table
from lwcc.dsl import limits
from lwcc.dsl.problems import Mistake, counted
from lwcc.dsl.values import (
    Array,
    Value,
    Word,
    array_type,
    bits_of,
    described,
    regroup,
    show_integer,
)

Position = int | range

_GATES_FOLLOWED = 8  # how far back a mask is looked for


def length(base: Value, text: object) -> int:
    """The number of elements or bits."""
    if isinstance(base, Array):
        return len(base.items)
    if isinstance(base, Word):
        return len(base.wires)
    hint = f"give it a width, as in `({text} as u8)`" if isinstance(base, int) else f"call it: `{text}(..)`"
    raise Mistake(f"`{text}` is {described(base)}, which has no elements or bits", hint)


def part(base: Value, position: Position, text: object) -> Value:
    """`base[position]`."""
    size, unit = length(base, text), "element" if isinstance(base, Array) else "bit"
    start, stop = (position, position + 1) if isinstance(position, int) else (position.start, position.stop)
    if not 0 <= start <= stop <= size or (start == stop and isinstance(base, Word)):
        if isinstance(position, int):
            message, hint = f"`{text}` has no {unit} {show_integer(start)}", f"numbered from 0 to {size - 1}"
        else:
            message = f"`{text}` has no {unit}s {show_integer(start)}..{show_integer(stop)}"
            hint = "and a slice goes from its low end up to its high end, which is excluded"
        raise Mistake(message, f"it has {counted(size, unit)}, {hint}" if size else "it is empty")
    if isinstance(base, Word):
        return Word(base.wires[start:stop])
    assert isinstance(base, Array)
    if isinstance(position, int):
        return base.items[position]
    return Array(base.items[start:stop], array_type(base.type.element, (stop - start,)))


def replaced(base: Value, position: Position, new: Value) -> Value:
    """A copy of `base` with another value, of the same type, at a valid position."""
    start, stop = (position, position + 1) if isinstance(position, int) else (position.start, position.stop)
    if isinstance(base, Word) and isinstance(new, Word):
        return Word(base.wires[:start] + new.wires + base.wires[stop:])
    assert isinstance(base, Array)
    items = new.items if isinstance(position, range) and isinstance(new, Array) else (new,)
    return Array(base.items[:start] + items + base.items[stop:], base.type)


def gather(base: Word | Array, positions: Sequence[int]) -> Value:
    """The bits or elements at valid positions, in that order."""
    if isinstance(base, Word):
        return Word(tuple(base.wires[i] for i in positions))
    return Array(tuple(base.items[i] for i in positions), array_type(base.type.element, (len(positions),)))


def look_up(builder: Builder, base: Value, index: Word, text: object) -> Value:
    """`base[index]` for a secret index: a table over the bits of the index that can vary."""
    if not isinstance(base, Array) or base.numbers is None:
        hint = "only an S-box or a `const` array of words may be read at a place that depends on the key or the block"
        raise Mistake(f"`{text}` cannot have a secret index", hint)
    if not bits_of(base.type):
        hint = f"declare it with a type, as in `const {text}: u8[{len(base.items)}] = ..`"
        raise Mistake(f"`{text}` is {described(base)}, and a secret index needs an array of words", hint)
    wires = [_masked(builder, bit, _GATES_FOLLOWED) for bit in index.wires]
    largest = sum(1 << i for i, bit in enumerate(wires) if bit != ZERO)
    if largest >= len(base.items):
        message = (
            f"this index can reach {show_integer(largest)}, and `{text}` has {counted(len(base.items), 'element')}"
        )
        raise Mistake(message, f"use fewer bits of it, as in `[0..{max(1, len(base.items).bit_length() - 1)}]`")
    positions = [sum(1 << i for i, bit in enumerate(wires) if bit == ONE)]
    for i, bit in enumerate(wires):
        if bit > ONE:
            positions += [position | 1 << i for position in positions]
    if len(positions) == 1:
        return base.items[positions[0]]
    table = _table(tuple(map(base.numbers.__getitem__, positions)), bits_of(base.type.element), str(text))
    return regroup(builder.lookup(table, tuple(bit for bit in wires if bit > ONE)), base.type.element)


@lru_cache(maxsize=limits.NESTING)
def _table(entries: tuple[int, ...], outputs: int, name: str) -> Table:
    return Table(len(entries).bit_length() - 1, outputs, entries, name)


def _masked(builder: Builder, bit: Bit, depth: int) -> Bit:
    """ZERO for a bit that a mask has cleared, which the builder does not fold; otherwise the bit."""
    place = bisect_right(builder.nodes, bit, key=lambda node: node.bits[0])
    if not depth or not place or (node := builder.nodes[place - 1]).op not in BITWISE:
        return bit
    cleared = (_masked(builder, operand[bit - node.bits[0]], depth - 1) == ZERO for operand in node.operands)
    return ZERO if (any if node.op is Op.AND else all)(cleared) else bit
