"""One call of NIST's `crypto_aead_encrypt` or `crypto_aead_decrypt`."""

from __future__ import annotations

from collections.abc import Mapping

from lwcc.compiler.ir.exports import (
    EXPORTS,
)
from lwcc.compiler.job import Job
from lwcc.proof.circuit import UNKNOWN
from lwcc.proof.core import RETURNED, Core
from lwcc.proof.logic import Word, widened
from lwcc.proof.memory import Region
from lwcc.proof.numbers import Number
from lwcc.proof.program import Program

LENGTH_BYTES = 8


def tag_bytes(job: Job) -> int:
    assert job.mode is not None
    return len(job.mode.tag) // 8


class Arguments:
    def __init__(self, program: Program, function: str, ad: Number, plain: Number, sealed: Number) -> None:
        """From the lengths of the associated data, the plaintext, and the ciphertext with its tag."""
        self._program, self._function, job = program, function, program.job
        assert job.mode is not None
        self.output, self.output_length = EXPORTS[function].parameters[:2]
        self.input = "c" if self.output == "m" else "m"
        fixed = {self.output_length: LENGTH_BYTES, "npub": len(job.mode.nonce) // 8, "k": job.key_bytes}
        self.sizes = {"m": plain, "c": sealed, "ad": ad} | {name: Number(constant=size) for name, size in fixed.items()}

    def alignment(self, name: str) -> int:
        return self._program.word_bytes if self._program.job.aligned or name == self.output_length else 1

    def is_writable(self, name: str) -> bool:
        return name in (self.output, self.output_length)

    def enter(self, core: Core, buffers: Mapping[str, Region]) -> None:
        numbers, words = core.numbers, list[Word]()
        for name in EXPORTS[self._function].parameters:
            if name in buffers:
                words.append(numbers.word(buffers[name].start))
            elif name == "nsec":
                words.append(core.circuit.fresh(numbers.width, UNKNOWN))
            else:
                words.append(widened(numbers.word(self.sizes[name.removesuffix("len")]), 8 * LENGTH_BYTES))
        core.pass_arguments(words)
        core.call(core.listing.labels[self._program.job.symbols[self._function]], RETURNED)
