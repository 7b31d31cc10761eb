"""The pipeline from one function's limb operations to its finished code."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lwcc.backends.armv7m.cortex_m3 import CORTEX_M3, _second_fetch
from lwcc.backends.armv7m.frame import frame
from lwcc.backends.armv7m.idioms import prepare
from lwcc.backends.armv7m.layout import addresses, lay_out
from lwcc.backends.armv7m.machine import RegisterFile
from lwcc.backends.armv7m.polishing import polish
from lwcc.backends.armv7m.recolouring import recolour
from lwcc.backends.armv7m.scheduling import schedule
from lwcc.backends.armv7m.selection import select
from lwcc.backends.armv7m.sharing import BACK, CALL, LINKAGE, counted, is_encodable
from lwcc.backends.thumb.accesses import OFFSETS
from lwcc.backends.thumb.opcodes import CALLER_SAVED, IP, LR, RETURN, register_name, thumb
from lwcc.compiler.codegen.blocks import rewrite_blocks
from lwcc.compiler.codegen.callees import Callees, Convention, written_by
from lwcc.compiler.codegen.liveness import live_in, members
from lwcc.compiler.codegen.matching import Piece
from lwcc.compiler.codegen.regalloc.allocate import allocate
from lwcc.compiler.codegen.selection import regions
from lwcc.compiler.codegen.sharing import REPEATED, Draft, Sharer, Sharing
from lwcc.compiler.codegen.style import STYLES, Rates
from lwcc.compiler.ir.limbs.form import Function
from lwcc.compiler.ir.machine.form import Block, If, Instruction, Label, Line, Loop, lines


class _Allocated(NamedTuple):
    function: Function
    body: Block
    frame_bytes: int
    rates: Rates
    departures: Sequence[int]
    invoked_cycles: float
    invoked_stack: int
    reserved: Collection[int]
    convention: Convention | None  # of a subroutine


@dataclass(frozen=True)
class ThumbRoutine(Sharer):
    alignment: int = 4
    allocated: _Allocated | None = None  # kept so that `refine` can start from there


def build(reserved: Collection[int], function: Function, variant: str, callees: Callees[ThumbRoutine]) -> ThumbRoutine:
    style = STYLES[variant]
    selected, cursors = select(prepare(function, for_size=style.size_power > 1), callees)
    selected, rates = schedule(selected, cursors, style, reserved, CORTEX_M3)
    convention = callees.convention if function.is_subroutine else None
    allocation = allocate(selected, RegisterFile(rates, reserved, convention))
    departures, invoked = (
        list(selected.departures.values()),
        (callees.cycles(function.body), callees.stack(function.body)),
    )
    allocated = _Allocated(
        function, allocation.body, allocation.frame_bytes, rates, departures, *invoked, reserved, convention
    )
    routine = _finish(allocated, thorough=False)
    # Callers depend on which registers a subroutine writes.
    return replace(routine, allocated=None) if function.is_subroutine else routine


def refine(routine: ThumbRoutine) -> ThumbRoutine:
    """Search harder for register names, as is worth it only for code that will be kept. Nothing gets bigger."""
    if routine.allocated is None:
        return routine
    refined, rates = _finish(routine.allocated, thorough=True), routine.allocated.rates
    saved = (routine.size - refined.size) * rates.code_byte + (routine.stack - refined.stack) * rates.stack_byte
    fits = refined.size <= routine.size and refined.stack <= routine.stack
    return refined if fits and refined.cycles - routine.cycles < saved else routine


def _finish(allocated: _Allocated, thorough: bool) -> ThumbRoutine:
    function, body, frame_bytes, rates, departures, invoked_cycles, invoked_stack, reserved, convention = allocated
    body = recolour(body, departures, rates, thorough, function.is_subroutine, reserved)
    body = rewrite_blocks(body, departures, lambda run: polish(run, CORTEX_M3))
    middle, nested = list(lines(body)), list(_nested(body, 1))
    written = written_by(middle)
    to_save = written & {LR} if function.is_subroutine else written
    prologue, epilogue, refusal, stack = frame(function, to_save, frame_bytes, rates)
    worth_aligning = [item.top.name for item, times in nested if isinstance(item, Loop) and times > 2 * rates.code_byte]
    code, alignment = lay_out(function.symbol, [*prologue, *middle, *epilogue, *refusal], worth_aligning)
    cycles = _expected_cycles(code, nested) + invoked_cycles
    register_map = (convention.describe(function),) if convention else _register_map(function, nested)
    stack += invoked_stack + _far_store_bytes(frame_bytes)
    routine = ThumbRoutine(function, code, cycles, stack, register_map, alignment, allocated, spills=frame_bytes > 0)
    if not rates.size_first:
        return routine
    calling = frame(function, to_save | {LR}, frame_bytes, rates)

    def framed(inside: Sequence[Line]) -> ThumbRoutine:
        if not any(isinstance(line, Instruction) and line.opcode is CALL for line in inside):
            return routine
        whole = [*calling.prologue, *inside, *calling.epilogue, *refusal]
        code, alignment = lay_out(function.symbol, whole, ())
        return replace(routine, code=code, alignment=alignment)

    short, times = counted(body)
    piece = Piece(short, (written if function.is_subroutine else written | {*CALLER_SAVED}) - {IP, LR}, departures)
    return SHARING.offer(
        routine, Draft(piece, times, framed), calling.stack + invoked_stack + _far_store_bytes(frame_bytes)
    )


def _far_store_bytes(frame_bytes: int) -> int:
    """A store to a slot out of reach pushes the register that it borrows."""
    return 4 * (frame_bytes > OFFSETS.stop)


def _subroutine(function: Function, code: Sequence[Line]) -> ThumbRoutine:
    laid, alignment = lay_out(function.symbol, [*code[:-1], Instruction(BACK, (), (LR,))], ())
    return ThumbRoutine(function, laid, 0, 0, (REPEATED,), alignment)


SHARING = Sharing(LINKAGE, _subroutine, is_encodable)


def link(routines: Sequence[ThumbRoutine]) -> list[ThumbRoutine]:
    """Refining renames each routine's registers by itself, which may spoil more repeats than it is worth."""
    refined = [refine(routine) for routine in routines]
    alike = [routine if routine.draft else better for routine, better in zip(routines, refined, strict=True)]
    return min(map(SHARING.share, (refined, alike)), key=lambda parts: sum(part.size for part in parts))


def _nested(block: Block, times: int) -> Iterator[tuple[Loop | If, int]]:
    """Each loop and branch, and how often what it holds is expected to run."""
    for item in block:
        if isinstance(item, Loop):
            yield item, times * item.trips
            yield from _nested(item.body, times * item.trips)
        elif isinstance(item, If):
            yield item, times
            yield from _nested(item.then, times)
            yield from _nested(item.otherwise, 0)


def _expected_cycles(code: Sequence[Line], nested: Sequence[tuple[Loop | If, int]]) -> int:
    entered = {item.top: times for item, times in nested if isinstance(item, Loop)}
    entered |= {item.middle: 0 for item, _ in nested if isinstance(item, If)}
    ends = {item.end for item, _ in nested}
    total, times, previous, jumps = CORTEX_M3.call, [1], None, 0
    for line, address in zip(code, addresses(code), strict=False):
        if isinstance(line, Label):
            if line in entered:
                jumps = max(0, entered[line] - times[-1])
                times.append(entered[line])
            elif line in ends:
                times.pop()
            continue
        assert isinstance(line, Instruction)
        total += (times[-1] - jumps) * CORTEX_M3.after(previous, line)
        total += jumps * (CORTEX_M3.taken_branch + line.opcode.cycles + _second_fetch(line, address, True))
        if line.opcode is RETURN or thumb(line).loads_pc:
            return total + (CORTEX_M3.taken_branch if line.opcode is RETURN else CORTEX_M3.loaded_branch)
        previous, jumps = line, 0
    raise AssertionError("a routine ends with a return")


def _register_map(function: Function, nested: Sequence[tuple[Loop | If, int]]) -> tuple[str, ...]:
    """Where the arguments arrive, and what each loop keeps from one trip to the next."""
    text = ["on entry: " + ", ".join(f"r{unit} {cursor.name}" for unit, cursor in enumerate(function.parameters))]
    buffers = {region: cursor.name for cursor, region in reversed(regions(function).items())}
    for loop in (item for item, _ in nested if isinstance(item, Loop)):
        code = [line for line in lines(loop.body) if isinstance(line, Instruction)]
        kept = list(members(live_in(loop.body + loop.repeat, 0)))
        roles = {unit: "count" for line in loop.repeat for unit in line.uses}
        first_mentions = {unit: line for line in reversed(code) for unit in line.defs + line.uses}
        for unit in kept:
            first = first_mentions.get(unit)
            if first and thumb(first).address_uses and first.uses[0] == unit:
                roles[unit] = buffers.get(thumb(first).region, "table")
        values = [register_name(unit) for unit in kept if unit not in roles]
        parts = [f"{register_name(unit)} {roles[unit]}" for unit in kept if unit in roles]
        text.append(f"at {loop.top.name}: " + ", ".join(parts + [f"values in {' '.join(values)}"] * bool(values)))
    return tuple(text)
