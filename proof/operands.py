"""The values of the expressions in a listing. Each function raises ValueError for text that it does not read."""

from __future__ import annotations

import re

from lwcc.proof.listing import NAME, Listing
from lwcc.proof.numbers import Number, Terms, start_of

_INTEGER = r"0[xX][0-9a-fA-F]{1,8}|0[bB][01]{1,32}|0|[1-9][0-9]{0,9}"  # a leading zero would mean octal
_TERM = re.compile(rf"\s*([-+]?)\s*(?:({_INTEGER})(?![\w.])|({NAME})|(\())")


def number(listing: Listing, text: str) -> Number:
    """A sum of integers and at most one address of data, with signs and parentheses."""
    terms: Terms = ()
    total, signs, at, opening = 0, [1], 0, True
    while at < len(text):
        if text[at] in " \t":
            at += 1
        elif text[at] == ")" and len(signs) > 1 and not opening:
            signs.pop()
            at += 1
        elif (term := _TERM.match(text, at)) and (opening or term[1]):
            sign, at, opening = signs[-1] * (-1 if term[1] == "-" else 1), term.end(), bool(term[4])
            if opening:
                signs.append(sign)
            elif term[3] in listing.places and not terms:
                table, offset = listing.places[term[3]]
                terms, total = start_of(table.name, sign * table.alignment).terms, total + sign * offset
            elif re.fullmatch(_INTEGER, digits := term[2] or listing.constants.get(term[3], "")):
                total += sign * int(digits, 0)
            else:
                raise ValueError(text)
        else:
            raise ValueError(text)
    if opening or len(signs) > 1:
        raise ValueError(text)
    return Number(terms, total)


def integer(listing: Listing, text: str, allowed: range) -> int:
    found = number(listing, text)
    if found.terms or found.constant not in allowed:
        raise ValueError(text)
    return found.constant


def sized(listing: Listing, text: str, bits: int) -> Number:
    """A number that an assembler need not cut to fit."""
    found = number(listing, text)
    if not -(1 << bits - 1) <= found.constant < 1 << bits:
        raise ValueError(text)
    return found


def label(listing: Listing, text: str) -> int:
    if text not in listing.labels:
        raise ValueError(text)
    return listing.labels[text]
