"""From placed code, once it is checked, to the machine's own instructions. Afterwards no operand is a slot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from lwcc.compiler.codegen.regalloc.interface import Allocation, Home, Machine
from lwcc.compiler.codegen.regalloc.placed import STACK, Move, PlacedRegion, Step, Swap
from lwcc.compiler.ir.machine.form import Block, If, Instruction, Item, Loop, Opcode, Register, Selected


def lower(steps: Sequence[Step], selected: Selected, machine: Machine, slot_count: int) -> Allocation:
    lowering = _Lowering(machine, has_slots=slot_count > 0)
    body = lowering.block(steps, 1)
    homes = {register: Home(unit) for register, unit in selected.arrivals.items()}
    homes.update({register: home for register, (_, home) in lowering.homes.items()})
    for opcode, defs in lowering.results:
        halves = (unit + half for unit, allowed in zip(defs, opcode.defs, strict=True) for half in range(allowed.width))
        lowering.written.update(halves, opcode.clobbers)
    written = tuple(sorted(unit for unit in lowering.written if unit >= 0))
    unit_bytes = machine.unit_bytes
    return Allocation(body, written, slot_count * unit_bytes, lowering.most_pushed * unit_bytes, homes)


def _side_by_side(low: int, high: int) -> bool:
    """Whether one home can stand for both halves of a wide register."""
    return high < 0 if low < 0 else low % 2 == 0 and high == low + 1


class _Lowering:
    def __init__(self, machine: Machine, has_slots: bool) -> None:
        self.machine, self.has_slots = machine, has_slots
        self.results: set[tuple[Opcode, tuple[int, ...]]] = set()  # of instructions
        self.written: set[int] = set()  # by moves and swaps
        self.pushed = self.most_pushed = 0
        self.homes: dict[Register, tuple[int, Home]] = {}  # each with the weight of the loop where it holds
        self.spelt: dict[Move, Sequence[Instruction]] = {}

    def offset(self, location: int) -> int:
        return ~location * self.machine.unit_bytes

    def block(self, steps: Sequence[Step], weight: int) -> Block:
        items: list[Item] = []
        for step in steps:
            if isinstance(step, Instruction):
                self.results.add(step[:2])
                is_folded = self.has_slots and min(step.defs + step.uses, default=0) < 0
                items.append(self.folded(step) if is_folded else step)
            elif isinstance(step, PlacedRegion):
                items.append(self.region(step, weight))
            else:
                items += self.instructions(step)
        return tuple(items)

    def straight(self, steps: Sequence[Step]) -> tuple[Instruction, ...]:
        return tuple(item for item in self.block(steps, 1) if isinstance(item, Instruction))

    def instructions(self, step: Move | Swap) -> Sequence[Instruction]:
        if isinstance(step, Swap):
            self.written.update(step)
            return self.machine.swap(*step)
        self.pushed += (step.to == STACK) - (step.source == STACK)
        self.most_pushed = max(self.most_pushed, self.pushed)
        if step not in self.spelt:
            self.written.update(range(step.to, step.to + step.width))
            self.spelt[step] = [each._replace(note=step.note) for each in self.move(step)]
        return self.spelt[step]

    def move(self, move: Move) -> Sequence[Instruction]:
        machine, (to, source, _, width) = self.machine, move
        if to == STACK:
            return machine.push(source)
        if source == STACK:
            return machine.pop(to)
        if to >= 0:
            return machine.move(to, source, width) if source >= 0 else machine.reload(to, self.offset(source), width)
        if source >= 0:
            return machine.spill(self.offset(to), source, width)
        copy = machine.copy_slot(self.offset(to), self.offset(source))
        assert copy is not None
        return copy

    def folded(self, step: Instruction) -> Instruction:
        result = bool(step.defs) and step.defs[0] < 0
        tied = [u for d, u in step.opcode.ties if d == 0 and result]
        use = next((u for u, location in enumerate(step.uses) if location < 0 and u not in tied), None)
        opcode = self.machine.folded(step.opcode, result, use)
        assert opcode is not None
        slots = [*step.defs[:result], *(() if use is None else (step.uses[use],))]
        uses = tuple(location for location in step.uses if location >= 0)
        return Instruction(opcode, step.defs[result:], uses, (*step.immediates, *map(self.offset, slots)), step.note)

    def region(self, region: PlacedRegion, weight: int) -> Loop | If:
        source, before = region.source, self.straight(region.before)
        if isinstance(source, If):
            then, *others = (self.block(arm, weight) for arm in region.arms)
            return replace(source, test=before, then=then, otherwise=others[0] if others else ())
        weight *= source.trips
        highs = {claim.half.register: claim.location for claim in region.claims if claim.half and claim.half.high}
        for location, half, _, at_top, _ in region.claims:
            if half and half.register in highs and not _side_by_side(location, highs[half.register]):
                continue
            if half and at_top and not half.high and weight > self.homes.get(half.register, (0,))[0]:
                self.homes[half.register] = (
                    weight,
                    Home(location) if location >= 0 else Home(self.offset(location), True),
                )
        body = self.block(region.arms[0], weight)
        return replace(source, carried=(), enter=before, body=body, repeat=self.straight(region.after))
