"""The runs of a mode's scenario, and their checks."""

from __future__ import annotations

import random
from collections.abc import Sequence

from lwcc.compiler.errors import CheckError, LimitError
from lwcc.compiler.ir.exports import AEAD_DECRYPT, AEAD_ENCRYPT, HASH, MAC, STREAM_XOR, XOF
from lwcc.compiler.ir.limbs.calls import Fault
from lwcc.compiler.ir.mode.evaluate import Inputs
from lwcc.compiler.job import Progress
from lwcc.compiler.target import Device
from lwcc.harness.measurement import CallCost, LengthCost, Measurement, processed_bytes
from lwcc.harness.modes.code import Code, Vector
from lwcc.harness.modes.lengths import TYPICAL, Lengths, suited
from lwcc.harness.modes.trial import Trial, buffer_room
from lwcc.harness.platforms.image import Image
from lwcc.harness.platforms.machine import MAX_CYCLES, Call, OutOfHeap, OutOfRam, StackOverflow
from lwcc.harness.platforms.program import Chip, Chips

CALLER_RAM = 96  # the most that a relay or a monitor takes to pass the arguments
_HEAP = "lwcc_heap"  # of external/heap.c; it starts with the most bytes that were in use
_RAGGED = Lengths(ad=5, message=19)
_LENGTH_FIELDS = {AEAD_ENCRYPT.name: "encrypt_cycles", AEAD_DECRYPT.name: "decrypt_cycles"}
_LENGTH_FIELDS |= {each.name: "call_cycles" for each in (HASH, XOF, MAC, STREAM_XOR)}


class ModeBenchmark:
    """A `Benchmark`."""

    def __init__(self, code: Code, device: Device, lengths: Sequence[Lengths], progress: Progress) -> None:
        self._code, self._device, self._progress = code, device, progress
        self._lengths, self._typical = suited(lengths, code.longest.ad > 0), TYPICAL.within(code.longest)
        self._dice, self.program = random.Random(0), code.program
        self._calls: dict[Lengths, dict[str, Call]] = {}
        self._heap_peak = 0

    def run(self, chips: Chips, holds_to_claims: bool) -> None:
        code = self._code
        try:
            self._measure(chips(True), self._typical)
            if not code.is_empty:
                for vector in code.vectors:
                    Trial(code, chips(False), vector, in_place=False).run()
                ragged = Trial(code, chips(False), self._vector(_RAGGED.within(code.longest)), in_place=False)
                ragged.run()
                ragged.tamper()
            self._sweep(chips)
            if holds_to_claims:
                self._check_claims()
        except (OutOfRam, StackOverflow) as error:
            if isinstance(error, StackOverflow) and any(claim.stack for claim in code.claims.values()):
                raise self._failure(error) from None
            message = f"with its buffers, the scenario {code.kind} needs at least {error.least} bytes of RAM"
            hint = f"the {self._device.name} has only {self._device.ram_bytes}"
            raise LimitError(message, least=error.least, hint=hint) from None
        except OutOfHeap:
            message = f"it asks malloc for more than the {code.heap_bytes} bytes of its heap"
            hint = f"the heap is at most half of the RAM, and the {self._device.name} has {self._device.ram_bytes}"
            raise LimitError(message, least=self._device.ram_bytes + 1, hint=hint) from None
        except Fault as fault:
            raise self._failure(fault) from None

    def measurement(self, image: Image, toolchain: str, timing: str) -> Measurement:
        code = self._code
        stacks = {name: self._stack(name) for name in code.functions}
        cycles = sum(call.cycles for call in self._calls[self._typical].values())
        static_ram = image.static_ram - (code.heap_bytes - self._heap_peak) * (_HEAP in image.symbols)
        return Measurement(
            instance=code.instance,
            arch=self._device.arch,
            device=self._device.name,
            lang=code.lang,
            opt=code.opt,
            scenario=code.kind,
            code_bytes=image.code_bytes,
            ram_bytes=max(stacks.values()) + static_ram + code.keys_bytes,
            cycles=cycles,
            cycles_per_byte=round(cycles / max(1, processed_bytes(code.kind, *self._typical)), 2),
            stack_bytes=max(stacks.values()),
            static_ram=static_ram,
            keys_bytes=code.keys_bytes,
            toolchain=toolchain,
            timing=timing,
            block_bytes=None,
            key_bytes=code.sizes.key,
            functions={
                name: CallCost(cycles=c.cycles, stack=stacks[name]) for name, c in self._calls[self._typical].items()
            },
            lengths=tuple(map(self._cost, self._lengths)),
        )

    def _sweep(self, chips: Chips) -> None:
        """It passes over lengths that the mode or the RAM cannot take, or that need more cycles than a call may."""
        code = self._code
        for lengths in sorted(set(self._lengths) - {self._typical}, key=lambda pair: (sum(pair), pair)):
            if lengths.within(code.longest) != lengths:
                continue
            self._progress(f"{lengths.message} bytes" + f", and {lengths.ad} of associated data" * bool(lengths.ad))
            chip, stack = chips(False), max(map(self._stack, code.functions))
            is_within = lengths.ad <= self._typical.ad and lengths.message <= self._typical.message
            room = (
                buffer_room(code.kind, code.sizes, lengths, not code.is_outside) + code.keys_bytes + stack + CALLER_RAM
            )
            cycles = (
                max(call.cycles for call in self._calls[self._typical].values())
                * sum(lengths)
                / max(1, sum(self._typical))
            )
            if is_within or (room <= chip.free_bytes and cycles < MAX_CYCLES / 2):
                try:
                    self._measure(chip, lengths)
                except (OutOfRam, OutOfHeap, StackOverflow):
                    if not code.is_outside:  # which may keep a copy of the message on its stack
                        raise

    def _measure(self, chip: Chip, lengths: Lengths) -> None:
        self._calls[lengths] = Trial(self._code, chip, self._vector(lengths), not self._code.is_outside).run()
        if _HEAP in chip.image.symbols:
            self._heap_peak = max(self._heap_peak, chip.variable(_HEAP))

    def _vector(self, lengths: Lengths) -> Vector:
        code = self._code
        key, nonce, ad, text = map(self._dice.randbytes, (code.sizes.key, code.sizes.nonce, *lengths))
        inputs = Inputs(key, nonce, ad, text, out_bytes=code.sizes.tag * (code.kind == "xof"))
        return Vector(inputs, code.reference(inputs) if code.reference else None)

    def _stack(self, name: str) -> int:
        return max(calls[name].stack for calls in self._calls.values())

    def _cost(self, lengths: Lengths) -> LengthCost:
        calls = self._calls.get(lengths, {})
        cycles = {field: calls[name].cycles for name, field in _LENGTH_FIELDS.items() if name in calls}
        return LengthCost(ad_bytes=lengths.ad, message_bytes=lengths.message, **cycles)

    def _check_claims(self) -> None:
        """The compiler's stack is the deepest of any length, which these lengths need not reach."""
        for name, claimed in self._code.claims.items():
            cycles, stack = self._calls[self._typical][name].cycles, self._stack(name)
            if claimed.typical_cycles not in (None, cycles):
                raise Fault(f"{name} took {cycles} cycles, and the compiler reported {claimed.typical_cycles}")
            if claimed.stack is not None and stack > claimed.stack:
                raise Fault(f"{name} took {stack} bytes of stack, and the compiler reported {claimed.stack}")

    def _failure(self, fault: Fault) -> CheckError:
        code = self._code
        return CheckError(f"the code for {code.instance} failed on {self._device.name}: {fault}", hint=code.caveat)
