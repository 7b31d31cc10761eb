"""The checker, which follows every allocation and shares no reasoning with it.

It runs the selected code and the placed code side by side on tokens in place of numbers. Each result is a new token,
and each operand's location must hold the token that its virtual register holds. Copies and constants may come and
go; all other instructions must match in order.

A loop is proved by induction from the allocator's claims of what is where at its edges. The claims must hold on
entry. Then everything that the loop writes is forgotten, the claims are assumed, and they must hold again after one
trip. A branch's claims must hold at the end of each way through it.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence

from lwcc.compiler.codegen.regalloc.placed import STACK, Claim, Move, PlacedRegion, Step, Swap
from lwcc.compiler.ir.machine.form import Block, If, Instruction, Item, Loop, Register, RegisterClass, Selected, lines

Token = Hashable


class AllocationError(AssertionError):
    """The allocator has a bug."""


def check(selected: Selected, steps: Sequence[Step]) -> None:
    checker = _Checker(selected.classes)
    for register, unit in selected.arrivals.items():
        for offset, key in enumerate(checker.keys(register)):
            checker.virtual[key] = checker.physical[unit + offset] = object()
    checker.block(selected.body, steps)
    for register, unit in selected.departures.items():
        if not checker.holds(unit, register, selected.classes[register].width):
            raise AllocationError(f"register {register} does not leave in unit {unit}")
    if checker.stack:
        raise AllocationError("something is left on the stack")


def _stored(steps: Iterable[Step]) -> Iterator[int]:
    """The locations that moves and instructions name as their results."""
    for step in steps:
        if isinstance(step, Move):
            yield step.to
        elif isinstance(step, Instruction):
            yield from step.defs
        elif isinstance(step, PlacedRegion):
            for arm in (step.before, *step.arms, step.after):
                yield from _stored(arm)


class _Checker:
    def __init__(self, classes: Sequence[RegisterClass]) -> None:
        self.classes = classes
        self.virtual: dict[int, Token] = {}  # by register, complemented for a high half; junk has no token
        self.physical: dict[int, Token] = {}
        self.stack: list[Token] = []

    def keys(self, register: Register) -> tuple[int, ...]:
        return (register, ~register)[: self.classes[register].width]

    def holds(self, location: int, register: Register, width: int) -> bool:
        token = self.virtual.get(register)
        if token is not None and self.physical.get(location) != token:
            return False
        return width == 1 or self.holds(location + 1, ~register, 1)

    def block(self, block: Block, steps: Iterable[Step]) -> None:
        items, physical = self.significant(block), self.physical
        for step in steps:
            if isinstance(step, Instruction):
                if step.opcode.is_constant:
                    self.constant(step)
                else:
                    self.instruction(next(items, None), step)
            elif isinstance(step, Move):
                self.move(step)
            elif isinstance(step, Swap):
                physical[step.first], physical[step.second] = physical.get(step.second), physical.get(step.first)
            elif next(items, None) is not step.source:
                raise AllocationError("a loop or a branch is out of place")
            elif isinstance(step.source, Loop):
                self.loop(step.source, step)
            else:
                self.branch(step.source, step)
        if next(items, None) is not None:
            raise AllocationError("an instruction is missing")

    def significant(self, block: Block) -> Iterator[Item]:
        """Run copies, constants and undefined values, and yield the rest."""
        for item in block:
            if not isinstance(item, Instruction):
                yield item
            elif item.opcode.is_copy:
                self.assign([(item.defs[0], item.uses[0])])
            elif item.opcode.is_constant or item.opcode.is_undefined:
                for offset, key in enumerate(self.keys(item.defs[0])):
                    self.virtual[key] = (item.opcode, item.immediates, offset) if item.opcode.is_constant else None
            else:
                yield item

    def assign(self, copies: Sequence[tuple[Register, Register]]) -> None:
        tokens = [(to, self.virtual.get(source), self.virtual.get(~source)) for to, source in copies]
        for to, low, high in tokens:
            self.virtual[to], self.virtual[~to] = low, high

    def move(self, move: Move) -> None:
        if move.width == 2 and (move.to | move.source) & 1:
            raise AllocationError(f"{move} is not aligned")
        for offset in range(move.width):
            if move.source == STACK and not self.stack:
                raise AllocationError("a pop has no push")
            token = self.stack.pop() if move.source == STACK else self.physical.get(move.source + offset)
            if move.to == STACK:
                self.stack.append(token)
            else:
                self.physical[move.to + offset] = token

    def constant(self, step: Instruction) -> None:
        allowed = step.opcode.defs[0]
        if step.defs[0] not in allowed.units:
            raise AllocationError(f"`{step.opcode.syntax}` cannot write unit {step.defs[0]}")
        for unit in step.opcode.clobbers:
            self.physical[unit] = None
        for offset in range(allowed.width):
            self.physical[step.defs[0] + offset] = step.opcode, step.immediates, offset

    def instruction(self, item: Item | None, step: Instruction) -> None:
        opcode, virtual, physical = step.opcode, self.virtual, self.physical
        if not isinstance(item, Instruction) or item.opcode is not opcode or item.immediates != step.immediates:
            raise AllocationError(f"`{opcode.syntax}` is out of place")
        if not self.reads(step, item.uses) and not (
            opcode.commutes and self.reads(step, (item.uses[1], item.uses[0], *item.uses[2:]))
        ):
            raise AllocationError(f"`{opcode.syntax}` does not find {item.uses} in {step.uses}")
        for d, u in opcode.ties:
            if step.defs[d] != step.uses[u]:
                raise AllocationError(f"`{opcode.syntax}` has a broken tie")
        if opcode.early:
            self.check_early(step)
        for unit in opcode.clobbers:
            physical[unit] = None
        for register, location, allowed in zip(item.defs, step.defs, opcode.defs, strict=True):
            if location >= 0 and location not in allowed.units:
                raise AllocationError(f"`{opcode.syntax}` cannot write unit {location}")
            virtual[register] = physical[location] = object()
            if allowed.width == 2:
                virtual[~register] = physical[location + 1] = object()

    def reads(self, step: Instruction, registers: Sequence[Register]) -> bool:
        for register, location, allowed in zip(registers, step.uses, step.opcode.uses, strict=True):
            if not self.holds(location, register, allowed.width) or (location >= 0 and location not in allowed.units):
                return False
        return True

    def check_early(self, step: Instruction) -> None:
        opcode = step.opcode
        read = {unit + k for unit, allowed in zip(step.uses, opcode.uses, strict=True) for k in range(allowed.width)}
        for index, (unit, allowed) in enumerate(zip(step.defs, opcode.defs, strict=True)):
            if all(index != d for d, _ in opcode.ties) and not read.isdisjoint(range(unit, unit + allowed.width)):
                raise AllocationError(f"`{opcode.syntax}` writes unit {unit} before it has read it")

    def loop(self, loop: Loop, region: PlacedRegion) -> None:
        edges = _Edges(self, region, [carry.variable for carry in loop.carried])
        at_top = [claim for claim in region.claims if claim.at_top]
        at_end = [claim for claim in region.claims if claim.at_end]
        self.assign([(carry.variable, carry.initial) for carry in loop.carried])
        self.block(loop.enter, region.before)
        edges.verify(at_top + at_end if loop.enter else at_top)
        edges.assume(at_top)
        self.block(loop.body, region.arms[0])
        self.assign([(carry.variable, carry.next) for carry in loop.carried])
        self.block(loop.repeat, region.after)
        edges.verify(at_top + at_end)
        edges.assume(at_end)
        self.assign([(carry.final, carry.variable) for carry in loop.carried])

    def branch(self, branch: If, region: PlacedRegion) -> None:
        edges = _Edges(self, region, [])
        at_end = [claim for claim in region.claims if claim.at_end]
        self.block(branch.test, region.before)
        virtual, physical = dict(self.virtual), dict(self.physical)
        for block, steps in zip((branch.then, branch.otherwise), (*region.arms, ()), strict=False):
            for state, saved in (self.virtual, virtual), (self.physical, physical):
                state.clear()
                state.update(saved)
            self.block(block, steps)
            edges.verify(at_end)
        edges.assume(at_end)


class _Edges:
    """What may be relied on at the edges of one region."""

    def __init__(self, checker: _Checker, region: PlacedRegion, variables: list[Register]) -> None:
        self.checker = checker
        self.on_entry, self.stack = dict(checker.physical), list(checker.stack)
        overwritten = set(_stored([region]))
        self.kept_slots = {at: token for at, token in self.on_entry.items() if at < 0 and at not in overwritten}
        defs = (register for line in lines([region.source]) if isinstance(line, Instruction) for register in line.defs)
        self.changed = {*variables, *defs}

    def expected(self, claim: Claim) -> Token:
        if not claim.changes or claim.half is None:
            return self.on_entry.get(claim.location)
        return self.checker.virtual.get(~claim.half.register if claim.half.high else claim.half.register)

    def verify(self, claims: Iterable[Claim]) -> None:
        for claim in claims:
            if self.expected(claim) not in (None, self.checker.physical.get(claim.location)):
                raise AllocationError(f"{claim} fails at an edge")
        if self.checker.stack != self.stack:
            raise AllocationError("the stack differs between edges")

    def assume(self, claims: Iterable[Claim]) -> None:
        virtual, physical = self.checker.virtual, self.checker.physical
        for register in self.changed:
            virtual[register], virtual[~register] = object(), object()
        physical.clear()
        physical.update(self.kept_slots)
        physical.update({claim.location: self.expected(claim) for claim in claims})
