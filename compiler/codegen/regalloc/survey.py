"""Everything that bears on the choice of registers, gathered in one pass over the chains.

Each operation takes two positions: it reads at the first, which is even, and writes at the second. So does each edge
of a region. A weight is a number of runs for one call of the function.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from lwcc.compiler.codegen.regalloc.form import NONE, Code, Node, Op, Region
from lwcc.compiler.codegen.regalloc.interface import Machine
from lwcc.compiler.codegen.regalloc.shapes import Role, is_pin, mask_of, units_in
from lwcc.compiler.ir.machine.form import Instruction, Opcode

_REPAIRS_PER_CHAIN = 2  # a chain in the wrong class moves out and back, however often it is used meanwhile


class Copy(NamedTuple):
    weight: int
    position: int
    source: int
    target: int
    ready: int  # when the source was last written; never before the last edge of a region
    at_edge: bool = True
    purpose: Opcode | None = None  # what it is made for


class Survey:
    def __init__(self, code: Code, chain_count: int) -> None:
        self.machine = code.shapes.machine
        self.everything = code.shapes.everything
        self.first = [NONE] * chain_count  # NONE for a number that names no chain
        self.last = [NONE] * chain_count
        self.weights = [1] * chain_count
        self.wants: dict[int, dict[int, int]] = defaultdict(dict)  # by chain, the price of being outside each mask
        self.demanded_at: dict[int, list[int]] = defaultdict(list)  # by chain, when it needs a narrow class
        self.reserved: dict[int, list[int]] = defaultdict(list)  # by unit, when it is pinned or clobbered
        self.pins: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by chain, its own (unit, position)s of those
        self.loans: list[tuple[int, int, int]] = []  # a unit, and two positions at which it must hold the same value
        self.edges: list[Copy] = []  # the moves at the edges of regions, unless their ends share a register
        self.copies: list[Copy] = []  # the moves that ties need
        self.wide: dict[tuple[int, int], int] = {}  # the weight of each (low, high) that should be side by side
        self.idle: set[int] = set()  # chains that only pass through an arm
        # What is worth having if it costs no move.
        self.likes: dict[int, dict[int, int]] = defaultdict(dict)  # like `wants`, but counting instructions
        self.heirs: dict[int, list[int]] = defaultdict(list)  # chains that would like to share a register
        self.runs: dict[int, list[tuple[Sequence[int], int]]] = defaultdict(list)  # ascending runs, and places in them
        self.position = 0
        self.work = 0  # the operations that a call runs
        self._written = [0] * chain_count
        self._edge = 0
        self._last_pins: dict[int, tuple[int, int]] = {}  # by unit, a chain and a position
        self._masks: dict[tuple[int, ...], int] = {}
        self._block(code.body, 1)
        for positions in self.reserved.values():
            positions.sort()
        assert isinstance(code.body[0], Op)
        self.arrivals = dict(zip(code.body[0].defs, code.body[0].shape.defs, strict=True))  # their units, as masks

    def span(self, chain: int) -> int:
        return (2 << self.last[chain] - self.first[chain]) - 1 << self.first[chain]

    def has_preferences(self, chain: int) -> bool:
        return chain in self.likes or chain in self.runs

    def is_barred(self, chain: int, pin: int) -> bool:
        """Whether something else needs the unit of one of the chain's pins while the chain is live."""
        unit = pin.bit_length() - 1
        reserved = self.reserved[unit]
        during = bisect_right(reserved, self.last[chain]) - bisect_left(reserved, self.first[chain])
        return during > sum(own == unit for own, _ in self.pins[chain])

    def pressures(self) -> list[int]:
        """How many chains are live at each position."""
        changes = [0] * (self.position + 2)
        for first, last in zip(self.first, self.last, strict=True):
            if first != NONE:
                changes[first] += 1
                changes[last + 1] -= 1
        return list(accumulate(changes))

    def _block(self, body: Sequence[Node], weight: int) -> None:
        first, last, written = self.first, self.last, self._written
        self.work += weight * len(body)
        for node in body:
            if isinstance(node, Region):
                self._region(node, weight)
                continue
            shape, position = node.shape, self.position
            for chain in node.uses:
                last[chain] = position
            for chain in node.defs:
                last[chain] = written[chain] = position + 1
                if first[chain] == NONE:
                    first[chain] = position + 1 - shape.early
                    self.weights[chain] = weight
            if not shape.plain:
                self._constraints(node, weight)
            elif shape.role in (Role.COPY, Role.MOVE):
                source = node.uses[0]
                ready = max(written[source], self._edge)
                copy = Copy(weight, position, source, node.defs[0], ready, False, node.source and node.source.opcode)
                (self.copies if shape.role is Role.COPY else self.edges).append(copy)
            if shape.preference:
                self._preference(node)
            self.position += 2
        if type(self.machine).ascending is not Machine.ascending:  # spare the others the work of asking
            self._ascending(body)

    def _constraints(self, op: Op, weight: int) -> None:
        shape, position = op.shape, self.position
        for index, mask in shape.narrow_uses:
            self._want(op.uses[index], mask, weight, position)
        for index, mask in shape.narrow_defs:
            self._want(op.defs[index], mask, weight, position + 1)
            if shape.early and is_pin(mask) and index in shape.fresh:
                self._want(op.defs[index], mask, weight, position)
        for chains, pairs in (op.uses, shape.use_pairs), (op.defs, shape.def_pairs):
            for low, high in pairs:
                self.wide[chains[low], chains[high]] = weight * _REPAIRS_PER_CHAIN
        # Results that appear in an aligned pair can leave it in one move.
        pinned = {mask.bit_length() - 1: op.defs[index] for index, mask in shape.narrow_defs if is_pin(mask)}
        if len(pinned) > 1 and self.machine.copies_pairs:
            for unit, chain in pinned.items():
                if unit % 2 == 0 and unit + 1 in pinned:
                    self.wide.setdefault((chain, pinned[unit + 1]), weight)
        for unit in units_in(shape.clobbers):
            if unit not in pinned:
                self.reserved[unit].append(position + 1)
                self._last_pins.pop(unit, None)

    def _want(self, chain: int, mask: int, weight: int, position: int) -> None:
        wants = self.wants[chain]
        wants[mask] = min(wants.get(mask, 0) + weight, weight * _REPAIRS_PER_CHAIN)
        self.demanded_at[chain].append(position)
        if is_pin(mask):
            unit = mask.bit_length() - 1
            self.reserved[unit].append(position)
            self.pins[chain].append((unit, position))
            earlier, then = self._last_pins.get(unit, (NONE, NONE))
            if earlier == chain and then > max(self._written[chain], self._edge):
                self.loans.append((unit, then, position))
            self._last_pins[unit] = chain, position

    def _preference(self, op: Op) -> None:
        assert op.shape.preference and op.shape.opcode
        units, ties = op.shape.preference
        mask = self._masks.get(units) or self._masks.setdefault(units, mask_of(units))
        for chain in op.defs + op.uses:
            likes = self.likes[chain]
            likes[mask] = likes.get(mask, 0) + 1
        for d, u in ties:
            for use in op.uses[:2] if op.shape.opcode.commutes and u < 2 else (op.uses[u],):
                self.heirs[op.defs[d]].append(use)
                self.heirs[use].append(op.defs[d])

    def _ascending(self, body: Sequence[Node]) -> None:
        for is_straight, nodes in groupby(body, lambda node: isinstance(node, Op) and node.shape.opcode is not None):
            if is_straight:
                for run in self.machine.ascending([_on_chains(node) for node in nodes if isinstance(node, Op)]):
                    for place, chain in enumerate(run):
                        self.runs[chain].append((run, place))

    def _region(self, region: Region, weight: int) -> None:
        inner = weight * region.trips
        heads = [entry.variables[0] for entry in region.entries]
        self._cross([entry.initial for entry in region.entries], heads, weight, inner)
        for entry, head in zip(region.entries, heads, strict=True):
            if entry.allowed not in (0, self.everything):
                self._want(head, entry.allowed, inner, self.position - 1)
        for index, low in enumerate(region.entries[:-1]):
            high = region.entries[index + 1]
            if low.half and high.half and high.half.high and high.half.register == low.half.register:
                self.wide[heads[index], heads[index + 1]] = weight
        for index, arm in enumerate(region.arms):
            variables = [entry.variables[index] for entry in region.entries]
            if index:
                self._cross(heads, variables, weight, inner, read=False)
            top = self.position - 1
            self._block(arm, inner)
            for entry, variable in zip(region.entries, variables, strict=True):
                if entry.nexts[index] == variable and self.last[variable] == top and not entry.allowed:
                    self.idle.add(variable)
            self._cross([entry.nexts[index] for entry in region.entries], heads, inner, None)
        self._cross(heads, [entry.final for entry in region.entries], weight, weight, read=False)

    def _cross(
        self, sources: Sequence[int], targets: Sequence[int], weight: int, new_weight: int | None, read: bool = True
    ) -> None:
        """An edge. With `new_weight`, the targets begin here; with `read`, the sources last until here."""
        position = self.position
        for source, target in zip(sources, targets, strict=True):
            if read and source != NONE:
                self.last[source] = position
            if new_weight and target != NONE:
                self.first[target] = self.last[target] = position + 1
                self.weights[target] = new_weight
            if NONE not in (source, target) and source != target:
                self.edges.append(Copy(weight, position, source, target, position - 1))
        self._edge = position + 1
        self.position += 2


def _on_chains(op: Op) -> Instruction:
    assert op.source and op.shape.opcode
    opcode = op.shape.opcode
    defs, uses = op.defs[: len(opcode.defs)], op.uses[: len(opcode.uses)]
    return Instruction(opcode, tuple(defs), tuple(uses), op.source.immediates)
