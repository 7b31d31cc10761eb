"""From values to chains: runs of tied values, each of which wants one register from its start to its end.

Afterwards a tied def names the same chain as its use, and a copy stands wherever the use had to live on. No chain
crosses the edge of a region: one that outlives a region gets an entry there, and so may change its register.
"""

from __future__ import annotations

from collections.abc import Sequence

from lwcc.compiler.codegen.regalloc.form import NONE, Code, Node, Op, Region
from lwcc.compiler.codegen.regalloc.naming import passing
from lwcc.compiler.codegen.regalloc.routing import Switch, Tracks, route
from lwcc.compiler.codegen.regalloc.shapes import Role, is_pin
from lwcc.compiler.codegen.regalloc.vacating import vacate

# Three moments in each operation.
_COPY, _USE, _DEF = range(3)
_POINTER_UNITS = 2  # the most that a function leaves, unless it is a subroutine with limbs to give


def form_chains(code: Code) -> int:
    """Needs deaths marked. Returns the number of chains."""
    operations = [node for node in code.body if isinstance(node, Op)]
    hands_over = len(operations[-1].uses) > _POINTER_UNITS or any(op.shape.is_call for op in operations)
    block = _Block(code, 0, switched=hands_over)
    code.body = block.rewrite(code.body)
    route(block.tracks, block.errands)
    _join(code.body, block.tracks.switches)
    return block.count


class _Block:
    """Renames one block. With switches, chains are first cut into segments, and joined once they are routed."""

    def __init__(self, code: Code, count: int, switched: bool) -> None:
        self.code, self.count, self.switched = code, count, switched
        self.names: dict[int, int] = {}  # of the live values
        self.awkward: set[int] = set()  # chains that began in a narrow class, and had better end soon
        self.arrivals: dict[int, int] = {}  # the units, as masks, of the chains that are arguments
        self.idle: set[int] = set()  # values that only pass through the block
        self.tracks = Tracks()
        self.received: dict[int, int] = {}  # by pin, the arguments or the last call's results
        self.errands: list[tuple[int, int]] = []  # from each of those to what is next handed over in its unit
        self.now = 0

    def new(self) -> int:
        self.count += 1
        return self.count - 1

    def rewrite(self, body: Sequence[Node]) -> list[Node]:
        out: list[Node] = []
        names, starts, ends = self.names, self.tracks.starts, self.tracks.ends
        for node in body:
            self.now += 3
            if isinstance(node, Region):
                self.region(node)
                out.append(node)
                continue
            shape, values = node.shape, node.defs
            if self.arrivals and shape.narrow_uses:
                self.leave_arrivals(node, out)
            defs = [NONE] * len(values)
            uses = self.tie(node, defs, out) if shape.ties else [names[value] for value in node.uses]
            for index in shape.fresh:
                defs[index] = chain = self.new()
                starts[chain] = self.now + (_USE if shape.early else _DEF)
                if shape.narrow_defs:
                    self.awkward.add(chain)
                    if shape.role is Role.SILENT:
                        self.arrivals[chain] = shape.defs[index]
            if shape.is_call or (shape.role is Role.SILENT and not shape.plain):
                self.hand_over(node, defs, uses)
            for value in node.dying:
                ends[names.pop(value)] = self.now + _USE
            if self.switched and shape.ties:
                self.went_on(node, uses)
            for value, chain in zip(values, defs, strict=True):
                if value in node.unused:
                    ends[chain] = self.now + _DEF
                else:
                    names[value] = chain
            node.defs, node.uses = defs, uses
            out.append(node)
        return out

    def hand_over(self, op: Op, defs: list[int], uses: list[int]) -> None:
        for value, segment, pin in zip(op.uses, uses, op.shape.uses, strict=True):
            if value in op.dying and pin in self.received:
                self.errands.append((self.received[pin], segment))
        kept = {pin: segment for pin, segment in self.received.items() if not pin & op.shape.clobbers}
        self.received = kept | dict(zip(op.shape.defs, defs, strict=True))

    def leave_arrivals(self, op: Op, out: list[Node]) -> None:
        """An argument that must go to another class need not take up room there until now."""
        for index, mask in op.shape.narrow_uses:
            value = op.uses[index]
            chain = self.names[value]
            lends = is_pin(mask) if index in op.shape.loose else value not in op.dying
            if not lends and not self.arrivals.get(chain, mask) & mask:
                self.names[value] = self.new()
                out.append(Op(self.code.shapes.move, [self.names[value]], [chain], op.source))

    def went_on(self, op: Op, uses: list[int]) -> None:
        """Take back the ends of the segments whose values died, but whose registers the results go on in."""
        switches, ends = self.tracks.switches, self.tracks.ends
        for _, index in op.shape.ties:
            ends.pop(uses[index], None)
        if switches and switches[-1].op is op:
            ends.pop(switches[-1].inputs[1], None)

    def tie(self, op: Op, defs: list[int], out: list[Node]) -> list[int]:
        """Name the tied defs, copying what must be copied, and return the names of the uses."""
        shape, values, dying, names = op.shape, op.uses, op.dying, self.names
        either = False
        if shape.trades >= 0:
            tied, other = values[shape.trades], values[1 - shape.trades]
            if other in dying:
                either = tied in dying and tied != other and len(shape.ties) == 1 and values.count(other) == 1
                if tied not in dying or (names[tied] in self.awkward and names[other] not in self.awkward):
                    values[0], values[1] = values[1], values[0]
        for d, u in shape.ties:
            value = values[u]
            if value not in dying:
                defs[d] = self.copy(value, op, out, self.switched)
            elif names[value] in defs or (shape.early and values.count(value) > 1):
                defs[d] = self.copy(value, op, out, switched=False)
                either = False
            else:
                defs[d] = names[value]
        uses = [names[value] for value in values]
        for d, u in shape.ties:
            uses[u] = defs[d]
        if either and self.switched:
            result, end = self.new(), self.new()
            self.tracks.switches.append(Switch((uses[shape.trades], uses[1 - shape.trades]), (result, end), op))
            self.tracks.ends[end] = self.now + _USE
            defs[shape.ties[0][0]] = result
        return uses

    def copy(self, value: int, op: Op, out: list[Node], switched: bool) -> int:
        source, fresh = self.names[value], self.new()
        copy = Op(self.code.shapes.copy, [fresh], [source], op.source)
        out.append(copy)
        self.tracks.starts[fresh] = self.now + _COPY
        if not switched:
            return fresh
        self.names[value], overwritten = self.new(), self.new()
        self.tracks.switches.append(Switch((source, fresh), (self.names[value], overwritten), copy))
        return overwritten

    def region(self, region: Region) -> None:
        names, entries = self.names, region.entries
        # Inner regions were marked without knowing what outlives this one.
        outliving = [value for value in names if value in region.outlived_by or value in self.idle]
        entries += [passing(value, len(region.arms), self.code) for value in outliving]
        for index in range(len(region.arms)):
            self.arm(region, index, set(outliving))
        before = dict(names)
        names.clear()
        self.tracks.ends.update(dict.fromkeys(before.values(), self.now + _USE))
        # Where one value starts two entries, the one that leaves it alone has the better claim to its register.
        for entry in sorted(entries, key=lambda entry: entry.changes):
            if entry.initial != NONE:
                entry.initial = before[entry.initial]
            if entry.final != NONE:
                names[entry.final] = final = self.new()
                entry.final = final
                if self.tracks.ends.pop(entry.initial, None) is None:
                    self.tracks.starts[final] = self.now + _COPY
                else:
                    self.tracks.passes[entry.initial] = final

    def arm(self, region: Region, index: int, idle: set[int]) -> None:
        inner = _Block(self.code, self.count, switched=True)
        inner.idle = idle
        for entry in region.entries:
            value, entry.variables[index] = entry.variables[index], inner.new()
            if value in region.read_by[index] or value in idle:
                inner.names[value] = entry.variables[index]
            else:
                inner.tracks.ends[entry.variables[index]] = 0
        body = inner.rewrite(region.arms[index])
        for entry in region.entries:
            entry.nexts[index] = inner.names.get(entry.nexts[index], NONE)
        journeys = [(entry.variables[index], entry.nexts[index]) for entry in region.entries]
        route(inner.tracks, [*inner.errands, *(journey for journey in journeys if journey[1] != NONE)])
        chain_of = _join(body, inner.tracks.switches)
        for entry in region.entries:
            entry.nexts[index] = chain_of.get(entry.nexts[index], entry.nexts[index])
        if region.is_loop and len(straight := [node for node in body if isinstance(node, Op)]) == len(body):
            body = [*vacate(straight, region.entries, self.code.shapes, inner.new)]
        region.arms[index], self.count = body, inner.count


def _join(body: Sequence[Node], switches: Sequence[Switch]) -> dict[int, int]:
    """Rename each segment to the first of its chain."""
    first: dict[int, int] = {}
    for switch in switches:
        outputs = switch.outputs[::-1] if switch.crossed else switch.outputs
        for before, after in zip(switch.inputs, outputs, strict=True):
            first[after] = first.get(before, before)
        if switch.crossed and switch.op.shape.trades >= 0:
            uses = switch.op.uses
            uses[0], uses[1] = uses[1], uses[0]
    if first:
        for node in body:
            if isinstance(node, Op):
                node.defs = [first.get(segment, segment) for segment in node.defs]
                node.uses = [first.get(segment, segment) for segment in node.uses]
            else:
                for entry in node.entries:
                    entry.initial = first.get(entry.initial, entry.initial)
    return first
