"""Choosing how each access reaches its address, before allocation.

Selection leaves accesses at any offset from their cursor, and then one `ADVANCE`. But the register may stand anywhere
meanwhile, if it ends in the right place. A shortest-path search over where it stands picks, for each group of adjacent
words, among single accesses, `ldrd`, `ldm` and their writeback forms.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lwcc.backends.armv7m import constants
from lwcc.backends.thumb import accesses
from lwcc.backends.thumb.accesses import OFFSETS, PAIR_OFFSETS, STEPS, Mode
from lwcc.backends.thumb.opcodes import Form, Role, Thumb, binary_immediate, number, thumb
from lwcc.compiler.codegen.blocks import BasicBlock
from lwcc.compiler.codegen.style import Rates
from lwcc.compiler.ir.limbs.form import Cursor
from lwcc.compiler.ir.machine.form import Instruction, Register

ADVANCE = replace(binary_immediate("add", False, True), name="advance")  # by any amount; none is left after this pass

_KEPT_PATHS = 3
_MAX_LIST = 12


@dataclass(frozen=True)
class _Group:
    """Neighbouring instructions that move adjacent words through one cursor, or any one access."""

    at: int
    members: Sequence[Instruction]
    aligned: bool
    after_load: bool
    before_access: bool

    @property
    def start(self) -> int:
        return number(self.members[0])

    @property
    def end(self) -> int:
        return number(self.members[-1]) + thumb(self.members[-1]).width


class _Way(NamedTuple):
    """How to do a group: first move the register to `before`, and leave it at `after`."""

    before: int
    after: int
    opcode: Thumb | None  # for the whole group; otherwise its members stay apart
    cycles: int
    size: float


class _Path(NamedTuple):
    cost: float
    way: _Way | None
    previous: _Path | None


def plan_addresses(
    block: BasicBlock, cursors: Mapping[Register, Cursor], rates: Rates, low: bool, reserved: int
) -> list[Instruction]:
    """`low` says whether the operands can be expected in low registers. `reserved` counts those that no list has."""
    code = block.code
    planner = _Planner(block.frequency, rates.code_byte, low)
    replaced: dict[int, list[Instruction]] = {}
    open_groups: dict[Register, list[_Group]] = {}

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


def _group_at(code: Sequence[Instruction], at: int, aligned: bool, longest: int) -> _Group:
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
    return _Group(at, code[at:end], aligned, after_load, before_access)


@dataclass(frozen=True)
class _Planner:
    times: int
    byte_price: float
    low: bool

    def cheapest(self, groups: Sequence[_Group], goal: int | None) -> list[_Way]:
        """A way for each group, such that the register can end at `goal`; or anywhere, if that is None."""
        paths = {0: _Path(0.0, None, None)}
        for i, group in enumerate(groups):
            following = groups[i + 1 : i + 2]
            useful = [edge for later in following for edge in (later.start, later.end)]
            if not following and goal is not None:
                useful.append(goal)
            reached: dict[int, _Path] = {}
            for position, path in paths.items():
                for way in self._ways(group, position, useful, goal is None and not following):
                    cost = path.cost + self._moving(way.before - position) + self._cost(way.cycles, way.size)
                    if way.after not in reached or cost < reached[way.after].cost:
                        reached[way.after] = _Path(cost, way, path)
            kept = sorted(reached, key=lambda position: reached[position].cost)[:_KEPT_PATHS]
            paths = {position: reached[position] for position in (*kept, 0, *useful) if position in reached}
        end = min(
            paths, key=lambda position: paths[position].cost + (goal is not None and self._moving(goal - position))
        )
        ways, last = [], paths[end]
        while last.way and last.previous:
            ways.append(last.way)
            last = last.previous
        return ways[::-1]

    def _cost(self, cycles: int, size: float) -> float:
        return cycles * self.times + size * self.byte_price

    def _moving(self, distance: int) -> float:
        return self._cost(1, 2 if abs(distance) < 256 else 4) if distance else 0.0

    def _ways(self, group: _Group, position: int, useful: Sequence[int], is_last_use: bool) -> Iterator[_Way]:
        opcode, count, start, end = thumb(group.members[0]), len(group.members), group.start, group.end
        stores, width, region = opcode.stores, opcode.width, opcode.region
        short = 2.0 if self.low else 3.0
        lost_overlap = int(group.before_access and not stores)
        for before in dict.fromkeys((position, start)):
            offsets = range(start - before, end - before, width)
            if offsets[0] in OFFSETS and offsets[-1] in OFFSETS:
                size = sum(short if 0 <= offset < 32 * width else 4 for offset in offsets)
                yield _Way(before, before, None, count + (not stores) - group.after_load, size)
        if count == 1 or (count == 2 and group.aligned):
            whole = accesses.single(stores, width, region, Mode.BEFORE) if count == 1 else None
            reach, cycles = (STEPS, 2) if whole else (PAIR_OFFSETS, 3 + lost_overlap)
            if start - position in reach and not whole:
                yield _Way(position, position, accesses.pair(stores, region), cycles, 4)
            if start - position in reach and start != position:
                yield _Way(position, start, whole or accesses.pair(stores, region, Mode.BEFORE), cycles, 4)
            stepping = accesses.single(stores, width, region, Mode.AFTER) if whole else None
            for after in useful:
                if after != start and after - start in reach:
                    yield _Way(start, after, stepping or accesses.pair(stores, region, Mode.AFTER), cycles, 4)
        if group.aligned:
            cycles = 1 + count + lost_overlap
            if count > 1 and is_last_use:  # the 16-bit form then serves too, and the base may be loaded over
                opcode = accesses.multiple(stores, count, region, False, False)
                yield _Way(start, start, opcode, cycles, 2 if self.low else 4)
            if count > 1 or self.low:
                yield _Way(
                    start, end, accesses.multiple(stores, count, region, False, True), cycles, 2 if self.low else 4
                )
            if count > 1:
                yield _Way(start, start, accesses.multiple(stores, count, region, False, False), cycles, 4.01)
                yield _Way(end, start, accesses.multiple(stores, count, region, True, True), cycles, 4.01)
                yield _Way(end, end, accesses.multiple(stores, count, region, True, False), cycles, 4.01)


def _instructions(group: _Group, position: int, way: _Way) -> list[Instruction]:
    first = group.members[0]
    base = first.uses[0]
    code = constants.add_offset(base, base, way.before - position, first.note)
    if way.opcode is None:
        return code + [member._replace(immediates=(number(member) - way.before,)) for member in group.members]
    defs = [member.defs[0] for member in group.members if member.defs] + [base] * way.opcode.writeback
    uses = [base] + [member.uses[1] for member in group.members if not member.defs]
    offset = way.after - way.before if way.opcode.writeback else group.start - way.before
    immediates = () if way.opcode.form is Form.LIST else (offset,)
    return [*code, Instruction(way.opcode, tuple(defs), tuple(uses), immediates, first.note)]
