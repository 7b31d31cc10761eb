"""Choosing how each access reaches its address, before allocation.

Selection leaves accesses at any offset from their cursor, and then one `ADVANCE`. An offset reaches only 32 elements
up. `ldm` and `stm`, which save a cycle on each word but the first, have none and always step the register. Accesses to
adjacent words are first drawn together, and a shortest-path search then says where the register stands for each group.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial

from lwcc.backends.armv6m import opcodes as op
from lwcc.backends.armv6m import tuning
from lwcc.backends.risc.accesses import Access, offset_of
from lwcc.compiler.codegen.addressing import Choice, Way, cheapest_ways
from lwcc.compiler.codegen.blocks import BasicBlock
from lwcc.compiler.ir.machine.form import Instruction, Register

ADVANCE = replace(op.immediate("add", True), name="advance")  # by any amount; none is left after this pass

_LONGEST_STEP = 255

_Group = list[Instruction]  # in order of address


def moved(register: Register, distance: int, fresh: Callable[[], Register] | None = None) -> list[Instruction]:
    """A long way is taken at once, if there can be another register."""
    name, left = "add" if distance > 0 else "sub", abs(distance)
    if fresh and left > tuning.MOST_STEPS * _LONGEST_STEP:
        other = fresh()
        loader = Instruction(op.LITERAL, (other,), (), (distance % (1 << 32),))
        return [loader, Instruction(op.ADD_IN_PLACE, (register,), (register, other))]
    steps = (min(_LONGEST_STEP, left - done) for done in range(0, left, _LONGEST_STEP))
    return [Instruction(op.immediate(name, True), (register,), (register,), (step,)) for step in steps]


@lru_cache(maxsize=128)  # variants mostly meet the same blocks
def addressings(block: BasicBlock, aligned: frozenset[Register], registers: int) -> list[BasicBlock]:
    """A list and its base must fit in so many low registers."""
    tried: list[list[_Group]] = []
    for longest in (each for each in tuning.LONGEST_LISTS if max(each) < registers):
        if (groups := _grouped(block.code, aligned, longest)) not in tried:
            tried.append(groups)
    return [block.with_code(_addressed(groups, block.live_out, aligned)) for groups in tried]


def _grouped(code: Sequence[Instruction], aligned: Collection[Register], longest: tuple[int, int]) -> list[_Group]:
    """Loads rise to the first of their group, and stores sink to the last. Any other instruction is a group of one."""
    places: list[_Group] = []
    growing: dict[Register, int] = {}
    for instruction in code:
        opcode, group = instruction.opcode, [instruction]
        if not isinstance(opcode, Access):
            if growing:
                for base in list(growing) if opcode.clobbers else instruction.defs + instruction.uses:
                    growing.pop(base, None)
            places.append(group)
            continue
        base, last = instruction.uses[0], growing.get(instruction.uses[0])
        growing = {other: at for other, at in growing.items() if other != base and _may_pass(places[at], opcode)}
        if base in aligned and opcode.width == 4:
            growing[base] = len(places)
            if last is not None and len(places[last]) < longest[opcode.stores] and _extends(places[last], instruction):
                group = sorted(places[last] + group, key=offset_of)
                if opcode.stores:
                    places[last] = []
                else:
                    places[last], growing[base], group = group, last, []
        places.append(group)
    return [group for group in places if group]


def _may_pass(group: _Group, other: Access) -> bool:
    own = group[0].opcode
    return isinstance(own, Access) and (own.region != other.region or not (own.stores or other.stores))


def _extends(group: _Group, access: Instruction) -> bool:
    is_next = offset_of(access) in (offset_of(group[0]) - 4, offset_of(group[-1]) + 4)
    return is_next and access.opcode is group[0].opcode


def _addressed(groups: Sequence[_Group], live_out: Collection[Register], aligned: Collection[Register]) -> _Group:
    pieces = list(groups)
    waiting: dict[Register, list[int]] = {}

    def close(base: Register, goal: int | None) -> list[Instruction]:
        places, position = waiting.pop(base, []), 0
        spans = tuple(_span(groups[at]) for at in places)
        for at, way in zip(places, _cheapest(spans, goal, base in aligned), strict=True):
            pieces[at], position = _instructions(groups[at], position, way), way.after
        return [] if goal is None else moved(base, goal - position)

    for at, group in enumerate(groups):
        first = group[0]
        if isinstance(first.opcode, Access):
            waiting.setdefault(first.uses[0], []).append(at)
        elif first.opcode is ADVANCE:
            pieces[at] = close(first.uses[0], offset_of(first))
        elif waiting:
            for base in first.uses + first.defs:
                if base in waiting:
                    pieces[at] = close(base, 0 if base in first.uses else None) + pieces[at]
    pieces += [close(base, 0 if base in live_out else None) for base in list(waiting)]
    return [instruction for piece in pieces for instruction in piece]


@cache
def _moving(distance: int) -> float:
    return -(-abs(distance) // _LONGEST_STEP) * (1 + tuning.MOVED_REGISTER)


def _span(group: _Group) -> tuple[int, int, int]:
    """Its first and last offsets, and the width of an access."""
    opcode = group[0].opcode
    assert isinstance(opcode, Access)
    return offset_of(group[0]), offset_of(group[-1]), opcode.width


@lru_cache(maxsize=1024)
def _cheapest(spans: tuple[tuple[int, int, int], ...], goal: int | None, is_aligned: bool) -> list[Way]:
    def ways(start: int, last: int, width: int, position: int) -> Iterator[Way]:
        count, reach = (last - start) // width + 1, op.offsets(width)
        for at in (position, start, last - reach[-1], goal or 0):
            if start - at in reach and last - at in reach:
                yield Way(at, at, 2.0 * count)
        if is_aligned and width == 4:
            yield Way(start, last + 4, 1 + count + tuning.MOVED_REGISTER)

    choices = (Choice(partial(ways, start, last, width), (0, last + 4)) for start, last, width in spans)
    return cheapest_ways(choices, _moving, goal, tuning.ADDRESSING_BEAM)


def _instructions(group: _Group, position: int, way: Way) -> list[Instruction]:
    first = group[0]
    code = moved(base := first.uses[0], way.before - position)
    if way.after == way.before:
        return code + [each._replace(immediates=(offset_of(each) - way.before,)) for each in group]
    loaded, stored = [each.defs[0] for each in group if each.defs], [each.uses[1] for each in group if not each.defs]
    return [*code, Instruction(op.multiple(bool(stored), len(group)), (*loaded, base), (base, *stored), (), first.note)]


def in_ascending_lists(instruction: Instruction) -> Iterator[Instruction]:
    """An `ldm` or `stm` on physical registers, cut wherever those do not ascend."""
    base, units, start = instruction.uses[0], op.listed(instruction), 0
    for end in range(1, len(units) + 1):
        if end == len(units) or units[end] <= units[end - 1]:
            part, stores, start = units[start:end], len(instruction.uses) > 1, end
            defs, uses = ((base,), (base, *part)) if stores else ((*part, base), (base,))
            yield Instruction(op.multiple(stores, len(part)), defs, uses, (), instruction.note)
