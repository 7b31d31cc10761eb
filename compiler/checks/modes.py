"""Running a mode's generated code against the reference interpreter, before any of it is written."""

from __future__ import annotations

import hashlib
import random
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from lwcc.compiler.checks.block import Measured, check_wiped, expect
from lwcc.compiler.ir.exports import EXPORTS, KEY_SCHEDULE, OF_NIST, Export
from lwcc.compiler.ir.limbs.calls import Buffer, Fault, Run
from lwcc.compiler.ir.limbs.form import Cursor
from lwcc.compiler.ir.mode import entry
from lwcc.compiler.ir.mode.evaluate import Inputs, Reference
from lwcc.compiler.ir.mode.form import Lengths, Message, Mode, ModeKind
from lwcc.compiler.job import Figures, Job
from lwcc.compiler.modes.messages.lengths import covering_lengths, short_lengths, typical_lengths
from lwcc.compiler.target import Unit
from lwcc.compiler.workers import gathered

_EMPTY: Lengths = dict.fromkeys(Message, 0)
_NARROWEST_LENGTH = 16  # bits


def check_mode(job: Job, unit: Unit, keys_bytes: int) -> tuple[dict[str, Measured], str]:
    """And eight hex digits that differ between layouts of the keys, if it has any."""
    assert job.mode is not None
    mode, lengths = job.mode, covering_lengths(job.mode)

    def figures(name: str) -> Measured:
        try:
            runs = _runs([_Trial(job, mode, unit, EXPORTS[name], keys_bytes, seed) for seed in range(3)], lengths)
        except Fault as fault:
            raise fault.in_code(name) from None
        stack, cycles = max((run.stack for run in runs if run.stack is not None), default=None), runs[-1].cycles
        fixed = cycles if EXPORTS[name].writes_keys else None
        return Measured(Figures(job.symbols[name], fixed, stack, cycles), runs[-1].profile())

    functions = gathered(figures, list(job.symbols))
    if not keys_bytes:
        return functions, ""
    keys = _Trial(job, mode, unit, KEY_SCHEDULE, keys_bytes, 0).scheduled[0]
    return functions, hashlib.sha256(keys.content).hexdigest()[:8]


def _runs(trials: Sequence[_Trial], covering: list[Lengths]) -> list[Run]:
    """The last is a typical one."""
    first, second, third = trials
    mode, short, runs = first.mode, short_lengths(first.mode), list[Run]()
    if first.export.writes_keys:  # what it writes is checked by the functions that read it
        runs, alike = [third.scheduled[1]], [first.scheduled[1], second.scheduled[1]]
    else:
        runs += [*map(third.call, covering), *third.refusals()]
        alike = [first.call(short), second.call(short)]
    if first.export.decrypts:
        forged = [trial.call(short, wrong_bit=bit) for trial, bit in ((first, 0), (second, len(mode.tag) - 1))]
        expect(len({run.cycles for run in alike + forged}) == 1, "its cycles depend on the tag")
        alike += forged
        runs += [third.call(_EMPTY, wrong_bit=8 * at + at % 8) for at in range(0, len(mode.tag) // 8)]
    expect(alike[0].cycles == alike[1].cycles, "its cycles depend on the key or the data")
    check_wiped(first.job, alike)
    is_timed = alike[0].cycles and not first.export.writes_keys
    return [*runs, *alike, *([first.call(typical_lengths(mode))] if is_timed else [])]


class _Trial:
    """One random key. The last misaligns its buffers where that is allowed, and works in place every other time."""

    def __init__(self, job: Job, mode: Mode, unit: Unit, export: Export, keys_bytes: int, seed: int) -> None:
        self.job, self.mode, self.unit, self.export, self.keys_bytes = job, mode, unit, export, keys_bytes
        self.seed, self.dice, self.reference, self.in_place = seed, random.Random(seed), Reference(mode), False
        self.key, self.nonce = (self.dice.randbytes(len(wires) // 8) for wires in (mode.key, mode.nonce))
        self.is_nist, self.tag_bytes = export in OF_NIST, len(mode.tag) // 8

    @cached_property
    def scheduled(self) -> tuple[Buffer, Run]:
        keys = Buffer(bytearray(self.dice.randbytes(self.keys_bytes) if self.seed else self.keys_bytes))
        run = self.unit.call(self.job.symbols[KEY_SCHEDULE.name], [keys, self._buffer(self.key, False)])
        return Buffer(keys.content, writable=False), run

    def call(self, lengths: Lengths, wrong_bit: int | None = None) -> Run:
        ad, plain = (self.dice.randbytes(lengths[each]) for each in (Message.AD, Message.TEXT))
        result = bytearray(self.reference.result(Inputs(self.key, self.nonce, ad, plain, lengths[Message.OUTPUT])))
        cut, decrypts = len(result) - self.tag_bytes, self.export.decrypts
        given, wanted, tag = plain, bytes(result[:cut]), result[cut:]
        if wrong_bit is not None:
            tag[wrong_bit // 8] ^= 1 << wrong_bit % 8
        if decrypts and self.mode.kind is ModeKind.AEAD:
            given, wanted = wanted, plain if wrong_bit is None else bytes(len(plain))
        if self.is_nist:
            given, wanted = (given + tag, wanted) if decrypts else (given, wanted + tag)
        has_text = entry.OUTPUT in entry.PARAMETERS[self.export.name]
        wanted = wanted if has_text or decrypts else bytes(tag)
        self.in_place = self.seed == 2 and not self.in_place
        if self.in_place:
            source = self._buffer(given + self.dice.randbytes(max(0, len(wanted) - len(given))))
            output = Buffer(source.content, misalignment=source.misalignment)
        else:
            source, output = self._buffer(given, writable=False), self._buffer(self.dice.randbytes(len(wanted)))
        length = Buffer(bytearray(self.dice.randbytes(entry.LENGTH_BYTES)))
        detached = self._buffer(bytes(tag), False) if decrypts else self._buffer(self.dice.randbytes(len(tag)))
        buffers = {entry.OUTPUT: output, entry.INPUT: source, entry.OUTPUT_LENGTH: length}
        buffers |= {entry.AD: self._buffer(ad, False), entry.TAG: detached if has_text or decrypts else output}
        run = self._run(buffers, {**lengths, Message.TEXT: len(given)})
        what = f"a message of {len(plain)} bytes" + f" with {len(ad)} of associated data" * bool(ad)
        expect(output.content[: len(wanted)] == wanted, f"{what} comes out wrong")
        if self.is_nist:
            expect(int.from_bytes(length.content, "little") == len(wanted), f"{what} gives the wrong length")
        else:
            expect(buffers[entry.TAG].content[: len(tag)] == tag, f"{what} gets the wrong tag")
        expect((run.result or 0) == -(wrong_bit is not None), f"{what} returns {run.result}")
        return run

    def refusals(self) -> Iterator[Run]:
        """None may touch a message, so there are none to touch."""
        extra = self.tag_bytes * (self.is_nist and self.export.decrypts)
        cases = [(Message.TEXT, -1)] * bool(extra) + list(self.mode.limits)
        for message, bound in (case for case in cases if case[1] + extra < 1 << _NARROWEST_LENGTH):
            lengths = {**_EMPTY, message: bound}
            lengths[Message.TEXT] += extra
            buffers = {role: self._buffer(b"") for role in (entry.OUTPUT, entry.INPUT, entry.AD, entry.TAG)}
            run = self._run(buffers | {entry.OUTPUT_LENGTH: Buffer(bytearray(entry.LENGTH_BYTES))}, lengths)
            expect(run.result == -1, "it accepts less than a tag" if bound < 0 else "it accepts too long a message")
            yield run

    def _run(self, buffers: Mapping[Cursor, Buffer], lengths: Lengths) -> Run:
        roles, given = entry.parameters(self.export, self.mode), dict[Cursor, Buffer | int](buffers)
        given |= {entry.NONCE: self._buffer(self.nonce, False), entry.KEY: self._buffer(self.key, False)}
        given |= {entry.UNUSED: 0, entry.KEYS: self.scheduled[0] if entry.KEYS in roles else 0}
        given |= {entry.LENGTHS[message]: length for message, length in lengths.items()}
        return self.unit.call(self.job.symbols[self.export.name], [given[role] for role in roles])

    def _buffer(self, content: bytes, writable: bool = True) -> Buffer:
        misalignment = 0 if self.job.aligned or self.seed < 2 else self.dice.choice((1, 3))
        return Buffer(bytearray(content), misalignment=misalignment, writable=writable)
