"""Choosing how each access reaches its address, before allocation.

Selection leaves accesses at any offset from their cursor, and then one `ADVANCE`. An offset reaches only 32 elements
up. `ldm` and `stm`, which save a cycle on each word but the first, have none and always step the register. Accesses to
adjacent words are first drawn together, and a shortest-path search then says where the register stands for each group.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from lwcc.backends.armv6m import opcodes as op
from lwcc.backends.risc.accesses import Access, offset_of
from lwcc.compiler.codegen.blocks import BasicBlock
from lwcc.compiler.ir.machine.form import Instruction, Register

ADVANCE = replace(op.immediate("add", True), name="advance")  # by any amount; none is left after this pass

_LONGEST_GROUPS = ((1, 1), (2, 1), (3, 1), (4, 1), (6, 1), (1, 4), (2, 2), (4, 4))  # of loads, and of stores
_KEPT_PATHS = 4
_LONGEST_STEP = 255
_MOST_STEPS = 3
_MOVED_REGISTER = 0.01  # one that stays put need never be spilled again

_Group = list[Instruction]  # in order of address


class _Path(NamedTuple):
    cost: float
    before: int  # where the register stands for the last group
    is_multiple: bool
    previous: _Path | None


def moved(register: Register, distance: int, fresh: Callable[[], Register] | None = None) -> list[Instruction]:
    """A long way is taken at once, if there can be another register."""
    name, left = "add" if distance > 0 else "sub", abs(distance)
    if fresh and left > _MOST_STEPS * _LONGEST_STEP:
        other = fresh()
        loader = Instruction(op.LITERAL, (other,), (), (distance % (1 << 32),))
        return [loader, Instruction(op.ADD_IN_PLACE, (register,), (register, other))]
    steps = (min(_LONGEST_STEP, left - done) for done in range(0, left, _LONGEST_STEP))
    return [Instruction(op.immediate(name, True), (register,), (register,), (step,)) for step in steps]


def addressings(block: BasicBlock, aligned: Collection[Register], registers: int) -> Iterator[list[Instruction]]:
    """A list and its base must fit in so many low registers."""
    tried: list[list[_Group]] = []
    for longest in (each for each in _LONGEST_GROUPS if max(each) < registers):
        if (groups := _grouped(block.code, aligned, longest)) not in tried:
            tried.append(groups)
            yield _addressed(groups, block.live_out, aligned)


def _grouped(code: Sequence[Instruction], aligned: Collection[Register], longest: tuple[int, int]) -> list[_Group]:
    """Loads rise to the first of their group, and stores sink to the last. Any other instruction is a group of one."""
    places: list[_Group] = []
    growing: dict[Register, int] = {}
    for instruction in code:
        opcode, group = instruction.opcode, [instruction]
        if not isinstance(opcode, Access):
            touched = list(growing) if opcode.clobbers else instruction.defs + instruction.uses
            growing = {base: at for base, at in growing.items() if base not in touched}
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


def _addressed(groups: Sequence[_Group], live_after: Collection[Register], aligned: Collection[Register]) -> _Group:
    pieces = [list(group) for group in groups]
    waiting: dict[Register, list[int]] = {}

    def close(base: Register, goal: int | None) -> list[Instruction]:
        places, position = waiting.pop(base, []), 0
        for at, path in zip(places, _cheapest([groups[at] for at in places], goal, base in aligned), strict=True):
            pieces[at], position = _instructions(groups[at], position, path)
        return [] if goal is None else moved(base, goal - position)

    for at, (first, *_) in enumerate(groups):
        if isinstance(first.opcode, Access):
            waiting.setdefault(first.uses[0], []).append(at)
        elif first.opcode is ADVANCE:
            pieces[at] = close(first.uses[0], offset_of(first))
        else:
            for base in (each for each in first.uses + first.defs if each in waiting):
                pieces[at][:0] = close(base, 0 if base in first.uses else None)
    pieces += [close(base, 0 if base in live_after else None) for base in list(waiting)]
    return [instruction for piece in pieces for instruction in piece]


def _moving(distance: int) -> float:
    return -(-abs(distance) // _LONGEST_STEP) * (1 + _MOVED_REGISTER)


def _cheapest(groups: Sequence[_Group], goal: int | None, is_aligned: bool) -> list[_Path]:
    """A step for each group, after which the register can go to `goal`; or stay anywhere, if that is None."""
    paths = {0: _Path(0, 0, False, None)}
    for group in groups:
        opcode = group[0].opcode
        assert isinstance(opcode, Access)
        start, last, reach = offset_of(group[0]), offset_of(group[-1]), op.offsets(opcode.width)
        reached: dict[int, _Path] = {}
        for position, path in paths.items():
            fitting = (
                at
                for at in (position, start, last - reach[-1], goal or 0)
                if start - at in reach and last - at in reach
            )
            ways = [(at, at, 2.0 * len(group)) for at in fitting]
            ways += [(start, last + 4, 1 + len(group) + _MOVED_REGISTER)] * (is_aligned and opcode.width == 4)
            for before, after, cycles in ways:
                cost = path.cost + _moving(before - position) + cycles
                if after not in reached or cost < reached[after].cost:
                    reached[after] = _Path(cost, before, before != after, path)
        kept = sorted(reached.items(), key=lambda entry: entry[1].cost)[:_KEPT_PATHS]
        paths = dict(kept) | {at: reached[at] for at in (0, last + 4) if at in reached}
    end = paths[min(paths, key=lambda at: paths[at].cost + (0 if goal is None else _moving(goal - at)))]
    chosen = []
    while end.previous:
        chosen.append(end)
        end = end.previous
    return chosen[::-1]


def _instructions(group: _Group, position: int, path: _Path) -> tuple[list[Instruction], int]:
    """And where they leave the register."""
    first = group[0]
    code = moved(base := first.uses[0], path.before - position)
    if not path.is_multiple:
        return code + [each._replace(immediates=(offset_of(each) - path.before,)) for each in group], path.before
    loaded, stored = [each.defs[0] for each in group if each.defs], [each.uses[1] for each in group if not each.defs]
    whole = Instruction(op.multiple(bool(stored), len(group)), (*loaded, base), (base, *stored), (), first.note)
    return [*code, whole], path.before + 4 * len(group)


def in_ascending_lists(instruction: Instruction) -> Iterator[Instruction]:
    """An `ldm` or `stm` on physical registers, cut wherever those do not ascend."""
    base, units, start = instruction.uses[0], op.listed(instruction), 0
    for end in range(1, len(units) + 1):
        if end == len(units) or units[end] <= units[end - 1]:
            part, stores, start = units[start:end], len(instruction.uses) > 1, end
            defs, uses = ((base,), (base, *part)) if stores else ((*part, base), (base,))
            yield Instruction(op.multiple(stores, len(part)), defs, uses, (), instruction.note)
