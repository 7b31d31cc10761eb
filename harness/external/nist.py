"""An authenticated cipher in the layout of NIST's submissions."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lwcc.compiler.errors import InputError
from lwcc.compiler.job import Progress
from lwcc.compiler.target import Device
from lwcc.compiler.text import read_text
from lwcc.dsl import limits
from lwcc.harness.aead.benchmark import AeadBenchmark
from lwcc.harness.aead.code import NIST_SYMBOLS, Code, Sizes, Vector
from lwcc.harness.aead.lengths import Lengths, workload
from lwcc.harness.external.folder import ARCH_FLAGS, DIALECT, LIBC, Folder, read_sources
from lwcc.harness.results.records import Topic

API = "api.h"
_HARNESS = Path(__file__).parent.parent
_MACROS = ("CRYPTO_KEYBYTES", "CRYPTO_NPUBBYTES", "CRYPTO_ABYTES")
_MOST_BYTES = 256  # of each of those
_DRIVERS = ("genkat_aead.c", "lwc_crypto_aead.c")  # of NIST's own test and benchmark
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_FIELD = re.compile(r"^[ \t]*(Key|Nonce|AD|PT|CT)[ \t]*=(.*)$", re.MULTILINE)
_TRIED = 6  # of the known answers, spread over the file


@dataclass(frozen=True)
class Submission:
    cipher: str
    implementation: str | None  # where the cipher's folder holds several
    folder: Folder
    sizes: Sizes
    vectors: tuple[Vector, ...]

    @property
    def name(self) -> str:
        return "/".join(filter(None, (self.cipher, self.implementation)))

    @property
    def language(self) -> str:
        return "asm" if any(name.lower().endswith(".s") for name in self.folder.files) else "c"


@dataclass(frozen=True)
class SubmissionBuild:
    """A `Candidate`."""

    submission: Submission
    device: Device
    lengths: Sequence[Lengths]

    @property
    def topic(self) -> Topic:
        given = self.submission
        answers = Folder("", {**given.folder.files, "": repr(given.vectors).encode()})
        return Topic(
            kind="bench",
            origin="external",
            instance=given.cipher,
            spec_hash=answers.digest,
            scenario="aead",
            workload=workload(self.lengths),
            options={"implementation": given.implementation} if given.implementation else {},
        )

    def benchmark(self, cflags: Sequence[str], taken_ram: int, progress: Progress) -> AeadBenchmark:
        given, arch = self.submission, self.device.arch
        supplied = {"crypto_aead.h": Path(__file__).with_name("crypto_aead.h").read_bytes()}
        if arch == "rv32":  # whose toolchain has no C library
            supplied["lwcc-strings.c"] = (_HARNESS / "strings.c").read_bytes()
        code = Code(
            instance=given.name,
            lang=given.language,
            opt=shlex.join(cflags),
            files={**supplied, **given.folder.files},
            cflags=(*DIALECT, "-idirafter", str(LIBC), *ARCH_FLAGS.get(arch, ()), *cflags),
            symbols=NIST_SYMBOLS,
            sizes=given.sizes,
            vectors=given.vectors,
            is_outside=True,
        )
        return AeadBenchmark(code, self.device, self.lengths, progress)


def read_submission(given: Path) -> Submission:
    """Of a folder that holds `api.h`. NIST has it as crypto_aead/CIPHER/IMPLEMENTATION, below the known answers."""
    files = {name: content for name, content in read_sources(given).items() if name not in _DRIVERS}
    if not any("/" not in name and name.lower().endswith((".c", ".s")) for name in files):
        raise InputError(f"--external: {given} has no encrypt.c, or any other source", hint="see docs/results.md")
    sizes, whole = _sizes(given / API), given.resolve()
    name = f"LWC_AEAD_KAT_{8 * sizes.key}_{8 * sizes.nonce}.txt"
    answers = next((folder / name for folder in (whole, whole.parent) if (folder / name).is_file()), None)
    is_nested = whole.parent.parent.name == "crypto_aead" or answers == whole.parent / name
    cipher, implementation = (whole.parent.name, whole.name) if is_nested else (whole.name, None)
    return Submission(cipher, implementation, Folder(cipher, files), sizes, _vectors(answers, sizes) if answers else ())


def _sizes(path: Path) -> Sizes:
    text = _COMMENT.sub(" ", read_text(path, limits.FILE_BYTES))

    def size(macro: str) -> int:
        values = set(re.findall(rf"^\s*#\s*define\s+{macro}\b(.*)", text, re.MULTILINE))
        number = re.fullmatch(r"[\s(]*([1-9]\d{0,8}|0|0x[\da-f]{1,8})[ul]*[\s)]*", "".join(values), re.IGNORECASE)
        if not number or int(number[1], 0) > _MOST_BYTES:
            raise InputError(f"--external: {path} must define {macro} once, as a number of bytes up to {_MOST_BYTES}")
        return int(number[1], 0)

    return Sizes(*map(size, _MACROS))


def _vectors(path: Path, sizes: Sizes) -> tuple[Vector, ...]:
    fields = _FIELD.findall(read_text(path, limits.VECTOR_FILE_BYTES))
    try:
        records = [{n: bytes.fromhex(text) for n, text in fields[at : at + 5]} for at in range(0, len(fields), 5)]
        vectors = [Vector(*(record[name] for name in ("Key", "Nonce", "AD", "PT", "CT"))) for record in records]
    except (KeyError, ValueError):
        vectors = []
    if not vectors or any((len(each.key), len(each.nonce)) != sizes[:2] for each in vectors):
        hint = f"each vector has a Key, Nonce, PT, AD and CT in hex, with the sizes of {API}"
        raise InputError(f"--external: {path} is not a file of known answers for this code", hint=hint)
    return tuple(dict.fromkeys(vectors[step * (len(vectors) - 1) // (_TRIED - 1)] for step in range(_TRIED)))
