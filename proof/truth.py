"""Boolean functions as truth tables: bit x of the integer is the function's value at x."""

from __future__ import annotations

from functools import lru_cache

from lwcc.compiler.circuits.truth import all_rows, set_bits, variables

Part = tuple[tuple[int, ...], int]  # some of the variables, and a table over those alone


@lru_cache(maxsize=1 << 12)
def independent_parts(table: int, inputs: int) -> tuple[int, tuple[Part, ...]]:
    """The function as a constant plus functions that share no variable, each of them zero at zero.

    This takes apart a table that merges two S-boxes, or an S-box and a linear layer.
    """
    monomials = table
    for i, variable in enumerate(variables(inputs)):
        monomials ^= (monomials & ~variable) << (1 << i)
    groups: list[int] = []
    for monomial in set_bits(monomials & ~1):
        touched = [group for group in groups if group & monomial]
        groups = [*(group for group in groups if not group & monomial), monomial | sum(touched)]
    parts = []
    for group in groups:
        members, rows = set_bits(group), [0]
        for member in members:
            rows += [row | 1 << member for row in rows]
        parts.append((tuple(members), sum(((table >> row ^ table) & 1) << x for x, row in enumerate(rows))))
    return table & 1, tuple(parts)


@lru_cache(maxsize=1 << 14)
def composed(table: int, arguments: tuple[int, ...], inputs: int) -> int:
    """The table of a function whose arguments are tables over `inputs` variables."""
    rows = [all_rows(inputs)]
    for argument in arguments:
        rows = [row & ~argument for row in rows] + [row & argument for row in rows]
    return sum(row for x, row in enumerate(rows) if table >> x & 1)
