"""The walk that gives every operand its unit, following the plan and mending it with moves where it fails.

The walk knows where each live chain is. Nearly always an operation's uses are in their classes and the planned units
of its results are free, and it is simply written out. Otherwise its operands are seated afresh, whatever is in their
way is sent elsewhere, and one parallel move does both. A chain that is only read keeps its own unit and lends a copy;
one that has been displaced stays so until its unit is wanted. Moves that would change nothing are left out, so a
run of instructions shares one lent copy.

At the start of a region each entry gets a unit, and every arm ends with a parallel move back to those units.
Since any unit can hold any value, all this succeeds whenever the values are few enough, whatever the plan says.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from lwcc.compiler.codegen.regalloc.form import NONE, Entry, Node, Op, Region, Stuck
from lwcc.compiler.codegen.regalloc.moves import fuse_pairs, in_sequence
from lwcc.compiler.codegen.regalloc.naming import operand_halves, tests_of
from lwcc.compiler.codegen.regalloc.placed import STACK, Claim, Move, PlacedRegion, Step
from lwcc.compiler.codegen.regalloc.plan import Plan
from lwcc.compiler.codegen.regalloc.seating import Seat, seatings
from lwcc.compiler.codegen.regalloc.shapes import Role, Shapes, units_in
from lwcc.compiler.ir.machine.form import Instruction, Loop


def place(body: Sequence[Node], plan: Plan, shapes: Shapes) -> list[Step]:
    return _Walk(plan, shapes).block(body, [])


class _Walk:
    def __init__(self, plan: Plan, shapes: Shapes) -> None:
        self.plan, self.shapes, self.machine = plan, shapes, shapes.machine
        self.last = plan.survey.last
        self.where = [NONE] * len(plan.units)
        self.holders = [NONE] * (shapes.everything.bit_length() + 1)
        self.contents = list(range(len(self.holders)))  # equal for units that are known to hold the same bits
        self.stamp = len(self.holders)
        self.position = 0
        self.weight = 1

    def block(self, body: Sequence[Node], out: list[Step], ending: Iterable[tuple[int, int]] = ()) -> list[Step]:
        """Place a block after the steps in `out`, and then move each chain of `ending` to its unit."""
        where, holders, contents, last, planned = self.where, self.holders, self.contents, self.last, self.plan.units
        for op in body:
            if isinstance(op, Region):
                self.region(op, out)
                continue
            position, shape = self.position, op.shape
            uses = [where[chain] for chain in op.uses]
            defs = [planned[chain] if where[chain] == NONE else where[chain] for chain in op.defs]
            suits = True
            for index in shape.fresh:
                unit = defs[index]
                if unit == NONE or (holders[unit] != NONE and last[holders[unit]] != position):
                    suits = False
            if not suits or not (shape.plain or self.suits(op, defs, uses)) or len(set(defs)) < len(defs):
                defs, uses = self.mend(op, out)
            for chain in op.uses:
                if last[chain] == position:
                    holders[where[chain]] = NONE
            if shape.role in (Role.COPY, Role.MOVE):
                self.move(Move(defs[0], uses[0], op.source.note if op.source else ""), out)
            else:
                self.write(op, defs, uses, out)
                for unit in units_in(shape.clobbers) if shape.clobbers else ():
                    self.forget(unit)
                for unit in defs:
                    contents[unit] = self.stamp = self.stamp + 1
            for chain, unit in zip(op.defs, defs, strict=True):
                where[chain] = unit
                holders[unit] = chain if last[chain] > position + 1 else NONE
            self.position += 2
        self.shuffle({unit: where[chain] for chain, unit in ending if chain != NONE}, out)
        return fuse_pairs(out) if self.machine.copies_pairs else out

    def suits(self, op: Op, defs: list[int], uses: list[int]) -> bool:
        shape = op.shape
        for units, narrow, pairs in (
            (uses, shape.narrow_uses, shape.use_pairs),
            (defs, shape.narrow_defs, shape.def_pairs),
        ):
            for index, mask in narrow:
                if not mask >> units[index] & 1:
                    return False
            for low, high in pairs:
                if units[high] != units[low] + 1:
                    return False
        if shape.early and any(defs[index] in uses for index in shape.fresh):
            return False
        return not shape.clobbers or not any(self.outlives(self.holders[u], op) for u in units_in(shape.clobbers))

    def outlives(self, chain: int, op: Op) -> bool:
        return chain != NONE and self.last[chain] > self.position and chain not in op.defs

    def write(self, op: Op, defs: list[int], uses: list[int], out: list[Step]) -> None:
        role, source = op.shape.role, op.source
        note = source.note if source else ""
        if role is Role.MACHINE:
            assert source
            opcode = source.opcode
            if op.shape.opcode is not opcode:
                defs, uses = _unfolded(op, source, defs, uses)
            defs, uses = defs[: len(opcode.defs)], uses[: len(opcode.uses)]
            out.append(Instruction(opcode, tuple(defs), tuple(uses), source.immediates, note))
        elif role is not Role.SILENT:
            to = defs[0] if defs else STACK if role is Role.PUSH else ~op.writes
            out.append(Move(to, uses[0] if uses else STACK if role is Role.POP else ~op.reads, note))

    def mend(self, op: Op, out: list[Step]) -> tuple[list[int], list[int]]:
        """Make the moves that the operation needs, and return the units of its defs and uses."""
        shape, where, holders = op.shape, self.where, self.holders
        count = len(op.uses)
        chains = op.uses + [op.defs[index] for index in shape.fresh]
        masks = shape.uses + [shape.defs[index] for index in shape.fresh]
        highs = dict(shape.use_pairs)
        for low, high in shape.def_pairs:
            if low in shape.fresh:
                highs[count + shape.fresh.index(low)] = count + shape.fresh.index(high)

        def cost(seat: int, unit: int) -> float:
            own = self.seat_cost(op, chains[seat], unit, seat < count)
            return own + cost(highs[seat], unit + 1) if seat in highs else own

        def may_share(a: int, b: int) -> bool:
            use, other = sorted((a, b))
            if other < count:
                return chains[use] == chains[other]
            return use in shape.loose and not shape.early

        def favourite(seat: int) -> int:
            chain = chains[seat]
            unit = where[chain] if seat < count else self.plan.units[chain]
            if seat in highs and favourite(highs[seat]) != unit + 1:
                return NONE
            return unit if seat < count or unit == NONE or holders[unit] == NONE else NONE

        seats = [Seat(mask, partial(cost, seat), favourite(seat), highs.get(seat)) for seat, mask in enumerate(masks)]
        last, position = self.last, self.position
        survivors = [chain for chain in holders if chain != NONE and last[chain] > position and chain not in op.defs]
        for units in seatings(seats, may_share):
            uses = units[:count]
            defs = [NONE] * len(op.defs)
            for index, unit in [*zip(shape.fresh, units[count:], strict=True), *((d, uses[u]) for d, u in shape.ties)]:
                defs[index] = unit
            homes = self.rehouse(survivors, dict(zip(uses, op.uses, strict=True)), {*defs, *units_in(shape.clobbers)})
            if homes is not None:
                break
        else:
            raise Stuck
        sources = {unit: where[chain] for chain, unit in [*zip(op.uses, uses, strict=True), *homes.items()]}
        self.shuffle(sources, out, op.source.note if op.source else "")
        self.occupy({**dict(zip(op.uses, uses, strict=True)), **{op.uses[u]: uses[u] for _, u in shape.ties}, **homes})
        return defs, uses

    def seat_cost(self, op: Op, chain: int, unit: int, is_use: bool) -> float:
        """Roughly how many moves it takes, now or later, to have an operand in a unit."""
        plan, position = self.plan, self.position
        if is_use and self.where[chain] == unit:
            return -1
        cost = plan.price(unit) / self.weight
        if is_use and self.contents[unit] != self.contents[self.where[chain]]:
            cost += 1
        holder = self.holders[unit]
        if self.outlives(holder, op) or (holder in op.uses and (is_use or holder in op.defs or op.shape.early)):
            demands = plan.survey.demanded_at.get(holder, [])
            upcoming = bisect_left(demands, position)
            cost += 1 + (1 + 1 / (1 + demands[upcoming] - position) if upcoming < len(demands) else 0)
            if holder in op.uses or plan.unit_at(holder, position + 1) == unit:
                cost += 0.5
        if unit != plan.unit_at(chain, position):
            until = plan.next_booking(unit, position + 1)
            cost += 1.25 + (0 if until > self.last[chain] else 0.2 + 0.2 / (until - position))
        return cost

    def rehouse(self, survivors: list[int], read: Mapping[int, int], written: set[int]) -> dict[int, int] | None:
        """A unit for each survivor, given which chains are read where and which units are written."""
        homes = {}
        for chain in survivors:
            unit = self.where[chain]
            if unit not in written and read.get(unit, chain) == chain:
                homes[chain] = unit
        lent = {chain: unit for unit, chain in read.items() if unit not in written and chain in survivors}
        # If there is no room for both, a chain that lends a copy gives up its own unit.
        for kept in lent | homes, homes | lent:
            taken = {*written, *read, *kept.values()}
            if len(self.machine.units) - len(taken) >= len(survivors) - len(kept):
                movers = [chain for chain in survivors if chain not in kept]
                for squatter in self.squatters(movers, taken, {*written, *read}):
                    taken.remove(kept.pop(squatter))
                    movers.append(squatter)
                return kept | self.lodge(movers, taken)
        return None

    def squatters(self, movers: Sequence[int], taken: set[int], operands: set[int]) -> list[int]:
        """The chains that are in the movers' planned units, and could go to their own. Left there, disorder spreads."""
        found: list[int] = []
        for mover in movers:
            line: list[int] = []
            unit = self.plan.unit_at(mover, self.position + 1)
            while unit in taken and unit not in operands and self.holders[unit] not in line + found:
                line.append(self.holders[unit])
                unit = self.plan.unit_at(line[-1], self.position + 1)
            if unit != NONE and unit not in taken:
                found += line
        return found

    def lodge(self, chains: Sequence[int], taken: set[int]) -> dict[int, int]:
        """Units for chains that need none in particular: the planned ones, or else those free for longest."""
        plan, position, homes = self.plan, self.position, {}
        for chain in chains:
            unit = plan.unit_at(chain, position + 1)
            if unit != NONE and unit not in taken:
                homes[chain] = unit
                taken.add(unit)
        for chain in chains:
            if chain not in homes:
                free = [unit for unit in self.machine.units if unit not in taken]
                if not free:
                    raise Stuck
                here = self.where[chain]
                mate = self.holders[here ^ 1] if self.machine.copies_pairs and here != NONE else NONE
                if mate in chains and mate not in homes:
                    free = [unit for unit in free if unit ^ 1 in free and not (unit ^ here) & 1] or free
                unit = min(free, key=lambda unit: (plan.price(unit), -plan.next_booking(unit, position + 1)))
                homes[chain] = unit
                taken.add(unit)
                if mate in chains and mate not in homes and unit ^ 1 in self.machine.units and unit ^ 1 not in taken:
                    homes[mate] = unit ^ 1
                    taken.add(unit ^ 1)
        return homes

    def occupy(self, homes: Mapping[int, int]) -> None:
        """From now on these chains, and no others, are in these units."""
        self.holders[:] = [NONE] * len(self.holders)
        for chain, unit in homes.items():
            self.where[chain], self.holders[unit] = unit, chain

    def forget(self, unit: int) -> None:
        self.contents[unit] = self.stamp = self.stamp + 1

    def move(self, move: Move, out: list[Step]) -> None:
        if self.contents[move.to] != self.contents[move.source]:
            self.contents[move.to] = self.contents[move.source]
            self.plan.use(move.to)
            out.append(move)

    def shuffle(self, sources: Mapping[int, int], out: list[Step], note: str = "") -> None:
        """A parallel move, after which only the units that it names matter."""
        contents, plan = self.contents, self.plan
        moving = {to: source for to, source in sources.items() if contents[to] != contents[source]}
        if not moving:
            return
        spare = [unit for unit in self.machine.units if unit not in sources and plan.price(unit) < self.weight]
        free_of_charge = [unit for unit in spare if not plan.price(unit)]
        for step in in_sequence(moving, free_of_charge or spare, self.machine.copies_pairs):
            if isinstance(step, Move):
                self.move(Move(step.to, step.source, note), out)
            else:
                contents[step.first], contents[step.second] = contents[step.second], contents[step.first]
                out.append(step)

    def region(self, region: Region, out: list[Step]) -> None:
        entries, source = region.entries, region.source
        units = self.head_units(region)
        self.shuffle({u: self.where[e.initial] for e, u in zip(entries, units, strict=True) if e.initial != NONE}, out)
        unit_of = {entry: ~slot for entry, slot in region.in_frame} | dict(zip(entries, units, strict=True))
        before = self.tests(source.enter if isinstance(source, Loop) else source.test, region, unit_of)
        after = self.tests(source.repeat if isinstance(source, Loop) else (), region, unit_of)
        claims = [Claim(unit_of[e], e.half, e.changes, e.live_at_top, e.final != NONE) for e in entries]
        claims += [Claim(~slot, e.half, e.changes, e.live_at_top, e.final != NONE) for e, slot in region.in_frame]
        placed = PlacedRegion(source, before, [], after, claims)
        out.append(placed)
        self.weight *= region.trips
        for index, arm in enumerate(region.arms):
            steps: list[Step] = []
            self.arrive([entry.variables[index] for entry in entries], units, steps, settle=index > 0)
            placed.arms.append(self.block(arm, steps, [(entry.nexts[index], unit_of[entry]) for entry in entries]))
            self.position += 2
        self.weight //= region.trips
        self.arrive([entry.final for entry in entries], units, out, settle=True)

    def arrive(self, chains: Sequence[int], units: Sequence[int], out: list[Step], settle: bool) -> None:
        """Cross an edge, after which the chains are in the units. With `settle`, they go on to their planned ones."""
        for unit in self.machine.units:
            self.forget(unit)
        homes = {
            c: unit for c, unit in zip(chains, units, strict=True) if c != NONE and self.last[c] > self.position + 1
        }
        self.occupy(homes)
        if settle:
            homes = self.lodge(list(homes), set())
            self.shuffle({unit: self.where[chain] for chain, unit in homes.items()}, out)
            self.occupy(homes)
        self.position += 2

    def head_units(self, region: Region) -> list[int]:
        """The unit of each entry at the region's edges."""
        plan = self.plan
        planned = {plan.units[entry.variables[0]] for entry in region.entries}
        tested = [entry for entry in region.entries if entry.allowed]
        highs = {}
        for test in tests_of(region.source):
            shape = self.shapes.of(test.opcode)
            for registers, pairs in (test.defs, shape.def_pairs), (test.uses, shape.use_pairs):
                halves = operand_halves(registers, pairs)
                for low, high in pairs:
                    highs[region.tested[halves[low]]] = tested.index(region.tested[halves[high]])

        def cost(unit: int) -> tuple[int, ...]:
            return unit in planned, plan.price(unit)

        seats = [Seat(entry.allowed, cost, plan.units[entry.variables[0]], highs.get(entry)) for entry in tested]
        units = next(seatings(seats, lambda a, b: False), None)
        if units is None:
            raise ValueError("the tests of a loop or a branch need more registers of a class than it has")
        homes = {entry.variables[0]: unit for entry, unit in zip(tested, units, strict=True)}
        homes.update(self.lodge([entry.variables[0] for entry in region.entries if not entry.allowed], set(units)))
        return [homes[entry.variables[0]] for entry in region.entries]

    def tests(self, tests: Sequence[Instruction], region: Region, unit_of: Mapping[Entry, int]) -> list[Step]:
        steps: list[Step] = []
        for test in tests:
            shape = self.shapes.of(test.opcode)
            defs = [unit_of[region.tested[half]] for half in operand_halves(test.defs, shape.def_pairs)]
            uses = [unit_of[region.tested[half]] for half in operand_halves(test.uses, shape.use_pairs)]
            for d, u in [(index, index) for index in range(len(defs))] if test.opcode.is_copy else shape.ties:
                if defs[d] != uses[u]:
                    steps.append(Move(defs[d], uses[u]))
                    uses[u] = defs[d]
            if not (test.opcode.is_copy or test.opcode.is_undefined):
                steps.append(test._replace(defs=tuple(defs[: len(test.defs)]), uses=tuple(uses[: len(test.uses)])))
        return steps


def _unfolded(op: Op, source: Instruction, defs: list[int], uses: list[int]) -> tuple[list[int], list[int]]:
    """The operands of a folded instruction, with its slots back in the places that they have in its source."""
    slots = {} if op.folded_use == NONE else {op.folded_use: ~op.reads}
    if op.writes != NONE:
        defs = [~op.writes, *defs]
        slots.update({u: ~op.writes for d, u in source.opcode.ties if d == 0})
    uses = list(uses)
    for index in sorted(slots):
        uses.insert(index, slots[index])
    return defs, uses
