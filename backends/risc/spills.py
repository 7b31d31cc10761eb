"""What straight code will cost once it is allocated, near enough to choose between two orders of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from lwcc.compiler.codegen.blocks import BasicBlock
from lwcc.compiler.ir.machine.form import Register

_EVEN_IF_ABSENT = 0.5  # the share of a reload to charge for a value from outside, which may be in a register


class Forecast(NamedTuple):
    cycles: float
    size: float
    peak: int  # the most registers in use at once


def forecast(block: BasicBlock, constants: Mapping[Register, int], registers: int, spill: float) -> Forecast:
    """Belady's rule, as the allocator follows it. `constants` has the cycles that load each."""
    code = [instruction for instruction in block.code if not (instruction.defs and instruction.defs[0] in constants)]
    uses: dict[Register, list[int]] = defaultdict(list, {register: [len(code)] for register in block.live_out})
    for at in reversed(range(len(code))):
        for register in code[at].uses:
            uses[register].append(at)
    held: dict[Register, int] = {}  # and when each is next needed
    stored: set[Register] = set()
    seen: set[Register] = set()
    cycles, size, added, peak = 0.0, 0, 0, 0

    def make_room(count: int, spared: Collection[Register], now: int) -> None:
        nonlocal cycles, added
        while len(held) + count > registers and (others := [each for each in held if each not in spared]):
            victim = max(others, key=lambda r: (held[r] - now) * (4 if r in constants else 2 if r in stored else 1))
            del held[victim]
            if victim not in constants and victim not in stored:
                stored.add(victim)
                cycles, added = cycles + spill, added + 1

    for at, (opcode, defs, read, _, _) in enumerate(code):
        for register in read:
            if register not in held:
                make_room(1, read, at)
                held[register] = at
                cycles += constants.get(register, spill) * (1 if register in seen else _EVEN_IF_ABSENT)
                added += 1
                if register not in seen:
                    stored.add(register)
                    seen.add(register)
        peak = max(peak, len(held))
        for register in read:
            later = uses[register]
            later.pop()
            if later:
                held[register] = later[-1]
            else:
                held.pop(register, None)
        for _, use in opcode.ties:
            if all(each in held and each not in defs for each in (read[:2] if opcode.commutes else [read[use]])):
                cycles, added = cycles + 1, added + 1
        for register in defs:
            if uses[register]:
                make_room(register not in held, defs, at)
                held[register] = uses[register][-1]
                stored.discard(register)
                seen.add(register)
        cycles, size = cycles + opcode.cycles, size + opcode.size
    return Forecast(cycles, size + 2 * added, peak)
