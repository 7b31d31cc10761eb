"""An authenticated cipher in the layout of NIST's submissions."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lwcc.compiler.errors import InputError
from lwcc.compiler.job import Progress
from lwcc.compiler.target import Device
from lwcc.compiler.text import decode, read_text
from lwcc.dsl import limits
from lwcc.harness.aead.benchmark import AeadBenchmark
from lwcc.harness.aead.code import NIST_SYMBOLS, Code, Sizes, Vector
from lwcc.harness.aead.lengths import Lengths, workload
from lwcc.harness.external.folder import Folder
from lwcc.harness.external.sources import build_flags, preprocessed, read_sources, runtime
from lwcc.harness.results.records import Topic

API = "api.h"
_MACROS = ("CRYPTO_KEYBYTES", "CRYPTO_NPUBBYTES", "CRYPTO_ABYTES")
_MOST_BYTES = 256  # of each of those
_MOST_HEAP_BYTES = 24 << 10
_DRIVERS = ("genkat_aead.c", "genkat_hash.c", "lwc_crypto_hash.c", "lwc_crypto_hash.cpp")  # of NIST's own programs
_ADAPTERS = ("lwc_crypto_aead.c", "lwc_crypto_aead.cpp")  # to NIST's benchmark
_RECORD = re.compile(r"\blwc_aead_cipher\s*=\s*\{[^{}]*?\b([A-Za-z_]\w*)\s*,[\s&]*([A-Za-z_]\w*)[\s,]*\}")
_FUNCTION_BODY = re.compile(r"\)\s*\{")
_MARKER = "lwc_arch_"
_SUITED = {"avr": ("avr",), "armv6m": ("armv6m", "armv7m"), "armv7m": ("armv7m",), "riscv": ("rv32",)}  # by the marker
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
    symbols: Mapping[str, str]
    markers: tuple[str, ...]  # the cores that it says it is for

    @property
    def name(self) -> str:
        return "/".join(filter(None, (self.cipher, self.implementation)))

    @property
    def language(self) -> str:
        return "asm" if any(name.lower().endswith(".s") for name in self.folder.files) else "c"

    def caveat(self, arch: str) -> str:
        """Why it may fail on this architecture."""
        if self.markers and not any(arch in _SUITED.get(marker, ()) for marker in self.markers):
            return f"its file {_MARKER}{self.markers[0]} says that it is written for {self.markers[0]}"
        if arch in ("avr", "msp430"):
            return "code that was written for a larger core may assume an `int` of 32 bits, and here it has 16"
        return "code that misaligns pointers or has inline assembly may work with other --cflags, such as -O1"


@dataclass(frozen=True)
class SubmissionBuild:
    """A `Candidate`."""

    submission: Submission
    device: Device
    lengths: Sequence[Lengths]

    @property
    def topic(self) -> Topic:
        given = self.submission
        answers = Folder("", {**given.folder.files, "": repr((given.vectors, given.symbols)).encode()})
        return Topic(
            kind="bench",
            origin="external",
            instance=given.cipher,
            spec_hash=answers.digest,
            scenario="aead",
            workload=workload(self.lengths),
            options={"implementation": given.implementation} if given.implementation else {},
            is_reusable=given.folder.is_self_contained,
        )

    def benchmark(self, cflags: Sequence[str], taken_ram: int, progress: Progress) -> AeadBenchmark:
        given, arch = self.submission, self.device.arch
        has_cxx = any(name.endswith(".cpp") for name in given.folder.files)
        heap_bytes = min(self.device.ram_bytes // 16 * 8, _MOST_HEAP_BYTES)
        code = Code(
            instance=given.name,
            lang=given.language,
            opt=shlex.join(cflags),
            files={**preprocessed(given.folder.files), **runtime(arch, "heap.c", *(["cxx.cpp"] if has_cxx else []))},
            cflags=(
                *build_flags(arch, has_cxx),
                f"-DLWCC_HEAP_BYTES={heap_bytes}",
                "-Dmain=lwcc_outside_main",
                *cflags,
            ),
            symbols=given.symbols,
            sizes=given.sizes,
            vectors=given.vectors,
            is_outside=True,
            heap_bytes=heap_bytes,
            caveat=given.caveat(arch),
        )
        return AeadBenchmark(code, self.device, self.lengths, progress)


def read_submission(given: Path) -> Submission:
    """Of a folder that holds `api.h`. NIST has it as crypto_aead/CIPHER/IMPLEMENTATION, below the known answers."""
    files = {name: content for name, content in read_sources(given).items() if name not in _DRIVERS}
    symbols = NIST_SYMBOLS
    for adapter in [name for name in _ADAPTERS if name in files]:
        text = _COMMENT.sub(" ", decode(files[adapter]))
        if record := _RECORD.search(text):
            symbols = dict(zip(NIST_SYMBOLS, record.groups(), strict=True))
        if not _FUNCTION_BODY.search(text):
            del files[adapter]
    if not any("/" not in name and name.lower().endswith((".c", ".cpp", ".s")) for name in files):
        raise InputError(f"--external: {given} has no encrypt.c, or any other source", hint="see docs/results.md")
    sizes, whole = _sizes(given / API), given.resolve()
    name = f"LWC_AEAD_KAT_{8 * sizes.key}_{8 * sizes.nonce}.txt"
    answers = next((folder / name for folder in (whole, whole.parent) if (folder / name).is_file()), None)
    is_nested = whole.parent.parent.name == "crypto_aead" or answers == whole.parent / name
    cipher, implementation = (whole.parent.name, whole.name) if is_nested else (whole.name, None)
    markers = tuple(path.name.removeprefix(_MARKER) for path in sorted(given.glob(f"{_MARKER}*")))
    vectors = _vectors(answers, sizes) if answers else ()
    return Submission(cipher, implementation, Folder(cipher, files), sizes, vectors, symbols, markers)


def _sizes(path: Path) -> Sizes:
    text = _COMMENT.sub(" ", read_text(path, limits.FILE_BYTES))
    if "CRYPTO_BYTES" in text and _MACROS[0] not in text:
        hint = "name a folder under crypto_aead or crypto_aead_hash"
        raise InputError(f"--external: {path.parent} holds a hash function, and lwcc measures only ciphers", hint=hint)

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
