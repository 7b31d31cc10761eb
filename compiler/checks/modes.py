"""Running a mode's generated code against the reference interpreter, before any of it is written."""

from __future__ import annotations

import random

from lwcc.compiler.checks.block import Measured, check_wiped, expect
from lwcc.compiler.ir.exports import (
    EXPORTS,
)
from lwcc.compiler.ir.limbs.calls import Buffer, Fault, Run
from lwcc.compiler.ir.mode import entry
from lwcc.compiler.ir.mode.evaluate import Memory
from lwcc.compiler.ir.mode.form import Message, Mode
from lwcc.compiler.job import TYPICAL_AD_BYTES, TYPICAL_MESSAGE_BYTES, Figures, Job
from lwcc.compiler.modes.messages.lengths import Lengths, covering_lengths, takes
from lwcc.compiler.target import Unit
from lwcc.compiler.workers import gathered


def check_mode(job: Job, unit: Unit) -> dict[str, Measured]:
    assert job.mode is not None
    mode, lengths = job.mode, covering_lengths(job.mode)

    def figures(name: str) -> Measured:
        try:
            runs, typical = _runs(job, mode, unit, name, lengths)
        except Fault as fault:
            raise fault.in_code(name) from None
        stack = max((run.stack for run in runs if run.stack is not None), default=None)
        return Measured(Figures(job.symbols[name], None, stack, typical.cycles), typical.profile())

    return gathered(figures, list(job.symbols))


def _runs(job: Job, mode: Mode, unit: Unit, name: str, covering: list[Lengths]) -> tuple[list[Run], Run]:
    first, second, third = (_Trial(job, mode, unit, name, seed) for seed in range(3))
    runs = [third.call(*lengths) for lengths in covering]
    short = TYPICAL_AD_BYTES + 1, min(take.size for take in takes(mode.body, Message.TEXT)) + 1
    alike = [first.call(*short), second.call(*short)]
    if EXPORTS[name].decrypts:
        forged = [trial.call(*short, wrong_bit=bit) for trial, bit in ((first, 0), (second, len(mode.tag) - 1))]
        expect(len({run.cycles for run in alike + forged}) == 1, "its cycles depend on the tag")
        alike += forged
        runs += [third.call(0, 0, wrong_bit=8 * at + at % 8) for at in range(0, len(mode.tag) // 8)]
        runs.append(third.too_short())
    expect(alike[0].cycles == alike[1].cycles, "its cycles depend on the key or the data")
    check_wiped(job, alike)
    typical = first.call(TYPICAL_AD_BYTES, TYPICAL_MESSAGE_BYTES) if alike[0].cycles else alike[0]
    return [*runs, *alike, typical], typical


class _Trial:
    """One random key. The last misaligns its buffers where that is allowed, and works in place every other time."""

    def __init__(self, job: Job, mode: Mode, unit: Unit, name: str, seed: int) -> None:
        self.job, self.mode, self.unit, self.name, self.seed = job, mode, unit, name, seed
        self.dice, self.memory, self.in_place = random.Random(seed), Memory(mode), False
        self.key, self.nonce = (self.dice.randbytes(len(wires) // 8) for wires in (mode.key, mode.nonce))

    def call(self, ad_bytes: int, text_bytes: int, wrong_bit: int | None = None) -> Run:
        ad, plain = self.dice.randbytes(ad_bytes), self.dice.randbytes(text_bytes)
        sealed = bytearray(self.memory.seal(self.key, self.nonce, ad, plain))
        if wrong_bit is not None:
            sealed[text_bytes + wrong_bit // 8] ^= 1 << wrong_bit % 8
            plain = bytes(text_bytes)
        given, wanted = (bytes(sealed), plain) if EXPORTS[self.name].decrypts else (plain, bytes(sealed))
        self.in_place = self.seed == 2 and not self.in_place
        if self.in_place:
            source = self._buffer(given + self.dice.randbytes(max(0, len(wanted) - len(given))))
            output = Buffer(source.content, misalignment=source.misalignment)
        else:
            source, output = self._buffer(given, writable=False), self._buffer(self.dice.randbytes(len(wanted)))
        length = Buffer(bytearray(self.dice.randbytes(entry.LENGTH_BYTES)))
        run = self._run(output, length, source, len(given), ad)
        what = f"a message of {text_bytes} bytes with {ad_bytes} of associated data"
        expect(output.content[: len(wanted)] == wanted, f"{what} comes out wrong")
        expect(int.from_bytes(length.content, "little") == len(wanted), f"{what} gives the wrong length")
        expect(run.result == -(wrong_bit is not None), f"{what} returns {run.result}")
        return run

    def too_short(self) -> Run:
        size = len(self.mode.tag) // 8 - 1
        run = self._run(
            self._buffer(b""), Buffer(bytearray(entry.LENGTH_BYTES)), self._buffer(bytes(size), False), size, b""
        )
        expect(run.result == -1, "it accepts less than a tag")
        return run

    def _run(self, output: Buffer, length: Buffer, source: Buffer, size: int, ad: bytes) -> Run:
        constants = {entry.AD: ad, entry.NONCE: self.nonce, entry.KEY: self.key}
        given: dict[object, Buffer | int] = {role: self._buffer(content, False) for role, content in constants.items()}
        given |= {entry.OUTPUT: output, entry.OUTPUT_LENGTH: length, entry.INPUT: source, entry.UNUSED: 0}
        given |= {entry.TEXT_LEFT: size, entry.AD_LEFT: len(ad)}
        return self.unit.call(self.job.symbols[self.name], [given[role] for role in entry.PARAMETERS[self.name]])

    def _buffer(self, content: bytes, writable: bool = True) -> Buffer:
        misalignment = 0 if self.job.aligned or self.seed < 2 else self.dice.choice((1, 3))
        return Buffer(bytearray(content), misalignment=misalignment, writable=writable)
