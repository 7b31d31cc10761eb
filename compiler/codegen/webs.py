"""The webs of allocated code: the definitions and uses that must be in one register, and where they hold it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from lwcc.compiler.codegen.liveness import branch_target, line_liveness, mask_of, members
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Opcode


@dataclass(slots=True)
class Web:
    unit: int
    ranges: list[tuple[int, int]]  # of points. Line `i` reads its uses at `2i`, and writes its defs at `2i + 1`
    is_pinned: bool  # it arrives, departs, or stands for a clobber


def find_webs(
    code: Sequence[Line], departures: Collection[int], is_jump: Callable[[Opcode], bool] = lambda opcode: False
) -> tuple[list[Web], list[list[int]]]:
    """The webs, and for each line the numbers of those of its defs and uses. Every register is one unit wide."""
    live = line_liveness(code, mask_of(departures), is_jump=is_jump).live_in
    live_at = {line: list(members(live[at])) for at, line in enumerate(code) if isinstance(line, Label)}
    pieces: list[list[int]] = []  # each a unit, and a range of points without a label inside
    parents: list[int] = []
    at_label: dict[tuple[Label, int], int] = {}
    current: dict[int, int] = {}  # the piece in each unit

    def start(unit: int, point: int) -> int:
        current[unit] = piece = len(pieces)
        pieces.append([unit, point, point + 1])
        parents.append(piece)
        return piece

    def root(piece: int) -> int:
        while parents[piece] != piece:
            parents[piece] = parents[parents[piece]]
            piece = parents[piece]
        return piece

    def meet(label: Label, point: int) -> None:
        for unit in live_at[label]:
            parents[root(current[unit])] = root(at_label.setdefault((label, unit), current[unit]))
            pieces[current[unit]][2] = point + 1

    pinned, operands, reachable = [start(unit, 0) for unit in members(live[0])], list[list[int]](), True
    for at, line in enumerate(code):
        if isinstance(line, Label):
            if reachable:
                meet(line, 2 * at)
            for unit in live_at[line]:
                start(unit, 2 * at + 1)
            meet(line, 2 * at + 1)
            operands.append([])
            reachable = True
            continue
        opcode, uses = line.opcode, [current[unit] for unit in line.uses]
        for piece in uses:
            pieces[piece][2] = 2 * at + 1
        for unit in opcode.clobbers:
            pinned.append(start(unit, 2 * at + 1))
        defs = [start(unit, 2 * at + 1) for unit in line.defs]
        for tied_def, tied_use in opcode.ties:
            parents[defs[tied_def]] = root(uses[tied_use])
        if opcode.reach and (target := branch_target(line)):
            meet(target, 2 * at)
            reachable = not is_jump(opcode)
        operands.append(defs + uses)
    for unit in departures:
        pinned.append(current[unit])
        pieces[current[unit]][2] = 2 * len(code) + 1

    numbers: dict[int, int] = {}
    web_of = [numbers.setdefault(root(piece), len(numbers)) for piece in range(len(pieces))]
    webs = [Web(pieces[piece][0], [], False) for piece in numbers]
    for number, (_, first, end) in zip(web_of, pieces, strict=True):
        webs[number].ranges.append((first, end))
    for piece in pinned:
        webs[web_of[piece]].is_pinned = True
    return webs, [[web_of[piece] for piece in line] for line in operands]


def with_units(line: Line, units: Sequence[int]) -> Line:
    """`units` are for its defs and then its uses."""
    if isinstance(line, Label):
        return line
    opcode, defs, _, immediates, note = line
    return Instruction(opcode, tuple(units[: len(defs)]), tuple(units[len(defs) :]), immediates, note)
