"""Laying out the frame.

The spiller names a slot after the value that it stores, and ends each way into a region's arm with a shuffle: a
parallel move into the slots of the carried values that live in the frame. Here the two ends of each such move share
a slot wherever their lifetimes allow, so a value is usually stored straight to where the next trip looks for it. The
other slots are packed into the gaps, and what is left of the shuffles becomes loads and stores.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import NamedTuple

from lwcc.compiler.codegen.regalloc.form import NONE, Code, Node, Op, Region
from lwcc.compiler.codegen.regalloc.moves import in_sequence
from lwcc.compiler.codegen.regalloc.placed import Move


class Transfer(NamedTuple):
    to: int  # a slot
    slot: int  # that holds the value already, or NONE
    value: int  # in a register, or NONE


@dataclass(slots=True, eq=False)
class Shuffle(Op):
    transfers: Sequence[Transfer] = ()
    joins: bool = True  # whether its ends should share slots if they can


def assign_slots(code: Code, aliases: Mapping[int, int]) -> int:
    """Number the slots, expand the shuffles and return the number of slots. An alias is in the slot of another."""
    frame = _Frame(code, aliases)
    frame.measure(code.body, 1)
    frame.number()
    code.body = frame.rewrite(code.body)
    return frame.count + frame.needs_spare


class _Frame:
    def __init__(self, code: Code, aliases: Mapping[int, int]) -> None:
        self.code = code
        self.roots: dict[int, int] = {}
        for value in sorted(aliases):
            self.roots[value] = self.root(aliases[value])
        self.spans: dict[int, int] = defaultdict(int)  # a bit for each position at which the slot is live
        self.heat: Counter[int] = Counter()
        self.affinities: list[tuple[int, int, int]] = []
        self.position = 0
        self.numbers: dict[int, int] = {}
        self.count = 0
        self.needs_spare = False  # for a cycle of moves

    def root(self, value: int) -> int:
        return self.roots.get(value, value)

    def measure(self, body: Sequence[Node], weight: int) -> set[int]:
        """Add the block's lifetimes, and return the slots that it reads without having written them."""
        top = self.position
        lives: dict[int, list[int]] = {}  # the first and last positions of each slot's present content
        borrowed = set()

        def end(slot: int) -> None:
            first, last = lives.pop(slot)
            self.spans[slot] |= (2 << last - first) - 1 << first

        def access(reads: Sequence[int], writes: Sequence[int]) -> None:
            for slot in map(self.root, reads):
                if slot not in lives:
                    borrowed.add(slot)
                lives.setdefault(slot, [top, top])[1] = self.position + 1
                self.heat[slot] += weight
            self.position += 2
            for slot in map(self.root, writes):
                if slot in lives:
                    end(slot)
                lives[slot] = [self.position, self.position]
                self.heat[slot] += weight

        for node in body:
            if isinstance(node, Region):
                own = [slot for entry, slot in node.in_frame if entry.changes]
                access([slot for entry, slot in node.in_frame if entry.changes and entry.initial != NONE], ())
                outer = {slot for arm in node.arms for slot in self.measure(arm, weight * node.trips)}
                outer.update(self.root(slot) for entry, slot in node.in_frame if not entry.changes)
                access(sorted(outer.difference(own)), own)
            elif isinstance(node, Shuffle):
                stored = [transfer for transfer in node.transfers if transfer.slot != NONE]
                access([transfer.slot for transfer in stored], [transfer.to for transfer in node.transfers])
                self.affinities += [(weight, to, self.root(slot)) for to, slot, _ in stored if node.joins]
            elif node.reads != NONE or node.writes != NONE:
                updates = node.writes != NONE and node.writes in self.roots and node.shape.opcode is not None
                access(
                    [node.reads] * (node.reads != NONE) + [node.writes] * updates, [node.writes] * (node.writes != NONE)
                )
        for slot in list(lives):
            end(slot)
        return borrowed

    def number(self) -> None:
        leaders = {slot: slot for slot in self.spans}
        members = {slot: [slot] for slot in self.spans}
        spans = self.spans
        for _, a, b in sorted(self.affinities, key=lambda affinity: -affinity[0]):
            a, b = leaders[a], leaders[b]
            if a != b and not spans[a] & spans[b]:
                spans[a] |= spans.pop(b)
                leaders.update(dict.fromkeys(members[b], a))
                members[a] += members.pop(b)
        places = _pack(spans)
        heat: Counter[int] = Counter()
        for slot, leader in leaders.items():
            heat[places[leader]] += self.heat[slot]
        ranks = {place: rank for rank, (place, _) in enumerate(heat.most_common())}
        self.numbers = {slot: ranks[places[leader]] for slot, leader in leaders.items()}
        self.count = len(ranks)

    def slot(self, value: int) -> int:
        return NONE if value == NONE else self.numbers[self.root(value)]

    def rewrite(self, body: Sequence[Node]) -> list[Node]:
        out: list[Node] = []
        for node in body:
            if isinstance(node, Shuffle):
                out += self.expand(node)
                continue
            if isinstance(node, Region):
                node.arms = [self.rewrite(arm) for arm in node.arms]
                node.in_frame = [(entry, self.slot(slot)) for entry, slot in node.in_frame]
            elif node.reads != NONE or node.writes != NONE:
                node.reads, node.writes = self.slot(node.reads), self.slot(node.writes)
            out.append(node)
        return out

    def expand(self, shuffle: Shuffle) -> list[Op]:
        shapes = self.code.shapes
        transfers = [Transfer(self.slot(to), self.slot(slot), value) for to, slot, value in shuffle.transfers]
        ops: list[Op] = []
        direct = shapes.machine.copy_slot(0, 0) is not None
        loaded, scratch = NONE, NONE
        for move in in_sequence({to: slot for to, slot, value in transfers if value == NONE}, [self.count]):
            assert isinstance(move, Move)
            self.needs_spare |= move.to == self.count
            if direct:
                ops.append(Op(shapes.slot_copy, [], [], reads=move.source, writes=move.to))
                continue
            if move.source != loaded:
                loaded, scratch = move.source, self.code.new_value()
                ops.append(Op(shapes.load, [scratch], [], reads=loaded))
            ops.append(Op(shapes.store, [], [scratch], writes=move.to))
        ops += [
            Op(shapes.store, [], [value], writes=to) for to, slot, value in transfers if value != NONE and slot != to
        ]
        return ops


def _pack(spans: Mapping[int, int]) -> dict[int, int]:
    """A place for each lifetime. Those with gaps go first, and then the rest in order of their starts."""
    places: dict[int, int] = {}
    booked: list[int] = []
    plain = []
    for slot, span in spans.items():
        lowest = span & -span
        if not span & span + lowest:
            plain.append((lowest.bit_length(), span.bit_length(), slot))
            continue
        places[slot] = next((place for place, taken in enumerate(booked) if not taken & span), len(booked))
        booked += [0] * (places[slot] == len(booked))
        booked[places[slot]] |= span
    resting = [(0, place) for place in range(len(booked))]  # each place, and the position after which to try it again
    free: list[int] = []
    for first, last, slot in sorted(plain):
        while resting and resting[0][0] < first:
            heappush(free, heappop(resting)[1])
        too_short = []
        while free and (clash := booked[free[0]] & spans[slot]):
            place = heappop(free)
            if clash >> first - 1 & 1:
                ahead = booked[place] >> first - 1
                heappush(resting, (first + (ahead & ~(ahead + 1)).bit_length() - 1, place))
            else:
                too_short.append(place)
        places[slot] = heappop(free) if free else len(booked)
        booked += [0] * (places[slot] == len(booked))
        heappush(resting, (last, places[slot]))
        for place in too_short:
            heappush(free, place)
    return places
