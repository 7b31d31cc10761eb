"""Reordering a run so that fewer values are live at once.

Instructions that join two values keep their order. Those that only load, or derive one value from another, wait until
such an instruction needs them. And whatever frees as many registers as it takes goes as soon as it can.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from heapq import heappop, heappush

from lwcc.backends.armv7m.batching import pressures
from lwcc.backends.armv7m.runs import Run, may_overlap
from lwcc.backends.thumb.opcodes import Role, thumb
from lwcc.compiler.ir.machine.form import Instruction, Register

_MOST_COMPARED = 48
_FLAGS = -1  # ordered like a register that each of their readers and writers writes


def lower_pressure(run: Run) -> list[Instruction]:
    """The run as it was, unless the other order has a lower peak."""
    if any(instruction.opcode.clobbers for instruction in run.code):
        return run.code
    reordered = _Order(run).code
    return reordered if max(pressures(run._replace(code=reordered))) < max(pressures(run)) else run.code


def _predecessors(code: Sequence[Instruction]) -> list[list[int]]:
    writer: dict[Register, int] = {}
    readers: dict[Register, list[int]] = defaultdict(list)
    stored = {thumb(instruction).region for instruction in code if thumb(instruction).stores}
    recent: dict[int, list[int]] = defaultdict(list)  # by region, the accesses since its fence
    fences: dict[int, list[int]] = {}  # an access that no other passes, which keeps the work linear
    predecessors = []
    for at, instruction in enumerate(code):
        opcode = thumb(instruction)
        defs = instruction.defs + (_FLAGS,) * bool(opcode.reads_flags or opcode.writes_flags)
        before = [writer[register] for register in instruction.uses + defs if register in writer]
        before += (reader for register in defs for reader in readers.pop(register, ()))
        if opcode.region in stored:
            earlier = recent[opcode.region]
            before += fences.get(opcode.region, ())
            if len(earlier) == _MOST_COMPARED:
                before += earlier
                recent[opcode.region], fences[opcode.region] = [], [at]
            else:
                rivals = [other for other in earlier if opcode.stores or thumb(code[other]).stores]
                before += (other for other in rivals if may_overlap(code[other], instruction))
                earlier.append(at)
        for register in instruction.uses:
            readers[register].append(at)
        writer.update(dict.fromkeys(defs, at))
        predecessors.append(sorted(set(before)))
    return predecessors


def _can_wait(instruction: Instruction) -> bool:
    opcode = thumb(instruction)
    if opcode.role is Role.LOAD:
        return True
    return bool(instruction.defs) and len(set(instruction.uses)) <= 1 and not opcode.writes_flags


class _Order:
    def __init__(self, run: Run) -> None:
        self.run, self.code = run, list[Instruction]()
        self.predecessors = _predecessors(run.code)
        self.successors: list[list[int]] = [[] for _ in run.code]
        self.readers: dict[Register, list[int]] = defaultdict(list)
        for at, instruction in enumerate(run.code):
            for earlier in self.predecessors[at]:
                self.successors[earlier].append(at)
            for register in dict.fromkeys(instruction.uses):
                self.readers[register].append(at)
        self.unread = Counter({register: len(readers) for register, readers in self.readers.items()})
        self.waiting = [len(before) for before in self.predecessors]
        self.done = [False] * len(run.code)
        self.candidates: list[int] = []
        for at in sorted(range(len(run.code)), key=lambda at: _can_wait(run.code[at])):
            self._demand(at)

    def _demand(self, goal: int) -> None:
        path = [goal]
        while path:
            at = path[-1]
            if self.waiting[at]:
                path.append(next(earlier for earlier in self.predecessors[at] if not self.done[earlier]))
                continue
            path.pop()
            if not self.done[at]:
                self._emit(at)
            while self.candidates:
                other = heappop(self.candidates)
                if not self.done[other] and not self.waiting[other] and self._costs_no_register(other):
                    self._emit(other)

    def _costs_no_register(self, at: int) -> bool:
        instruction = self.run.code[at]
        freed = {use for use in instruction.uses if self.unread[use] == 1 and use not in self.run.live_after}
        return len(freed) >= len(instruction.defs)

    def _emit(self, at: int) -> None:
        instruction = self.run.code[at]
        self.code.append(instruction)
        self.done[at] = True
        for later in self.successors[at]:
            self.waiting[later] -= 1
            if not self.waiting[later]:
                heappush(self.candidates, later)
        for register in dict.fromkeys(instruction.uses):
            self.unread[register] -= 1
            if self.unread[register] == 1:
                heappush(self.candidates, next(reader for reader in self.readers[register] if not self.done[reader]))
