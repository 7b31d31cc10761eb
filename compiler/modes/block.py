"""The functions of the C interface, each fused with the cipher's kernel or else calling a shared one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import gcd

from lwcc.compiler.encode.encoding import Encoding
from lwcc.compiler.encode.library import Library
from lwcc.compiler.encode.lower import lower_data_path
from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.form import Op, constant
from lwcc.compiler.ir.limbs.form import (
    AtLeast,
    Cursor,
    Function,
    If,
    Imm,
    Kind,
    Loop,
    LoopPhi,
    Operand,
    Site,
    Space,
    Step,
    steps,
)
from lwcc.compiler.job import KEY_FUNCTIONS, TYPICAL_MESSAGE_BYTES, Job
from lwcc.compiler.limbs.cleanup import clean
from lwcc.compiler.limbs.emitter import Emitter, pieces
from lwcc.compiler.limbs.kernel import Kernel

Limbs = Sequence[Operand]
LENGTH = Cursor("bytes", Space.NONE)


@dataclass(frozen=True)
class Core:
    """How a function gets its blocks enciphered."""

    kernels: dict[int, Kernel]  # by the number of blocks at once; none if it calls
    callee: str = ""


def keys_cursor(job: Job, limb_bits: int) -> Cursor:
    return Cursor("keys", Space.FLASH if job.keys_in_flash else Space.RAM, limb_bits // 8)


def key_cursor(job: Job, limb_bits: int) -> Cursor:
    return Cursor("key", alignment=limb_bits // 8 if job.aligned else 1)


def message_bytes(job: Job, name: str) -> int:
    """The length that a function is costed on."""
    if name in ("encrypt", "decrypt"):
        return job.block_bytes
    length = TYPICAL_MESSAGE_BYTES if job.length is None else job.length
    return length if name == "ctr" else length + -length % job.block_bytes


def block_count(job: Job, name: str) -> int:
    """How many blocks a function is costed on. A key function counts as one."""
    return 1 if name in KEY_FUNCTIONS else -(-message_bytes(job, name) // job.block_bytes)


def lanes_filled(job: Job, name: str, lanes: int) -> int:
    """How many blocks at a time a function can give to a kernel for so many, which is a power of two."""
    blocks = block_count(job, name)
    fits = name == "ctr" or (name == "cbc_decrypt" and (job.length is None or blocks % lanes == 0))
    return lanes if lanes == 1 or (fits and blocks >= lanes) else lanes_filled(job, name, lanes // 2)


def passes(job: Job, name: str, lanes: int) -> int:
    """How often one call runs a kernel for so many blocks. Blocks that are left over go one at a time."""
    length, lanes = message_bytes(job, name), lanes_filled(job, name, lanes)
    return block_count(job, name) - length // (lanes * job.block_bytes) * (lanes - 1)


class Composer:
    """Writes one function. The result still needs its addressing chosen."""

    def __init__(self, job: Job, library: Library, name: str, symbol: str) -> None:
        self.job, self.library, self.name, self.symbol = job, library, name, symbol
        self.bits, self.size = library.prices.bits, job.block_bytes
        self.emitter = Emitter(self.bits)
        self.word = self.bits // 8 if job.aligned else 1
        self.keys = keys_cursor(job, self.bits)
        self.data = Cursor("data", alignment=gcd(self.word, self.size))
        self.state = Cursor("counter" if name == "ctr" else "iv", alignment=self.word)
        self.pieces = pieces(self.size, self.bits)

    def key_schedule(self, kernel: Kernel) -> Function:
        """Or the tweak's."""
        key, size = key_cursor(self.job, self.bits), self.job.key_bytes
        if self.name == "tweak_schedule":
            key, size = key._replace(name="tweak"), self.job.tweak_bits // 8
        self.emitter.note = f"load the {key.name}"
        limbs = [self.emitter.load(key, *piece) for piece in pieces(size, self.bits)]
        if not all(isinstance(item, Step) and item.kind is Kind.STORE for item in kernel.body):
            kernel.apply(self.emitter, limbs)
            return self._function(self.keys, key)
        # A schedule that only copies the key needs one limb of it at a time.
        loads = dict(zip(limbs, self.emitter.take(0), strict=True))
        kernel.apply(self.emitter, limbs)
        for store in steps(self.emitter.take(0)):
            self.emitter.items += [
                *(loads.pop(arg) for arg in store.args if isinstance(arg, int) and arg in loads),
                store,
            ]
        return self._function(self.keys, key)

    def invert_keys(self, kernel: Kernel) -> Function:
        kernel.apply(self.emitter, [])
        return self._function(self.keys)

    def block(self, core: Core) -> Function:
        block = self.data._replace(name="block")
        (result,) = self._cipher(core, [self._load(block)], block)
        self._store(block, result, backwards=True)
        return self._function(block, *[self.keys] * bool(self.job.graph.key))

    def cbc_encrypt(self, core: Core) -> Function:
        def step(chain: Limbs, lanes: int) -> Limbs:
            mixed = self._xor_from(self.data, 0, chain)
            if core.callee:
                self._store(self.data, mixed)
            (result,) = self._cipher(core, [mixed], self.data)
            if not core.callee:
                self._store(self.data, result)
            return result

        self._save_iv(self._each_block(core, self._load(self.state), step))
        return self._mode()

    def cbc_decrypt(self, core: Core, chain_in_registers: bool) -> Function:
        def forwards(chain: Limbs, lanes: int) -> Limbs:
            sealed = [self._load(self.data, lane) for lane in range(lanes)]
            for lane, result in enumerate(self._cipher(core, sealed, self.data)):
                self.emitter.note = "undo the chaining"
                kept = []
                for k, (offset, size) in enumerate(self.pieces):
                    at = lane * self.size + offset
                    previous = chain[k] if chain else self.emitter.load(self.state, offset, size)
                    plain = self.emitter.op(Kind.XOR, result[k], previous)
                    kept.append(sealed[lane][k] if core.callee else self.emitter.load(self.data, at, size))
                    if not chain_in_registers and lane == lanes - 1:
                        self.emitter.store(self.state, offset, size, kept[-1])
                    self.emitter.store(self.data, at, size, plain)
                chain = kept
            return chain if chain_in_registers else ()

        if chain_in_registers:
            self._save_iv(self._each_block(core, self._load(self.state), forwards))
        elif self.job.length is None:
            self._each_block(core, (), forwards)
        else:
            self._cbc_decrypt_backwards(core)
        return self._mode()

    def ctr(self, core: Core) -> Function:
        emitter, length = self.emitter, self.job.length

        def whole_blocks(_: Limbs, lanes: int) -> Limbs:
            for lane, stream in enumerate(self._keystream(core, lanes)):
                self._xor_into_data(lane, stream)
            return ()

        if length is not None and length % self.size == 0:
            self._each_block(core, (), whole_blocks)
            return self._mode()
        if length is not None:
            emitter.point(LENGTH, None, length)
        if (lanes := max(core.kernels, default=1)) > 1:
            self._while(lanes, (), whole_blocks, expected=True)
        start = len(emitter.items)
        (stream,) = self._keystream(core, 1)
        branches = len(emitter.items)
        self._xor_into_data(0, stream)
        self._advance(self.size)
        whole = emitter.take(branches)
        self._partial_block(stream)
        emitter.items.append(If(AtLeast(LENGTH, self.size), whole, emitter.take(branches)))
        typical = message_bytes(self.job, self.name)
        blocks = -(-(typical % (lanes * self.size) if lanes > 1 else typical) // self.size)
        emitter.items.append(Loop((), emitter.take(start), blocks, AtLeast(LENGTH, 1), "block"))
        return self._mode()

    def _cbc_decrypt_backwards(self, core: Core) -> None:
        """From the last block to the first, each block's predecessor is still there to be read."""
        emitter, lanes = self.emitter, max(core.kernels, default=1)
        span, left = lanes * self.size, Cursor("left", Space.NONE)
        previous, trips = self.data._replace(name="previous"), message_bytes(self.job, self.name) // span
        data = self.data._replace(name="block")
        emitter.point(data, self.data, (trips - 1) * span)
        emitter.point(left, None, trips)
        start = len(emitter.items)
        results = self._cipher(core, [self._load(data, lane) for lane in range(lanes)], data)
        for lane in reversed(range(1, lanes)):
            self._store(data, self._xor_from(data, lane - 1, results[lane]), lane)
        emitter.note = "the block before, or the IV"
        emitter.advance(left, -1)
        emitter.point(previous, self.state)
        choice = len(emitter.items)
        emitter.point(previous, data, -self.size)
        emitter.items.append(If(AtLeast(left, 1), emitter.take(choice)))
        self._store(data, self._xor_from(previous, 0, results[0]))
        emitter.advance(data, -span)
        emitter.items.append(Loop((), emitter.take(start), trips, AtLeast(left, 1), "block", entered=trips > 0))

    def _each_block(self, core: Core, chain: Limbs, step: Callable[[Limbs, int], Limbs]) -> Limbs:
        widths = sorted(core.kernels or [1], reverse=True)
        if self.job.length is None:
            for lanes in widths:
                chain = self._while(lanes, chain, step, expected=lanes == widths[0])
            return chain
        left = message_bytes(self.job, self.name) // self.size
        for lanes in widths:
            trips, left = divmod(left, lanes)
            if trips > 1:
                chain = self._loop(lanes, chain, step, trips, None)
            elif trips:
                chain = step(chain, lanes)
                if left:
                    self._advance(lanes * self.size, counted=False)
        return chain

    def _while(self, lanes: int, chain: Limbs, step: Callable[[Limbs, int], Limbs], expected: bool) -> Limbs:
        span = lanes * self.size
        trips = message_bytes(self.job, self.name) // span if expected else 0
        return self._loop(lanes, chain, step, trips, AtLeast(LENGTH, span))

    def _loop(
        self, lanes: int, chain: Limbs, step: Callable[[Limbs, int], Limbs], trips: int, condition: AtLeast | None
    ) -> Limbs:
        emitter = self.emitter
        variables, finals, start = emitter.fresh(len(chain)), emitter.fresh(len(chain)), len(emitter.items)
        carried = tuple(map(LoopPhi, variables, chain, step(variables, lanes), finals))
        self._advance(lanes * self.size, counted=condition is not None)
        emitter.items.append(Loop(carried, emitter.take(start), trips, condition, "block"))
        return finals

    def _advance(self, distance: int, counted: bool = True) -> None:
        self.emitter.note = "on to the next"
        self.emitter.advance(self.data, distance)
        if counted:
            self.emitter.advance(LENGTH, -distance)

    def _cipher(self, core: Core, blocks: Sequence[Limbs], place: Cursor) -> list[Limbs]:
        """A shared kernel works in place, on the block that `place` points to."""
        if core.callee:
            self.emitter.note = "the cipher"
            self.emitter.add(Step(Kind.CALL, symbol=core.callee, passed=(place, self.keys)))
            return [self._load(place)]
        results = core.kernels[len(blocks)].apply(self.emitter, [limb for block in blocks for limb in block])
        return [results[at : at + len(self.pieces)] for at in range(0, len(results), len(self.pieces))]

    def _keystream(self, core: Core, lanes: int) -> list[Limbs]:
        counters = [self._load(self.state)]
        self.emitter.note = "step the counter"
        for _ in range(lanes):
            counters.append(self._incremented(counters[-1]))
        if core.callee:
            stream = self._cipher(core, counters[:1], self.state)
            self._store(self.state, counters[-1])
            return stream
        changed = [each for each in zip(self.pieces, counters[0], counters[-1], strict=True) if each[1] != each[2]]
        for piece, _, limb in changed[:: -1 if self.library.prices.steps_down_freely else 1]:
            self.emitter.store(self.state, *piece, limb)
        return self._cipher(core, counters[:-1], self.state)

    def _incremented(self, counter: Limbs) -> Limbs:
        bits = self.job.counter_bits
        if bits == 8:  # the last byte tops its limb, so its carry is lost as it should be
            return [*counter[:-1], *self.emitter.word(Kind.ADD, counter[-1:], [Imm(1 << 8 * self.pieces[-1][1] - 8)])]
        builder = Builder(0, 8 * self.size)
        number = _bytes_reversed(builder.block)
        stepped = builder.apply(Op.ADD, number[:bits], constant(1, bits)) + number[bits:]
        return self._on_block(builder, _bytes_reversed(stepped), counter)

    def _partial_block(self, stream: Limbs) -> None:
        emitter, builder = self.emitter, Builder(0, 8 * self.size)
        emitter.note = "a partial block, byte by byte"
        variables, start = emitter.fresh(len(stream)), len(emitter.items)
        emitter.store(self.data, 0, 1, emitter.op(Kind.XOR, emitter.load(self.data, 0, 1), variables[0]))
        shifted = self._on_block(builder, builder.block[8:] or builder.block, variables)
        self._advance(1)
        carried = map(LoopPhi, variables, stream, [*shifted, *variables[len(shifted) :]], emitter.fresh(len(stream)))
        emitter.items.append(Loop(tuple(carried), emitter.take(start), 1, AtLeast(LENGTH, 1), "byte"))

    def _on_block(self, builder: Builder, result: tuple[int, ...], block: Limbs) -> Limbs:
        kernel = lower_data_path(builder.finish(result), Encoding(), self.library).kernel
        body = tuple(step._replace(site=Site()) for step in kernel.body if isinstance(step, Step))
        return Kernel(kernel.inputs, body, kernel.outputs).apply(self.emitter, block)

    def _xor_into_data(self, lane: int, stream: Limbs) -> None:
        self.emitter.note = "add the keystream"
        for (offset, size), limb in zip(self.pieces, stream, strict=True):
            at = lane * self.size + offset
            self.emitter.store(
                self.data, at, size, self.emitter.op(Kind.XOR, self.emitter.load(self.data, at, size), limb)
            )

    def _xor_from(self, cursor: Cursor, lane: int, limbs: Limbs) -> Limbs:
        self.emitter.note = "chain"
        return [
            self.emitter.op(Kind.XOR, limb, self.emitter.load(cursor, lane * self.size + offset, size))
            for (offset, size), limb in zip(self.pieces, limbs, strict=True)
        ]

    def _load(self, cursor: Cursor, lane: int = 0) -> Limbs:
        self.emitter.note = f"load the {cursor.name}"
        return [self.emitter.load(cursor, lane * self.size + offset, size) for offset, size in self.pieces]

    def _store(self, cursor: Cursor, limbs: Limbs, lane: int = 0, backwards: bool = False) -> None:
        self.emitter.note = f"store the {cursor.name}"
        order = -1 if backwards and self.library.prices.steps_down_freely else 1
        for (offset, size), limb in list(zip(self.pieces, limbs, strict=True))[::order]:
            self.emitter.store(cursor, lane * self.size + offset, size, limb)

    def _save_iv(self, chain: Limbs) -> None:
        if self.job.length is None:
            self._store(self.state, chain, backwards=True)

    def _mode(self) -> Function:
        return self._function(self.data, self.keys, self.state, *[LENGTH] * (self.job.length is None))

    def _function(self, *parameters: Cursor) -> Function:
        return Function(
            self.symbol if self.job.times else self.name,
            self.symbol,
            parameters,
            clean(Kernel((), self.emitter.take(0), ()), self.bits).body,
            length_unit=self.size if self.name.startswith("cbc") and self.job.length is None else 0,
            returns_argument=self.name == "invert_keys",
            exported=self.name in self.job.symbols and not self.job.times,
        )


def _bytes_reversed(wires: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(bit for at in reversed(range(0, len(wires), 8)) for bit in wires[at : at + 8])
