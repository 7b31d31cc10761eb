"""A mode as text."""

from __future__ import annotations

from collections.abc import Iterator
from textwrap import indent

from lwcc.compiler.ir.graph.form import show_node, show_wires
from lwcc.compiler.ir.mode import form as f


def show_mode(mode: f.Mode) -> str:
    inputs = {"key": mode.key, "nonce": mode.nonce, "counter": mode.counter, "given": mode.given}
    lines = [*(f"{name} {show_wires(wires)}" for name, wires in inputs.items() if wires), *_lines(mode.body)]
    lines += [f"tag {show_wires(mode.tag)}"] * bool(mode.tag)
    return "\n".join(lines if mode.opening is None else [*lines, "to decrypt:", *_indented(mode.opening)])


def _lines(items: f.Items) -> Iterator[str]:
    for item in items:
        match item:
            case f.Compute(nodes):
                yield from map(show_node, nodes)
            case f.Take(message, size, data, _, keystream):
                giving = f", keystream {show_wires(keystream)}" if keystream else ""
                yield f"{show_wires(data)} = take {message.value}, {'' if item.is_whole else 'up to '}{size}{giving}"
            case f.Give(data):
                yield f"give {show_wires(data)}"
            case f.Measure(message, result):
                yield f"{show_wires(result)} = len {message.value}"
            case f.Restart(message):
                yield f"restart {message.value}"
            case f.Wait(message, size, keystream):
                yield f"wait {message.value}, {size}" + f", keystream {show_wires(keystream)}" * bool(keystream)
            case f.Schedule(primitive, key):
                yield f"schedule {primitive.name} {show_wires(key)}"
            case f.Apply(primitive, block, key, tweak, result):
                arguments = ", ".join(show_wires(wires) for wires in (block, key, tweak) if wires)
                yield f"{show_wires(result)} = {primitive.name} {arguments}"
            case f.Repeat(test, body):
                yield f"while {_test(test)}:" if test else f"{item.trips} times:"
                yield from (*_indented(body), _merging(item))
            case f.Choice(test, then, otherwise):
                yield from (f"if {_test(test)}:", *_indented(then), "else:", *_indented(otherwise), _merging(item))


def _test(test: f.Test) -> str:
    return f"len {test.message.value} >= {test.bound}"


def _merging(item: f.Repeat | f.Choice) -> str:
    return f"{show_wires(item.variables)} = phi {show_wires(item.first)}, {show_wires(item.second)}"


def _indented(items: f.Items) -> list[str]:
    return [indent(line, "  ") for line in _lines(items)]
