"""What authenticated ciphers are set beside."""

from __future__ import annotations

import hashlib
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lwcc.compiler.job import Progress
from lwcc.compiler.target import Device
from lwcc.harness.modes.benchmark import ModeBenchmark
from lwcc.harness.modes.code import NIST_FUNCTIONS, Code, Sizes
from lwcc.harness.modes.lengths import Lengths, workload
from lwcc.harness.results.records import BASELINE, Topic

STANDARD_CIPHER = "aes_gcm"
_NOCRYPT = Path(__file__).with_name("nocrypt.c")


@dataclass(frozen=True)
class NoCrypt:
    """A `Candidate`."""

    device: Device
    lengths: Sequence[Lengths]

    @property
    def topic(self) -> Topic:
        return Topic(
            kind="bench",
            origin=BASELINE,
            instance=_NOCRYPT.stem,
            spec_hash=hashlib.sha256(_NOCRYPT.read_bytes()).hexdigest(),
            scenario="aead",
            workload=workload(self.lengths),
        )

    def benchmark(self, cflags: Sequence[str], taken_ram: int, progress: Progress) -> ModeBenchmark:
        code = Code(
            kind="aead",
            instance=_NOCRYPT.stem,
            lang="c",
            opt=shlex.join(cflags),
            files={_NOCRYPT.name: _NOCRYPT.read_bytes()},
            cflags=cflags,
            functions=NIST_FUNCTIONS["aead"],
            sizes=Sizes(),
            is_empty=True,
        )
        return ModeBenchmark(code, self.device, self.lengths, progress)
