"""A mode as text."""

from __future__ import annotations

from collections.abc import Iterator
from textwrap import indent

from lwcc.compiler.ir.graph.form import show_node, show_wires
from lwcc.compiler.ir.mode.form import Apply, Choice, Compute, Items, Measure, Mode, Repeat, Schedule, Take


def show_mode(mode: Mode) -> str:
    opening = f"key {show_wires(mode.key)}", f"nonce {show_wires(mode.nonce)}"
    return "\n".join([*opening, *_lines(mode.body), f"tag {show_wires(mode.tag)}"])


def _lines(items: Items) -> Iterator[str]:
    for item in items:
        match item:
            case Compute(nodes):
                yield from map(show_node, nodes)
            case Take(message, size, data, _, keystream):
                giving = f", keystream {show_wires(keystream)}" if keystream else ""
                yield f"{show_wires(data)} = take {message.value}, {'' if item.is_whole else 'up to '}{size}{giving}"
            case Measure(message, result):
                yield f"{show_wires(result)} = len {message.value}"
            case Schedule(primitive, key):
                yield f"schedule {primitive.name} {show_wires(key)}"
            case Apply(primitive, block, tweak, result):
                yield f"{show_wires(result)} = {primitive.name} {', '.join(show_wires(w) for w in (block, tweak) if w)}"
            case Repeat(test) | Choice(test):
                yield f"{'while' if isinstance(item, Repeat) else 'if'} len {test.message.value} >= {test.bound}:"
                if isinstance(item, Repeat):
                    yield from _indented(item.body)
                else:
                    yield from (*_indented(item.then), "else:", *_indented(item.otherwise))
                yield f"{show_wires(item.variables)} = phi {show_wires(item.first)}, {show_wires(item.second)}"


def _indented(items: Items) -> list[str]:
    return [indent(line, "  ") for line in _lines(items)]
