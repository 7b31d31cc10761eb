"""Putting simultaneous moves in order, and fusing moves of the two halves of a pair."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from lwcc.compiler.codegen.regalloc.placed import Move, PlacedRegion, Step, Swap
from lwcc.compiler.ir.machine.form import Instruction

_REACH = 80  # how many steps one half of a fused move may travel


def in_sequence(sources: Mapping[int, int], spare: Sequence[int], pairs: bool = False) -> list[Move | Swap]:
    """Moves that give each key its source's content. Cycles go through a spare place, which is no key, or by swaps."""
    pending = {to: source for to, source in sources.items() if to != source}
    readers = Counter(pending.values())
    ready = [to for to in reversed(pending) if not readers[to]]
    steps: list[Move | Swap] = []

    def has_mate(to: int) -> bool:
        return pairs and pending.get(to ^ 1) == pending[to] ^ 1 and not (to ^ pending[to]) & 1

    def emit(to: int) -> None:
        ready.remove(to)
        source = pending.pop(to)
        steps.append(Move(to, source))
        readers[source] -= 1
        if not readers[source] and source in pending:
            ready.append(source)

    def redirect(place: int, to: int) -> None:
        reader = next(reader for reader, source in pending.items() if source == place)
        pending[reader] = to
        readers[place], readers[to] = 0, 1

    while pending:
        if ready:
            to = next((to for to in reversed(ready) if not has_mate(to) or to ^ 1 in ready), ready[-1])
            for half in (to, to ^ 1) if has_mate(to) and to ^ 1 in ready else (to,):
                emit(half)
            continue
        to = next((to for to in pending if has_mate(to) and pending[to] ^ 1 in pending), next(iter(pending)))
        place = pending[to]
        pair = next((unit for unit in spare if unit ^ 1 in spare and not (unit ^ place) & 1), None)
        if spare:
            rescues = (
                [(place, pair), (place ^ 1, pair ^ 1)] if has_mate(to) and pair is not None else [(place, spare[0])]
            )
            for place, refuge in rescues:
                steps.append(Move(refuge, place))
                redirect(place, refuge)
                ready.append(place)
        else:
            steps.append(Swap(to, place))
            del pending[to]
            redirect(to, place)
            if pending[place] == place:
                del pending[place]
    return steps


def fuse_pairs(steps: Sequence[Step]) -> list[Step]:
    """Where two moves copy an aligned pair and one can travel to the other, make them one."""
    found: dict[tuple[int, int], list[int]] = defaultdict(list)
    for index, step in enumerate(steps):
        if isinstance(step, Move) and step.to >= 0 and step.source >= 0 and not (step.to ^ step.source) & 1:
            found[step.to, step.source].append(index)
    fused: list[Step | None] = list(steps)
    for index in sorted(index for indices in found.values() for index in indices):
        move = fused[index]
        if not isinstance(move, Move) or move.width == 2:
            continue
        mates = found.get((move.to ^ 1, move.source ^ 1), [])
        at = bisect_right(mates, index)
        if at == len(mates) or mates[at] - index > _REACH:
            continue
        mate, between = fused[mates[at]], fused[index + 1 : mates[at]]
        if isinstance(mate, Move) and mate.width == 1:
            whole = Move(move.to & ~1, move.source & ~1, move.note, 2)
            if _can_cross(mate, between):
                fused[index], fused[mates[at]] = whole, None
            elif _can_cross(move, between):
                fused[index], fused[mates[at]] = None, whole._replace(note=mate.note)
    return [step for step in fused if step is not None]


def _can_cross(move: Move, steps: Sequence[Step | None]) -> bool:
    for step in steps:
        if isinstance(step, PlacedRegion):
            return False
        if step is not None:
            written, read = touched(step)
            if move.to in written or move.to in read or move.source in written:
                return False
    return True


def touched(step: Instruction | Move | Swap) -> tuple[Sequence[int], Sequence[int]]:
    """The locations that a step writes, and those that it reads."""
    if isinstance(step, Move):
        return range(step.to, step.to + step.width), range(step.source, step.source + step.width)
    if isinstance(step, Swap):
        return step, step
    opcode = step.opcode
    written, read = [*step.defs, *opcode.clobbers], [*step.uses]
    for units, registers, classes in (written, step.defs, opcode.defs), (read, step.uses, opcode.uses):
        for unit, allowed in zip(registers, classes, strict=True):
            if allowed.width == 2:
                units.append(unit + 1)
    return written, read
