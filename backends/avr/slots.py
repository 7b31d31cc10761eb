"""Frames of any size: a displacement reaches 63 bytes, so Y moves to the slots beyond."""

from __future__ import annotations

from collections.abc import Sequence

from lwcc.backends.avr import opcodes as op
from lwcc.backends.avr.peephole import subtract
from lwcc.backends.avr.registers import MAX_DISPLACEMENT, ONLY_PAIR, Y
from lwcc.compiler.codegen.liveness import live_flags
from lwcc.compiler.ir.machine.executor import Cpu
from lwcc.compiler.ir.machine.form import Instruction, Opcode


def _step_keeping_flags(cpu: Cpu, address: int, distance: int) -> int:
    cpu.push(1, 0)
    cpu.pop(1)
    return address - distance


STEP_KEEPING_FLAGS = Opcode(
    f"push r0\nin r0, __SREG__\n{op.SUBI_PAIR.syntax}\nout __SREG__, r0\npop r0",
    _step_keeping_flags,
    size=12,
    cycles=8,
    defs=(ONLY_PAIR[Y],),
    uses=(ONLY_PAIR[Y],),
    ties=op.TIED,
)


def reach_slots(code: Sequence[Instruction]) -> list[Instruction]:
    """Move Y to the slots that are more than 63 bytes from it, and back before the code ends or branches."""
    done: list[Instruction] = []
    moved = 0  # how far Y is from its place
    live = live_flags(code)
    quiet = None  # the last point since the last access at which no flag was live

    def move_to(place: int) -> None:
        nonlocal moved
        if quiet is None:
            done.append(Instruction(STEP_KEEPING_FLAGS, (Y,), (Y,), (moved - place,)))
        else:
            done.insert(quiet, subtract(Y, moved - place))
        moved = place

    offsets = [_slot(instruction) for instruction in code]
    for at, (instruction, offset) in enumerate(zip(code, offsets, strict=True)):
        quiet = quiet if live[at] - {"T"} else len(done)
        if offset is not None:
            if not 0 <= offset - moved <= MAX_DISPLACEMENT:
                move_to(_window(offsets[at:]))
            instruction, quiet = instruction._replace(immediates=(offset - moved,)), None
        elif moved and instruction.opcode.reach is not None:
            move_to(0)
        done.append(instruction)
    if moved:
        quiet = len(done)
        move_to(0)
    return done


def _slot(instruction: Instruction) -> int | None:
    if instruction.opcode in (op.LDD, op.STD) and instruction.uses[0] == Y:
        offset = instruction.immediates[0]
        return offset if isinstance(offset, int) else None
    return None


def _window(offsets: Sequence[int | None]) -> int:
    """The place for Y that serves the longest run of these accesses."""
    reached: list[int] = []
    for offset in offsets:
        if offset is not None:
            if reached and max(offset, reached[-1]) - min(offset, reached[0]) > MAX_DISPLACEMENT:
                break
            reached = sorted([offset, *reached])
    return max(0, reached[-1] - MAX_DISPLACEMENT)
