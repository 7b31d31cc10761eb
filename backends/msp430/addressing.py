"""Choosing where each cursor's register really points.

`@r+` is a cycle and a word cheaper than `offset(r)` and steps the register for nothing, while a store costs the same
at any offset. So a register need not point where its cursor does. It drifts: offsets make up the difference, and the
cursor's own steps vanish into the drift. The cheapest path of each register through a block is found by dynamic
programming over its positions. A loop ends at the drift with which it began.

Needs accesses in the indexed mode and steps as `advance` makes them, on virtual registers.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from lwcc.backends.msp430 import instructions as isa
from lwcc.backends.msp430 import tuning
from lwcc.backends.msp430.instructions import Mode, Operation, Place, decode
from lwcc.compiler.codegen.blocks import arms
from lwcc.compiler.codegen.liveness import flags_are_live
from lwcc.compiler.ir.machine.form import Block, If, Instruction, Item, Loop, Register, Selected, Symbol, lines

_HOPELESS = 2 * tuning.ADJUSTING  # a position that costs this much more than the best can be reached from it instead


def stream(selected: Selected, cursors: Iterable[Register]) -> Selected:
    body = selected.body
    for cursor in cursors:
        body = _Walk(cursor).block(body, 0, 0 if cursor in selected.departures else None)
    return replace(selected, body=body)


class _Need(Enum):
    LOAD = auto()  # cheaper if the register is there
    EXACT = auto()  # the register must be there
    COPY = auto()  # if it is elsewhere, the copy is stepped back
    ANY = auto()
    STEP = auto()
    SET = auto()  # it is written, and starts there
    SET_FREELY = auto()  # it is written with an address, which may as well be another


class _Event(NamedTuple):
    at: int  # the item's index
    need: _Need
    origin: int  # where the cursor is. Positions count from where it was at the start of the block
    wanted: int = 0
    size: int = 0


class _Path(NamedTuple):
    cost: float
    position: int  # of the register, as the last event found it
    after: int  # as that event left it
    before: _Path | None


class _Walk:
    """One cursor's way through a function."""

    def __init__(self, cursor: Register) -> None:
        self.cursor = cursor

    def block(self, block: Block, drift: int, final_drift: int | None) -> Block:
        """`final_drift` is None if nothing reads the cursor afterwards."""
        events, origin = self._events(block, final_drift is not None)
        if final_drift is not None:
            events.append(_Event(len(block), _Need.EXACT, origin, origin + final_drift))
        items: list[Item] = []
        done, position = 0, drift
        for event, path in zip(events, _cheapest(block, events, drift), strict=True):
            items += block[done : event.at]
            if path.position != position and event.need not in (_Need.SET, _Need.SET_FREELY):
                items.append(isa.advance(self.cursor, path.position - position))
            for item in block[event.at : event.at + 1]:
                if isinstance(item, Instruction):
                    items += self._rewritten(item, event, path)
                else:
                    live_out = self._is_live(block, event.at + 1, final_drift is not None)
                    items.append(self._nested(item, event, path.position - event.origin, live_out))
            done, position = event.at + 1, path.after
        return (*items, *block[done:])

    def _events(self, block: Block, live_at_end: bool) -> tuple[list[_Event], int]:
        events, origin, cursor = [], 0, self.cursor
        for at, item in enumerate(block):
            if not isinstance(item, Instruction):
                if touching := self._touching([item]):
                    events.append(self._nested_event(block, at, touching, origin, live_at_end))
            elif cursor in item.uses or cursor in item.defs:
                operation = decode(item)
                need, wanted = self._need(operation), origin
                if need is _Need.STEP:
                    origin += _distance(operation)
                elif need is _Need.LOAD:
                    wanted += _offset(operation.source)
                events.append(_Event(at, need, origin, wanted, operation.width))
        return events, origin

    def _need(self, operation: Operation) -> _Need:
        source, cursor = operation.source, self.cursor
        if operation.result == cursor:
            if operation.mnemonic != "mov":
                return _Need.STEP
            return _Need.SET_FREELY if isinstance(source.value, Symbol) else _Need.SET
        if source.register == cursor:
            return _Need.LOAD if source.mode is Mode.INDEXED else _Need.COPY
        return _Need.ANY if operation.destination.mode is Mode.INDEXED else _Need.EXACT

    def _nested_event(
        self, block: Block, at: int, touching: Sequence[Instruction], origin: int, live_at_end: bool
    ) -> _Event:
        if not self._is_live(block, at, live_at_end) and not self._is_live(block, at + 1, live_at_end):
            return _Event(at, _Need.SET, origin, origin)
        ahead = 0
        for operation in map(decode, touching):
            need = self._need(operation)
            if need is _Need.STEP:
                ahead += _distance(operation)
            elif need is not _Need.ANY:
                first_load = ahead + _offset(operation.source) if need is _Need.LOAD else 0
                return _Event(at, _Need.EXACT, origin, origin + first_load)
        return _Event(at, _Need.ANY, origin)

    def _touching(self, block: Iterable[Item]) -> list[Instruction]:
        cursor = self.cursor
        return [i for i in lines(block) if isinstance(i, Instruction) and (cursor in i.uses or cursor in i.defs)]

    def _is_live(self, block: Block, start: int, live_at_end: bool) -> bool:
        """Whether anything from `start` on may depend on where the register points."""
        for at in range(start, len(block)):
            item = block[at]
            if isinstance(item, Instruction):
                if (self.cursor in item.uses) != (self.cursor in item.defs):
                    return self.cursor in item.uses
            elif any(self._is_live(inner, 0, False) for inner in arms(item)):
                return True
        return live_at_end

    def _nested(self, item: Loop | If, event: _Event, drift: int, live_out: bool) -> Item:
        if isinstance(item, Loop):
            return replace(item, body=self.block(item.body, drift, None if event.need is _Need.SET else drift))
        # An empty branch has no jump round it, and gains no code: it ends at the drift with which it began.
        then, otherwise = (self.block(inner, drift, drift if live_out else None) for inner in arms(item))
        return replace(item, then=then, otherwise=otherwise)

    def _rewritten(self, item: Instruction, event: _Event, path: _Path) -> Sequence[Instruction]:
        drift = path.position - event.origin
        if event.need is _Need.STEP:
            return []
        operation = decode(item)
        source, destination = operation.source, operation.destination
        if event.need is _Need.COPY and drift:
            return [item, isa.advance(operation.result, -drift)]
        if event.need is _Need.SET_FREELY:
            assert isinstance(source.value, Symbol)
            source = isa.constant(source.value._replace(offset=source.value.offset + drift))
        elif event.need is _Need.LOAD and path.position == event.wanted:
            source = Place(Mode.INDIRECT if path.after == path.position else Mode.INCREMENT, self.cursor)
        elif event.need is _Need.LOAD:
            source = source._replace(value=event.wanted - path.position)
        if destination.mode is Mode.INDEXED and destination.register == self.cursor:
            destination = destination._replace(value=_offset(destination) - drift)
        if not operation.mnemonic:
            return [item]
        return [operation._replace(source=source, destination=destination).encode()]


def _cheapest(block: Block, events: Sequence[_Event], start: int) -> list[_Path]:
    """The best path, as one link for each event."""
    paths = {start: _Path(0.0, start, start, None)}
    for number, event in enumerate(events):
        following: dict[int, _Path] = {}
        for option in _options(block, events, number, paths):
            if option.after not in following or option.cost < following[option.after].cost:
                following[option.after] = option
        ranked = sorted(following.values(), key=lambda path: path.cost)[: tuning.ADDRESSING_BEAM]
        paths = {path.after: path for path in ranked if path.cost < ranked[0].cost + _HOPELESS}
        if event.need is _Need.EXACT:
            paths = {event.wanted: following[event.wanted]}
    links = []
    path = next(iter(paths.values()))
    while path.before is not None:
        links.append(path)
        path = path.before
    return links[::-1]


def _options(block: Block, events: Sequence[_Event], number: int, paths: Mapping[int, _Path]) -> Iterable[_Path]:
    event = events[number]
    need, wanted = event.need, event.wanted
    if need in (_Need.SET, _Need.SET_FREELY):
        best = next(iter(paths.values()))
        if need is _Need.SET_FREELY:
            later = (events[i] for i in range(number + 1, len(events)))
            wanted = next((e.wanted for e in later if e.need not in (_Need.STEP, _Need.ANY)), wanted)
        yield _Path(best.cost, wanted, wanted, best)
        return
    may_adjust = need is _Need.EXACT or (need is _Need.LOAD and not flags_are_live(block, event.at))
    for position, path in paths.items():
        if need in (_Need.STEP, _Need.ANY):
            yield _Path(path.cost, position, position, path)
            continue
        cost = path.cost + _adjusting(wanted - position)
        if need is _Need.COPY:
            yield _Path(cost, position, position, path)
            continue
        if position == wanted or may_adjust:
            yield _Path(cost, wanted, wanted, path)
            if need is _Need.LOAD and _may_increment(block[event.at]):
                yield _Path(cost + tuning.INCREMENTING, wanted, wanted + event.size, path)
        if need is _Need.LOAD and position != wanted:
            yield _Path(path.cost + tuning.INDEXING, position, position, path)


def _may_increment(item: Item) -> bool:
    assert isinstance(item, Instruction)
    return len(item.uses) == 1 or item.uses[0] != item.uses[1]


def _adjusting(distance: int) -> float:
    return 0.0 if distance == 0 else tuning.ADJUSTING if abs(distance) in isa.GENERATED else 2 * tuning.ADJUSTING


def _offset(place: Place) -> int:
    assert isinstance(place.value, int)
    return place.value


def _distance(step: Operation) -> int:
    return _offset(step.source) * (1 if step.mnemonic == "add" else -1)
