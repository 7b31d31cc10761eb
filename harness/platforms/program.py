"""Code to measure, as any toolchain and any machine are given it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from lwcc.harness.measurement import Measurement
from lwcc.harness.platforms.image import Image
from lwcc.harness.platforms.machine import Call

WORD = "uintptr_t"  # is passed as any pointer or size is
WORDS = (WORD,) * 4  # serves for any function of up to four of them


@dataclass(frozen=True)
class Program:
    files: Mapping[str, str | bytes]  # by their paths
    calls: Mapping[str, Sequence[str]]  # the C types of each function's parameters, by its symbol
    tables: Sequence[str]  # the symbols of data that the host will point to
    cflags: Sequence[str]
    is_outside: bool = False  # and so not lwcc's own
    caveat: str = ""  # the hint if it does not build

    @property
    def roots(self) -> list[str]:
        return [*self.calls, *self.tables]


class Chip(Protocol):
    """A machine that runs a program, and can call each of its functions."""

    @property
    def image(self) -> Image: ...
    @property
    def pointer_bits(self) -> int: ...
    @property
    def free_bytes(self) -> int: ...
    def place(self, content: bytes, misalignment: int = 0, writable: bool = True) -> int: ...
    def read(self, address: int, size: int) -> bytes: ...
    def variable(self, symbol: str) -> int: ...
    def write(self, address: int, content: bytes) -> None: ...
    def call(self, symbol: str, *arguments: int) -> Call: ...


# Gives a chip without buffers, in place of the last. The argument is true for the run that gives a row's figures.
Chips = Callable[[bool], Chip]


class Benchmark(Protocol):
    """A scenario's code, and its runs on any chip."""

    @property
    def program(self) -> Program: ...

    def run(self, chips: Chips, holds_to_claims: bool) -> None:
        """Raises CheckError if the code is wrong."""

    def measurement(self, image: Image, toolchain: str, timing: str) -> Measurement:
        """After `run`. `image` holds the program alone."""


def write_sources(folder: Path, files: Mapping[str, str | bytes]) -> list[Path]:
    """Returns those to compile. The others are there to be included."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [folder / name for name in files if "/" not in name and name.endswith((".c", ".cpp", ".S", ".s"))]
