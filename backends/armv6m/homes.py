"""Homes for what does not fit in the low registers.

A high register is written or read in one cycle, and the stack or a literal in two. So after allocation each spilled
value and each literal bids for the high registers, by the cycles that it would save for the length of code that it
would hold one. A register is used at all only if its tenants repay saving it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from lwcc.backends.armv6m import opcodes as op
from lwcc.backends.armv6m.frame import reload, spill
from lwcc.backends.armv6m.machine import FIRST_PLACE, GET, PUT
from lwcc.backends.thumb.opcodes import IP
from lwcc.compiler.codegen.blocks import frequencies
from lwcc.compiler.codegen.callees import written_by
from lwcc.compiler.codegen.liveness import branch_target, line_liveness, mask_of, members, operand_masks
from lwcc.compiler.codegen.style import Rates
from lwcc.compiler.ir.machine.form import Block, Instruction, Label, Line, Symbol, lines
from lwcc.compiler.partition import connected

_SETUP_CYCLES, _SETUP_BYTES = 3, 4  # to put a literal in a high register


@dataclass(eq=False)
class _Tenant:
    mentions: list[int] = field(default_factory=list)
    span: int = 0  # a bit for each line after which it is live
    gain: float = 0
    setup: tuple[int, Instruction] | None = None  # for a literal: a load into a free register, and the line it precedes


def find_homes(
    body: Block, departures: Collection[int], prices: Mapping[int, float], rates: Rates, spare: Collection[int]
) -> tuple[list[Line], int]:
    """`prices` lists the high registers that may be used, cheapest first. `spare` are low ones that cost nothing."""
    code = list(lines(body))
    times, live = frequencies(code, body), line_liveness(code, mask_of(departures), operand_masks).live_out
    spilled = _spilled(code, live)
    for tenant in spilled:
        tenant.gain = sum(times[at] for at in tenant.mentions) + 4 * rates.stack_byte + rates.code_byte
    if any(_place(code[each.mentions[0]]) - FIRST_PLACE >= len(op.SLOT_OFFSETS) for each in spilled):
        prices = {unit: price for unit, price in prices.items() if unit != IP}  # a store to a far slot needs it
    literals = _literals(body, code, times, live, mask_of({*spare, *written_by(code)}) & 0xFF, rates)
    homes = _let([*spilled, *literals], code, prices)

    left = sorted({_place(code[tenant.mentions[0]]) for tenant in spilled if tenant not in homes})
    offsets, pieces = {place: 4 * number for number, place in enumerate(left)}, [[line] for line in code]
    for tenant in [*spilled, *(each for each in homes if each.setup)]:
        for at in tenant.mentions:
            line = code[at]
            assert isinstance(line, Instruction)
            moves = [_by_register(line, homes[tenant])] if tenant in homes else _by_slot(line, offsets[_place(line)])
            pieces[at][-1:] = [move._replace(note=line.note) for move in moves]
        if tenant.setup:
            at, load = tenant.setup
            pieces[at][:0] = [load, Instruction(op.MOVE, (homes[tenant],), load.defs)]
    return ([line for piece in pieces for line in piece], 4 * len(left))


def _place(line: Line) -> int:
    """That it spills to or reloads from, or 0."""
    return max(line.defs + line.uses) if isinstance(line, Instruction) and line.opcode in (PUT, GET) else 0


def _span(first: int, stop: int) -> int:
    return (1 << stop) - (1 << first)


def _spilled(code: Sequence[Line], live: Sequence[int]) -> list[_Tenant]:
    """The webs of the places: the ranges over which one is live, joined where a branch leads from one into another."""
    ranges: list[tuple[_Tenant, list[int]]] = []  # each with a number for each label that it reaches
    open_ones: dict[int, tuple[int, _Tenant, list[int]]] = {}
    at_labels = {line: at for at, line in enumerate(code) if isinstance(line, Label)}
    before = 0
    for at, line in enumerate(code):
        place, label = _place(line), line if isinstance(line, Label) else branch_target(line)
        written = 1 << place if place and isinstance(line, Instruction) and line.opcode is PUT else 0
        after = live[at] >> FIRST_PLACE << FIRST_PLACE | written
        if place and not written:
            open_ones[place][1].mentions.append(at)
        for each in members(before & (~after | written)):
            first, tenant, _ = open_ones.pop(each)
            tenant.span = _span(first, at)
        for each in reversed([*members(after & (~before | written))]):
            ranges.append((_Tenant([at] if written >> each & 1 else []), []))
            open_ones[each] = (at, *ranges[-1])
        if label:
            for each in reversed([*members(live[at_labels[label]] >> FIRST_PLACE << FIRST_PLACE)]):
                open_ones[each][2].append(each * len(code) + at_labels[label])
        before = after
    for first, tenant, _ in open_ones.values():
        tenant.span = _span(first, len(code))
    webs = ([ranges[each][0] for each in web] for web in connected([edges for _, edges in ranges]))
    return [_Tenant([at for each in web for at in each.mentions], sum(each.span for each in web)) for web in webs]


def _literals(
    body: Block, code: Sequence[Line], times: Sequence[int], live: Sequence[int], usable: int, rates: Rates
) -> Iterator[_Tenant]:
    """Each is held from the start of the outermost loop that first loads it to the end of the last."""
    extents: list[range] = []
    for item in body:
        extent = range(len(extents), len(extents) + sum(1 for _ in lines([item])))
        extents += [extent] * len(extent)
    loads: dict[int | Symbol, list[int]] = defaultdict(list)
    for at, line in enumerate(code):
        if isinstance(line, Instruction) and line.opcode is op.LITERAL:
            loads[line.immediates[0]].append(at)
    for value, mentions in loads.items():
        start, stop = extents[mentions[0]].start, extents[mentions[-1]].stop
        gain = sum(times[at] for at in mentions) - _SETUP_CYCLES - _SETUP_BYTES * rates.code_byte
        first = code[start]
        taken = live[start] if isinstance(first, Label) else live[start] & ~mask_of(first.defs) | mask_of(first.uses)
        if gain > 0 and (free := (usable & ~taken).bit_length() - 1) >= 0:
            load = Instruction(op.LITERAL, (free,), (), (value,))
            yield _Tenant(mentions, _span(max(0, start - 1), stop), gain, (start, load))


def _let(tenants: Sequence[_Tenant], code: Sequence[Line], prices: Mapping[int, float]) -> dict[_Tenant, int]:
    calls = [(at, line.opcode.clobbers) for at, line in enumerate(code) if isinstance(line, Instruction)]
    waiting, homes = sorted(tenants, key=lambda tenant: -tenant.gain / tenant.span.bit_count()), dict[_Tenant, int]()
    for unit, price in prices.items():
        taken, chosen = sum(1 << at for at, clobbers in calls if unit in clobbers), []
        is_saved_anyway = bool(taken)
        for tenant in waiting:
            if tenant not in homes and not taken & tenant.span:
                taken |= tenant.span
                chosen.append(tenant)
        if is_saved_anyway or sum(tenant.gain for tenant in chosen) > price:
            homes |= dict.fromkeys(chosen, unit)
    return homes


def _by_register(line: Instruction, home: int) -> Instruction:
    return Instruction(op.MOVE, (home,), line.uses) if line.opcode is PUT else Instruction(op.MOVE, line.defs, (home,))


def _by_slot(line: Instruction, offset: int) -> list[Instruction]:
    return spill(offset, line.uses[0]) if line.opcode is PUT else reload(line.defs[0], offset)
