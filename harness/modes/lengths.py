"""The lengths at which a mode is measured."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from lwcc.compiler.errors import InputError
from lwcc.compiler.job import TYPICAL_AD_BYTES, TYPICAL_MESSAGE_BYTES
from lwcc.output.options import MAX_LENGTH


class Lengths(NamedTuple):
    ad: int
    message: int

    def within(self, longest: Lengths) -> Lengths:
        return Lengths(*map(min, self, longest))


def _grid(short: Iterable[int], long: Iterable[int]) -> tuple[Lengths, ...]:
    pairs = [*product(short, repeat=2), *(pair for length in long for pair in ((0, length), (length, 0)))]
    return tuple(sorted(Lengths(*pair) for pair in pairs))


TYPICAL = Lengths(TYPICAL_AD_BYTES, TYPICAL_MESSAGE_BYTES)  # gives a row's own figures
NIST = _grid(range(0, 129, 8), range(256, 2049, 128))  # of its benchmarks on microcontrollers
USUAL = _grid((0, 16, 128), (512,))

_PAIR = re.compile(r"(?:([0-9]{1,9})\s*\+\s*)?([0-9]{1,9})")


def read_lengths(text: str | None) -> tuple[Lengths, ...]:
    """As `--lengths` takes them. The typical pair is always there."""
    if text is None:
        return USUAL
    found = {TYPICAL}
    for item in (item.strip() for item in text.split(",")):
        if item.lower() == "nist":
            found.update(NIST)
        elif (pair := _PAIR.fullmatch(item)) and max(lengths := Lengths(*map(int, pair.groups("0")))) <= MAX_LENGTH:
            found.add(lengths)
        else:
            hint = f"give the bytes of any associated data and of message, each up to {MAX_LENGTH}, as in 16+128,1024"
            raise InputError(f"--lengths takes lengths or `nist`, not {item[:40]!r}", hint=hint)
    return tuple(sorted(found))


def suited(lengths: Iterable[Lengths], has_ad: bool) -> tuple[Lengths, ...]:
    """Each message's length once, for a mode that takes nothing beside it."""
    return tuple(sorted({each if has_ad else each._replace(ad=0) for each in lengths}))


def workload(lengths: Iterable[Lengths]) -> dict[str, list[list[int]]]:
    """For the results file."""
    return {"lengths": [list(pair) for pair in lengths]}
