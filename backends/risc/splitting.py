"""Steps that neither machine has, as several that both have."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from lwcc.compiler.ir.limbs.form import Block, If, Imm, Item, Kind, Loop, Operand, Step, next_value
from lwcc.compiler.limbs.emitter import Emitter

MOVES = (Kind.ROTL, Kind.SHL, Kind.SHR)


def rewrite_steps(block: Block, rewrite: Callable[[Step], Sequence[Step]]) -> Block:
    """In the order in which they lie."""
    items: list[Item] = []
    for item in block:
        if isinstance(item, Step):
            items += rewrite(item)
        elif isinstance(item, Loop):
            items.append(replace(item, body=rewrite_steps(item.body, rewrite)))
        else:
            items.append(If(item.condition, rewrite_steps(item.then, rewrite), rewrite_steps(item.otherwise, rewrite)))
    return tuple(items)


def split(block: Block) -> Block:
    """Guarantees: shifts and rotations are of one limb, accesses are aligned, and there is no EXTRACT."""
    emitter = Emitter(32, next_value(block))
    return rewrite_steps(block, lambda step: parts(step, emitter))


def parts(step: Step, emitter: Emitter) -> Sequence[Step]:
    emitter.note = step.note
    results: Sequence[Operand | None]
    if step.kind in MOVES and len(step.args) > 1:
        results = [None if result is None else _moved(step, at, emitter) for at, result in enumerate(step.results)]
    elif step.kind is Kind.EXTRACT:
        lowered = emitter.op(Kind.SHR, step.args[0], amount=step.amount) if step.amount else step.args[0]
        results = [emitter.op(Kind.AND, lowered, Imm((1 << step.size) - 1))]
    elif step.kind in (Kind.LOAD, Kind.STORE) and step.cursor and step.size > step.cursor.alignment:
        results = _piecewise(step, emitter)
    else:
        return [step]
    made = [item for item in emitter.take(0) if isinstance(item, Step)]
    named = zip(step.results, results, strict=True)
    return made + [Step(Kind.COPY, (old,), (new,)) for old, new in named if old is not None and new is not None]


def _moved(step: Step, at: int, emitter: Emitter) -> Operand:
    """One limb of the result: its own bits, and those that come over from its neighbour."""
    downwards = step.kind is Kind.SHR
    away, towards = (Kind.SHR, Kind.SHL) if downwards else (Kind.SHL, Kind.SHR)
    own, neighbour = emitter.op(away, step.args[at], amount=step.amount), at + 1 if downwards else at - 1
    if step.kind is not Kind.ROTL and neighbour not in range(len(step.args)):
        return own
    return emitter.op(Kind.XOR, own, emitter.op(towards, step.args[neighbour], amount=32 - step.amount))


def _piecewise(step: Step, emitter: Emitter) -> Sequence[Operand]:
    cursor = step.cursor
    assert cursor is not None and not step.stride
    width = cursor.alignment
    if step.kind is Kind.STORE:
        for at in range(0, step.size, width):
            value = emitter.op(Kind.SHR, step.args[0], amount=8 * at) if at else step.args[0]
            emitter.store(cursor, step.offset + at, width, value)
        return []

    def piece(at: int) -> Operand:
        value = emitter.load(cursor, step.offset + at, width)
        return emitter.op(Kind.SHL, value, amount=8 * at) if at else value

    return [emitter.total(Kind.XOR, map(piece, range(0, step.size, width)))]
