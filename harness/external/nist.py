"""An authenticated cipher or a hash in the layout of NIST's submissions."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lwcc.compiler.errors import InputError
from lwcc.compiler.ir.mode.evaluate import Inputs
from lwcc.compiler.job import Progress
from lwcc.compiler.target import Device
from lwcc.compiler.text import decode, read_text
from lwcc.dsl import limits
from lwcc.harness.external.folder import Folder
from lwcc.harness.external.sources import build_flags, preprocessed, read_sources, runtime
from lwcc.harness.modes.benchmark import ModeBenchmark
from lwcc.harness.modes.code import NIST_FUNCTIONS, Code, Function, Sizes, Vector
from lwcc.harness.modes.lengths import TYPICAL, Lengths, workload
from lwcc.harness.results.records import Topic
from lwcc.output.options import MAX_LENGTH

API = "api.h"


class _Layout(NamedTuple):
    macros: Mapping[str, str]  # of `api.h`, by the fields of `Sizes`
    answers: str  # the file's name, with the sizes in bits
    fields: tuple[str, ...]  # of each vector in it
    record: str  # in which an adapter to NIST's benchmark names the functions, last


_LAYOUTS = {
    "aead": _Layout(
        {"key": "CRYPTO_KEYBYTES", "nonce": "CRYPTO_NPUBBYTES", "tag": "CRYPTO_ABYTES"},
        "LWC_AEAD_KAT_{key}_{nonce}.txt",
        ("Key", "Nonce", "PT", "AD", "CT"),
        "lwc_aead_cipher",
    ),
    "hash": _Layout({"tag": "CRYPTO_BYTES"}, "LWC_HASH_KAT_{tag}.txt", ("Msg", "MD"), "lwc_hash_ctx"),
}
_MOST_BYTES = 256  # of each size
_MOST_HEAP_BYTES = 24 << 10
_DRIVERS = ("genkat_aead.c", "genkat_hash.c")  # NIST's own programs
_FUNCTION_BODY = re.compile(r"\)\s*\{")
_MARKER = "lwc_arch_"
_SUITED = {"avr": ("avr",), "armv6m": ("armv6m", "armv7m"), "armv7m": ("armv7m",), "riscv": ("rv32",)}  # by the marker
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_TRIED = 6  # of the known answers, spread over the file


@dataclass(frozen=True)
class Submission:
    kind: str
    cipher: str
    implementation: str | None  # where the cipher's folder holds several
    folder: Folder
    sizes: Sizes
    vectors: tuple[Vector, ...]
    functions: Mapping[str, Function]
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
        answers = Folder("", {**given.folder.files, "": repr((given.vectors, given.functions)).encode()})
        return Topic(
            kind="bench",
            origin="external",
            instance=given.cipher,
            spec_hash=answers.digest,
            scenario=given.kind,
            workload=workload(self.lengths),
            options={"implementation": given.implementation} if given.implementation else {},
            is_reusable=given.folder.is_self_contained,
        )

    def benchmark(self, cflags: Sequence[str], taken_ram: int, progress: Progress) -> ModeBenchmark:
        given, arch = self.submission, self.device.arch
        has_cxx = any(name.endswith(".cpp") for name in given.folder.files)
        heap_bytes = min(self.device.ram_bytes // 16 * 8, _MOST_HEAP_BYTES)
        code = Code(
            kind=given.kind,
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
            functions=given.functions,
            longest=Lengths(MAX_LENGTH * (given.kind == "aead"), MAX_LENGTH),
            sizes=given.sizes,
            vectors=given.vectors,
            is_outside=True,
            heap_bytes=heap_bytes,
            caveat=given.caveat(arch),
        )
        return ModeBenchmark(code, self.device, self.lengths, progress)


def kinds_in(given: Path) -> list[str]:
    """Those whose sizes its `api.h` speaks of. A folder under crypto_hash is a hash first."""
    text = _api(given)
    kinds = [kind for kind, layout in _LAYOUTS.items() if next(iter(layout.macros.values())) in text] or ["aead"]
    return sorted(kinds, key=lambda kind: given.resolve().parent.parent.name != f"crypto_{kind}")


def read_submission(given: Path, kind: str) -> Submission:
    """Of a folder that holds `api.h`. NIST has it as crypto_KIND/CIPHER/IMPLEMENTATION, below the known answers."""
    layout, functions = _LAYOUTS[kind], NIST_FUNCTIONS[kind]
    unused = [*_DRIVERS, *(name for other in _LAYOUTS if other != kind for name in _adapters(other))]
    files = {name: content for name, content in read_sources(given).items() if name not in unused}
    for adapter in [name for name in _adapters(kind) if name in files]:
        text, named = (
            _COMMENT.sub(" ", decode(files[adapter])),
            r"\s*,[\s&]*".join([r"([A-Za-z_]\w*)"] * len(functions)),
        )
        if record := re.search(rf"\b{layout.record}\s*=\s*\{{[^{{}}]*?\b{named}[\s,]*\}}", text):
            symbols = zip(functions.items(), record.groups(), strict=True)
            functions = {name: function._replace(symbol=symbol) for (name, function), symbol in symbols}
        if not _FUNCTION_BODY.search(text):
            del files[adapter]
    if not any("/" not in name and name.lower().endswith((".c", ".cpp", ".s")) for name in files):
        usual = "encrypt.c" if kind == "aead" else "hash.c"
        raise InputError(f"--external: {given} has no {usual}, or any other source", hint="see docs/results.md")
    sizes, whole = Sizes(**{name: _size(given, macro) for name, macro in layout.macros.items()}), given.resolve()
    name = layout.answers.format_map({name: 8 * size for name, size in sizes._asdict().items()})
    answers = next((folder / name for folder in (whole, whole.parent) if (folder / name).is_file()), None)
    is_nested = whole.parent.parent.name == f"crypto_{kind}" or answers == whole.parent / name
    cipher, implementation = (whole.parent.name, whole.name) if is_nested else (whole.name, None)
    markers = tuple(path.name.removeprefix(_MARKER) for path in sorted(given.glob(f"{_MARKER}*")))
    vectors = _vectors(answers, layout.fields, sizes) if answers else ()
    return Submission(kind, cipher, implementation, Folder(cipher, files), sizes, vectors, functions, markers)


def _adapters(kind: str) -> list[str]:
    return [f"lwc_crypto_{kind}.{suffix}" for suffix in ("c", "cpp")]


def _api(given: Path) -> str:
    return _COMMENT.sub(" ", read_text(given / API, limits.FILE_BYTES))


def _size(given: Path, macro: str) -> int:
    values = set(re.findall(rf"^\s*#\s*define\s+{macro}\b(.*)", _api(given), re.MULTILINE))
    number = re.fullmatch(r"[\s(]*([1-9]\d{0,8}|0|0x[\da-f]{1,8})[ul]*[\s)]*", "".join(values), re.IGNORECASE)
    if not number or int(number[1], 0) > _MOST_BYTES:
        message = f"--external: {given / API} must define {macro} once, as a number of bytes up to {_MOST_BYTES}"
        raise InputError(message)
    return int(number[1], 0)


def _vectors(path: Path, names: Sequence[str], sizes: Sizes) -> tuple[Vector, ...]:
    text, count = read_text(path, limits.VECTOR_FILE_BYTES), len(names)
    fields = re.findall(rf"^[ \t]*({'|'.join(names)})[ \t]*=(.*)$", text, re.MULTILINE)
    try:
        records = [
            {n: bytes.fromhex(each) for n, each in fields[at : at + count]} for at in range(0, len(fields), count)
        ]
        vectors = list(map(_vector, records))
    except (KeyError, ValueError):
        vectors = []
    if not vectors or any((len(each.inputs.key), len(each.inputs.nonce)) != sizes[:2] for each in vectors):
        hint = f"each vector has a {', '.join(names[:-1])} and {names[-1]} in hex, with the sizes of {API}"
        raise InputError(f"--external: {path} is not a file of known answers for this code", hint=hint)
    # A hash's file goes up to messages that a small device has no room for.
    vectors = [each for each in vectors if len(each.inputs.text) <= TYPICAL.message] or vectors
    return tuple(dict.fromkeys(vectors[step * (len(vectors) - 1) // (_TRIED - 1)] for step in range(_TRIED)))


def _vector(record: Mapping[str, bytes]) -> Vector:
    if "MD" in record:
        return Vector(Inputs(text=record["Msg"]), record["MD"])
    return Vector(Inputs(record["Key"], record["Nonce"], record["AD"], record["PT"]), record["CT"])
