"""A mode as limb code. It is cut into functions of at most four parameters, which an `Entry` calls in turn.

Computation is put off until a call or a branch needs its results in the frame, and is then lowered as one segment. So
are the loads and stores of whole blocks.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from math import gcd
from typing import NamedTuple

from lwcc.compiler.encode.layouts import ANY, covers, packed
from lwcc.compiler.encode.library import Library
from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.form import ONE, ZERO, Bit, Node, Op, Wires
from lwcc.compiler.ir.limbs.form import AtLeast, Block, Cursor, If, Imm, Kind, Loop, Space, Step
from lwcc.compiler.ir.mode import entry
from lwcc.compiler.ir.mode.form import (
    Apply,
    Choice,
    Compute,
    Item,
    Items,
    Measure,
    Message,
    Mode,
    Primitive,
    Repeat,
    Take,
    Test,
    executed,
    walk,
)
from lwcc.compiler.job import TYPICAL_AD_BYTES, TYPICAL_MESSAGE_BYTES, Job
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.modes.messages import loops
from lwcc.compiler.modes.messages.frame import Cells, Frame, Orders
from lwcc.compiler.modes.messages.liveness import Live, live_after, live_in_loop, pruned
from lwcc.compiler.modes.messages.segments import Access, accesses, lower_segment
from lwcc.compiler.policy import Policy

_LENGTHS = {Message.AD: entry.AD_LEFT, Message.TEXT: entry.TEXT_LEFT}


class Callee(NamedTuple):
    """A primitive's functions. Its round keys lie in the frame."""

    symbols: Mapping[str, str]  # of `encrypt`, and of `key_schedule` and `tweak_schedule` if it has them
    keys_offset: int


class Phase(NamedTuple):
    name: str
    parameters: tuple[Cursor, ...]
    body: Block


def typical_run(items: Items) -> list[Item]:
    return list(executed(items, {Message.AD: TYPICAL_AD_BYTES, Message.TEXT: TYPICAL_MESSAGE_BYTES}))


class Phases:
    """One direction."""

    def __init__(
        self,
        job: Job,
        policy: Policy,
        library: Library,
        orders: Orders,
        callees: Mapping[Primitive, Callee],
        decrypts: bool,
    ) -> None:
        assert job.mode is not None
        self.job, self.library, self.callees, self.decrypts = job, library, callees, decrypts
        self.mode: Mode = job.mode
        self.bits, self.word = library.prices.bits, library.prices.bits // 8
        self.policy, self.body = policy, self.mode.body
        self.frame, self.emitter = Frame(self.body, orders, self.bits), Emitter(self.bits)
        self.builder = Builder(0, self.mode.bit_count)  # for bits that the mode has not numbered
        self.trips = Counter(map(id, typical_run(self.body)))
        self.cells = entry.FRAME._replace(alignment=self.word)
        self.ad, self.input, self.output = (
            cursor._replace(alignment=self._alignment(message))
            for cursor, message in ((entry.AD, Message.AD), (entry.INPUT, Message.TEXT), (entry.OUTPUT, Message.TEXT))
        )
        # What has been put off.
        self.nodes: list[Node] = []
        self.sources: list[Access] = []
        self.sinks: list[Access] = []
        self.taken = Counter[Message]()
        self._cursors = 0

    def written(self) -> list[Phase]:
        body, lives = self.body, live_after(self.body, frozenset(self.mode.tag))
        mentions = [_messages(item) for item in body]
        first = next(at for at, found in enumerate(mentions) if found)
        second = max(at + 1 for at, found in enumerate(mentions) if Message.AD in found)
        key, nonce = (
            each._replace(alignment=self.word if self.job.aligned else 1) for each in (entry.KEY, entry.NONCE)
        )
        self.sources = [*accesses(key, 0, self.mode.key, self.bits), *accesses(nonce, 0, self.mode.nonce, self.bits)]
        phases = []
        for name, cursors, start, stop in (
            ("start", (key, nonce), 0, first),
            ("absorb", (self.ad, entry.AD_LEFT, entry.TEXT_LEFT), first, second),
        ):
            for item, live in zip(body[start:stop], lives[start:stop], strict=True):
                self._item(item, live)
            if self.sources:
                self._flush({}, pruned(body[stop:], {*self.mode.tag})[1])
            phases.append(Phase(name, (self.cells, *cursors), self.emitter.take(0)))
        self._block(body[second:], frozenset(self.mode.tag))
        self._tag()
        parameters = self.cells, self.output, self.input, entry.TEXT_LEFT
        phases.append(Phase("open" if self.decrypts else "seal", parameters, self.emitter.take(0)))
        return [*phases, self._erase()] if self.decrypts else phases

    def _alignment(self, message: Message) -> int:
        takes = (item for item in walk(self.body) if isinstance(item, Take) and item.message is message)
        return reduce(gcd, (take.size for take in takes if not take.is_last), self.word if self.job.aligned else 1)

    def _block(self, items: Items, after: Live) -> None:
        for item, live in zip(items, live_after(items, after), strict=True):
            self._item(item, live)

    def _item(self, item: Item, live: Live) -> None:
        """`live` is what is needed after it."""
        if isinstance(item, Compute):
            self.nodes += item.nodes
        elif isinstance(item, Take):
            self._whole(item) if item.is_whole else self._short(item, live.difference(item.data, item.present))
        elif isinstance(item, Measure):
            self._measure(item, live.difference(item.result))
        elif isinstance(item, Apply):
            self._apply(item, live.difference(item.result))
        elif isinstance(item, Repeat):
            self._repeat(item, live)
        elif isinstance(item, Choice):
            self._choice(item, live)
        elif item.primitive in self.callees:
            cell, writes = self._in_a_row(item.key, live)
            self._flush(writes, live)
            self._call(item.primitive, "key_schedule", self._pointer("key", cell))

    # The frame

    def _flush(self, writes: Cells, live: Live, clobbered: Collection[int] = (), lasting: Live | None = None) -> None:
        """Do what was put off, and fill these cells. What is `live` is then in the frame.

        What is `lasting`, which by default is all of it, is also outside the cells that are written or `clobbered`.
        """
        frame, lasting = self.frame, live if lasting is None else lasting
        kept = {cell: limb for cell, limb in frame.holding(live).items() if cell not in writes}
        safe = {bit for cell, limb in kept.items() for bit in limb if cell not in clobbered or bit not in lasting}
        lost = sorted(bit for bit in live - safe if bit > ONE)
        new = frame.homes((bit for bit in lost if bit in lasting), {*kept, *writes, *clobbered}, writes.values())
        new |= frame.homes((bit for bit in lost if bit not in lasting), {*kept, *writes, *new}) | writes
        changed = (item for item in new.items() if not covers(frame.cells.get(item[0], (ANY,) * self.bits), item[1]))
        sinks = [*self.sinks, *(Access(self.cells, cell * self.word, limb) for cell, limb in sorted(changed))]
        if sinks:
            held = [Access(self.cells, cell * self.word, limb) for cell, limb in sorted(frame.cells.items())]
            lower_segment(self.nodes, [*held, *self.sources], sinks, self.job, self.policy, self.library).apply(
                self.emitter, ()
            )
        self.emitter.note = "on to the next"
        for message, count in self.taken.items():
            for cursor in self._moving(message):
                self.emitter.advance(cursor, count)
            self.emitter.advance(_LENGTHS[message], -count)
        frame.cells, self.nodes, self.sources, self.sinks, self.taken = kept | new, [], [], [], Counter()

    def _in_a_row(self, wires: Wires, live: Live) -> tuple[int, Cells]:
        limbs = packed(wires, self.bits)
        start = self.frame.vacant(len(limbs), self.frame.holding(live))
        return start, dict(enumerate(limbs, start))

    def _pointer(self, name: str, cell: int) -> Cursor:
        cursor = self._new(self.cells._replace(name=name))
        self.emitter.point(cursor, self.cells, cell * self.word)
        return cursor

    def _new(self, cursor: Cursor) -> Cursor:
        self._cursors += 1
        return cursor._replace(name=f"{cursor.name}{self._cursors}")

    # Messages

    def _moving(self, message: Message) -> list[Cursor]:
        return [self.ad] if message is Message.AD else [self.input, self.output]

    def _whole(self, take: Take) -> None:
        offset, given = self.taken[take.message], take.data
        self.taken[take.message] += take.size
        if take.message is Message.TEXT:
            if self.decrypts:
                given, result = self.builder.fresh(len(given)), take.data
            else:
                result = self.builder.fresh(len(given))
            self.nodes.append(Node(Op.XOR, (given, take.keystream), result))
            self.sinks += accesses(self.output, offset, result, self.bits)
        self.sources += accesses(self._moving(take.message)[0], offset, given, self.bits)

    def _short(self, take: Take, live: Live) -> None:
        """Through zeroed cells of the frame. After them come those of the mask, and of the keystream."""
        emitter, span = self.emitter, -(-(take.size + bool(take.mark)) // self.word)
        zeros = (ZERO,) * (span * self.bits)
        start, writes = self._in_a_row(zeros * (2 if take.present else 1) + take.keystream, live)
        self._flush(writes, live)

        emitter.note = "a last block, which may be short"
        length, moving = _LENGTHS[take.message], self._moving(take.message)
        if not take.is_last:
            length, whole = self._new(Cursor("count", Space.NONE)), AtLeast(length, take.size)
            emitter.point(length, whole.length)
            begin = len(emitter.items)
            emitter.point(length, None, take.size)
            emitter.advance(whole.length, -take.size)
            then = emitter.take(begin)
            emitter.point(whole.length, None, 0)
            emitter.items.append(If(whole, then, emitter.take(begin)))
        at = self._pointer("block", start)

        def move(size: int) -> None:
            plain = emitter.load(moving[0], 0, size)
            if take.keystream:
                other = emitter.op(Kind.XOR, emitter.load(at, (1 + bool(take.present)) * span * self.word, size), plain)
                emitter.store(self.output, 0, size, other)
                plain = other if self.decrypts else plain
            if take.present:
                emitter.store(at, span * self.word, size, Imm((1 << 8 * size) - 1))
            emitter.store(at, 0, size, plain)

        sizes = loops.widths(self.library.prices, moving[0], take.size, self.policy.straight_modes)
        loops.over_bytes(emitter, length, [*moving, at], sizes, move)
        if take.mark:
            emitter.store(at, 0, 1, Imm(take.mark))
        for cell in writes:
            del self.frame.cells[cell]
        self.frame.cells.update(enumerate(packed(take.data[: span * self.bits], self.bits), start))
        self.frame.cells.update(enumerate(packed(take.present, self.bits), start + span))
        if beyond := take.data[span * self.bits :]:
            self.nodes.append(Node(Op.XOR, ((ZERO,) * len(beyond),) * 2, beyond))

    def _measure(self, item: Measure, live: Live) -> None:
        self._flush({}, live)
        start, cells = self._in_a_row(item.result, live)
        self.emitter.note = "the length"
        length = self._new(Cursor("count", Space.NONE))
        self.emitter.point(length, _LENGTHS[item.message])
        for cell, value in enumerate(loops.counted(self.emitter, length, len(cells), item.most), start):
            self.emitter.store(self.cells, cell * self.word, self.word, value)
        self.frame.cells |= cells

    # Calls

    def _apply(self, item: Apply, live: Live) -> None:
        block = self.frame.in_buffer(item.primitive, item.block)
        start, tweak = self._in_a_row(item.tweak, live)
        self._flush(block | tweak, live)
        if item.tweak:
            self._call(item.primitive, "tweak_schedule", self._pointer("tweak", start))
        self._call(item.primitive, "encrypt", self.cells)
        self.frame.cells |= self.frame.in_buffer(item.primitive, item.result)

    def _call(self, primitive: Primitive, name: str, argument: Cursor) -> None:
        callee, passed = self.callees[primitive], [argument]
        self.emitter.note = f"{primitive.name}: {name.replace('_', ' ')}".removesuffix(": encrypt")
        if primitive.graph.key:
            passed.insert(name == "encrypt", self._pointer("keys", callee.keys_offset // self.word))
        self.emitter.add(Step(Kind.CALL, symbol=callee.symbols[name], passed=tuple(passed)))

    # Control

    def _repeat(self, loop: Repeat, after: Live) -> None:
        lasting = live_in_loop(loop, after).difference(loop.variables)
        clobbered = self._clobbered(loop)
        homes = self._homes(loop, lasting, clobbered)
        self._flush(_with(homes, loop.variables, loop.first), lasting, clobbered)
        head = {cell: limb for cell, limb in self.frame.cells.items() if cell not in clobbered} | homes
        body = self._way(loop.body, head, _with(homes, loop.variables, loop.second), lasting)
        self.emitter.items.append(Loop((), body, self.trips[id(loop)], _at_least(loop.test), "block"))
        self.frame.cells = head
        self.frame.cells = self.frame.holding(after)

    def _choice(self, choice: Choice, after: Live) -> None:
        lasting, clobbered = after.difference(choice.variables), self._clobbered(choice)
        self._flush({}, pruned((choice,), after)[1], clobbered, lasting)
        head, homes = self.frame.cells, self._homes(choice, lasting, clobbered)
        kept = {cell: limb for cell, limb in self.frame.holding(lasting).items() if cell not in clobbered}
        then = self._way(choice.then, head, _with(homes, choice.variables, choice.first), lasting)
        otherwise = self._way(choice.otherwise, head, _with(homes, choice.variables, choice.second), lasting)
        self.emitter.items.append(If(_at_least(choice.test), then, otherwise))
        self.frame.cells = kept | homes

    def _way(self, items: Items, head: Cells, writes: Cells, lasting: Live) -> Block:
        """What lasts is in cells that nothing here has reason to write, so it is there at the end too."""
        start, self.frame.cells = len(self.emitter.items), dict(head)
        self._block(items, lasting.union(*writes.values()) - {ANY})
        self._flush(writes, lasting)
        return self.emitter.take(start)

    def _clobbered(self, item: Item) -> Collection[int]:
        return self.frame.buffer if any(isinstance(each, Apply) for each in walk([item])) else ()

    def _homes(self, item: Repeat | Choice, lasting: Live, clobbered: Collection[int]) -> Cells:
        """In the buffer if the variables return there; or where they start, if that is a cell of their own."""
        frame = self.frame
        taken = {*frame.holding(lasting), *frame.buffer}.difference(clobbered)
        homes, free = Cells(), {limb: cell for cell, limb in frame.cells.items() if cell not in {*taken, *frame.buffer}}
        planned = frame.homes(item.variables, taken)
        for cell, limb in planned.items():
            starts = (_with({cell: limb}, item.variables, values)[cell] for values in (item.first, item.second))
            if (same := next((free.pop(start) for start in starts if start in free), None)) is not None:
                homes[cell if cell in frame.buffer else same] = limb
        for cell, limb in planned.items():
            if limb not in homes.values():
                homes[cell if cell in frame.buffer else frame.vacant(1, {*taken, *homes})] = limb
        return homes

    # The end

    def _tag(self) -> None:
        """The frame's first cell becomes all ones if the tag is wrong, and otherwise zero."""
        tag, builder = self.mode.tag, self.builder
        if self.taken:
            self._flush({}, frozenset(tag))
        self.emitter.note = "the tag"
        cursor = Cursor("tag")
        self.emitter.point(cursor, self.input if self.decrypts else self.output)
        if self.decrypts:
            given = builder.fresh(len(tag))
            self.sources += accesses(cursor, 0, given, self.bits)
            pairs = zip(packed(tag, self.bits, ZERO), packed(given, self.bits, ZERO), strict=True)
            wrong = reduce(lambda a, b: builder.apply(Op.OR, a, b), (builder.apply(Op.XOR, *pair) for pair in pairs))
            while len(wrong) > 1:
                wrong = builder.apply(Op.OR, wrong[: len(wrong) // 2], wrong[len(wrong) // 2 :])
            self.nodes += builder.cut()
        else:
            self.sinks += accesses(cursor, 0, tag, self.bits)
            wrong = (ZERO,)
        self._flush({0: wrong * self.bits}, frozenset())

    def _erase(self) -> Phase:
        emitter = self.emitter
        emitter.note = "erase the plaintext if the tag was wrong"
        keep = emitter.op(Kind.NOT, emitter.load(self.cells, 0, self.word))

        def mask(size: int) -> None:
            emitter.store(self.output, 0, size, emitter.op(Kind.AND, emitter.load(self.output, 0, size), keep))

        sizes = loops.widths(self.library.prices, self.output, TYPICAL_MESSAGE_BYTES, self.policy.straight_modes)
        loops.over_bytes(emitter, entry.TEXT_LEFT, [self.output], sizes, mask)
        return Phase("erase", (self.cells, self.output, entry.TEXT_LEFT), emitter.take(0))


def _at_least(test: Test) -> AtLeast:
    return AtLeast(_LENGTHS[test.message], test.bound)


def _messages(item: Item) -> set[Message]:
    tests = (each.test if isinstance(each, Repeat | Choice) else each for each in walk([item]))
    return {each.message for each in tests if isinstance(each, Test | Take | Measure)}


def _with(homes: Cells, variables: Sequence[Bit], values: Sequence[Bit]) -> Cells:
    given = dict(zip(variables, values, strict=True))
    return {cell: tuple(given.get(bit, bit) for bit in limb) for cell, limb in homes.items()}
