"""Following a mode through every length of its messages, to show how it behaves and not what it computes.

The lengths are unknowns with ranges, which each branch on them cuts. Paths meet at the heads of loops and on
entering a primitive. A meeting keeps one state that admits all that have come, and runs on from it whenever it grows.
When none grows any more, every run of the code has been covered.

At the head of a loop, the count of bytes left becomes an unknown of its own, and each pointer that moves with it is
rewritten in those terms, which are the same on every trip. What moves is guessed from one trip. The rewriting is an
identity whatever the guess, and so a wrong guess, or a wrong choice of where to meet, can only lose a proof.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator
from itertools import count
from typing import NamedTuple

from lwcc.compiler import work
from lwcc.compiler.ir.exports import EXPORTS, OF_NIST
from lwcc.compiler.ir.mode import entry
from lwcc.compiler.ir.mode.form import Message
from lwcc.proof.call import STEPS_PER_BLOCK, check_restored, leftovers
from lwcc.proof.circuit import SECRET, Circuit
from lwcc.proof.core import RETURNED, Core, Fork
from lwcc.proof.failures import Breach, OutOfReach, Unproved
from lwcc.proof.logic import fixed
from lwcc.proof.memory import Region
from lwcc.proof.modes.bounds import BoundedMemory, Bounds, bounded_memory, signed
from lwcc.proof.modes.call import Arguments, Refusal, decrypts_with_tag, mode_of, tag_bytes
from lwcc.proof.modes.states import Place, State
from lwcc.proof.modes.summaries import Summaries
from lwcc.proof.modes.verdict import OpeningMemory
from lwcc.proof.numbers import Number, Unknown
from lwcc.proof.program import Program

_LENGTHS = {message: Unknown(f"bytes of {message.value}", is_length=True) for message in Message}
_MOST_STRETCHES = 20_000  # between forks and meetings
_MOST_STRETCHES_IN_A_TRIP = 64
_MOST_CALLS_IN_A_STRETCH = 2000
_RESULTS = {None: "0", Refusal.SHORT: "-1 for less than a tag", Refusal.LONG: "-1 for too long a message"}

Site = tuple[int, ...]  # the open calls, and the instruction


class _Path(NamedTuple):
    core: Core
    bounds: Bounds  # but for the ranges, which are the core's
    tested: Unknown | None = None  # by its latest fork


class _Loop(NamedTuple):
    counter: Place
    stride: int
    moving: tuple[Place, ...]  # lengths that fall by the stride, and pointers that rise by it


class _TooLong(OutOfReach):
    pass


def prove_conduct(program: Program, function: str, primitives: Collection[int]) -> bool:
    """Returns whether a secret is ever an index into the keys or the stack.

    `primitives` are the first instructions of long subroutines, which should be run as seldom as may be.
    """
    indexed = set[Region]()
    for ranges, refusal in _cases(program, function):
        lengths = {message: Number(((_LENGTHS[message], 1),)) for message in ranges}
        arguments = Arguments(program, function, lengths, refusal)
        bounds = Bounds({_LENGTHS[message]: values for message, values in ranges.items()})
        try:
            _Paths(program, primitives, keeps_apart=False).follow(arguments, bounds, indexed)
        except Unproved as first:
            try:
                _Paths(program, primitives, keeps_apart=True).follow(arguments, bounds, indexed)
            except _TooLong:
                raise first from None
    return bool(indexed)


def _cases(program: Program, function: str) -> Iterator[tuple[dict[Message, range], Refusal | None]]:
    """All lengths, parted into those that it must take and those that it must refuse."""
    mode, export, top = mode_of(program.job), EXPORTS[function], 1 << program.core.convention.address_bits
    if export.writes_keys:
        yield {}, None
        return
    tag = tag_bytes(program.job) * (export in OF_NIST)
    every = {message: range(top - tag * (message is Message.TEXT)) for message in mode.messages}
    taken = dict(every)
    for message, bound in mode.limits:
        taken[message] = taken[message][:bound]
    yield taken, None
    for message, bound in mode.limits:
        if every[message][bound:]:
            yield every | {message: every[message][bound:]}, Refusal.LONG
    if tag and export.decrypts:
        yield every | {Message.TEXT: range(tag)}, Refusal.SHORT


class _Paths:
    def __init__(self, program: Program, primitives: Collection[int], keeps_apart: bool) -> None:
        """With `keeps_apart`, paths meet only if all their pointers and lengths agree. It loses less, slowly."""
        self._program, self._primitives, self._keeps_apart = program, primitives, keeps_apart
        self._circuit, self._stretches = Circuit(), count()
        self._running: list[_Path] = []
        self._meetings: dict[Hashable, State] = {}
        self._grown: dict[Hashable, tuple[Site, Unknown | None]] = {}
        self._summaries = Summaries()
        self._loops: dict[Site, _Loop] = {}

    def follow(self, arguments: Arguments, bounds: Bounds, indexed: set[Region]) -> None:
        program, job = self._program, self._program.job
        buffers = {
            name: Region(name, arguments.alignment(name), least, lambda _: (), writable=arguments.is_writable(name))
            for name, (_, least, _) in arguments.sizes.items()
        }
        regions = list(buffers.values())
        memory = OpeningMemory if arguments.export.decrypts and not arguments.refusal else BoundedMemory
        core = program.start(program.numbers(self._circuit, regions, None), regions, memory)
        bounded_memory(core).spans = {buffers[name]: size for name, size in arguments.sizes.items()}
        bounded_memory(core).indexed = indexed
        if isinstance(core.memory, OpeningMemory):
            by_role = {role: buffers.get(name) for role, name in arguments.names.items()}
            texts = by_role.get(entry.OUTPUT), by_role[entry.INPUT]
            core.memory.expect_tag(*texts, buffers[arguments.tag_holder], tag_bytes(job), decrypts_with_tag(job))
        core.ranges = bounds.ranges
        arguments.enter(core, buffers)
        before = core.preserved()
        self._running.append(_Path(core, bounds))
        while path := self._next():
            try:
                if self._advance(path):
                    check_restored(path.core, before)
                    _check_result(arguments, path.core)
                    _check_wiped(program, path.core)
            except Unproved as failure:
                failure.lengths = failure.lengths or _least_lengths(path.core)
                raise

    def _next(self) -> _Path | None:
        """A meeting waits for the paths that may still come to it."""
        if self._running:
            return self._running.pop()
        if not self._grown:
            return None
        key = min(self._grown, key=lambda each: self._grown[each][0])
        core = self._meetings[key].core()
        awaits_call = isinstance(core.memory, OpeningMemory) and core.memory.is_starting
        core.pauses = self._primitives if awaits_call else ()
        return _Path(core, self._meetings[key].bounds, self._grown.pop(key)[1])

    def _advance(self, path: _Path) -> bool:
        """Whether it has returned."""
        core = path.core
        try:
            self._run(path)
        except Fork as fork:
            for ranges in fork.pieces:
                twin = core.copy()
                twin.ranges, twin.pauses = ranges, self._primitives
                tested = next(unknown for unknown in ranges if ranges[unknown] != core.ranges[unknown])
                self._running.append(_Path(twin, path.bounds, tested))
            return False
        if isinstance(core.memory, OpeningMemory):
            core.memory.settle(core)
        if core.pc == RETURNED:
            return True
        if core.pc in core.pauses:
            self._meet_at_call(path)
        else:
            self._meet_at_head(path)
        return False

    def _run(self, path: _Path) -> None:
        core = path.core
        if next(self._stretches) > _MOST_STRETCHES:
            raise _TooLong("it branches on the lengths too often to follow", core.line)
        # Meetings and summaries go over every bit of the stack. The run stops the proof once work is short.
        work.spend(work.Stage.RUNS, 8 * (len(core.memory.dead) - core.memory.sp))
        self._circuit.forget_secrets()
        bounded_memory(core).bounds = _bounds(path)
        try:
            self._run_over_calls(core)
        except Unproved as failure:
            failure.lengths = _least_lengths(core)
            raise

    def _run_over_calls(self, core: Core) -> None:
        """As `Core.run`, with a summary for each call of a primitive that it does not pause at."""
        pauses, core.pauses = core.pauses, self._primitives
        try:
            for _ in range(_MOST_CALLS_IN_A_STRETCH):
                if core.pc in self._primitives:
                    self._summaries.skip_call(core)
                core.run(STEPS_PER_BLOCK)
                if core.pc not in self._primitives or core.pc in pauses:
                    return
            raise OutOfReach(f"it has not returned after {_MOST_CALLS_IN_A_STRETCH} calls", core.line)
        finally:
            core.pauses = pauses

    def _meet_at_call(self, path: _Path) -> None:
        """A length that was last found to have one value is taken to be used up. Any other keeps paths apart."""
        state = State(path.core, _bounds(path))
        tested = None if path.tested in state.bounds.known() else path.tested
        state.settle(_LENGTHS.values())
        self._meet(path.core, state, tested, tested and state.bounds.ranges[tested])

    def _meet_at_head(self, path: _Path) -> None:
        state, site = State(path.core, _bounds(path)), _site(path.core)
        loop = self._loops.get(site) or self._probe(path, state)
        counter = loop and state.slices.get(loop.counter)
        if not loop or not counter or not _is_length(counter.number) or counter.width != path.core.numbers.width:
            self._running.append(path)
            return
        self._loops[site] = loop
        old, new = counter.number.terms[0][0], Unknown(f"bytes left at {site}", is_length=True)
        for place, value in list(state.slices.items()):
            sign = (-1 if value.is_pointer else 1) * (place in loop.moving)
            value = value.less(Number(((old, sign),), sign * counter.number.constant))
            if value.mentions(new):
                state.forget(place)
            else:
                state.set_slice(place, value.less(Number(((new, -sign),))))
        state.bounds = state.bounds.naming(new, old, signed(counter.number.constant, counter.width), loop.stride)
        moving = tuple(map(state.slices.get, loop.moving))
        mentioned = (unknown for value in moving if value for unknown, _ in value.number.terms)
        state.settle([*_LENGTHS.values(), *mentioned])
        self._meet(path.core, state, new, (moving, state.lengths()))

    def _meet(self, core: Core, state: State, tested: Unknown | None, kind: Hashable) -> None:
        slices = frozenset(state.slices.items()) if self._keeps_apart else None
        key = _site(core), core.memory.sp, bounded_memory(core).stage, tested, kind, slices
        if self._meetings.setdefault(key, state) is state or self._meetings[key].admit(state):
            self._grown[key] = _site(core), tested

    def _probe(self, path: _Path, state: State) -> _Loop | None:
        """What one more trip changes, on the longest message."""
        core = path.core.copy()
        core.pauses = ()
        for _ in range(_MOST_STRETCHES_IN_A_TRIP):
            try:
                self._run(path._replace(core=core))
            except Fork as fork:
                core.ranges = fork.pieces[-1]
                continue
            if _site(core) == _site(path.core):
                return _loop(state, State(core, state.bounds), core.numbers.width)
            if len(core.callers) < len(path.core.callers):
                break
        return None


def _loop(first: State, second: State, width: int) -> _Loop | None:
    pairs = {place: (value, second.slices[place]) for place, value in first.slices.items() if place in second.slices}
    for counter, (a, b) in pairs.items():
        stride = signed(a.number.constant - b.number.constant, width)
        if a.width == width and _is_length(a.number) and a.number.terms == b.number.terms and stride > 0:
            falls, rises = Number(constant=stride), Number(constant=-stride)
            moving = (place for place, (a, b) in pairs.items() if a.less(rises if a.is_pointer else falls) == b)
            return _Loop(counter, stride, tuple(moving))
    return None


def _is_length(number: Number) -> bool:
    """One unknown length, plus a constant."""
    return len(number.terms) == 1 and number.terms[0][0].is_length and number.terms[0][1] == 1


def _site(core: Core) -> Site:
    return *core.callers, core.pc


def _least_lengths(core: Core) -> tuple[int, ...]:
    return tuple(core.ranges.get(unknown, range(1)).start for unknown in _LENGTHS.values())


def _bounds(path: _Path) -> Bounds:
    return Bounds(path.core.ranges, path.bounds.gaps)


def _check_result(arguments: Arguments, core: Core) -> None:
    if isinstance(core.memory, OpeningMemory):
        core.memory.check_return(core)
    elif arguments.has_result and core.argument(0) != fixed(-bool(arguments.refusal), core.numbers.width):
        raise Breach(f"it is not shown to return {_RESULTS[arguments.refusal]}", core.line)


def _check_wiped(program: Program, core: Core) -> None:
    """The verdict is one bit that depends on the secrets, and the caller is told it."""
    verdict = core.argument(0)[0] if isinstance(core.memory, OpeningMemory) else 0
    for place, word in leftovers(program.job, core).items():
        if core.circuit.origin(bit for bit in word if bit ^ verdict > 1) & SECRET:
            raise Breach(f"it leaves a secret in {place}", core.line)
