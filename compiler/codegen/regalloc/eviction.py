"""Spilling one block: when the registers are full, the value that is needed last leaves them.

That is Belady's rule, bent towards values that leave for nothing: constants, and those that are in the frame already.
Where the machine has memory operands, a value that would be touched only once or twice before it had to leave again
is used, or updated, in its slot.

A carried value that lives in the frame has a slot of its own. Where one merely moves to another's slot, as in a shift
register, it does so as soon as that slot is vacant, so that its own is vacant in time for whatever goes there.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from lwcc.compiler.codegen.regalloc.form import NONE, Code, Entry, Node, Op, Region, Stuck, present
from lwcc.compiler.codegen.regalloc.interface import Machine
from lwcc.compiler.codegen.regalloc.slots import Shuffle, Transfer

_NEVER = 1 << 40


class NotNested(Exception):
    """Pushes and pops cannot do the spilling."""


class Spilled(NamedTuple):
    region: Region
    cost: int
    aliases: dict[int, int]  # values that are in the slots of earlier ones


class Pass:
    def __init__(self, code: Code, limit: int, pushes: bool, regions: Mapping[Region, Spilled]) -> None:
        self.code, self.shapes, self.constants = code, code.shapes, code.constants
        self.limit, self.pushes, self.regions = limit, pushes, regions
        self.folds = not pushes and type(code.shapes.machine).folded is not Machine.folded
        self.registers: dict[int, int] = {}  # the values in registers, and when each is next needed in one
        self.stored: set[int] = set()
        self.stack: list[int] = []
        self.invariants: set[int] = set()  # stored before the region, if that turns out to be needed
        self.borrowed: set[int] = set()  # those for which it has
        self.variables: set[int] = set()
        self.evicted_unused: set[int] = set()
        self.aliases: dict[int, int] = {}
        self.cost = 0  # in cycles
        self.now = 0
        self._uses: dict[int, list[int]] = defaultdict(list)  # when each value is needed in a register, latest first
        self._needed_until: dict[int, int] = {}  # in a register or in its slot
        self._heirs: dict[int, int] = {}  # the result that takes over a dying value's register
        self._goals: dict[int, int] = {}  # a variable in the frame whose next value this is
        self._successors: dict[int, int] = {}  # the reverse, where the next value is another variable in the frame
        self._vacant: list[int] = []  # variables whose slots such a value could move to now
        self._awaited: set[int] = set()  # values that will make that move when they are next loaded
        self._wanted_at: dict[int, int] = {}  # when the next value of such a variable is computed
        self._updated: set[int] = set()  # values whose slots their heirs have taken over
        self._moved: dict[int, int] = {}  # the new slots of those that have
        self._touched: set[int] = set()
        self._last_tie: dict[int, int] = {}  # where in the output a value was last used, if a tie made a copy of it
        self._stack_moved = 0  # where in the output the last push or pop ends
        self._out: list[Node] = []
        self._early_stores: dict[int, list[Op]] = defaultdict(list)

    def enter(
        self, region: Region, arm: int, inside: Sequence[Entry], outside: Sequence[Entry], soonest: Mapping[Entry, int]
    ) -> None:
        """Start an arm with some entries in registers, and the others not. `soonest` is when each is first needed."""
        end = len(region.arms[arm])
        for entry in sorted(outside, key=lambda entry: -soonest[entry]) if region.is_loop else ():
            self._uses[entry.nexts[arm]].append(end + 1 + soonest[entry])
        for entry in inside:
            self._uses[entry.nexts[arm]].append(end)
        for entry in region.entries:
            self._needed_until[entry.nexts[arm]] = end
            if entry.changes:
                self.variables.add(entry.variables[arm])
            elif not self.pushes and entry.initial not in self.constants:
                self.invariants.add(entry.initial)
        self.stored = self.invariants | {entry.variables[arm] for entry in outside if entry.changes}
        framed = {entry.variables[arm]: entry.nexts[arm] for entry in outside if entry.changes}
        self._goals = {value: variable for variable, value in framed.items()}
        if all(isinstance(node, Op) for node in region.arms[arm]):  # an inner region would not know of the move
            self._successors = {v: value for value, v in self._goals.items() if value in framed and value != v}
        self.registers = {e.variables[arm]: _NEVER for e in inside if e.variables[arm] in region.read_by[arm]}

    def leave(self, arm: int, inside: Sequence[Entry], outside: Sequence[Entry]) -> None:
        transfers = [(e.variables[arm], e.nexts[arm]) for e in outside if e.changes and e.nexts[arm] != NONE]
        wanted = {*present(entry.nexts[arm] for entry in inside), *(value for _, value in transfers)}
        self.registers = {value: when for value, when in self.registers.items() if value in wanted}
        self._cross(present(entry.nexts[arm] for entry in inside), transfers)
        if self.stack:
            raise NotNested

    def finish(self) -> list[Node]:
        out = self._out
        return [node for index, last in enumerate(out) for node in (*self._early_stores.get(index, ()), last)]

    def run(self, body: Sequence[Node]) -> None:
        self._look_ahead(body)
        for value in self.registers:
            self.registers[value] = self._next_use(value)
        self._vacant = [variable for variable in self._successors if variable not in self._needed_until]
        for self.now, node in enumerate(body):
            if isinstance(node, Region):
                self._region(self.regions[node])
            elif node.shape.repeatable:
                self.cost -= self.shapes.cycles(node.shape)  # a constant is made when it is first needed
            else:
                self._op(node)
                if self._successors:
                    self._shift(node, len(body))
        self.now = len(body)

    def _look_ahead(self, body: Sequence[Node]) -> None:
        uses, needed_until = self._uses, self._needed_until
        for index in range(len(body) - 1, -1, -1):
            node = body[index]
            if isinstance(node, Region):
                region = self.regions[node].region
                values = present(entry.initial for entry in region.entries)
                for entry, _ in region.in_frame:
                    needed_until.setdefault(entry.initial, index)
            else:
                values = node.uses
                if self._successors:
                    self._wanted_at.update({self._goals[value]: index for value in node.defs if value in self._goals})
                if self.folds and node.shape.ties:
                    d, u = node.shape.ties[0]
                    for value in values[:2] if node.shape.trades >= 0 else (values[u],):
                        if value in node.dying:
                            self._heirs[value] = node.defs[d]
            for value in values:
                uses[value].append(index)
                needed_until.setdefault(value, index)

    def _next_use(self, value: int) -> int:
        uses = self._uses[value]
        return uses[-1] if uses else _NEVER

    def _pass_uses(self, values: Iterable[int]) -> None:
        registers = self.registers
        for value in values:
            uses = self._uses[value]
            uses.pop()
            if value in registers:
                registers[value] = uses[-1] if uses else _NEVER
                self._last_tie.pop(value, None)
        self._touched.update(values)

    def _is_live(self, value: int) -> bool:
        return self._needed_until.get(value, NONE) > self.now

    def _op(self, original: Op) -> None:
        registers, op = self.registers, original
        if not all(value in registers for value in op.uses):
            op = self._folded(op) if self.folds else op
            for value in op.uses:
                self._load(value, op.uses, op)
        self._pass_uses(original.uses)
        shape, uses = op.shape, op.uses
        dying = [value for value in dict.fromkeys(uses) if not self._is_live(value)]
        while len(registers) - len(dying) + (room := shape.room(uses, dying)) > self.limit:
            victim = self._victim(dying)
            # An operand's leaving helps only if a result can then have its register.
            if victim in uses and shape.room(uses, [*dying, victim]) > room and len(registers) > len({*uses}):
                victim = self._victim(uses)
            self._save(victim, op)
            if victim in uses:
                dying.append(victim)
            else:
                del registers[victim]
        for value in dying:
            del registers[value]
        for value in original.uses if op is not original else ():
            if not self._is_live(value):
                registers.pop(value, None)
        for _, index in shape.ties:
            if uses[index] in registers:
                self._last_tie[uses[index]] = len(self._out)
        for value in op.defs:
            if self._is_live(value):
                registers[value] = self._next_use(value)
        self._out.append(op)

    def _shift(self, op: Op, end: int) -> None:
        for value in op.uses:
            if value in self._awaited:
                self._awaited.remove(value)
                self._vacant.append(self._goals[value])
            elif value in self._successors and not self._is_live(value) and value not in self._updated:
                self._vacant.append(value)
        while self._vacant and len(self.registers) < self.limit:
            variable = self._vacant.pop()
            value = self._successors.get(variable, NONE)
            if value == NONE or value in self._moved:
                continue
            # Waiting until it is loaded anyway saves a load, unless a result needs its slot before then.
            if value not in self.registers and self._next_use(value) < self._wanted_at.get(value, end):
                self._awaited.add(value)
                continue
            slot = self.code.new_value()
            if value in self.registers:
                self._emit(Op(self.shapes.store, [], [value], writes=slot), op)
            else:
                transfers = [Transfer(slot, value, NONE)]
                self._out.append(Shuffle(self.shapes.slot_copy, [], [], transfers=transfers, joins=False))
                self.cost += self.shapes.cycles(self.shapes.load) + self.shapes.cycles(self.shapes.store)
            self._moved[value] = slot
            self._vacant.append(value)

    def _victim(self, spared: Collection[int]) -> int:
        now, stored, constants = self.now, self.stored, self.constants
        victim, farthest = NONE, -1
        for value, when in self.registers.items():
            distance = (when - now) * (4 if value in constants else 2 if value in stored else 1)
            if distance > farthest and value not in spared:
                victim, farthest = value, distance
        if victim == NONE:
            raise NotNested if self.pushes else Stuck
        return victim

    def _save(self, value: int, reason: Op | None) -> None:
        """Make sure that a value can be had again without its register."""
        if value not in self._touched:
            self.evicted_unused.add(value)
        if value in self.constants or value in self.stored:
            return
        if self.pushes:
            if not self.shapes.machine.has_pushes:
                raise NotNested
            self.stack.append(value)
            self._stack_moved = self._put(Op(self.shapes.push, [], [value]), reason, self._stack_moved)
        else:
            self._store(value, reason)

    def _store(self, value: int, reason: Op | None) -> None:
        self.stored.add(value)
        self._put(Op(self.shapes.store, [], [value], writes=self._slot(value)), reason, 0)

    def _put(self, store: Op, reason: Op | None, earliest: int) -> int:
        """Emit a store or a push, and say where. Ahead of the value's last use, it spares that use a copy."""
        index = self._last_tie.pop(store.uses[0], NONE)
        if index < earliest:
            self._emit(store, reason)
            return len(self._out)
        self._early_stores[index].append(store)
        self.cost += self.shapes.cycles(store.shape)
        return index

    def _emit(self, op: Op, reason: Op | None) -> None:
        op.source = op.source or (reason.source if reason else None)
        self._out.append(op)
        self.cost += self.shapes.cycles(op.shape)

    def _make_room(self, count: int, spared: Collection[int], reason: Op | None) -> None:
        while len(self.registers) + count > self.limit:
            victim = self._victim(spared)
            self._save(victim, reason)
            del self.registers[victim]

    def _load(self, value: int, spared: Collection[int], reason: Op | None) -> None:
        registers = self.registers
        if value in registers:
            return
        if value in self.constants:
            recipe = self.constants[value]
            for half in recipe.defs:
                registers.pop(half, None)
            self._make_room(len(recipe.defs), spared, reason)
            self._emit(Op(recipe.shape, list(recipe.defs), [], recipe.source), reason)
            registers.update({half: self._next_use(half) for half in recipe.defs if half == value or half in spared})
        elif self.pushes:
            self._pop_to(value, spared, reason)
        else:
            self._make_room(1, spared, reason)
            self._emit(Op(self.shapes.load, [value], [], reads=self._slot(value)), reason)
            registers[value] = self._next_use(value)

    def _pop_to(self, value: int, spared: Collection[int], reason: Op | None) -> None:
        while value not in self.registers:
            if len(self.registers) == self.limit:
                constant = next((v for v in self.registers if v in self.constants and v not in spared), None)
                if constant is None:
                    raise NotNested
                del self.registers[constant]
            top = self.stack.pop()
            self._emit(Op(self.shapes.pop, [top], []), reason)
            self.registers[top] = self._next_use(top)
            self._stack_moved = len(self._out)

    def _slot(self, value: int) -> int:
        if value in self.invariants:
            self.borrowed.add(value)
        return self._moved.get(value, value)

    def _cross(self, in_registers: Sequence[int], transfers: Sequence[tuple[int, int]]) -> None:
        """Get ready for an edge, with some values in registers and each other in the slot of its variable."""
        spared = set(in_registers)
        for _, value in transfers:
            if value in self.constants and value not in self.stored:
                self._moved[value] = self.code.new_value()  # other blocks may store the same constant
                self._load(value, (), None)
                self._store(value, None)
        for value in in_registers:
            self._load(value, spared, None)
        if not transfers:
            return
        self._make_room(1, spared, None)
        shapes, moves = self.shapes, []
        for variable, value in transfers:
            held = value in self.registers
            in_slot = value in self.stored and not (held and value in self.invariants)
            moves.append(Transfer(variable, self._slot(value) if in_slot else NONE, value if held else NONE))
            origin = self._moved.get(value) or self.aliases.get(value, value)
            stays = in_slot and (origin == variable or not (origin in self.variables or origin in self.invariants))
            if not stays:
                self.cost += shapes.cycles(shapes.store) + (0 if held else shapes.cycles(shapes.load))
        self._out.append(Shuffle(self.shapes.slot_copy, [], [], transfers=moves))

    def _region(self, spilled: Spilled) -> None:
        region, registers = spilled.region, self.registers
        self.cost += spilled.cost
        self.aliases.update(spilled.aliases)
        initials = present(entry.initial for entry in region.entries)
        transfers = [(slot, e.initial) for e, slot in region.in_frame if e.changes and e.initial != NONE]
        for entry, _ in region.in_frame:
            if not entry.changes and self._slot(entry.initial) not in self.stored:
                self._store(entry.initial, None)
        kept = {entry.initial for entry in region.entries if not entry.changes}
        for value in initials if self.pushes else ():
            self._load(value, initials, None)
        self._pass_uses(initials)

        # What outlives the region leaves the registers if it must, or if it is cheaper to make again than to keep.
        outliving = sorted((v for v in registers if v not in kept and self._is_live(v)), key=lambda v: -registers[v])
        leaving = [value for value in outliving if value in self.constants or registers[value] == _NEVER]
        others = [value for value in outliving if value not in leaving]
        excess = max(0, len(others) + region.pressure - self.limit)
        leaving += sorted(others, key=lambda value: value not in self.stored)[:excess]
        for value in leaving:
            self._save(value, None)
        staying = set(outliving).difference(leaving)
        wanted = {*initials, *(value for _, value in transfers), *staying}
        for value in [value for value in registers if value not in wanted]:
            del registers[value]
        self._cross([*initials, *(value for value in registers if value in staying)], transfers)
        self._out.append(region)

        finals = [value for value in present(entry.final for entry in region.entries) if self._is_live(value)]
        self.registers = {value: self._next_use(value) for value in [*(v for v in registers if v in staying), *finals]}
        for entry, slot in region.in_frame:
            if entry.changes and entry.final != NONE:
                self.stored.add(entry.final)
                self.aliases[entry.final] = slot

    def _folded(self, op: Op) -> Op:
        """The operation with operands in the frame, where that is better than loading them."""
        shape, opcode, registers = op.shape, op.shape.opcode, self.registers
        if opcode is None or len(shape.ties) > 1:
            return op
        uses = list(op.uses)
        in_frame = [value in self.stored and value not in registers and value not in self.constants for value in uses]
        if not any(in_frame):
            return op
        full = len(registers) >= self.limit
        horizon = max(registers.values()) if len(registers) >= self.limit - 1 else _NEVER

        def can_update(index: int) -> bool:
            value = uses[index]
            own = in_frame[index] and value not in self.invariants and uses.count(value) == 1
            # A result that belongs in another variable's slot is better loaded now than copied later.
            origin = self.aliases.get(value, value)
            strays = origin in self.variables and self._goals.get(op.defs[0], origin) != origin
            return own and not strays and not self._is_live(value) and self._is_live(op.defs[0])

        def trade() -> None:
            uses[:2], in_frame[:2] = uses[1::-1], in_frame[1::-1]

        update = False
        tied = shape.ties[0][1] if shape.ties else NONE
        if shape.ties and shape.ties[0][0] == 0:
            other = 1 - tied if shape.trades >= 0 else tied
            frees = [index for index in (tied, other) if uses[index] in registers and not self._is_live(uses[index])]
            updatable = [index for index in (tied, other) if can_update(index)]
            touches = self._touches(op.defs[0], horizon)
            update = bool(updatable) and touches <= (0 if frees or not full else 1)
            if (updatable if update else frees or [tied])[0] != tied:
                trade()
        folded_use = None
        for index in shape.loose:
            value = uses[index]
            single = index < len(opcode.uses) and opcode.uses[index].width == 1 and uses.count(value) == 1
            cold = in_frame[index] and self._touches(value, horizon, heirs=False) <= 1 + full
            if single and cold and self.shapes.folded(opcode, update, index):
                folded_use = index
                break
        replacement = self.shapes.folded(opcode, update, folded_use) if update or folded_use is not None else None
        if replacement is None:
            return op
        gone = (folded_use, tied if update else None)
        remaining = [value for index, value in enumerate(uses) if index not in gone]
        folded = Op(self.shapes.of(replacement), op.defs[update:], remaining, op.source)
        self.cost += replacement.cycles - opcode.cycles
        if folded_use is not None:
            folded.folded_use, folded.reads = folded_use, self._slot(uses[folded_use])
        if update:
            folded.writes = op.defs[0]
            self.stored.add(op.defs[0])
            self._updated.add(uses[tied])
            self.aliases[op.defs[0]] = self.aliases.get(uses[tied], uses[tied])
        return folded

    def _touches(self, value: int, horizon: int, heirs: bool = True) -> int:
        """How often a value's register would be used before the horizon, counting up to 3."""
        count = 0
        while count < 3 and value != NONE:
            soon = [when for when in self._uses[value][-3:] if when < horizon]
            count += len(soon)
            value = self._heirs.get(value, NONE) if heirs and soon else NONE
        return count
