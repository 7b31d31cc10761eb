"""Steering each carried value back to the register that it started in.

Follow one register through a loop's body, and it is a track that runs from value to tied value. Tracks meet at
switches, where either way of going on costs the same:

- at a commutative instruction whose operands both die, either track may carry the result, and the other ends;
- at a copy, either the old register or the new one may be the one that is overwritten.

A carried value needs no move if the track of its variable leads to its next value, or else ends before the track
that does lead there begins. The second case is how a key is loaded into the register that becomes the new word.

Routes are found one at a time, as cheapest paths. Throwing a switch that a finished route depends on is dear, and
dearer each time; the routes that it breaks are found again. This is the negotiation that routes wires in an FPGA.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush

from lwcc.compiler.codegen.regalloc.form import Op

_SEGMENTS_PER_SEARCH = 200
_CONTESTED = 8  # the price of breaking a route, against 1 for throwing a switch


@dataclass(slots=True, eq=False)
class Switch:
    """Unless crossed, each input leads to the output on its own side."""

    inputs: tuple[int, int]
    outputs: tuple[int, int]
    op: Op
    crossed: bool = False
    contests: int = 0
    routes: list[int] = field(default_factory=list)


Path = list[tuple[Switch, bool]]


@dataclass
class Tracks:
    """The segments of one block, between its switches."""

    switches: list[Switch] = field(default_factory=list)
    starts: dict[int, int] = field(default_factory=dict)  # when a segment that continues no other begins
    ends: dict[int, int] = field(default_factory=dict)  # when one that no other continues ends
    passes: dict[int, int] = field(default_factory=dict)  # the segment that continues one after an inner region


def route(tracks: Tracks, journeys: Sequence[tuple[int, int]]) -> None:
    """Set the switches so that as many as possible of these (variable, next) segments can share a register."""
    if not tracks.switches:
        return
    router = _Router(tracks)
    paths = [router.present_path(*journey) for journey in journeys]
    for index, path in enumerate(paths):
        for switch, _ in path or ():
            switch.routes.append(index)
    waiting = deque(index for index, path in enumerate(paths) if path is None)
    fewest, best = len(waiting), [switch.crossed for switch in tracks.switches]
    for _ in range(3 * len(journeys)):
        if not waiting:
            break
        index = waiting.popleft()
        paths[index] = router.cheapest_path(*journeys[index])
        for switch, crossed in paths[index] or ():
            if switch.crossed != crossed:
                switch.crossed = crossed
                switch.contests += bool(switch.routes)
                for broken in list(switch.routes):
                    for other, _ in paths[broken] or ():
                        other.routes.remove(broken)
                    paths[broken] = None
                    waiting.append(broken)
            switch.routes.append(index)
        if paths.count(None) < fewest:
            fewest, best = paths.count(None), [switch.crossed for switch in tracks.switches]
    for switch, crossed in zip(tracks.switches, best, strict=True):
        switch.crossed, switch.routes = crossed, []
    if fewest:
        router.salvage(journeys)


class _Direction:
    """The tracks as seen going forwards, or going backwards."""

    def __init__(self, ahead: dict[int, tuple[Switch, int, int]], passes: dict[int, int]) -> None:
        self.ahead = ahead  # the switch that a segment runs into, and where that leads straight and crossed
        self.passes = passes

    def follow(self, segment: int) -> tuple[int, Path]:
        path = []
        while True:
            if segment in self.ahead:
                switch, straight, across = self.ahead[segment]
                path.append((switch, switch.crossed))
                segment = across if switch.crossed else straight
            elif segment in self.passes:
                segment = self.passes[segment]
            else:
                return segment, path

    def explore(self, origin: int) -> _Reached:
        reached = _Reached()
        frontier = [(0, origin, origin)]
        while frontier and len(reached.costs) < _SEGMENTS_PER_SEARCH:
            cost, segment, previous = heappop(frontier)
            # Going on as the switches stand is free, so a whole track is taken at once.
            while segment not in reached.costs:
                reached.costs[segment], reached.previous[segment] = cost, previous
                previous = segment
                if segment in self.ahead:
                    switch, segment, other = self.ahead[segment]
                    if switch.crossed:
                        segment, other = other, segment
                    price = 1 + _CONTESTED * len(switch.routes) * (1 + switch.contests)
                    heappush(frontier, (cost + price, other, previous))
                else:
                    segment = self.passes.get(segment, segment)
        return reached

    def path_to(self, segment: int, reached: _Reached) -> Path:
        path = []
        while (previous := reached.previous[segment]) != segment:
            if previous in self.ahead:
                switch, _, across = self.ahead[previous]
                path.append((switch, segment == across))
            segment = previous
        return path


@dataclass
class _Reached:
    costs: dict[int, int] = field(default_factory=dict)
    previous: dict[int, int] = field(default_factory=dict)


class _Router:
    def __init__(self, tracks: Tracks) -> None:
        self.tracks = tracks
        self.forwards = _Direction({}, tracks.passes)
        self.backwards = _Direction({}, {after: before for before, after in tracks.passes.items()})
        for switch in tracks.switches:
            (a, b), (c, d) = switch.inputs, switch.outputs
            self.forwards.ahead[a], self.forwards.ahead[b] = (switch, c, d), (switch, d, c)
            self.backwards.ahead[c], self.backwards.ahead[d] = (switch, a, b), (switch, b, a)

    def present_path(self, variable: int, following: int) -> Path | None:
        last, outward = self.forwards.follow(variable)
        if last == following:
            return outward
        first, homeward = self.backwards.follow(following)
        ends, starts = self.tracks.ends, self.tracks.starts
        return outward + homeward if last in ends and first in starts and ends[last] < starts[first] else None

    def salvage(self, journeys: Sequence[tuple[int, int]]) -> None:
        """Where a move is certain and the register stays in use, take the next value from a track that starts late.

        Then the moves form no cycle, and `vacating` may be able to free the register in time.
        """
        paths = [self.present_path(*journey) for journey in journeys]
        for index, path in enumerate(paths):
            for switch, _ in path or ():
                switch.routes.append(index)
        starts, nexts = self.tracks.starts, {following for _, following in journeys}
        for index, (variable, following) in enumerate(journeys):
            if paths[index] is None and self.forwards.follow(variable)[0] in nexts:
                reached = self.backwards.explore(following)
                options = [(starts[s], s) for s, cost in reached.costs.items() if s in starts and cost < _CONTESTED]
                for switch, crossed in self.backwards.path_to(max(options)[1], reached) if options else ():
                    switch.crossed = crossed
                    switch.routes.append(index)

    def cheapest_path(self, variable: int, following: int) -> Path | None:
        outward, homeward = self.forwards.explore(variable), self.backwards.explore(following)
        ends, starts = self.tracks.ends, self.tracks.starts
        options = [(cost + homeward.costs[s], s, s) for s, cost in outward.costs.items() if s in homeward.costs]
        events = [(ends[s], 1, cost, s) for s, cost in outward.costs.items() if s in ends]
        events += [(starts[s], 0, cost, s) for s, cost in homeward.costs.items() if s in starts]
        ended: tuple[int, int] | None = None  # the cheapest way to have left the register by now
        for _, is_end, cost, segment in sorted(events):
            if is_end:
                ended = min(ended or (cost, segment), (cost, segment))
            elif ended:
                options.append((ended[0] + cost, ended[1], segment))
        if not options:
            return None
        _, last, first = min(options)
        return self.forwards.path_to(last, outward) + self.backwards.path_to(first, homeward)
