"""Each opcode's demands on one machine's registers, as bit masks over its units.

A register of width 2 is allocated as two values, which only the instructions that name it need side by side. The
high halves follow all the opcode's own operands, so the first operands of a shape are those of its opcode.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import Enum, auto

from lwcc.compiler.codegen.regalloc.interface import Machine, Preference
from lwcc.compiler.ir.machine.form import Opcode, RegisterClass

Pairs = tuple[tuple[int, int], ...]

_TYPICAL = 4  # an offset in the frame


def mask_of(units: Iterable[int]) -> int:
    return sum(1 << unit for unit in frozenset(units))


def units_in(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


def is_pin(mask: int) -> bool:
    return not mask & mask - 1


class Role(Enum):
    MACHINE = auto()
    SILENT = auto()  # arrivals, departures and undefined values
    COPY = auto()
    MOVE = auto()  # a copy whose source dies: a place where a value may change its register
    LOAD = auto()
    STORE = auto()
    SLOT_COPY = auto()
    PUSH = auto()
    POP = auto()


class Shape:
    def __init__(
        self,
        role: Role,
        everything: int,
        defs: Sequence[int] = (),
        uses: Sequence[int] = (),
        def_pairs: Pairs = (),
        use_pairs: Pairs = (),
        ties: Pairs = (),
        opcode: Opcode | None = None,
        preference: Preference | None = None,
    ) -> None:
        self.role, self.opcode, self.preference = role, opcode, preference
        self.def_pairs, self.use_pairs, self.ties = def_pairs, use_pairs, ties
        self.early = bool(opcode and opcode.early)
        self.clobbers = mask_of(opcode.clobbers) & everything if opcode else 0
        # An operand shares a clobbered unit only if it must, as a call's arguments do.
        self.defs = [mask & ~self.clobbers or mask for mask in defs]
        self.uses = [mask & ~self.clobbers or mask for mask in uses]
        for d, u in ties:
            self.defs[d] = self.uses[u] = self.defs[d] & self.uses[u] or defs[d] & uses[u]
        for masks, pairs in (self.defs, def_pairs), (self.uses, use_pairs):
            for low, high in pairs:
                masks[low] &= masks[high] >> 1
                masks[high] = masks[low] << 1
        if not all(self.defs + self.uses):
            raise ValueError(f"an operand of `{opcode.syntax if opcode else role}` has no allocatable register")
        tied_uses = [u for _, u in ties]
        self.fresh = [d for d in range(len(defs)) if all(d != tied for tied, _ in ties)]
        self.loose = [u for u in range(len(uses)) if u not in tied_uses]
        self.narrow_defs = [(d, mask) for d, mask in enumerate(self.defs) if mask != everything]
        self.narrow_uses = [(u, mask) for u, mask in enumerate(self.uses) if mask != everything]
        self.plain = not (self.narrow_defs or self.narrow_uses or self.clobbers or self.early)
        self.repeatable = role is Role.LOAD or bool(opcode and opcode.is_constant)
        # The use, 0 or 1, that is tied and may trade places with the other; or -1.
        self.trades = -1
        if opcode and opcode.commutes and (0 in tied_uses) != (1 in tied_uses) and not use_pairs:
            self.trades = int(1 in tied_uses)
        self._reuses = not (self.early or def_pairs) and all(
            (self.defs[d] & self.uses[u]).bit_count() >= len(self.fresh) for d in self.fresh for u in self.loose
        )
        self._simple = self.plain and len(defs) <= 1
        self.is_call = bool(opcode and opcode.clobbers and defs and not ties) and all(
            map(is_pin, self.defs + self.uses)
        )

    def room(self, uses: Sequence[int], dying: Collection[int]) -> int:
        """How many units the instruction needs, besides those of the values that outlive it."""
        count = len(dying)
        if self._simple:
            if self.ties:
                tied = self.ties[0][1]
                return count + (uses[tied] not in dying and (tied != self.trades or uses[1 - tied] not in dying))
            return count or len(self.defs)
        if self.is_call:
            written = self.clobbers | sum(self.defs)
            kept = {
                value for value, pin in zip(uses, self.uses, strict=True) if value not in dying and not pin & written
            }
            return (written | sum(self.uses)).bit_count() - len(kept)
        taken: list[int] = []
        for _, u in self.ties:
            value = uses[1 - u] if u == self.trades and uses[u] not in dying else uses[u]
            if value in dying and value not in taken and not (self.early and uses.count(value) > 1):
                taken.append(value)
            else:
                count += 1
        spare = len(dying) - len(taken)
        fresh = len(self.fresh)
        if self.clobbers:
            inside = len({uses[u] for u in self.loose if self.uses[u] & self.clobbers and uses[u] in dying} - {*taken})
            fresh -= sum(1 for d in self.fresh if self.defs[d] & self.clobbers)
            count += self.clobbers.bit_count() - inside
            spare -= inside
        return count + (max(0, fresh - spare) if self._reuses else fresh)


class Shapes:
    """The shapes of one machine."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.everything = every = mask_of(machine.units)
        self._known: dict[Opcode, Shape] = {}
        self._folded: dict[tuple[Opcode, bool, int | None], Opcode | None] = {}
        self._cycles: dict[Role, int] = {}
        self.copy = Shape(Role.COPY, every, [every], [every])
        self.move = Shape(Role.MOVE, every, [every], [every])
        self.undefined = Shape(Role.SILENT, every, defs=[every])
        self.load = Shape(Role.LOAD, every, defs=[every])
        self.store = Shape(Role.STORE, every, uses=[every])
        self.slot_copy = Shape(Role.SLOT_COPY, every)
        self.push = Shape(Role.PUSH, every, uses=[every])
        self.pop = Shape(Role.POP, every, defs=[every])

    def of(self, opcode: Opcode) -> Shape:
        shape = self._known.get(opcode)
        if shape is None:
            (defs, def_pairs), (uses, use_pairs) = self._halves(opcode.defs), self._halves(opcode.uses)
            high_defs, high_uses = dict(def_pairs), dict(use_pairs)
            ties = opcode.ties + tuple((high_defs[d], high_uses[u]) for d, u in opcode.ties if d in high_defs)
            preference = self.machine.preference(opcode)
            shape = Shape(Role.MACHINE, self.everything, defs, uses, def_pairs, use_pairs, ties, opcode, preference)
            self._known[opcode] = shape
        return shape

    def cycles(self, shape: Shape) -> int:
        """Of a machine's instruction, or of moving a value to or from memory."""
        if shape.opcode:
            return shape.opcode.cycles
        if shape.role not in self._cycles:
            machine, unit = self.machine, self.machine.units[0]
            if shape.role in (Role.PUSH, Role.POP):
                code = machine.push(unit) if shape.role is Role.PUSH else machine.pop(unit)
            else:
                code = (
                    machine.spill(_TYPICAL, unit, 1) if shape.role is Role.STORE else machine.reload(unit, _TYPICAL, 1)
                )
            self._cycles[shape.role] = sum(instruction.opcode.cycles for instruction in code)
        return self._cycles[shape.role]

    def folded(self, opcode: Opcode, result: bool, use: int | None) -> Opcode | None:
        key = opcode, result, use
        if key not in self._folded:
            self._folded[key] = self.machine.folded(*key)
        return self._folded[key]

    def _halves(self, classes: Sequence[RegisterClass]) -> tuple[list[int], Pairs]:
        masks = [mask_of(allowed.units) & self.everything for allowed in classes]
        pairs = []
        for index, allowed in enumerate(classes):
            if allowed.width == 2:
                pairs.append((index, len(masks)))
                masks.append(masks[index] << 1 & self.everything)
        return masks, tuple(pairs)
