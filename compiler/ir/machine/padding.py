"""How much a linker may add to sections, since it is not known where the code and data before them end."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

Piece = tuple[int, int]  # a section's size and its alignment
_INSTRUCTION_ALIGNMENT = 2


class Padding(NamedTuple):
    """The most that a link with the toolchain's own script may add to a file's bytes."""

    flash: int = 0
    ram: int = 0


def extent(pieces: Iterable[Piece], start: int = 0) -> int:
    end = start
    for size, alignment in pieces:
        end += -end % alignment + size
    return end - start


def most_growth(pieces: Sequence[Piece], word: int, step: int = 1) -> int:
    """What they add to an output section, from any multiple of `step`, even if what follows is aligned to `word`."""
    ends = ((start, start + extent(pieces, start)) for start in range(0, max([word, *(a for _, a in pieces)]), step))
    return max(max(end - start, end + -end % word - (start + -start % word)) for start, end in ends)


def most_flash(routines: Sequence[Piece], tables: Sequence[Piece], word: int) -> int:
    """With routines in .text and tables in .rodata, whose own start is as aligned as its strictest table."""
    gap = max([_INSTRUCTION_ALIGNMENT, *(alignment for _, alignment in tables)]) - _INSTRUCTION_ALIGNMENT
    return most_growth(routines, word, _INSTRUCTION_ALIGNMENT) + gap + most_growth(tables, word)


def word_padding(routines: Sequence[Piece], in_flash: Sequence[Piece], in_ram: Sequence[Piece]) -> Padding:
    """For a linker script that aligns its output sections to four bytes."""
    plain = sum(size for size, _ in routines) + extent(in_flash) + extent(in_ram)
    return Padding(most_flash(routines, [*in_flash, *in_ram], word=4) - plain)
