"""One function's way from limb operations to finished code."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from lwcc.backends.msp430 import instructions as isa
from lwcc.backends.msp430.addressing import stream
from lwcc.backends.msp430.folding import fold
from lwcc.backends.msp430.hoisting import hoist_constants
from lwcc.backends.msp430.instructions import Operation, constant, held
from lwcc.backends.msp430.machine import Msp430Machine
from lwcc.backends.msp430.peephole import improve, without_needless_tests
from lwcc.backends.msp430.rolling import roll
from lwcc.backends.msp430.selection import Msp430Selector
from lwcc.backends.msp430.sharing import RETURN_BYTES, SHARING
from lwcc.backends.msp430.spares import Spares
from lwcc.compiler.codegen.blocks import frequencies, most_pushes
from lwcc.compiler.codegen.callees import Callees, Convention, written_by
from lwcc.compiler.codegen.liveness import mask_of
from lwcc.compiler.codegen.matching import Piece
from lwcc.compiler.codegen.regalloc.allocate import allocate, departing_units
from lwcc.compiler.codegen.regalloc.interface import Allocation, Home
from lwcc.compiler.codegen.sharing import Draft, Sharer
from lwcc.compiler.ir.limbs.form import Function, Step, steps
from lwcc.compiler.ir.machine.form import (
    Block,
    Instruction,
    Label,
    Line,
    Loop,
    Opcode,
    Selected,
    Symbol,
    expected_cycles,
    lines,
    size,
)
from lwcc.compiler.ir.machine.listing import lengthen_branches

_SCRATCH = 11
_COMMENT_WIDTH = 110
_MOST_EXCHANGES_RETRIED = 3
# When speed is the goal, a twentieth of the cycles is worth as much as all of the code.
_SIZE_EXPONENT, _CYCLES_PER_BYTE_WHEN_SMALL = 0.05, 1e6


def build(usable: tuple[int, ...], function: Function, variant: str, callees: Callees[Sharer]) -> Sharer:
    """The variant "small" puts bytes before cycles, and "lean" saves no register merely to hold a constant.

    If a loop with few byte rotations ends by moving registers, they are tried the other way round as well.
    """
    small, lean = variant == "small", variant == "lean"
    convention = callees.convention if function.is_subroutine else None
    machine, selector = Msp430Machine(usable, convention), Msp430Selector(function, small, callees)
    selected, allocation = _allocate(selector, machine)
    routines = [_finish(selector, selected, allocation, lean, usable, convention)]
    if 0 < selector.exchanges_in_loops <= _MOST_EXCHANGES_RETRIED and _ends_a_loop_with_a_move(allocation.body):
        selector = Msp430Selector(function, small, callees, swaps_first=True)
        routines.append(_finish(selector, *_allocate(selector, machine), lean, usable, convention))
    return callees.charged(min(routines, key=lambda r: (r.size, r.cycles) if small else (r.cycles, r.size)))


def _allocate(selector: Msp430Selector, machine: Msp430Machine) -> tuple[Selected, Allocation]:
    selected = selector.select()
    selected = fold(selected, selector.cursors, selector.register)
    selected = stream(selected, selector.addresses())
    return selected, allocate(replace(selected, classes=tuple(selector.classes)), machine)


def _ends_a_loop_with_a_move(block: Block) -> bool:
    return any(
        any(isinstance(last, Instruction) and last.opcode.is_copy for last in loop.body[-1:])
        or _ends_a_loop_with_a_move(loop.body)
        for loop in block
        if isinstance(loop, Loop)
    )


def _finish(
    selector: Msp430Selector,
    selected: Selected,
    allocation: Allocation,
    lean: bool,
    usable: Sequence[int],
    convention: Convention | None,
) -> Sharer:
    function = selector.function
    live_at_end, spares = departing_units(selected), Spares(allocation.written, usable, may_grow=not lean)
    if function.is_subroutine:  # whose callers save what it writes
        spares.free_to_write = mask_of(allocation.written)
    body = improve(allocation.body)
    if selector.small:
        body = hoist_constants(
            roll(body, live_at_end, spares, selector.label), live_at_end, spares, _CYCLES_PER_BYTE_WHEN_SMALL
        )
    else:
        cycles_per_byte = _SIZE_EXPONENT * expected_cycles(body, taken_branch=0) / max(1, size(lines(body)))
        body = hoist_constants(body, live_at_end, spares, cycles_per_byte)
    body = without_needless_tests(body)

    saved = [unit for unit in isa.CALLEE_SAVED if spares.free_to_write >> unit & 1 and not function.is_subroutine]
    opening, closing = _prologue(saved, allocation.frame_bytes), _epilogue(function, saved, allocation.frame_bytes)
    check = _length_check(function, selector.label)

    def framed(inside: Iterable[Line]) -> tuple[Line, ...]:
        return tuple(lengthen_branches([*check, *opening, *inside, *closing], _longer))

    code = framed(lines(body))
    cycles = expected_cycles([*opening, *body, *closing], taken_branch=0) + isa.CALL_CYCLES * (
        not function.is_subroutine
    )
    cycles += 3 * bool(function.length_unit) + _long_branch_cycles(body, code)
    spilt = allocation.frame_bytes + 2 * most_pushes(body, isa.PUSH, isa.POP)
    stack = RETURN_BYTES + 2 * len(saved) + spilt
    about = tuple(_register_map(selector, allocation, convention))
    routine = Sharer(function, code, cycles, stack, about, spills=spilt > 0)
    if not selector.small:
        return routine
    writable = written_by(code) if function.is_subroutine else (*isa.CALLER_SAVED, *saved)
    piece = Piece(list(lines(body)), writable, tuple(selected.departures.values()))
    times = frequencies(piece.code, body)
    draft = Draft(piece, times, lambda inside: replace(routine, code=framed(inside)))
    return SHARING.offer(routine, draft, stack + RETURN_BYTES)


def _prologue(saved: Sequence[int], frame_bytes: int) -> list[Instruction]:
    code = [Instruction(isa.PUSH, (), (unit,)) for unit in saved]
    return code + [Instruction(isa.stack_adjustment(-frame_bytes))] * bool(frame_bytes)


def _epilogue(function: Function, saved: Sequence[int], frame_bytes: int) -> list[Instruction]:
    code = [isa.move(constant(0), isa.ARGUMENTS[0])] * bool(function.length_unit)
    code += [Instruction(isa.stack_adjustment(frame_bytes))] * bool(frame_bytes)
    code += [*(Instruction(isa.POP, (unit,)) for unit in reversed(saved)), Instruction(isa.RETURN)]
    return [instruction._replace(note="return") for instruction in code] if len(code) > 1 else code


def _length_check(function: Function, label: Callable[[str], Label]) -> list[Line]:
    unit = function.length_unit
    if unit <= 1:
        return []
    length, whole = held(isa.ARGUMENTS[len(function.parameters) - 1]), label("whole")
    note = f"refuse a length that is no multiple of {unit}"
    test: list[Line] = [Operation("bit", constant(unit - 1), length, note=note).encode()]
    if unit & unit - 1:
        divide = label("divide")
        test = [isa.move(length, _SCRATCH, note=note), divide, isa.advance(_SCRATCH, -unit)]
        test += [_jump(isa.JHS, divide), isa.advance(_SCRATCH, unit)]
    return [*test, _jump(isa.JEQ, whole), isa.move(constant(-1), isa.ARGUMENTS[0]), Instruction(isa.RETURN), whole]


def _jump(opcode: Opcode, label: Label) -> Instruction:
    return Instruction(opcode, immediates=(Symbol(label.name),))


def _longer(jump: Instruction, skip: Label) -> list[Line]:
    branch = jump._replace(opcode=isa.BRANCH)
    return [branch] if jump.opcode is isa.JMP else [_jump(isa.OPPOSITE[jump.opcode], skip), branch, skip]


def _long_branch_cycles(body: Block, code: Sequence[Line]) -> int:
    far = {line.immediates[0] for line in code if isinstance(line, Instruction) and line.opcode is isa.BRANCH}

    def taken(block: Block) -> int:
        loops = (item for item in block if isinstance(item, Loop))
        return sum(loop.trips * taken(loop.body) + (loop.trips - 1) * (Symbol(loop.top.name) in far) for loop in loops)

    return isa.BRANCH.cycles * taken(body) if far else 0


def _register_map(selector: Msp430Selector, allocation: Allocation, convention: Convention | None) -> Iterator[str]:
    def spelled(home: Home) -> str:
        return f"{home.place}(sp)" if home.in_frame else isa.spell(home.place, "")

    parameters = selector.function.parameters
    if convention:
        yield convention.describe(selector.function)
        return
    yield "Arguments: " + ", ".join(f"r{unit} {c.name}" for unit, c in zip(isa.ARGUMENTS, parameters, strict=False))
    if not any(isinstance(item, Loop) for item in allocation.body):
        return
    looping = {step.cursor for step in steps(item for item in selector.function.body if not isinstance(item, Step))}
    names = {register: cursor.name for cursor, register in selector.cursors.items()}
    names |= dict.fromkeys(selector.counters, "count")
    idle = {register for cursor, register in selector.cursors.items() if cursor not in looping}
    roles: dict[str, dict[str, None]] = {}
    for register, home in allocation.homes.items():
        if register not in idle:
            roles.setdefault(names.get(register, "state"), {})[spelled(home)] = None
    places = ", ".join(f"{' '.join(homes)} {role}" for role, homes in roles.items())
    yield from textwrap.wrap(f"At the tops of loops: {places}", _COMMENT_WIDTH, subsequent_indent="  ")
