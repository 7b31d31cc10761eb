"""Limb code as text, a step to a line."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from lwcc.compiler.ir.limbs.form import AtLeast, Block, Function, Imm, Loop, Operand, Step

_ATTRIBUTES = [name for name in Step._field_defaults if name not in ("results", "args", "passed", "site")]


def show(block: Block) -> str:
    return "\n".join(_lines(block, ""))


def show_function(function: Function) -> str:
    parameters = ", ".join(cursor.name for cursor in function.parameters)
    return "\n".join([f"function {function.symbol}({parameters}):", *_lines(function.body, "  ")])


def show_operands(operands: Iterable[Operand | None]) -> str:
    return " ".join(hex(v.value) if isinstance(v, Imm) else "_" if v is None else f"v{v}" for v in operands)


def _lines(block: Block, indent: str) -> Iterator[str]:
    note, inner = "", indent + "  "
    for item in block:
        if isinstance(item, Step):
            if item.note and item.note != note:
                note = item.note
                yield f"{indent}# {note}"
            yield indent + _step(item)
        elif isinstance(item, Loop):
            control = f"while {_condition(item.condition)}" if item.condition else f"{item.trips} times"
            yield f"{indent}{item.name} {control}:"
            for phi in item.carried:
                yield f"{inner}v{phi.variable} = phi {show_operands((phi.initial, phi.next))} -> v{phi.final}"
            yield from _lines(item.body, inner)
        else:
            yield f"{indent}if {_condition(item.condition)}:"
            yield from _lines(item.then, inner)
            if item.otherwise:
                yield f"{indent}else:"
                yield from _lines(item.otherwise, inner)


def _step(step: Step) -> str:
    words = [step.kind.name.lower(), show_operands(step.args), *(cursor.name for cursor in step.passed)]
    for name in _ATTRIBUTES:
        if (value := getattr(step, name)) != Step._field_defaults[name]:
            words.append(f"{name}={getattr(value, 'name', value)}")
    operation = " ".join(filter(None, words))
    return f"{show_operands(step.results)} = {operation}" if step.results else operation


def _condition(condition: AtLeast) -> str:
    return f"{condition.length.name} >= {condition.bound}"
