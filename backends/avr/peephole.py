"""Changes to straight-line code that only the choice of registers makes possible, or necessary."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from lwcc.backends.avr import opcodes as op
from lwcc.backends.avr.registers import MAX_DISPLACEMENT, RESULT, UPPER, ZERO
from lwcc.compiler.codegen.liveness import live_flags
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Opcode

_GUARDED_MOVES = {op.guarded(op.MOV, if_set): op.guarded(op.MOVW, if_set) for if_set in (True, False)}


def polish(code: Sequence[Instruction], needing_zero: Collection[Opcode]) -> Iterator[Instruction]:
    """r1 is cleared before each call in `needing_zero`."""
    ends_in_test = bool(code) and "Z" in code[-1].opcode.reads_flags
    live = live_flags(code) if ends_in_test else None
    merged = False
    for at, instruction in enumerate(code):
        opcode = instruction.opcode
        if merged:
            merged = False
        elif opcode in _GUARDED_MOVES and (pair := _guarded_pair(instruction, *code[at + 1 : at + 2])):
            merged = True
            yield pair
        elif opcode is op.SUBI_PAIR:
            yield shortened(instruction)
        elif live and opcode in (op.CLR, op.EXCHANGE) and "Z" in live[at]:
            yield from _keeping_flags(instruction)
        elif opcode in needing_zero:
            yield from (Instruction(op.CLR, (ZERO,), note=instruction.note), instruction)
        else:
            yield instruction


def without_repeated_tests(code: Iterable[tuple[Line, int]]) -> Iterator[tuple[Line, int]]:
    """Drop each `tst` of a register whose `dec` was the last to set the flags."""
    stepped: tuple[int, ...] = ()
    for line, times in code:
        if isinstance(line, Label) or line.opcode.writes_flags or line.opcode in (op.CLR, op.EXCHANGE):
            if isinstance(line, Instruction) and line.opcode is op.TST and line.uses == stepped:
                continue
            stepped = line.defs if isinstance(line, Instruction) and line.opcode is op.DEC else ()
        elif stepped and any(unit // 2 == stepped[0] // 2 for unit in line.defs):
            stepped = ()
        yield line, times


def _guarded_pair(first: Instruction, second: Instruction | None = None) -> Instruction | None:
    """Two moves under the same skip as one movw, if their registers pair up."""
    if second is None or (first.opcode, first.immediates) != (second.opcode, second.immediates):
        return None
    (to, flags, source), (other_to, other_flags, other_source) = sorted((first.uses, second.uses))
    if to % 2 or source % 2 or (other_to, other_flags, other_source) != (to + 1, flags, source + 1):
        return None
    return (
        None
        if flags in (to, other_to)
        else first._replace(opcode=_GUARDED_MOVES[first.opcode], defs=(to,), uses=(to, flags, source))
    )


def _keeping_flags(instruction: Instruction) -> list[Instruction]:
    unit = instruction.defs[0]
    if instruction.opcode is op.EXCHANGE:
        other = instruction.defs[1]
        return [
            Instruction(op.PUSH, (), (unit,)),
            Instruction(op.MOV, (unit,), (other,)),
            Instruction(op.POP, (other,)),
        ]
    if unit in UPPER.units:
        return [Instruction(op.LDI, (unit,), (), (0,))]
    zero = [Instruction(op.LDI, (RESULT,), (), (0,)), Instruction(op.MOV, (unit,), (RESULT,))]
    return [Instruction(op.PUSH, (), (RESULT,)), *zero, Instruction(op.POP, (RESULT,))]


def subtract(pair: int, amount: int) -> Instruction:
    return shortened(Instruction(op.SUBI_PAIR, (pair,), (pair,), (amount,)))


def shortened(step: Instruction) -> Instruction:
    """A subtraction from a pair, as one instruction where there is one."""
    amount = step.immediates[0]
    if isinstance(amount, int) and amount % 256 == 0:
        high = (step.defs[0] + 1,)
        return Instruction(op.SUBI, high, high, (amount >> 8 & 0xFF,), step.note)
    if step.defs[0] < RESULT or not isinstance(amount, int) or abs(amount) > MAX_DISPLACEMENT:
        return step
    return step._replace(opcode=op.SBIW if amount >= 0 else op.ADIW, immediates=(abs(amount),))
