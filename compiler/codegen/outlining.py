"""Subroutines for instruction sequences that occur more than once, register for register."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, takewhile
from operator import eq
from typing import NamedTuple, cast

from lwcc.compiler import tuning
from lwcc.compiler.codegen.liveness import line_liveness, live_flags
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Opcode, Symbol


class Linkage(NamedTuple):
    """How a machine calls a subroutine. Neither instruction may change a register or a flag, but for its link."""

    call: Opcode
    back: Opcode
    is_movable: Callable[[Opcode], bool]  # whether it does the same inside a subroutine
    # The unit that a linker's veneer may change on the way there, with the flags; None where linkers add none.
    veneer_unit: int | None = None


class Outlined(NamedTuple):
    pieces: list[list[Line]]
    subroutines: dict[str, list[Line]]
    added_cycles: float


def outline(
    pieces: Sequence[Sequence[tuple[Line, float]]], linkage: Linkage, byte_cycles: float, prefix: str
) -> Outlined:
    """Each line comes with how often it runs, and a byte is worth `byte_cycles`. The call must reach every piece."""
    code: list[Line] = []
    times: list[float] = []
    starts, may_call = [], list[bool]()
    for piece in pieces:
        starts.append(len(code))
        may_call += _survives_veneer([line for line, _ in piece], linkage.veneer_unit)
        code += [*(line for line, _ in piece), Label("")]
        times += [*(count for _, count in piece), 0]
    call_cycles, taken = linkage.call.cycles + linkage.back.cycles, bytearray(len(code))

    addresses = [0, *accumulate(line.opcode.size if isinstance(line, Instruction) else 0 for line in code)]

    def worthwhile(length: int, places: Sequence[int]) -> tuple[float, list[int]]:
        bytes_, chosen, gain = addresses[places[0] + length] - addresses[places[0]], list[int](), 0.0
        for at in places:
            here = (bytes_ - linkage.call.size) * byte_cycles - call_cycles * times[at]
            if (
                here > 0
                and may_call[at]
                and (not chosen or at >= chosen[-1] + length)
                and taken.find(1, at, at + length) < 0
            ):
                chosen.append(at)
                gain += here
        return gain - (bytes_ + linkage.back.size) * byte_cycles, chosen

    subroutines: dict[str, list[Line]] = {}
    calls: dict[int, Line] = {}
    added_cycles = 0.0
    for length, places in sorted(_repeats(code, linkage), key=lambda repeat: -worthwhile(*repeat)[0]):
        gain, chosen = worthwhile(length, places)
        if gain > 0:
            name = f"{prefix}{len(subroutines) + 1}"
            subroutines[name] = [*code[chosen[0] : chosen[0] + length], Instruction(linkage.back)]
            for at in chosen:
                note = cast(Instruction, code[at]).note
                calls[at] = Instruction(linkage.call, immediates=(Symbol(name),), note=note)
                taken[at : at + length] = b"\1" * length
                added_cycles += call_cycles * times[at]
    remaining = [
        [calls.get(at, code[at]) for at in range(start, start + len(piece)) if not taken[at] or at in calls]
        for start, piece in zip(starts, pieces, strict=True)
    ]
    return Outlined(remaining, subroutines, added_cycles)


def _survives_veneer(code: Sequence[Line], unit: int | None) -> list[bool]:
    """Whether the code is still right if a call through a veneer is made before each line, and at the end."""
    if unit is None:
        return [True] * (len(code) + 1)
    live = zip(line_liveness(code, 0).live_in, live_flags(code), strict=True)
    return [not (units >> unit & 1 or flags) for units, flags in live]


def _repeats(code: Sequence[Line], linkage: Linkage) -> Iterator[tuple[int, list[int]]]:
    """Lengths and places of the sequences that recur, and that cannot grow without losing a place."""
    numbers: dict[object, int] = {}
    tokens = [
        numbers.setdefault(line[:4], len(numbers))
        if isinstance(line, Instruction) and linkage.is_movable(line.opcode)
        else -1 - at
        for at, line in enumerate(code)
    ]
    growing, longest = [(0, list(range(len(code))))], tuning.LONGEST_OUTLINED
    while growing:
        length, places = growing.pop()
        by_next: dict[int, list[int]] = {}
        for at in places:
            by_next.setdefault(tokens[at + length], []).append(at)
        if len(by_next) == 1 and 0 < length < longest:  # go at once to where they part
            rests = [tokens[at + length : at + longest] for at in places]
            growing.append((length + sum(takewhile(bool, map(eq, min(rests), max(rests)))), places))
            continue
        if length:
            yield length, places
        if length < longest:
            growing += [(length + 1, each) for each in by_next.values() if len(each) > 1]
