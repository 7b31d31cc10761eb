"""An implementation in FELICS's layout: its files, and linking them with the headers that they expect."""

from __future__ import annotations

import hashlib
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lwcc.compiler.errors import InputError
from lwcc.compiler.text import decode
from lwcc.harness.external.sources import INFO, build_flags, read_sources, runtime
from lwcc.harness.platforms.image import Image
from lwcc.harness.platforms.program import write_sources
from lwcc.harness.platforms.registry import Platform

SUPPORT = Path(__file__).with_name("felics")
# FELICS has only the first three. Its assembly for ARM is Thumb-2, so ARMv6-M must get the C.
FELICS_NAMES = {"avr": "AVR", "msp430": "MSP", "armv7m": "ARM", "armv6m": "ARMV6M", "rv32": "RISCV"}

_LEADS_OUT = re.compile(rb'\b(?:include|incbin|define[ \t]+\w+)[ \t]*["<](?:/|\.\./\.\./)')
_NEEDED = ("constants.h", "test_vectors.c")


@dataclass(frozen=True)
class Folder:
    name: str
    files: Mapping[str, bytes] = field(repr=False)  # by their paths inside it

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(sorted(self.files.items())).encode()).hexdigest()

    @property
    def is_self_contained(self) -> bool:
        """Whether the digest surely covers all that its files include."""
        return not any(map(_LEADS_OUT.search, self.files.values()))

    def says(self, item: str) -> str:
        """What its `implementation.info` has for an item, in lower case."""
        found = re.search(rf"^{item}:[ \t]*(\S*)", decode(self.files.get(INFO, b"")), re.MULTILINE)
        return found[1].lower() if found else ""

    def link(self, platform: Platform, extras: Mapping[str, str], roots: Sequence[str], flags: Sequence[str]) -> Image:
        """With further C files, given by name."""
        with tempfile.TemporaryDirectory(prefix="lwcc-") as name:
            source = Path(name, "source")
            own = {f"lwcc_{file}": text.encode() for file, text in extras.items()}
            texts = {**self.files, **own, **runtime(platform.arch)}
            units = sorted(path for path in write_sources(source, texts) if path.suffix in (".c", ".S"))
            search = (f"-I{source}", f"-I{SUPPORT}")
            machine = (f"-D{FELICS_NAMES[platform.arch]}", *build_flags(platform.arch))
            return platform.link(units, roots, Path(name), (*search, *machine, *flags))


def read_folder(given: Path) -> Folder:
    """`given` is the folder of the sources, or the one that holds it as `source`."""
    source = given / "source" if (given / "source").is_dir() else given
    if not source.is_dir():
        raise InputError(f"--external: {given} is not a folder")
    for name in _NEEDED:
        if not (source / name).is_file():
            hint = "name an implementation in FELICS's layout, or in NIST's with an api.h; see docs/results.md"
            raise InputError(f"--external: {source} has no {name}", hint=hint)
    whole = source.resolve()
    return Folder(whole.parent.name if whole.name == "source" else whole.name, read_sources(source))
