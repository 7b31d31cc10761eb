"""Removing moves from placed code, by renaming the value on one side of each.

The plan gives a whole chain one unit, and placement mends it an instruction at a time. Seen afterwards, a value often
spends its short life in a unit only to be moved to one that was free all along.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from lwcc.compiler.codegen.regalloc.moves import touched
from lwcc.compiler.codegen.regalloc.placed import Move, PlacedRegion, Step, Swap
from lwcc.compiler.ir.machine.form import Instruction, RegisterClass

_REACH = 60  # steps, on either side of a move

_Plain = Instruction | Move | Swap
_GONE = Move(0, 0, width=0)


def coalesce(steps: Sequence[Step], leaving: int) -> list[Step]:
    """`leaving` is the mask of the units that matter at the end."""
    out: list[Step] = []
    straight: list[_Plain] = []
    for step in steps:
        if isinstance(step, PlacedRegion):
            claimed = _mask([claim.location for claim in step.claims])
            out += _Stretch(straight, claimed).coalesced()
            out.append(replace(step, arms=[coalesce(arm, claimed) for arm in step.arms]))
            straight = []
        else:
            straight.append(step)
    return out + _Stretch(straight, leaving).coalesced()


def _mask(locations: Sequence[int]) -> int:
    mask = 0
    for location in locations:
        if location >= 0:
            mask |= 1 << location
    return mask


class _Stretch:
    def __init__(self, steps: list[_Plain], leaving: int) -> None:
        self.steps = steps
        self.written, self.read = [0] * len(steps), [0] * len(steps)
        self.live = [leaving] * (len(steps) + 1)  # before each step
        self._update(dict(enumerate(steps)))

    def coalesced(self) -> list[Step]:
        for at, move in enumerate(self.steps):
            if isinstance(move, Move) and move.width == 1 and min(move.to, move.source) >= 0:
                if move.to == move.source or not self.live[at + 1] >> move.to & 1:
                    self._update({at: _GONE})
                elif changes := self._made_in_place(at, move) or self._read_in_place(at, move):
                    self._update(changes | {at: _GONE})
        return [step for step in self.steps if not (isinstance(step, Move) and step.to == step.source)]

    def _update(self, changes: dict[int, _Plain]) -> None:
        for at, step in changes.items():
            self.steps[at] = step
            self.written[at], self.read[at] = map(_mask, touched(step))
        for at in range(max(changes, default=-1), min(changes, default=0) - 1, -1):
            self.live[at] = self.live[at + 1] & ~self.written[at] | self.read[at]

    def _made_in_place(self, end: int, move: Move) -> dict[int, _Plain] | None:
        """The steps that change if the source is computed in the target instead."""
        old, new = move.source, move.to
        if self.live[end + 1] >> old & 1:
            return None
        changes: dict[int, _Plain] = {}
        for at in range(end - 1, max(-1, end - _REACH), -1):
            step, written, read = self.steps[at], self.written[at], self.read[at]
            if written >> new & 1:
                return None
            begins = bool(written >> old & 1) and not _overwrites(step, old)
            if read >> new & 1:
                if traded := _traded(step, old, new):
                    return changes | {at: traded}
                if not begins or _is_early(step):
                    return None
            if (written | read) >> old & 1:
                if (renamed := _renamed(step, old, new, defs=True, uses=not begins)) is None:
                    return None
                changes[at] = renamed
                if begins:
                    return changes
        return None

    def _read_in_place(self, start: int, move: Move) -> dict[int, _Plain] | None:
        """The steps that change if the source stands for the target."""
        old, new = move.to, move.source
        changes: dict[int, _Plain] = {}
        for at in range(start + 1, min(len(self.steps), start + _REACH)):
            step, written = self.steps[at], self.written[at]
            goes_on = _overwrites(step, old)
            ends = not goes_on and bool(written >> old & 1 or not self.live[at + 1] >> old & 1)
            if goes_on and self.live[at] >> new & 1:
                return None
            if written >> new & 1 and (not ends or _is_early(step)):
                return None
            if self.read[at] >> old & 1:
                if (renamed := _renamed(step, old, new, defs=goes_on, uses=True)) is None:
                    return None
                changes[at] = renamed
            if ends or not self.live[at + 1] >> old & 1:
                return changes
        return None


def _is_early(step: _Plain) -> bool:
    return isinstance(step, Instruction) and (step.opcode.early or bool(step.opcode.clobbers))


def _overwrites(step: _Plain, unit: int) -> bool:
    """Whether a tie carries the unit's value on."""
    return isinstance(step, Instruction) and any(step.defs[d] == unit for d, _ in step.opcode.ties)


def _traded(step: _Plain, old: int, new: int) -> Instruction | None:
    """`old = old op new` as `new = new op old`."""
    if not isinstance(step, Instruction) or not step.opcode.commutes or step.opcode.early:
        return None
    opcode = step.opcode
    if (step.defs, step.uses, opcode.ties) != ((old,), (old, new), ((0, 0),)):
        return None
    placed = zip((new, new, old), opcode.defs + opcode.uses, strict=True)
    fits = all(allowed.width == 1 and unit in allowed.units for unit, allowed in placed)
    return step._replace(defs=(new,), uses=(new, old)) if fits else None


def _renamed(step: _Plain, old: int, new: int, defs: bool, uses: bool) -> _Plain | None:
    """None if the step cannot have that operand in the new unit."""
    if isinstance(step, Move) and step.width == 1:
        return step._replace(
            to=new if defs and step.to == old else step.to, source=new if uses and step.source == old else step.source
        )
    if not isinstance(step, Instruction) or old in step.opcode.clobbers:
        return None
    written = _operands(step.defs, step.opcode.defs, old, new) if defs else step.defs
    read = _operands(step.uses, step.opcode.uses, old, new) if uses else step.uses
    return None if written is None or read is None else step._replace(defs=written, uses=read)


def _operands(units: Sequence[int], classes: Sequence[RegisterClass], old: int, new: int) -> tuple[int, ...] | None:
    for unit, allowed in zip(units, classes, strict=True):
        if unit <= old < unit + allowed.width and (allowed.width > 1 or new not in allowed.units):
            return None
    return tuple(new if unit == old else unit for unit in units)
