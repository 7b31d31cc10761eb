"""The size of each section of code. A branch or a literal load starts short, and grows until all of them reach."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from lwcc.compiler.ir.machine.padding import Piece
from lwcc.proof.listing import END, PADDING, Listing, Statement

_INSTRUCTION_ALIGNMENT = 2
FAR = 1 << 30  # the distance to another section


class Encoding(NamedTuple):
    size: int
    feature: str | None = None  # that a device must have


# From the device's features, and the distance from the instruction to the label that it ends in, if it does.
Encoder = Callable[[Listing, Statement, Sequence[str], int], Encoding]


def lay_out(listing: Listing, encode: Encoder, features: Sequence[str]) -> Iterator[tuple[Piece, dict[int, Encoding]]]:
    """Each section's size and alignment, and its instructions by their index."""
    for before, last in pairwise([-1, *listing.section_ends]):
        section, statements = range(before + 1, last + 1), listing.statements
        own = [at for at in section if statements[at].mnemonic not in (END, PADDING)]
        encodings = {at: encode(listing, statements[at], features, 0) for at in own}
        while True:
            addresses = _addresses(listing, section, encodings)
            aims = ((at, distance) for at in own if (distance := _distance(listing, at, addresses)) is not None)
            anew = ((at, encode(listing, statements[at], features, distance)) for at, distance in aims)
            if not (grown := {at: encoding for at, encoding in anew if encoding.size > encodings[at].size}):
                break
            encodings |= grown
        alignment = max(listing.alignments.get(at, _INSTRUCTION_ALIGNMENT) for at in section)
        if size := addresses[last]:
            yield (size + -size % alignment, alignment), encodings


def _addresses(listing: Listing, section: range, encodings: dict[int, Encoding]) -> dict[int, int]:
    addresses, address = {}, 0
    for at in section:
        addresses[at] = address
        address += encodings[at].size if at in encodings else -address % listing.alignments.get(at, 1)
        address += listing.pools[at].size if at in listing.pools else 0
    return addresses


def _distance(listing: Listing, at: int, addresses: dict[int, int]) -> int | None:
    name = "".join(listing.statements[at].operands[-1:])
    if name in listing.labels:
        return addresses.get(listing.labels[name], FAR) - addresses[at]
    if name not in listing.places:
        return None
    table, offset = listing.places[name]
    start = next((addresses.get(place, FAR) for place, pool in listing.pools.items() if pool is table), FAR)
    return start + offset - addresses[at]
