"""The webs of allocated code: the stretches over which one register must hold one value, or one variable."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from lwcc.backends.thumb.opcodes import SP, Role, thumb
from lwcc.compiler.codegen.liveness import branch_target, line_liveness, mask_of, members, on_operands
from lwcc.compiler.ir.machine.form import Label, Line

Web = int


@dataclass(frozen=True)
class Webs:
    """Line `i` reads its uses at the point `2i`, and writes its defs at `2i + 1`."""

    units: dict[Web, int]
    stretches: dict[Web, list[tuple[int, int]]]  # ranges of points
    pinned: frozenset[Web]  # by the ABI
    operands: list[tuple[Web, ...]]  # for each line, those of its defs and then those of its uses


def find_webs(code: Sequence[Line], departures: Sequence[int]) -> Webs:
    live = line_liveness(code, mask_of(departures), on_operands, lambda opcode: not opcode.reads_flags).live_in
    labels = {line.name: at for at, line in enumerate(code) if isinstance(line, Label)}
    pieces: list[list[int]] = []  # each a unit, and a range of points without a label inside
    parents: list[int] = []
    at_label: dict[tuple[str, int], int] = {}

    def start(unit: int, point: int) -> int:
        pieces.append([unit, point, point + 1])
        parents.append(len(parents))
        return parents[-1]

    def root(piece: int) -> int:
        while parents[piece] != piece:
            parents[piece] = parents[parents[piece]]
            piece = parents[piece]
        return piece

    def join(first: int, second: int) -> None:
        parents[root(first)] = root(second)

    def meet(label: str, point: int) -> None:
        for unit in members(live[labels[label]]):
            join(current[unit], at_label.setdefault((label, unit), current[unit]))
            pieces[current[unit]][2] = point + 1

    current = {unit: start(unit, 0) for unit in members(live[0])}
    pinned, operands, reachable = list(current.values()), list[tuple[int, ...]](), True
    for at, line in enumerate(code):
        if isinstance(line, Label):
            if reachable:
                meet(line.name, 2 * at)
            current = {unit: start(unit, 2 * at + 1) for unit in members(live[at])}
            meet(line.name, 2 * at + 1)
            operands.append(())
            reachable = True
            continue
        uses = [current[unit] for unit in line.uses]
        for piece in uses:
            pieces[piece][2] = 2 * at + 1
        defs = [start(unit, 2 * at + 1) for unit in line.defs]
        current.update(zip(line.defs, defs, strict=True))
        for tied_def, tied_use in line.opcode.ties:
            join(defs[tied_def], uses[tied_use])
        if line.opcode.clobbers:
            pinned += (
                uses
                + defs * bool(thumb(line).role is Role.BRANCH)
                + [start(unit, 2 * at + 1) for unit in line.opcode.clobbers if unit != SP]
            )
        if goal := branch_target(line):
            meet(goal.name, 2 * at)
            reachable = bool(thumb(line).name)
        operands.append((*defs, *uses))
    for unit in departures:
        pinned.append(current[unit])
        pieces[current[unit]][2] = 2 * len(code) + 1

    stretches: dict[Web, list[tuple[int, int]]] = {}
    for piece, (_, first, end) in enumerate(pieces):
        stretches.setdefault(root(piece), []).append((first, end))
    units = {web: pieces[web][0] for web in stretches}
    return Webs(units, stretches, frozenset(map(root, pinned)), [tuple(map(root, line)) for line in operands])
