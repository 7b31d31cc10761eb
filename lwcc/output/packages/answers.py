"""The known answers of a package's self-test, from the reference interpreter."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from lwcc.compiler.ir.exports import (
    CTR,
    EXPORTS,
)
from lwcc.compiler.ir.graph.evaluate import run
from lwcc.compiler.ir.mode.evaluate import Inputs, Reference
from lwcc.compiler.ir.mode.form import Lengths, Message, Mode
from lwcc.compiler.job import Job
from lwcc.compiler.modes.messages.lengths import covering_lengths
from lwcc.output.modes import cbc_sealed, ctr_sealed
from lwcc.output.request import message_bytes

_BLOCKS = 3  # of a message: an odd number, for code that takes two at once
STARTS = {"key": 0x00, "nonce": 0x40, "ad": 0x80, "text": 0xC0}  # of the inputs of a mode, whose bytes count up


@dataclass(frozen=True)
class Trial:
    """One call. The state is an IV or a counter; the block functions have none."""

    function: str
    before: bytes
    after: bytes
    state_before: bytes = b""
    state_after: bytes = b""


@dataclass(frozen=True)
class Answer:
    """What a mode gives for inputs that count up from STARTS."""

    ad_bytes: int
    text_bytes: int
    result: bytes  # any ciphertext or output, and then any tag or digest


def counting(size: int, start: int = 0) -> bytes:
    return bytes((start + at) % 256 for at in range(size))


def trials(job: Job, key: bytes, block: bytes) -> list[Trial]:
    """For each function that takes data."""
    encrypt, size = partial(run, job.graph, key), job.block_bytes
    found = [Trial("encrypt", block, encrypt(block)), Trial("decrypt", encrypt(block), block)]
    for mode in (name for name in job.symbols if EXPORTS[name].is_block_mode):
        length = message_bytes(job, mode) or _BLOCKS * size - (EXPORTS[mode] is CTR)
        plain = counting(length, start=0x40)
        if EXPORTS[mode] is CTR:
            counter = counting(size // 2).ljust(size - 1, b"\xff")[: size - 1] + b"\xfe"  # about to carry
            sealed, following = ctr_sealed(encrypt, plain, counter, job.counter_bits)
            found.append(Trial(mode, plain, sealed, counter, following))
        else:
            sealed = cbc_sealed(encrypt, plain, block)
            before, after = (sealed, plain) if EXPORTS[mode].decrypts else (plain, sealed)
            found.append(Trial(mode, before, after, block, block if job.length else sealed[-size:]))
    return [trial for trial in found if trial.function in job.symbols]


def of_mode(mode: Mode) -> list[Answer]:
    reference = Reference(mode)

    def answer(lengths: Lengths) -> Answer:
        ad_bytes, text_bytes = lengths[Message.AD], lengths[Message.TEXT]
        sizes = len(mode.key) // 8, len(mode.nonce) // 8, ad_bytes, text_bytes
        key, nonce, ad, text = map(counting, sizes, STARTS.values())
        return Answer(ad_bytes, text_bytes, reference.result(Inputs(key, nonce, ad, text, lengths[Message.OUTPUT])))

    return list(map(answer, covering_lengths(mode)))
