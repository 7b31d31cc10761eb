"""Load batching, before allocation. N loads in a row take N + 1 cycles, and apart they take 2N.

The first load that is left starts a batch. Later loads are pulled up into it, in order, each with the few instructions
that compute its address, for as long as no more than a given number of registers is live anywhere.
"""

from __future__ import annotations

from collections.abc import Callable

from lwcc.backends.armv7m.dependence import commute, may_overlap
from lwcc.backends.thumb.opcodes import Form, Role, number, thumb
from lwcc.compiler.codegen.blocks import BasicBlock
from lwcc.compiler.ir.machine.form import Instruction, Register

_REACH = 160  # how many instructions a load may pass
_MAX_ADDRESS_STEPS = 4
_MAX_REFUSALS = 4


def batch_loads(block: BasicBlock, registers: int, gather_stores: bool) -> list[Instruction]:
    schedule = _Schedule(block, registers)
    schedule.batch()
    if gather_stores:
        schedule.gather_stores()
    return schedule.code


def _is_load(instruction: Instruction) -> bool:
    return thumb(instruction).role is Role.LOAD


class _Schedule:
    def __init__(self, block: BasicBlock, registers: int) -> None:
        self.code, self.registers = list(block.code), registers
        self.live: list[set[Register]] = [set(block.live_out)]  # before each instruction, and after the last
        for instruction in reversed(self.code):
            self.live.append(self.live[-1].difference(instruction.defs).union(instruction.uses))
        self.live.reverse()

    def _try(self, start: int, reordered: list[Instruction]) -> bool:
        """Adopt this order of the instructions from `start` on, unless it takes too many registers."""
        end = start + len(reordered)
        limit = max(self.registers, len(self.live[start]))
        live, sets = self.live[end], []
        for instruction in reversed(reordered):
            live = live.difference(instruction.defs).union(instruction.uses)
            if len(live) > limit:
                return False
            sets.append(live)
        self.code[start:end], self.live[start:end] = reordered, sets[::-1]
        return True

    def batch(self) -> None:
        start = 0
        while start < len(self.code):
            start = self._grow(start) if _is_load(self.code[start]) else start + 1

    def _grow(self, start: int) -> int:
        """Make the batch that begins at `start` as long as can be, and return its end."""
        code, end, refusals = self.code, start + 1, 0
        for at in range(end, min(len(code), start + _REACH)):
            if not _is_load(code[at]):
                continue
            needed = self._needed(start, end, at)
            if needed is not None:
                address, passed = [code[i] for i in needed], [code[i] for i in range(end, at) if i not in needed]
                if not address and not passed:
                    end += 1
                    continue
                first = start if address else end
                if self._try(first, [*address, *code[first:end], code[at], *passed]):
                    start, end = start + len(address), end + len(address) + 1
                    continue
            refusals += 1
            if refusals == _MAX_REFUSALS:
                break
        if end - start > 1:
            self._try(start, sorted(code[start:end], key=self._order(start, end)))
        return end

    def _needed(self, start: int, end: int, at: int) -> list[int] | None:
        """What must go ahead of the batch for the load at `at` to join it; None if it cannot."""
        code, needed = self.code, list[int]()
        moving = [code[at]]
        for i in reversed(range(end, at)):
            if not all(commute(code[i], other) for other in moving):
                opcode = thumb(code[i])
                if opcode.role is not Role.COMPUTE or opcode.writes_flags or opcode.reads_flags:
                    return None
                if len(needed) == _MAX_ADDRESS_STEPS:
                    return None
                needed.append(i)
                moving.append(code[i])
        return needed[::-1] if all(commute(load, step) for step in moving[1:] for load in code[start:end]) else None

    def _order(self, start: int, end: int) -> Callable[[Instruction], tuple[int, ...]]:
        """Loads by depth of dependence; then those through cursors by address; then look-ups, as they came."""
        depths: dict[Instruction, int] = {}
        for load in self.code[start:end]:
            depths[load] = max((depth + 1 for other, depth in depths.items() if not commute(other, load)), default=0)

        def key(load: Instruction) -> tuple[int, ...]:
            form = thumb(load).form
            if form is Form.OFFSET:
                return depths[load], 1, load.uses[0], number(load)
            return depths[load], 0 if form is Form.LITERAL else 2

        return key

    def gather_stores(self) -> None:
        """Sink stores to the next through the same cursor, and sort them, so that one instruction can do them all."""
        code, at = self.code, 0
        while at < len(code):
            end = at
            while end < len(code) and _is_word_store(code[end]) and code[end].uses[0] == code[at].uses[0]:
                end += 1
            if end == at:
                at += 1
                continue
            stores, following = code[at:end], self._next_store(at, end)
            if following and self._try(at, code[end:following] + stores):
                at = following - len(stores)
                continue
            if not any(may_overlap(a, b) for i, a in enumerate(stores) for b in stores[:i]):
                self._try(at, sorted(stores, key=number))
            at = end

    def _next_store(self, start: int, end: int) -> int | None:
        stores = self.code[start:end]
        beside = (min(map(number, stores)) - 4, max(map(number, stores)) + 4)
        for at in range(end, min(len(self.code), end + _REACH)):
            other = self.code[at]
            if _is_word_store(other) and other.uses[0] == stores[0].uses[0]:
                return at if number(other) in beside else None
            if not all(commute(store, other) for store in stores):
                break
        return None


def _is_word_store(instruction: Instruction) -> bool:
    opcode = thumb(instruction)
    return opcode.role is Role.STORE and opcode.width == 4
