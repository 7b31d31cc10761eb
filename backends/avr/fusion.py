"""Pairs of operations that cost less together than apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lwcc.backends.avr import opcodes as op
from lwcc.compiler.codegen.blocks import map_blocks, read_counts
from lwcc.compiler.ir.limbs.form import Block, Kind, Loop, Operand, Step, Value, steps, walk
from lwcc.compiler.ir.machine import form as machine

_WITH_CARRY = {op.ADD: op.ADC, op.SUB: op.SBC}


class Switched(NamedTuple):
    """`value` if bit `bit` of `flags` is set, otherwise zero: a term of a product with a matrix, or in a field."""

    flags: Operand
    bit: int
    value: Operand


def switched_terms(body: Block) -> tuple[dict[Value, Switched], set[Value]]:
    """The values AND(SPREAD(flags, bit), value) that only XORs read; and those, with the masks that only they read."""
    masks = {step.results[0]: step for step in steps(body) if step.kind is Kind.SPREAD}
    if not masks:
        return {}, set()
    readers: dict[Operand, list[Step | None]] = {}
    for item in walk(body):
        if isinstance(item, Step):
            for argument in item.args:
                readers.setdefault(argument, []).append(item)
        elif isinstance(item, Loop):
            for carry in item.carried:
                readers.setdefault(carry.initial, []).append(None)
                readers.setdefault(carry.next, []).append(None)

    terms: dict[Value, Switched] = {}
    for step in steps(body):
        if step.kind is Kind.AND and (term := step.results[0]) is not None:
            for mask, value in (step.args, step.args[::-1]):
                only_added = all(reader and reader.kind is Kind.XOR for reader in readers.get(term, ()))
                if isinstance(mask, int) and mask in masks and value not in masks and only_added:
                    terms[term] = Switched(masks[mask].args[0], masks[mask].amount, value)
    needless = {
        mask
        for mask in masks
        if mask is not None
        and all(reader and reader.kind is Kind.AND and reader.results[0] in terms for reader in readers.get(mask, ()))
    }
    return terms, needless | set(terms)


def with_carried_rotations(body: machine.Block) -> machine.Block:
    """The last bit of a rotation to the left can enter a following sum as its carry, or a difference as its borrow."""
    reads = read_counts(body)

    def change(code: Sequence[machine.Instruction], _: int) -> list[machine.Instruction]:
        done: list[machine.Instruction] = []
        shifted: set[machine.Register] = set()  # their lowest bit is clear
        wrap = None  # where in `done` the last instruction to touch the flags is, if it ended a rotation
        for instruction in code:
            opcode, uses = instruction.opcode, instruction.uses
            if (
                wrap is not None
                and opcode in _WITH_CARRY
                and (wrapped := done[wrap].defs[0]) in uses[opcode is op.SUB :]
            ):
                unwrapped = done.pop(wrap).uses[0]
                uses = tuple(unwrapped if use == wrapped else use for use in uses)
                instruction = instruction._replace(opcode=_WITH_CARRY[opcode], uses=uses)
            if "C" in opcode.writes_flags:
                adds_carry = opcode is op.with_zero(op.ADC) or (opcode is op.ADC and uses[1] in zeros)
                wrap = len(done) if adds_carry and uses[0] in shifted and reads[instruction.defs[0]] == 1 else None
            if opcode is op.LSL:
                shifted.add(instruction.defs[0])
            done.append(instruction)
        return done

    zeros = {
        line.defs[0] for line in machine.lines(body) if isinstance(line, machine.Instruction) and line.opcode is op.CLR
    }
    return map_blocks(body, change, branches=True)
