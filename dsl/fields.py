"""Arithmetic on polynomials and matrices over GF(2). Bit i of a polynomial is the coefficient of x^i."""

from __future__ import annotations

from functools import lru_cache

Rows = tuple[int, ...]  # per result bit, the mask of the operand bits that it sums


def degree(modulus: int) -> int:
    return modulus.bit_length() - 1


def multiply(a: int, b: int, modulus: int) -> int:
    product = 0
    while b:
        if b & 1:
            product ^= a
        a, b = min(a << 1, a << 1 ^ modulus), b >> 1
    return product


def power(base: int, exponent: int, modulus: int) -> int | None:
    """A negative power of 0 is 0, as S-boxes define it. None if the base has no inverse for this modulus."""
    if exponent < 0:
        if not base:
            return 0
        if (reciprocal := _reciprocal(base, modulus)) is None:
            return None
        base, exponent = reciprocal, -exponent
    result = 1
    for digit in f"{exponent:b}":
        result = multiply(result, result, modulus)
        if digit == "1":
            result = multiply(result, base, modulus)
    return result


def _reciprocal(element: int, modulus: int) -> int | None:
    """By Euclid's algorithm. Each remainder is its factor times the element."""
    remainder, factor, other, other_factor = element, 1, modulus, 0
    while remainder > 1:
        shift = remainder.bit_length() - other.bit_length()
        if shift < 0:
            remainder, factor, other, other_factor, shift = other, other_factor, remainder, factor, -shift
        remainder, factor = remainder ^ other << shift, factor ^ other_factor << shift
    return factor if remainder else None


@lru_cache(maxsize=1024)
def product_rows(factor: int, modulus: int) -> Rows:
    """Multiplication by a constant, as a matrix."""
    bits = range(degree(modulus))
    columns = [multiply(factor, 1 << j, modulus) for j in bits]
    return tuple(sum((column >> i & 1) << j for j, column in enumerate(columns)) for i in bits)


def expand(entries: list[list[int]], modulus: int) -> Rows:
    """A matrix over the field as a matrix on bits, element 0 least significant."""
    size = degree(modulus)
    return tuple(
        sum(product_rows(entry, modulus)[i] << j * size for j, entry in enumerate(row))
        for row in entries
        for i in range(size)
    )


def invert(rows: Rows) -> Rows | None:
    """The inverse of a square matrix, by Gauss-Jordan elimination; None if it is singular."""
    size = len(rows)
    work = [row | 1 << size + i for i, row in enumerate(rows)]
    for column in range(size):
        found = next((i for i in range(column, size) if work[i] >> column & 1), None)
        if found is None:
            return None
        pivot, work[found] = work[found], work[column]
        work = [row ^ pivot if row >> column & 1 else row for row in work]
        work[column] = pivot
    return tuple(row >> size for row in work)
