"""What straight code will cost once it is allocated, near enough to choose between two orders of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from lwcc.backends.risc import tuning
from lwcc.compiler.codegen.blocks import BasicBlock
from lwcc.compiler.ir.machine.form import Register


class Forecast(NamedTuple):
    cycles: float
    size: float
    peak: int  # the most registers in use at once


@lru_cache(maxsize=1024)  # variants mostly meet the same blocks
def forecast(block: BasicBlock, loaders: frozenset[tuple[Register, int]], registers: int, spill: float) -> Forecast:
    """Belady's rule, as the allocator follows it. `loaders` has the cycles that load each constant."""
    constants = dict(loaders)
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
                cycles += constants.get(register, spill) * (1 if register in seen else tuning.EVEN_IF_ABSENT)
                added += 1
                if register not in seen:
                    stored.add(register)
                    seen.add(register)
        if len(held) > peak:
            peak = len(held)
        for register in read:
            later = uses[register]
            later.pop()
            if later:
                held[register] = later[-1]
            else:
                held.pop(register, None)
        for _, use in opcode.ties:
            first, second = read[:2] if opcode.commutes else (read[use], read[use])
            if first in held and second in held and first not in defs and second not in defs:
                cycles, added = cycles + 1, added + 1
        for register in defs:
            if uses[register]:
                if len(held) >= registers:
                    make_room(register not in held, defs, at)
                held[register] = uses[register][-1]
                stored.discard(register)
                seen.add(register)
        cycles, size = cycles + opcode.cycles, size + opcode.size
    return Forecast(cycles, size + 2 * added, peak)
