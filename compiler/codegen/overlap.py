"""Where the code after a loop only repeats the start of its body, in whatever registers.

At the end of a loop the registers are as the next trip would want them. So both sequences are run from there on
numbered values. If all that is live at some point after the loop is in registers at some point in the body, the loop
can run that far once more, and moves can replace the code up to that point.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from lwcc.compiler.codegen.liveness import live_flags, mask_of, members, spanned, units_of
from lwcc.compiler.ir.machine.form import Instruction, Opcode, size

_MOST_UNITS = 32
_MEMORY = "memory"  # its value stands for the effects so far
_State = dict[int | str, int]  # by unit or flag


class Access(Enum):
    NONE = auto()
    LOAD = auto()
    EFFECT = auto()  # a store, a call, a push or a pop


class Overlap(NamedTuple):
    head: int  # instructions of the body
    tail: int  # instructions after the loop
    moves: dict[int, int]  # for each live unit, where the head leaves its value
    saving: int  # bytes


def best_overlap(
    head: Sequence[Instruction],
    tail: Sequence[Instruction],
    live: Sequence[int],
    access: Callable[[Opcode], Access],
    move_bytes: int,
) -> Overlap | None:
    """`live` is for each point of the tail. No flag may be live at the start or the end of either sequence."""
    numbering = _Numbering(access)
    after_tail = list(numbering.states(tail))
    tail_loads = set(numbering.loads)
    after_head: list[_State] = []
    for state in numbering.states(head):
        if not numbering.loads <= tail_loads:  # one more trip would read past the end of a table
            break
        after_head.append(state)
    held: dict[int, int] = defaultdict(int)  # by value, a mask of the points of the head that have it
    for point, state in enumerate(after_head):
        for value in state.values():
            held[value] |= 1 << point
    written = mask_of(unit for instruction in (*head, *tail) for unit in units_of(instruction)[0])

    overlaps, quiet_in_head = [], _quiet_points(head)
    for end in members(_quiet_points(tail)):
        wanted, points = after_tail[end], quiet_in_head & ~1
        units = list(members(live[end] & written))
        points &= held[wanted[_MEMORY]]
        for unit in units:
            points &= held[wanted[unit]]
        if points:
            point = next(members(points))
            holders = {value: unit for unit, value in after_head[point].items() if isinstance(unit, int)}
            moves = {unit: holders[wanted[unit]] for unit in units if after_head[point][unit] != wanted[unit]}
            overlaps.append(Overlap(point, end, moves, size(tail[:end]) - move_bytes * len(moves)))
    return max(overlaps, key=lambda overlap: overlap.saving, default=None)


def _quiet_points(code: Sequence[Instruction]) -> int:
    """A mask of those at which no flag is live."""
    return mask_of(at for at, flags in enumerate(live_flags(code)) if not flags)


class _Numbering:
    def __init__(self, access: Callable[[Opcode], Access]) -> None:
        self.access = access
        self.loads: set[int] = set()
        self._numbers: dict[Hashable, int] = {}

    def number(self, *parts: Hashable) -> int:
        return self._numbers.setdefault(parts, len(self._numbers))

    def states(self, code: Sequence[Instruction]) -> Iterator[_State]:
        """At each point, the first and the last included."""
        state: _State = {place: self.number(place) for place in (*range(_MOST_UNITS), _MEMORY)}
        yield state
        for instruction in code:
            yield (state := state | self._changes(instruction, state))

    def _changes(self, instruction: Instruction, state: _State) -> _State:
        opcode, access = instruction.opcode, self.access(instruction.opcode)
        results = spanned(instruction.defs, opcode.defs)
        operands = [state[unit] for unit in spanned(instruction.uses, opcode.uses)]
        if opcode.is_copy:
            return dict(zip(results, operands, strict=True))
        if opcode.commutes:
            operands[:2] = sorted(operands[:2])
        hidden = [state.get(place) for place in (*opcode.reads_flags, *(() if access is Access.NONE else (_MEMORY,)))]
        operation = self.number(opcode.syntax, instruction.immediates, *operands, *hidden)
        if access is Access.LOAD:
            self.loads.add(operation)
        changes: _State = {unit: self.number(object()) for unit in opcode.clobbers}
        changes.update({unit: self.number(operation, index) for index, unit in enumerate(results)})
        places = (*opcode.writes_flags, _MEMORY) if access is Access.EFFECT else opcode.writes_flags
        return changes | {place: self.number(operation, place) for place in places}
