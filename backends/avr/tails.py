"""Loops that are left in the middle, so that a last round which lacks a step needs no code of its own."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from lwcc.backends.avr import opcodes as op
from lwcc.backends.avr import tuning
from lwcc.compiler.codegen.liveness import live_units, units_of
from lwcc.compiler.codegen.overlap import Access, best_overlap
from lwcc.compiler.codegen.regalloc.binding import coalesce_moves
from lwcc.compiler.codegen.regalloc.placed import Move, Step, Swap
from lwcc.compiler.ir.machine.form import Block, Instruction, Item, Loop, Opcode, Symbol, expected_cycles, lines

_MOST_TRIPS = 255


class TailFolder:
    def __init__(self) -> None:
        self.uncounted_cycles = 0  # of the last, partial trips, which a loop's number of trips leaves out

    def block(self, block: Block, live_at_end: int, times: int = 1) -> Block:
        live, done, resume = live_units(block, live_at_end), list[Item](), 0
        for at, item in enumerate(block):
            if isinstance(item, Loop):
                tail = _straight(block[at + 1 :])
                if folded := self._folded(item, tail, live[at + 1 : at + 2 + len(tail)], times):
                    done = [*_with_one_more(done, item.repeat[0].defs[0]), *folded]
                    resume = at + 1 + len(tail)
                else:
                    at_test = live_units(item.repeat, live[at] | live[at + 1])[0]
                    done.append(replace(item, body=self.block(item.body, at_test, times * item.trips)))
            elif at >= resume:
                done.append(item)
        return tuple(done)

    def _folded(self, loop: Loop, tail: Sequence[Instruction], live: Sequence[int], times: int) -> list[Item] | None:
        """The loop and its tail. The count must be one higher."""
        if [each.opcode for each in loop.repeat] != [op.DEC, op.BRNE] or loop.enter or loop.trips >= _MOST_TRIPS:
            return None
        count, (counter,) = loop.repeat[0], loop.repeat[0].defs
        if live[0] >> counter & 1 or any(_mentions(line, counter) for line in lines(loop.body)):
            return None
        overlap = best_overlap(_straight(loop.body), tail, live, _access, op.MOV.size)
        if overlap is None or overlap.saving < tuning.LEAST_TAIL_SAVING:
            return None
        head, rest = loop.body[: overlap.head], loop.body[overlap.head :]
        leave = Instruction(op.BREQ, immediates=(Symbol(loop.end.name),), note="the last round ends here")
        again = Instruction(op.RJMP, immediates=(Symbol(loop.top.name),))
        self.uncounted_cycles += times * (expected_cycles((*head, count, leave), 0) + 2 - loop.trips)
        after = coalesce_moves(overlap.moves, tail[overlap.tail :], live[-1])
        body = (*head, count._replace(note=leave.note), leave, *rest)
        return [replace(loop, body=body, repeat=(again,)), *map(_spelt, after)]


def _straight(items: Iterable[Item]) -> list[Instruction]:
    """The instructions before the first loop or branch."""
    found = []
    for item in items:
        if not isinstance(item, Instruction):
            break
        found.append(item)
    return found


def _mentions(line: object, unit: int) -> bool:
    return isinstance(line, Instruction) and any(unit in units for units in units_of(line))


def _with_one_more(before: Sequence[Item], counter: int) -> list[Item]:
    last = _straight(reversed(before))
    for back, instruction in enumerate(last, 1):
        if _mentions(instruction, counter):
            if instruction.opcode is op.LDI_COUNT and isinstance(trips := instruction.immediates[0], int):
                at = len(before) - back
                return [*before[:at], instruction._replace(immediates=(trips + 1,)), *before[at + 1 :]]
            break
    return [*before, Instruction(op.INC, (counter,), (counter,))]


def _spelt(step: Step) -> Instruction:
    if isinstance(step, Move):
        return Instruction(op.MOVW if step.width == 2 else op.MOV, (step.to,), (step.source,))
    if isinstance(step, Swap):
        return Instruction(op.EXCHANGE, tuple(step), tuple(step))
    assert isinstance(step, Instruction)
    return step


@cache
def _access(opcode: Opcode) -> Access:
    if re.search(r"\b(std?|push|pop|r?call|out)\b", opcode.syntax):
        return Access.EFFECT
    return Access.LOAD if re.search(r"\b(ldd?|lpm)\b", opcode.syntax) else Access.NONE
