"""A small nonlinear region that recurs, such as a formula on whole rows, becomes an S-box.

A region grows from its first nonlinear gate, in the spec's order. Whenever it has few inputs and no more outputs, it
could be an S-box. The one with the most nonlinear gates for each input is taken, if all runs of the expression have it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from lwcc.compiler import tuning, work
from lwcc.compiler.circuits.truth import variables
from lwcc.compiler.graph.bit_level import evaluate, in_lanes, transposed
from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.graph.stage import split_stages
from lwcc.compiler.graph.wide_tables import WIDEST_CIRCUIT
from lwcc.compiler.ir.graph.form import BITWISE, ONE, ZERO, Bit, Graph, Node, Op, Table, Wires
from lwcc.compiler.lifting.demanded_bits import live_bits
from lwcc.compiler.lifting.splice import Splice


class _Gate(NamedTuple):
    """One position of a bitwise node, or the whole of any other."""

    place: tuple[int, int]  # of its node in the graph, and its own in that
    node: Node
    operands: Wires
    bits: Wires

    @property
    def nonlinearity(self) -> int:
        if self.node.table:
            return self.node.table.inputs
        return self.node.op in (Op.AND, Op.OR) and min(self.operands) > ONE


@dataclass(frozen=True)
class _Region:
    gates: tuple[_Gate, ...]  # in the order of growth
    inputs: Wires  # likewise
    outputs: Wires  # with the inputs that only pass through

    @cached_property
    def names(self) -> dict[Bit, int]:
        own = chain((ZERO, ONE), self.inputs, *(gate.bits for gate in self.gates))
        return {bit: number for number, bit in enumerate(own)}

    @cached_property
    def shape(self) -> object:
        name = self.names.__getitem__
        gates = tuple((g.node.op, g.node.table, g.node.matrix, *map(name, g.operands)) for g in self.gates)
        return gates, tuple(map(name, self.outputs))

    @property
    def merit(self) -> tuple[float, int, int]:
        return sum(gate.nonlinearity for gate in self.gates) / len(self.inputs), -len(self.inputs), len(self.gates)


class _Box(NamedTuple):
    table: Table
    inputs: tuple[int, ...]  # as places among a region's
    outputs: tuple[int, ...]


def find_boxes(graph: Graph) -> Graph:
    return _Search(graph).run() if _has_formulas(graph) else graph


def _has_formulas(graph: Graph) -> bool:
    """Whether it has a nonlinear gate, or a small step that joins a table with no key in between."""
    _, data_nodes, key_bits = split_stages(graph)
    if any(node.op in (Op.AND, Op.OR) for node in graph.nodes):
        return True
    small = [node for node in data_nodes if len(node.operands[0]) <= WIDEST_CIRCUIT]
    looked_up = {bit for node in small if node.table for bit in node.bits}
    return any(not looked_up.isdisjoint(read := sum(n.operands, ())) and key_bits.isdisjoint(read) for n in small)


class _Search:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.key_bits = graph, split_stages(graph).key_bits
        self.boxes: dict[object, _Box] = {}  # by shape
        self.taken: set[_Gate] = set()
        self.makers: dict[Bit, _Gate] = {}
        self.readers: dict[Bit, list[_Gate]] = {}
        self.results = {bit: at for at, bit in enumerate(graph.result)}
        self.seeds: dict[object, list[_Gate]] = {}
        constants: dict[object, set[Wires]] = {}
        live = live_bits(graph.nodes, graph.result)
        for number, node in enumerate(graph.nodes):
            if node.op in BITWISE:
                own_constants = (wires for wires in node.operands if max(wires) <= ONE)
                constants.setdefault((node.origin, len(node.bits)), set()).update(own_constants)
                own = zip(zip(*node.operands, strict=True), node.bits, strict=True)
                gates = [_Gate((number, at), node, pair, (bit,)) for at, (pair, bit) in enumerate(own) if bit in live]
            else:
                gates = [_Gate((number, 0), node, sum(node.operands, ()), node.bits)]
            for gate in gates:
                self.makers.update(dict.fromkeys(gate.bits, gate))
                for bit in gate.operands:
                    self.readers.setdefault(bit, []).append(gate)
                if gate.nonlinearity:
                    self.seeds.setdefault((self._is_key(gate), node.origin), []).append(gate)
        self.varying = {expression for expression, words in constants.items() if len(words) > 1}

    def run(self) -> Graph:
        splice = Splice(self.graph)
        # The key schedule comes last, to share the data path's S-boxes.
        for seeds in sorted(self.seeds.values(), key=lambda seeds: self._is_key(seeds[0])):
            if (seeds := [seed for seed in seeds if seed not in self.taken]) and not work.is_short():
                for region in self._recurring(seeds):
                    self.taken.update(region.gates)
                    if region.shape not in self.boxes:
                        self.boxes[region.shape] = self._box(region)
                    table, inputs, outputs = self.boxes[region.shape]
                    made = (region.outputs[at] for at in outputs)
                    bits = tuple(splice.pass_through(bit) if bit in region.inputs else bit for bit in made)
                    index, seed = tuple(region.inputs[at] for at in inputs), region.gates[0]
                    splice.add(Node(Op.TABLE, (index,), bits, seed.node.origin, table), seed.place[0])
        return splice.finish()

    def _is_key(self, gate: _Gate) -> bool:
        return gate.bits[0] in self.key_bits

    def _recurring(self, seeds: Sequence[_Gate]) -> list[_Region]:
        """A region for each seed that no earlier one covers, all of one shape."""
        found = {
            region.shape: (region, widens)
            for widens in (True, False)
            for region in map(self._closed, self._growth(seeds[0], widens))
            if region
        }
        ranked = sorted(found.values(), key=lambda entry: entry[0].merit, reverse=True)
        # The largest of the best may have grown into what follows only some of the S-boxes.
        barest = [each for each in ranked if each[0].merit[:2] == ranked[0][0].merit[:2]][tuning.BOX_SHAPES_TRIED :]
        for model, widens in ranked[: tuning.BOX_SHAPES_TRIED] + barest[-1:]:
            if len(model.gates) == 1 or sum(gate.nonlinearity for gate in model.gates) < tuning.FEWEST_GATES_IN_A_BOX:
                break
            if self._is_key(seeds[0]) and model.shape not in self.boxes and any(g.node.table for g in model.gates):
                continue  # a schedule has no key additions to keep its rounds apart
            regions, covered = [], set[_Gate]()
            for seed in (seed for seed in seeds if seed not in covered):
                grown = next(islice(self._growth(seed, widens), len(model.gates) - 1, None), None)
                region = grown and self._closed(grown)
                if not region or region.shape != model.shape or not covered.isdisjoint(region.gates):
                    break
                regions.append(region)
                covered.update(region.gates)
            else:
                return regions
        return []

    def _growth(self, seed: _Gate, widens: bool) -> Iterator[tuple[dict[_Gate, None], dict[Bit, None]]]:
        """The gates and the inputs, a gate at a time. If it `widens`, an input may give way to one from before it."""
        gates, inputs, made = dict[_Gate, None](), dict[Bit, None](), set[Bit]()
        ahead, is_key = {seed}, self._is_key(seed)

        def may_join(gate: _Gate) -> bool:
            node = gate.node
            if gate in gates or gate in self.taken or self._is_key(gate) != is_key:
                return False
            if node.op not in BITWISE and (len(gate.operands) > WIDEST_CIRCUIT or not (node.table or node.matrix)):
                return False
            has_round_constant = min(gate.operands) <= ONE and (node.origin, len(node.bits)) in self.varying
            return not has_round_constant and (is_key or self.key_bits.isdisjoint(gate.operands))

        def simplifies(gate: _Gate) -> bool:
            new = sum(bit > ONE and bit not in inputs and bit not in made for bit in gate.operands)
            return new <= widens * sum(bit in inputs for bit in gate.bits)

        while len(gates) < tuning.MOST_GATES_IN_A_BOX and len(inputs) <= tuning.MOST_INPUTS_WHILE_GROWING:
            work.spend(work.Stage.GRAPH, 8 + 2 * len(inputs))
            behind = (self.makers[bit] for bit in inputs if bit in self.makers)
            gate = next((each for each in behind if each not in gates and simplifies(each) and may_join(each)), None)
            if gate is None:
                start = min((each.place[0] for each in gates), default=0)
                if not (ahead := {each for each in ahead if each.place[0] >= start and may_join(each)}):
                    return
                gate = min(ahead, key=lambda each: each.place)
            gates[gate] = None
            made.update(gate.bits)
            for bit in gate.bits:
                inputs.pop(bit, None)
            inputs.update(dict.fromkeys(bit for bit in gate.operands if bit > ONE and bit not in made))
            ahead.update(*(self.readers.get(bit, ()) for bit in gate.operands + gate.bits if bit > ONE))
            yield gates, inputs

    def _closed(self, grown: tuple[dict[_Gate, None], dict[Bit, None]]) -> _Region | None:
        gates, inputs = grown
        if len(inputs) > WIDEST_CIRCUIT:
            return None

        def outside(bit: Bit) -> list[_Gate]:
            return [reader for reader in self.readers.get(bit, ()) if reader not in gates]

        outputs = [bit for gate in gates for bit in gate.bits if bit in self.results or outside(bit)]
        passing = [bit for bit in inputs if bit in self.results or outside(bit)]
        nodes = {gate.node for gate in gates if gate.nonlinearity}
        if len(outputs) > len(inputs) or any(reader.node in nodes for bit in passing for reader in outside(bit)):
            return None
        if len(outputs) + len(passing) == len(inputs):
            outputs += passing
        return _Region(tuple(gates), tuple(inputs), tuple(outputs)) if self._is_convex(gates, inputs) else None

    def _is_convex(self, gates: dict[_Gate, None], inputs: dict[Bit, None]) -> bool:
        """Whether no input depends on the region itself."""
        start, seen, pending = min(gate.place for gate in gates), set[_Gate](), list(inputs)
        while pending:
            if (gate := self.makers.get(pending.pop())) and gate.place >= start and gate not in seen:
                if gate in gates or len(seen) > tuning.MOST_GATES_IN_A_BOX:
                    return False
                seen.add(gate)
                pending += gate.operands
        return True

    def _box(self, region: _Region) -> _Box:
        """Its bits are in the order in which the spec computes the inputs and reads the outputs."""

        def first_read(bit: Bit) -> tuple[int, ...]:
            readers = (gate for gate in self.readers.get(bit, ()) if gate not in region.gates)
            last = len(self.graph.nodes), self.results.get(bit, 0)
            return min(((*gate.place, gate.operands.index(bit)) for gate in readers), default=last)

        inputs, outputs = sorted(region.inputs), sorted(region.outputs, key=first_read)
        builder = Builder(0, len(inputs))
        new = {ZERO: ZERO, ONE: ONE} | dict(zip(inputs, builder.block, strict=True))
        for gate in sorted(region.gates, key=lambda gate: gate.place):
            wires = tuple(map(new.__getitem__, gate.operands))
            operands = (wires[:1], wires[1:]) if gate.node.op in BITWISE else (wires,)
            new.update(zip(gate.bits, builder.copy(gate.node, operands), strict=True))
        formula, rows = builder.finish(tuple(map(new.__getitem__, outputs))), 1 << len(inputs)
        entries = transposed(evaluate(formula, in_lanes(rows), (), variables(len(inputs))), rows)
        origin = region.gates[0].node.origin
        table = Table(len(inputs), len(outputs), tuple(entries), origin.function if origin else "", formula)
        return _Box(table, tuple(map(region.inputs.index, inputs)), tuple(map(region.outputs.index, outputs)))
