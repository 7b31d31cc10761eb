"""The affine regions of a data path, as sums of the bits that enter them.

A region ends where a nonlinear step reads it, and at any bit that lives on into a later round. Round keys, constants
and older branches are not mixed in: each is added to one sum, or else ends a region where it is added.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from itertools import chain
from typing import NamedTuple

from lwcc.compiler import work
from lwcc.compiler.circuits.truth import set_bits
from lwcc.compiler.graph.stage import split_stages
from lwcc.compiler.ir.graph.form import BITWISE, ONE, ZERO, Bit, Graph, Node, Op, Wires
from lwcc.compiler.lifting.demanded_bits import live_bits


class Addend(NamedTuple):
    gate: Bit  # the result of the XOR that adds it
    bit: Bit


class Sum(NamedTuple):
    terms: frozenset[Bit]
    addends: tuple[Addend, ...]
    core: Bit  # the first bit that held all the terms


class Regions:
    def __init__(self, graph: Graph) -> None:
        _, nodes, self._key_bits = split_stages(graph)
        self.depths: dict[Bit, int] = dict.fromkeys(graph.block, 0)  # in nonlinear steps
        self.sinks = set(graph.result)  # which something other than an affine gate reads
        self._gates: list[tuple[Node, Bit, Wires]] = []
        self._bypassing = _bypassing(nodes, self._key_bits)
        live, depths = live_bits(nodes, graph.result), self.depths
        for node in nodes:
            work.spend(work.Stage.GRAPH, 4 * len(node.bits) + sum(map(int.bit_count, node.matrix)))
            for bits, operands, is_affine in _gates(node):
                if not live.isdisjoint(bits):
                    depth = max((0, *map(self._depth_as_read, operands))) + (not is_affine)
                    depths.update(dict.fromkeys(bits, depth))
                    if is_affine:
                        self._gates.append((node, bits[0], operands))
                    else:
                        self.sinks.update(operands)

    def _depth_as_read(self, bit: Bit) -> int:
        return self.depths.get(bit, -1) + (bit in self._bypassing)

    def outputs(self) -> dict[Bit, Sum]:
        """The bits that are needed beyond the sums that they are part of."""
        depths, sums = self.depths, dict[Bit, Sum]()
        readers = Counter(chain(self.sinks, *(operands for _, _, operands in self._gates)))
        readers.update(bit for node, _, operands in self._gates if node.matrix for bit in operands)
        ends = {bit for _, out, operands in self._gates for bit in operands if 0 <= depths.get(bit, -1) < depths[out]}
        # All that one expression adds stays before a linear layer, if any of it must.
        before = {
            node.origin
            for node, out, operands in self._gates
            if readers[out] > 1 and node.op is Op.XOR and not all(bit in depths for bit in operands)
        }
        for node, out, operands in self._gates:
            terms, addends, cores = set[Bit](), list[Addend](), list[Bit]()
            for bit in operands:
                if node.op is Op.XOR and self._depth_as_read(bit) < depths[out]:
                    addends.append(Addend(out, bit))
                    continue
                part = sums[bit] if bit in sums and bit not in ends else Sum(frozenset((bit,)), (), bit)
                terms ^= part.terms
                addends += part.addends
                cores += [part.core] if part.terms else []
            core = cores[0] if len(cores) == 1 and not node.matrix and cores[0] not in terms else out
            sums[out] = Sum(frozenset(terms), tuple(addends), core)
            if addends and (readers[out] > 1 or (node.origin in before and addends[-1].bit not in depths)):
                ends.add(out)
        return {bit: total for bit, total in sums.items() if bit in ends or bit in self.sinks}


def _bypassing(nodes: Sequence[Node], key_bits: Set[Bit]) -> set[Bit]:
    """Bits that get a round key beside those that enter S-boxes, and are then mixed: the rest of a partial layer."""
    looked_up = {bit for node in nodes if node.table for bit in node.operands[0]}
    readers = Counter(bit for node in nodes for wires in node.operands for bit in wires)
    found = set[Bit]()
    for node in nodes:
        is_keyed = node.op is Op.XOR and any(max(wires) <= ONE or max(wires) in key_bits for wires in node.operands)
        if is_keyed and not looked_up.isdisjoint(node.bits):
            rest = set(node.bits) - looked_up
            found |= rest if 2 * sum(readers[bit] > 1 for bit in rest) > len(rest) else set()
    return found


def _gates(node: Node) -> Iterator[tuple[Wires, Wires, bool]]:
    """Results, operands, and whether the first is the sum of the second."""
    word = node.operands[0]
    if node.op is Op.LINEAR:
        for bit, row in zip(node.bits, node.matrix, strict=True):
            yield (bit,), tuple(word[at] for at in set_bits(row) if word[at] != ZERO), True
    elif node.op not in BITWISE:
        yield node.bits, sum(node.operands, ()), False
    else:
        for bit, a, b in zip(node.bits, *node.operands, strict=True):
            if node.op is Op.AND and min(a, b) <= ONE:
                yield (bit,), (max(a, b),) if min(a, b) == ONE else (), True
            else:
                yield (bit,), (a, b), node.op is Op.XOR
