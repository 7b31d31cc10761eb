"""The encodings of the MSP430 instructions that the prover reads: a word, and one for each index or constant."""

from __future__ import annotations

from collections.abc import Sequence

from lwcc.proof import operands
from lwcc.proof.listing import Listing, Statement
from lwcc.proof.sizes.layout import Encoding

_GENERATED = (-1, 0, 1, 2, 4, 8, 0xFFFF)


def encode(listing: Listing, statement: Statement, features: Sequence[str], distance: int) -> Encoding:
    _, mnemonic, texts = statement
    name = mnemonic.partition(".")[0]
    if mnemonic == ".short":
        return Encoding(2 * len(texts))
    if name in ("br", "call") and texts[0].startswith("#"):
        return Encoding(4)
    words = sum(_takes_word(listing, text) for text in texts)
    return Encoding(2 + 2 * words * (2 if name in ("rla", "rlc") else 1))  # these add their operand to itself


def _takes_word(listing: Listing, text: str) -> bool:
    if not text.startswith("#"):
        return text.startswith("&") or text.endswith(")")
    number = operands.number(listing, text[1:])
    return bool(number.terms) or number.constant not in _GENERATED
