"""Which bits of a value may be set, and which are ever read. Nothing is known across the edge of a loop."""

from __future__ import annotations

from collections.abc import Mapping

from lwcc.backends.risc.accesses import MASK
from lwcc.compiler.ir.limbs.form import Block, Imm, Kind, Loop, Operand, Step, walk

_BITWISE = (Kind.XOR, Kind.AND, Kind.OR, Kind.ANDN, Kind.ORN, Kind.NOT, Kind.COPY)


def rotated(word: int, left: int) -> int:
    return word * 0x1_0000_0001 >> -left % 32 & MASK


def as_field(step: Step) -> tuple[int, int] | None:
    """A left rotation and then a mask that do what the step does to its first argument, if any do."""
    match step.kind:
        case Kind.ROTL:
            return step.amount, MASK
        case Kind.SHL:
            return step.amount, MASK << step.amount & MASK
        case Kind.SHR:
            return 32 - step.amount, MASK >> step.amount
        case Kind.AND if isinstance(step.args[1], Imm):
            return 0, step.args[1].value
    return None


def possible_ones(step: Step, known: Mapping[Operand, int]) -> int:
    """Of a step's only result."""
    args = [arg.value if isinstance(arg, Imm) else known.get(arg, MASK) for arg in step.args]
    if field := as_field(step):
        return rotated(args[0], field[0]) & field[1]
    if step.kind in (Kind.LOAD, Kind.LOOKUP):
        return (1 << 8 * step.size) - 1
    if step.kind is Kind.ADD:
        return (1 << sum(args).bit_length()) - 1 & MASK
    if step.kind in (Kind.XOR, Kind.OR):
        return args[0] | args[1]
    return args[0] & args[1] if step.kind is Kind.AND else args[0] if step.kind in (Kind.ANDN, Kind.COPY) else MASK


def bits_read(block: Block) -> dict[Operand | None, int]:
    items = list(walk(block))
    carried = (carry for item in items if isinstance(item, Loop) for carry in item.carried)
    read: dict[Operand | None, int] = {value: MASK for carry in carried for value in (carry.initial, carry.next)}
    for step in reversed(items):
        if isinstance(step, Step):
            wanted = read.get(step.results[0], 0) if len(step.results) == 1 else MASK
            for place, arg in enumerate(step.args):
                read[arg] = read.get(arg, 0) | _needed(step, place, wanted)
    return read


def _needed(step: Step, place: int, wanted: int) -> int:
    if field := as_field(step):
        return rotated(wanted & field[1], -field[0])
    if step.kind in _BITWISE:
        return wanted
    if step.kind in (Kind.ADD, Kind.SUB, Kind.MUL):
        return (1 << wanted.bit_length()) - 1
    if step.kind is Kind.STORE:
        return (1 << 8 * step.size) - 1
    return 31 if (step.kind, place) == (Kind.ROTR_BY, 1) else 1 << step.amount if step.kind is Kind.SPREAD else MASK
