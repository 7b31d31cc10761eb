"""From an allocated body to a finished routine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeGuard

from lwcc.backends.avr import opcodes as op
from lwcc.backends.avr.frame import MOST_SAVED, SUBROUTINES, frame, length_check, saves, status
from lwcc.backends.avr.part import Part
from lwcc.backends.avr.peephole import polish, without_repeated_tests
from lwcc.backends.avr.registers import ARGUMENT_PAIRS, CALLEE_SAVED, MAX_DISPLACEMENT, POINTER_NAMES, ZERO, Y
from lwcc.backends.avr.selection import Selection
from lwcc.backends.avr.slots import STEP_KEEPING_FLAGS, reach_slots
from lwcc.backends.avr.tails import TailFolder
from lwcc.compiler.codegen.blocks import frequencies, loops, map_blocks, most_pushes
from lwcc.compiler.codegen.callees import Convention
from lwcc.compiler.codegen.outlining import outline
from lwcc.compiler.codegen.regalloc.allocate import departing_units
from lwcc.compiler.codegen.regalloc.interface import Allocation
from lwcc.compiler.ir.limbs import form as limbs
from lwcc.compiler.ir.limbs.form import Data
from lwcc.compiler.ir.machine.form import (
    Block,
    If,
    Instruction,
    Label,
    Line,
    Loop,
    Symbol,
    expected_cycles,
    lines,
    size,
)
from lwcc.compiler.ir.machine.listing import Assembled, lengthen_branches

RCALL_REACH = 4094
SAVING = "save the caller's registers"
_LEAST_OUTLINING_EXPONENT = 0.5  # below this a subroutine hardly ever pays


@dataclass(frozen=True)
class Parts:
    """What the linking of a small routine may arrange anew, to share code with others."""

    check: Sequence[Line]
    saved: Sequence[int]
    dirties_zero: bool
    body: Sequence[tuple[Line, int]]  # with its frame; and how often each line runs
    byte_cycles: float  # what a byte is worth to it
    register_map: tuple[str, ...]


@dataclass(frozen=True)
class AvrRoutine(Assembled):
    alignments: Mapping[Data, int] = field(default_factory=dict)  # what its code assumes of each table that it reads
    parts: Parts | None = None
    # Makes other parts, in which loops over registers all use the same pointers, and so can be shared.
    uniform_parts: Callable[[], Parts | None] | None = None
    needs_zero: bool = True  # in r1, when it is called
    aligns_tables: bool = True  # as do its subroutines


def finish(
    selection: Selection, allocation: Allocation, exponent: float, shares: bool, part: Part, convention: Convention
) -> AvrRoutine:
    """Add the prologue, the epilogue and any subroutines, choosing them for the least cycles * size ** exponent."""
    function, return_bytes = selection.function, part.return_bytes
    dirties_zero = any(_writes_zero(line) for line in lines(allocation.body))
    calls = {line.opcode for line in lines(allocation.body) if _is_call(line)} - selection.indifferent_calls
    block, uncounted_cycles = _with_tails_folded(selection, allocation)
    block = map_blocks(block, lambda code, _: polish(code, calls if dirties_zero else ()), branches=True)
    if allocation.frame_bytes:
        block = map_blocks(block, lambda code, _: reach_slots(code), branches=True)
    body_size = size(lines(block))
    cycles: float = expected_cycles(block, taken_branch=1) + _long_branch_cycles(block) + uncounted_cycles
    byte_cycles = exponent * cycles / max(1, body_size)

    check, check_cycles = length_check(function)
    written = {*allocation.written, *((Y, Y + 1) if allocation.frame_bytes else ())}
    units = [unit for unit in (convention.kept if function.is_subroutine else CALLEE_SAVED) if unit in written]
    saved, reserved = saves(units, dirties_zero, byte_cycles, part), frame(allocation.frame_bytes, byte_cycles)
    opening, closing = noted(reserved.opening, "make the frame"), noted(reserved.closing, "return")
    framed = [*opening, *lines(block), *closing]
    body = list(without_repeated_tests(zip(framed, frequencies(framed, block), strict=True)))
    cycles += (
        check_cycles
        + saved.cycles
        + reserved.cycles
        + 2 * bool(function.length_unit)
        + part.call_cycles * (not function.is_subroutine)
        + 2
        + return_bytes
    )
    spilt = reserved.stack + most_pushes(block, op.PUSH, op.POP) + _keeps_flags_on_stack(block)
    stack = return_bytes + saved.stack + spilt

    inside, subroutines = [line for line, _ in body], list[Line]()
    if exponent >= _LEAST_OUTLINING_EXPONENT and body_size < RCALL_REACH - 200:
        outlined = outline([body], SUBROUTINES, byte_cycles, f".L{function.name}_part")
        inside, cycles = outlined.pieces[0], cycles + outlined.added_cycles
        subroutines = [line for name, code in outlined.subroutines.items() for line in (Label(name), *code)]
    if shares and not function.is_subroutine:  # the most that linking can make of it
        stack += MOST_SAVED - saved.stack
    register_map = tuple(_register_map(selection, allocation, convention))
    leaving = [*saved.closing, *(status(0) if function.length_unit else ()), Instruction(op.RET)]
    return AvrRoutine(
        function,
        laid_out([*check, *noted(saved.opening, SAVING), *inside, *noted(leaving, "return"), *subroutines]),
        cycles,
        stack + return_bytes * bool(shares or subroutines),
        register_map,
        selection.alignments,
        Parts(check, units, dirties_zero, body, byte_cycles, register_map) if shares else None,
        spills=spilt > 0 or (function.is_subroutine and bool(units)),
        needs_zero=selection.keeps_zero or (bool(calls) and not dirties_zero),
    )


def _with_tails_folded(selection: Selection, allocation: Allocation) -> tuple[Block, int]:
    wanted = any(isinstance(item, limbs.Loop) and item.has_tail for item in limbs.walk(selection.function.body))
    if not wanted or allocation.frame_bytes > MAX_DISPLACEMENT:  # Y would be moved between the count and its branch
        return allocation.body, 0
    folder = TailFolder()
    return folder.block(allocation.body, departing_units(selection.selected)), folder.uncounted_cycles


def noted(code: Iterable[Instruction], note: str) -> list[Instruction]:
    return [instruction._replace(note=note) for instruction in code]


def laid_out(code: Iterable[Line]) -> tuple[Line, ...]:
    return tuple(lengthen_branches(code, _longer))


def _longer(branch: Instruction, skip: Label) -> Sequence[Line]:
    if branch.opcode in op.FURTHER:
        return [branch._replace(opcode=op.FURTHER[branch.opcode])]
    around = Instruction(op.OPPOSITE[branch.opcode], immediates=(Symbol(skip.name),), note=branch.note)
    return [around, branch._replace(opcode=op.RJMP), skip]


def _keeps_flags_on_stack(block: Block) -> bool:
    return any(isinstance(line, Instruction) and line.opcode is STEP_KEEPING_FLAGS for line in lines(block))


def _is_call(line: Line) -> TypeGuard[Instruction]:
    return isinstance(line, Instruction) and ZERO in line.opcode.clobbers


def _writes_zero(line: Line) -> bool:
    if isinstance(line, Label):
        return False
    return any(unit <= ZERO < unit + allowed.width for unit, allowed in zip(line.defs, line.opcode.defs, strict=True))


def _long_branch_cycles(block: Block) -> int:
    """A loop pays a cycle a trip for a branch round an rjmp, and another for a jmp."""
    total = 0
    for item in block:
        if isinstance(item, Loop):
            distance = 2 - size(lines(item.body + item.repeat))
            forms = [item.repeat[-1].opcode] + [op.RJMP] * (item.repeat[-1].opcode in op.OPPOSITE)
            longer = sum(distance not in (opcode.reach or ()) for opcode in forms)
            total += item.trips * (longer + _long_branch_cycles(item.body))
        elif isinstance(item, If):
            total += _long_branch_cycles(item.then)
    return total


def _register_map(selection: Selection, allocation: Allocation, convention: Convention) -> Iterator[str]:
    if selection.function.is_subroutine:
        yield convention.describe(selection.function)
        return
    passed = zip(selection.function.parameters, ARGUMENT_PAIRS, strict=False)
    yield "arguments: " + ", ".join(f"{cursor.name} r{unit + 1}:r{unit}" for cursor, unit in passed)
    places = []
    for cursor, register in selection.cursors.items():
        home = allocation.homes.get(register)
        if (
            home
            and not home.in_frame
            and home.place in POINTER_NAMES
            and selection.selected.classes[register].width == 2
        ):
            places.append(f"{cursor.name} {POINTER_NAMES[home.place]}")
    if places:
        yield "pointers in loops: " + ", ".join(places)
    for loop in loops(selection.selected.body):
        homes = [home for carry in loop.carried if (home := allocation.homes.get(carry.variable))]
        names = [f"Y+{home.place + 1}" if home.in_frame else f"r{home.place}" for home in homes]
        for at in range(0, len(names), 16):
            yield f"{'  and' if at else f'state at {loop.top.name}:'} {' '.join(names[at : at + 16])}"
    if allocation.frame_bytes:
        yield f"frame: {allocation.frame_bytes} bytes from Y+1"
