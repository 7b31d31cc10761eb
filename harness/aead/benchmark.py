"""The runs of the scenario `aead`, and their checks."""

from __future__ import annotations

import random
from collections.abc import Sequence

from lwcc.compiler.errors import CheckError, LimitError
from lwcc.compiler.ir.limbs.calls import Fault
from lwcc.compiler.ir.mode import entry
from lwcc.compiler.job import Progress
from lwcc.compiler.target import Device
from lwcc.harness.aead.code import Code, Sizes, Vector
from lwcc.harness.aead.lengths import TYPICAL, Lengths
from lwcc.harness.measurement import CallCost, LengthCost, Measurement
from lwcc.harness.platforms.image import Image
from lwcc.harness.platforms.machine import MAX_CYCLES, Call, OutOfHeap, OutOfRam, StackOverflow, room_for
from lwcc.harness.platforms.program import Chip, Chips
from lwcc.output.options import AEAD_FUNCTIONS

ENCRYPT, DECRYPT = AEAD_FUNCTIONS
CALLER_RAM = 96  # the most that a relay or a monitor takes to pass the arguments
_HEAP = "lwcc_heap"  # of external/heap.c; it starts with the most bytes that were in use
_RAGGED = Lengths(ad=5, message=19)


def buffer_room(sizes: Sizes, lengths: Lengths, in_place: bool) -> int:
    texts = [lengths.message + sizes.tag, *[lengths.message + sizes.tag] * (not in_place)]
    return room_for([sizes.key, sizes.nonce, lengths.ad, entry.LENGTH_BYTES, *texts])


class AeadBenchmark:
    """A `Benchmark`."""

    def __init__(self, code: Code, device: Device, lengths: Sequence[Lengths], progress: Progress) -> None:
        self._code, self._device, self._lengths, self._progress = code, device, lengths, progress
        self._dice, self.program = random.Random(0), code.program
        self._calls: dict[Lengths, dict[str, Call]] = {}
        self._heap_peak = 0

    def run(self, chips: Chips, holds_to_claims: bool) -> None:
        code = self._code
        try:
            self._measure(chips(True), TYPICAL)
            if not code.is_empty:
                for vector in code.vectors:
                    _Trial(code, chips(False), vector, in_place=False).both_ways()
                ragged = _Trial(code, chips(False), self._vector(_RAGGED), in_place=False)
                ragged.both_ways()
                ragged.forge()
            self._sweep(chips)
            if holds_to_claims:
                self._check_claims()
        except (OutOfRam, StackOverflow) as error:
            if isinstance(error, StackOverflow) and any(claim.stack for claim in code.claims.values()):
                raise self._failure(error) from None
            message = f"with its buffers, the scenario aead needs at least {error.least} bytes of RAM"
            hint = f"the {self._device.name} has only {self._device.ram_bytes}"
            raise LimitError(message, least=error.least, hint=hint) from None
        except OutOfHeap:
            message = f"it asks malloc for more than the {code.heap_bytes} bytes of its heap"
            hint = f"the heap is at most half of the RAM, and the {self._device.name} has {self._device.ram_bytes}"
            raise LimitError(message, least=self._device.ram_bytes + 1, hint=hint) from None
        except Fault as fault:
            raise self._failure(fault) from None

    def measurement(self, image: Image, toolchain: str, timing: str) -> Measurement:
        code, stacks = self._code, {name: self._stack(name) for name in AEAD_FUNCTIONS}
        cycles = sum(call.cycles for call in self._calls[TYPICAL].values())
        static_ram = image.static_ram - (code.heap_bytes - self._heap_peak) * (_HEAP in image.symbols)
        return Measurement(
            instance=code.instance,
            arch=self._device.arch,
            device=self._device.name,
            lang=code.lang,
            opt=code.opt,
            scenario="aead",
            code_bytes=image.code_bytes,
            ram_bytes=max(stacks.values()) + static_ram,
            cycles=cycles,
            cycles_per_byte=round(cycles / (2 * sum(TYPICAL)), 2),
            stack_bytes=max(stacks.values()),
            static_ram=static_ram,
            keys_bytes=0,
            toolchain=toolchain,
            timing=timing,
            block_bytes=None,
            key_bytes=code.sizes.key,
            functions={name: CallCost(cycles=c.cycles, stack=stacks[name]) for name, c in self._calls[TYPICAL].items()},
            lengths=tuple(map(self._cost, self._lengths)),
        )

    def _sweep(self, chips: Chips) -> None:
        """It passes over lengths that do not fit the RAM, or that would take more cycles than a call may."""
        code = self._code
        for lengths in sorted(set(self._lengths) - {TYPICAL}, key=lambda pair: (sum(pair), pair)):
            self._progress(f"{lengths.ad} bytes of associated data, and {lengths.message} of message")
            chip, stack = chips(False), max(map(self._stack, AEAD_FUNCTIONS))
            is_within = lengths.ad <= TYPICAL.ad and lengths.message <= TYPICAL.message
            room = buffer_room(code.sizes, lengths, not code.is_outside) + stack + CALLER_RAM
            cycles = max(call.cycles for call in self._calls[TYPICAL].values()) * sum(lengths) / sum(TYPICAL)
            if is_within or (room <= chip.free_bytes and cycles < MAX_CYCLES / 2):
                try:
                    self._measure(chip, lengths)
                except (OutOfRam, OutOfHeap, StackOverflow):
                    if not code.is_outside:  # which may keep a copy of the message on its stack
                        raise

    def _measure(self, chip: Chip, lengths: Lengths) -> None:
        self._calls[lengths] = _Trial(self._code, chip, self._vector(lengths), not self._code.is_outside).both_ways()
        if _HEAP in chip.image.symbols:
            self._heap_peak = max(self._heap_peak, chip.variable(_HEAP))

    def _vector(self, lengths: Lengths) -> Vector:
        code = self._code
        key, nonce, ad, plain = map(self._dice.randbytes, (code.sizes.key, code.sizes.nonce, *lengths))
        return Vector(key, nonce, ad, plain, code.seal(key, nonce, ad, plain) if code.seal else None)

    def _stack(self, name: str) -> int:
        return max(calls[name].stack for calls in self._calls.values())

    def _cost(self, lengths: Lengths) -> LengthCost:
        cycles = {name: call.cycles for name, call in self._calls.get(lengths, {}).items()}
        return LengthCost(
            ad_bytes=lengths.ad,
            message_bytes=lengths.message,
            encrypt_cycles=cycles.get(ENCRYPT),
            decrypt_cycles=cycles.get(DECRYPT),
        )

    def _check_claims(self) -> None:
        """The compiler's stack is the deepest of any length, which these lengths need not reach."""
        for name, claimed in self._code.claims.items():
            cycles, stack = self._calls[TYPICAL][name].cycles, self._stack(name)
            if claimed.typical_cycles not in (None, cycles):
                raise Fault(f"{name} took {cycles} cycles, and the compiler reported {claimed.typical_cycles}")
            if claimed.stack is not None and stack > claimed.stack:
                raise Fault(f"{name} took {stack} bytes of stack, and the compiler reported {claimed.stack}")

    def _failure(self, fault: Fault) -> CheckError:
        code = self._code
        return CheckError(f"the code for {code.instance} failed on {self._device.name}: {fault}", hint=code.caveat)


class _Trial:
    """One vector, on a chip of its own."""

    def __init__(self, code: Code, chip: Chip, vector: Vector, in_place: bool) -> None:
        self._code, self._chip, self._vector = code, chip, vector
        constants = {entry.KEY: vector.key, entry.NONCE: vector.nonce, entry.AD: vector.ad}
        self._given = {role: chip.place(content, writable=False) for role, content in constants.items()}
        self._given |= {entry.OUTPUT_LENGTH: chip.place(bytes(entry.LENGTH_BYTES)), entry.UNUSED: 0}
        self._room = len(vector.plain) + code.sizes.tag
        self._input = chip.place(bytes(self._room), writable=in_place)
        self._output = self._input if in_place else chip.place(bytes(self._room))
        self._what = f"{len(vector.plain)} bytes with {len(vector.ad)} of associated data"
        self._sealed = b""

    def both_ways(self) -> dict[str, Call]:
        vector = self._vector
        encryption, self._sealed = self._succeed(ENCRYPT, vector.plain)
        if vector.sealed not in (None, self._sealed):
            judge = "the reference interpreter" if self._code.seal else "the file of known answers"
            raise Fault(f"encrypting {self._what} disagrees with {judge}")
        decryption, plain = self._succeed(DECRYPT, self._sealed)
        if plain != vector.plain and not self._code.is_empty:
            raise Fault(f"decrypting {self._what} does not give the plaintext back")
        return {ENCRYPT: encryption, DECRYPT: decryption}

    def forge(self) -> None:
        """After `both_ways`."""
        if self._call(DECRYPT, self._sealed[:-1] + bytes([self._sealed[-1] ^ 1])).result == 0:
            raise Fault("decryption accepts a wrong tag")

    def _succeed(self, name: str, text: bytes) -> tuple[Call, bytes]:
        call = self._call(name, text)
        if call.result:
            raise Fault(f"{self._code.symbols[name]} returns an error for {self._what}")
        if self._code.is_empty:
            return call, text
        length = int.from_bytes(self._chip.read(self._given[entry.OUTPUT_LENGTH], entry.LENGTH_BYTES), "little")
        if not len(self._vector.plain) <= length <= self._room:
            raise Fault(f"{self._code.symbols[name]} gives a wrong length for {self._what}")
        return call, self._chip.read(self._output, length)

    def _call(self, name: str, text: bytes) -> Call:
        """What an earlier call left must not pass for this one's output."""
        self._chip.write(self._given[entry.OUTPUT_LENGTH], b"\xff" * entry.LENGTH_BYTES)
        self._chip.write(self._output, b"\xa5" * self._room)
        self._chip.write(self._input, text)
        given = self._given | {entry.INPUT: self._input, entry.OUTPUT: self._output}
        given |= {entry.TEXT_LEFT: len(text), entry.AD_LEFT: len(self._vector.ad)}
        return self._chip.call(self._code.symbols[name], *(given[role] for role in entry.PARAMETERS[name]))
