"""Choosing how each access reaches its address, before allocation.

Selection leaves accesses at any offset from their cursor, and then one `ADVANCE`. But the register may stand anywhere
meanwhile, if it ends in the right place. A shortest-path search over where it stands picks, for each group of adjacent
words, among single accesses, `ldrd`, `ldm` and their writeback forms.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from lwcc.backends.armv7m import constants, tuning
from lwcc.backends.thumb import accesses
from lwcc.backends.thumb.accesses import OFFSETS, PAIR_OFFSETS, STEPS, Mode
from lwcc.backends.thumb.opcodes import Form, Role, Thumb, binary_immediate, number, thumb
from lwcc.compiler.codegen.addressing import Choice, Way, cheapest_ways
from lwcc.compiler.codegen.blocks import BasicBlock
from lwcc.compiler.codegen.style import Rates
from lwcc.compiler.ir.limbs.form import Cursor
from lwcc.compiler.ir.machine.form import Instruction, Register

ADVANCE = replace(binary_immediate("add", False, True), name="advance")  # by any amount; none is left after this pass

_MAX_LIST = 12


class _Accesses(NamedTuple):
    """Neighbouring instructions that move adjacent words through one cursor, or any one access."""

    at: int
    members: Sequence[Instruction]
    aligned: bool
    after_load: bool
    before_access: bool
    start: int
    end: int


def plan_addresses(
    block: BasicBlock, cursors: Mapping[Register, Cursor], rates: Rates, low: bool, reserved: int
) -> list[Instruction]:
    """`low` says whether the operands can be expected in low registers. `reserved` counts those that no list has."""
    code = block.code
    planner = _Planner(block.frequency, rates.code_byte, low)
    replaced: dict[int, list[Instruction]] = {}
    open_groups: dict[Register, list[_Accesses]] = {}

    def close(base: Register, goal: int | None, note: str) -> list[Instruction]:
        groups, position = open_groups.pop(base, []), 0
        for group, way in zip(groups, planner.cheapest(groups, goal), strict=True):
            replaced.update({group.at + i: [] for i in range(len(group.members))})
            replaced[group.at], position = _instructions(group, position, way), way.after
        return [] if goal is None else constants.add_offset(base, base, goal - position, note)

    at, inserted = 0, dict[int, list[Instruction]]()
    while at < len(code):
        instruction = code[at]
        if thumb(instruction).form is Form.OFFSET and instruction.uses[0] in cursors:
            group = _group_at(code, at, cursors[instruction.uses[0]].alignment >= 4, _MAX_LIST - reserved)
            open_groups.setdefault(instruction.uses[0], []).append(group)
            at += len(group.members)
            continue
        if instruction.opcode is ADVANCE:
            replaced[at] = close(instruction.uses[0], number(instruction), instruction.note)
        for base in instruction.uses + instruction.defs:
            if base in open_groups:
                inserted.setdefault(at, []).extend(close(base, 0 if base in instruction.uses else None, ""))
        at += 1
    last = [step for base in list(open_groups) for step in close(base, 0 if base in block.live_out else None, "")]
    return [new for at, old in enumerate(code) for new in (*inserted.get(at, ()), *replaced.get(at, (old,)))] + last


def _group_at(code: Sequence[Instruction], at: int, aligned: bool, longest: int) -> _Accesses:
    first, end = code[at], at + 1
    aligned = aligned and thumb(first).width == 4
    while aligned and end < min(len(code), at + longest):
        other = code[end]
        if other.opcode is not first.opcode or other.uses[0] != first.uses[0]:
            break
        if number(other) != number(first) + 4 * (end - at):
            break
        if thumb(other).stores and any(other.uses == earlier.uses for earlier in code[at:end]):
            break
        end += 1
    after_load = at > 0 and thumb(code[at - 1]).role is Role.LOAD
    before_access = end < len(code) and thumb(code[end]).role in (Role.LOAD, Role.STORE)
    stop = number(code[end - 1]) + thumb(first).width
    return _Accesses(at, code[at:end], aligned, after_load, before_access, number(first), stop)


@dataclass(frozen=True)
class _Planner:
    frequency: int
    byte_price: float
    low: bool

    def cheapest(self, groups: Sequence[_Accesses], goal: int | None) -> list[Way]:
        """A way for each group, such that the register can end at `goal`; or anywhere, if that is None."""
        choices = []
        for group, following in zip_longest(groups, groups[1:]):
            useful = [following.start, following.end] if following else [] if goal is None else [goal]
            choices.append(Choice(partial(self._ways, group, useful), (0, *useful)))
        return cheapest_ways(choices, self._moving, goal, tuning.ADDRESSING_BEAM)

    def _cost(self, cycles: int, size: float) -> float:
        return cycles * self.frequency + size * self.byte_price

    def _moving(self, distance: int) -> float:
        return self._cost(1, 2 if abs(distance) < 256 else 4) if distance else 0.0

    def _ways(self, group: _Accesses, useful: Sequence[int], position: int) -> Iterator[Way]:
        """`useful` are where the register is next wanted; there is none after its last use."""
        opcode, count, start, end = thumb(group.members[0]), len(group.members), group.start, group.end
        stores, width, region = opcode.stores, opcode.width, opcode.region
        short = 2.0 if self.low else 3.0
        lost_overlap = int(group.before_access and not stores)
        for before in dict.fromkeys((position, start)):
            offsets = range(start - before, end - before, width)
            if offsets[0] in OFFSETS and offsets[-1] in OFFSETS:
                size = sum(short if 0 <= offset < 32 * width else 4 for offset in offsets)
                yield Way(before, before, self._cost(count + (not stores) - group.after_load, size))
        if count == 1 or (count == 2 and group.aligned):
            if count == 1:
                reach, cost, whole = STEPS, self._cost(2, 4), partial(accesses.single, stores, width, region)
            else:
                reach, cost, whole = (
                    PAIR_OFFSETS,
                    self._cost(3 + lost_overlap, 4),
                    partial(accesses.pair, stores, region),
                )
            if start - position in reach and count == 2:
                yield Way(position, position, cost, whole())
            if start - position in reach and start != position:
                yield Way(position, start, cost, whole(Mode.BEFORE))
            for after in useful:
                if after != start and after - start in reach:
                    yield Way(start, after, cost, whole(Mode.AFTER))
        if group.aligned:
            listed, cycles = partial(accesses.multiple, stores, count, region), 1 + count + lost_overlap
            narrow, wide = self._cost(cycles, 2 if self.low else 4), self._cost(cycles, 4.01)  # which loses ties
            if count > 1 and not useful:  # the 16-bit form then serves too, and the base may be loaded over
                yield Way(start, start, narrow, listed(False, False))
            if count > 1 or self.low:
                yield Way(start, end, narrow, listed(False, True))
            if count > 1:
                yield Way(start, start, wide, listed(False, False))
                yield Way(end, start, wide, listed(True, True))
                yield Way(end, end, wide, listed(True, False))


def _instructions(group: _Accesses, position: int, way: Way) -> list[Instruction]:
    first = group.members[0]
    base = first.uses[0]
    code = constants.add_offset(base, base, way.before - position, first.note)
    if not isinstance(way.opcode, Thumb):
        return code + [member._replace(immediates=(number(member) - way.before,)) for member in group.members]
    defs = [member.defs[0] for member in group.members if member.defs] + ([base] if way.opcode.writeback else [])
    uses = [base] + [member.uses[1] for member in group.members if not member.defs]
    offset = way.after - way.before if way.opcode.writeback else group.start - way.before
    immediates = () if way.opcode.form is Form.LIST else (offset,)
    return [*code, Instruction(way.opcode, tuple(defs), tuple(uses), immediates, first.note)]
