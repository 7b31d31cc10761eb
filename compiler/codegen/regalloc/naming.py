"""From selected instructions to the working form. Afterwards there are no copies, and no register is written twice.

A register that a region writes, and that matters outside it, becomes one more carried value. The tests of a region
(`enter`, `repeat` and `test`) run at its edges, where no move can go, so each register that they touch is an entry
too, and is worked on in place.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from lwcc.compiler.codegen.regalloc.form import NONE, Code, Entry, Half, Node, Op, Region, present
from lwcc.compiler.codegen.regalloc.shapes import Role, Shape, Shapes, units_in
from lwcc.compiler.ir.machine.form import Block, If, Instruction, Loop, Register, Selected, lines


def name_values(selected: Selected, shapes: Shapes) -> Code:
    namer = _Namer(selected, shapes)
    code = namer.code
    namer.find_escapes(selected.body, set(selected.departures))
    arriving, pins = namer.pinned(selected.arrivals)
    code.body.append(Op(Shape(Role.SILENT, shapes.everything, defs=pins), [namer.define(h) for h in arriving], []))
    code.body += namer.block(selected.body)
    departing, pins = namer.pinned(selected.departures)
    uses = namer.defined([namer.read(half) for half in departing], code.body)
    namer.used.update(uses)
    code.body.append(Op(Shape(Role.SILENT, shapes.everything, uses=pins), [], uses))
    _close(code.body, namer.needed_values(), code)
    return code


def tests_of(region: Loop | If) -> tuple[Instruction, ...]:
    return region.enter + region.repeat if isinstance(region, Loop) else region.test


def operand_halves(registers: tuple[Register, ...], pairs: Iterable[tuple[int, int]]) -> list[Half]:
    """An instruction's defs or uses, in the order of its shape."""
    return [*map(Half, registers), *(Half(registers[low], True) for low, _ in pairs)]


def _arms(region: Loop | If) -> list[Block]:
    if isinstance(region, Loop):
        return [region.body]
    return [region.then, region.otherwise] if region.otherwise else [region.then]


def _written(block: Block) -> set[Register]:
    return {register for line in lines(block) if isinstance(line, Instruction) for register in line.defs}


class _Namer:
    def __init__(self, selected: Selected, shapes: Shapes) -> None:
        self.classes = selected.classes
        self.code = Code(shapes)
        # Each register's present value, for its low half and its high half.
        self.current: tuple[list[int], list[int]] = [NONE] * len(self.classes), [NONE] * len(self.classes)
        self.used: set[int] = set()
        self.needs: dict[int, list[int]] = defaultdict(list)  # the values that flow into a variable or a final
        self.writes: dict[int, tuple[set[Register], set[Register]]] = {}  # by region: all, and those read after it

    def find_escapes(self, block: Block, read_later: set[Register]) -> None:
        for item in reversed(block):
            if isinstance(item, Instruction):
                read_later.update(item.uses)
                continue
            written = _written(sum(_arms(item), ()))
            read_later.update(register for test in tests_of(item) for register in test.uses)
            self.writes[id(item)] = written, written & read_later
            if isinstance(item, Loop):
                read_later.update(register for carry in item.carried for register in (carry.initial, carry.next))
            for arm in reversed(_arms(item)):
                self.find_escapes(arm, read_later)

    def halves(self, register: Register) -> list[Half]:
        return [Half(register, bool(high)) for high in range(self.classes[register].width)]

    def pinned(self, units: Mapping[Register, int]) -> tuple[list[Half], list[int]]:
        halves = [half for register in units for half in self.halves(register)]
        return halves, [1 << units[half.register] + half.high & self.code.shapes.everything for half in halves]

    def read(self, half: Half) -> int:
        return self.current[half.high][half.register]

    def bind(self, half: Half, value: int) -> None:
        self.current[half.high][half.register] = value

    def define(self, half: Half) -> int:
        value = self.code.new_value()
        self.bind(half, value)
        self.code.registers[value] = ~half.register if half.high else half.register
        return value

    def defined(self, values: list[int], body: list[Node]) -> list[int]:
        """Give each undefined operand a value of its own, so that junk is never kept or copied."""
        for index, value in enumerate(values):
            if value == NONE:
                values[index] = self.code.new_value()
                body.append(Op(self.code.shapes.undefined, [values[index]], []))
        return values

    def block(self, block: Block) -> list[Node]:
        body: list[Node] = []
        code, (low, high) = self.code, self.current
        for item in block:
            if not isinstance(item, Instruction):
                body.append(self.region(item))
                continue
            opcode = item.opcode
            if opcode.is_copy:
                low[item.defs[0]], high[item.defs[0]] = low[item.uses[0]], high[item.uses[0]]
                continue
            if opcode.is_undefined:
                low[item.defs[0]] = high[item.defs[0]] = NONE
                continue
            shape = code.shapes.of(opcode)
            uses = [low[register] for register in item.uses]
            for index, _ in shape.use_pairs:
                uses.append(high[item.uses[index]])
            if NONE in uses:
                self.defined(uses, body)
            self.used.update(uses)
            defs = []
            for register in item.defs:
                low[register] = value = code.value_count
                code.registers[value] = register
                code.value_count += 1
                defs.append(value)
            for index, _ in shape.def_pairs:
                defs.append(self.define(Half(item.defs[index], True)))
            body.append(Op(shape, defs, uses, item))
            if opcode.is_constant:
                code.constants.update(dict.fromkeys(defs, Op(shape, defs, [], item)))
        return body

    def region(self, source: Loop | If) -> Region:
        region = Region(source, [], [], self.code.value_count, {})
        written, escaping = self.writes[id(source)]
        carried = source.carried if isinstance(source, Loop) else ()
        stepped = {register for test in tests_of(source) for register in test.defs}
        changing = {r for r in written | stepped if r in escaping or self.current[0][r] != NONE}
        changing -= {carry.variable for carry in carried}
        flows = [*carried, *((register,) * 4 for register in sorted(changing))]
        routes = [route for flow in flows for route in zip(*map(self.halves, flow), strict=True)]
        initials = [self.read(initial) for _, initial, _, _ in routes]
        arms = _arms(source)
        for (variable, *_), initial in zip(routes, initials, strict=True):
            region.entries.append(Entry(initial, [self.define(variable)] * len(arms), [], NONE, variable, changes=True))
        entries = list(region.entries)
        self.enter_tests(region, len(arms))
        for arm in arms:
            for entry, (variable, *_) in zip(entries, routes, strict=True):
                self.bind(variable, entry.variables[0])
            region.arms.append(self.block(arm))
            for entry, (_, _, following, _) in zip(entries, routes, strict=True):
                entry.nexts.append(self.read(following))
            for register in written:
                self.current[0][register] = self.current[1][register] = NONE
        for entry, (*_, final) in zip(entries, routes, strict=True):
            entry.final = self.define(final)
            self.needs[entry.final] += [*entry.nexts, *[entry.initial] * region.skippable]
            self.needs[entry.variables[0]] += [entry.initial, *entry.nexts * region.is_loop]
        return region

    def enter_tests(self, region: Region, arm_count: int) -> None:
        """Find or make an entry for each operand of the region's tests, and narrow it to what they allow."""
        shapes = self.code.shapes
        changing = {entry.half: entry for entry in region.entries}
        for test in tests_of(region.source):
            shape = shapes.of(test.opcode)
            defs, uses = operand_halves(test.defs, shape.def_pairs), operand_halves(test.uses, shape.use_pairs)
            for half, mask in zip(uses + defs, shape.uses + shape.defs, strict=True):
                entry = region.tested.get(half) or changing.get(half) or self.tested_entry(region, half, arm_count)
                region.tested[half] = entry
                entry.allowed = (entry.allowed or shapes.everything) & mask
                if not entry.allowed:
                    raise ValueError(f"no register suits all the tests that share one with `{test.opcode.syntax}`")
                self.used.update((entry.variables[0], entry.initial))
            for unit in units_in(shape.clobbers):
                if all(entry.half or entry.allowed != 1 << unit for entry in region.entries):
                    region.entries.append(self.scratch_entry(None, arm_count))
                    region.entries[-1].allowed = 1 << unit

    def tested_entry(self, region: Region, half: Half, arm_count: int) -> Entry:
        value = self.read(half)
        if value == NONE:
            entry = self.scratch_entry(half, arm_count)
        elif any(other.initial == value and not other.changes for other in region.entries):
            # A second name for one value may be wanted in another class, so it gets a copy of its own.
            copy = self.code.new_value()
            entry = Entry(value, [copy] * arm_count, [copy] * arm_count, NONE, half, changes=True)
        else:
            entry = Entry(value, [value] * arm_count, [value] * arm_count, value, half, changes=False)
        region.entries.append(entry)
        return entry

    def scratch_entry(self, half: Half | None, arm_count: int) -> Entry:
        variables = [self.code.new_value()] * arm_count
        return Entry(NONE, variables, [NONE] * arm_count, NONE, half, changes=True, live_at_top=False)

    def needed_values(self) -> set[int]:
        """The values that some instruction reads, directly or after they have crossed edges."""
        needed = self.used
        pending = [value for value in self.needs if value in needed]
        while pending:
            for value in self.needs.get(pending.pop(), ()):
                if value not in needed:
                    needed.add(value)
                    pending.append(value)
        return needed


def _close(body: list[Node], needed: set[int], code: Code) -> None:
    """Drop the entries that nothing needs, and add one for each value that a region reads from outside."""
    for region in body:
        if not isinstance(region, Region):
            continue
        for entry in region.entries:
            if entry.changes:
                entry.live_at_top &= entry.variables[0] in needed
                if entry.final not in needed:
                    entry.final = NONE
                if not (entry.live_at_top or (region.skippable and entry.final != NONE)):
                    entry.initial = NONE
                if entry.final == NONE and not (entry.live_at_top and region.is_loop):
                    entry.nexts = [NONE] * len(region.arms)
        region.entries = [
            entry for entry in region.entries if entry.live_at_top or entry.allowed or entry.final != NONE
        ]
        read = {value for entry in region.entries for value in present(entry.nexts)}
        for arm in region.arms:
            _close(arm, needed, code)
            for node in arm:
                read.update(node.uses if isinstance(node, Op) else present(entry.initial for entry in node.entries))
        read -= {entry.initial for entry in region.entries if not entry.changes}
        for value in sorted(value for value in read if value < region.first_value):
            region.entries.append(passing(value, len(region.arms), code))


def passing(value: int, arm_count: int, code: Code) -> Entry:
    """The entry of a value that a region leaves as it is."""
    return Entry(value, [value] * arm_count, [value] * arm_count, value, code.half_of(value), changes=False)
