"""Which units and flags hold something, in allocated code."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from lwcc.compiler.codegen.regalloc.moves import touched
from lwcc.compiler.codegen.regalloc.shapes import mask_of
from lwcc.compiler.ir.machine.form import If, Instruction, Item, Label, Line, Loop, Symbol


def live_units(block: Sequence[Item], at_end: int) -> list[int]:
    """As masks: before each item, and last after them all."""
    sets = [live := at_end]
    for item in reversed(block):
        if isinstance(item, Loop):
            live |= live_units(item.enter + item.body + item.repeat, 0)[0]
        elif isinstance(item, If):
            live = live_units(item.test + item.then, live)[0] | live_units(item.otherwise, live)[0]
        else:
            written, read = touched(item)
            live = live & ~mask_of(written) | mask_of(read)
        sets.append(live)
    return sets[::-1]


def live_sets(code: Sequence[Line], departures: Collection[int]) -> list[frozenset[int]]:
    """The units that are live before each line, and last at the end."""
    successors = successors_of(code)
    live = [frozenset[int]()] * len(code) + [frozenset(departures)]
    while True:
        before = list(live)
        for at, line in reversed(list(enumerate(code))):
            live[at] = frozenset[int]().union(*(live[to] for to in successors[at]))
            if isinstance(line, Instruction):
                live[at] = live[at].difference(line.defs, line.opcode.clobbers).union(line.uses)
        if live == before:
            return live


def successors_of(code: Sequence[Line]) -> list[list[int]]:
    """Every branch is taken to be conditional, which is safe."""
    labels: dict[int | Symbol, int] = {Symbol(line.name): at for at, line in enumerate(code) if isinstance(line, Label)}
    return [
        [at + 1, labels[line.immediates[0]]] if isinstance(line, Instruction) and line.opcode.reach else [at + 1]
        for at, line in enumerate(code)
    ]


def live_flags(code: Sequence[Line]) -> list[set[str]]:
    """The flags that are live before each instruction. None is live across a label."""
    live, flags = [], set[str]()
    for line in reversed(code):
        if isinstance(line, Label):
            flags = set()
        else:
            flags = flags.difference(line.opcode.writes_flags).union(line.opcode.reads_flags)
        live.append(flags)
    return live[::-1]
