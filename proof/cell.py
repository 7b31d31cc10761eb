"""One nonlinear step of a cipher, small enough to know exhaustively: an S-box, a carry, a rotation by a secret."""

from __future__ import annotations

from functools import cache

from lwcc.compiler.circuits.truth import all_rows, variables

Form = int  # a sum of atoms over GF(2), as a mask; atom 0 is the constant 1
Echelon = dict[int, tuple[int, int]]  # by its length in bits: a vector, and what it stands for


class Cell:
    """Functions of a few selector bits, which may also be affine in many data bits.

    A function's table has one block of bits for its constant term, and one for each data bit's coefficient. A block has
    a bit for each value of the selectors. The cell keeps a linear map, in both directions, between the forms that it
    has met and their tables.
    """

    __slots__ = ("_forms", "_tables", "blocks", "selectors")

    def __init__(self, selectors: int, data: int = 0) -> None:
        self.selectors, self.blocks = selectors, 1 + data
        one = all_rows(selectors)
        self._tables: Echelon = {1: (1, one)}
        self._forms: Echelon = {one.bit_length(): (one, 1)}

    @property
    def is_large(self) -> bool:
        return self.selectors > 4 or self.blocks > 1

    def inputs(self) -> list[int]:
        """The tables of the selectors, and then of the data bits."""
        data = (all_rows(self.selectors) << (block << self.selectors) for block in range(1, self.blocks))
        return [*variables(self.selectors), *data]

    def table_of(self, form: Form) -> int | None:
        rest, table = reduced(self._tables, form)
        return None if rest else table

    def form_of(self, table: int) -> Form | None:
        rest, form = reduced(self._forms, table)
        return None if rest else form

    def learn(self, form: Form, table: int) -> int:
        """Record that the two are one function. Returns the length of the forms that this adds to the cell, or 0."""
        rest, image = reduced(self._forms, table)
        if rest:
            self._forms[rest.bit_length()] = rest, image ^ form
        rest, image = reduced(self._tables, form)
        if rest:
            self._tables[rest.bit_length()] = rest, image ^ table
        return rest.bit_length()

    def lengths(self) -> list[int]:
        """Those of its forms in bits, constants apart: one for each dimension."""
        return list(self._tables)[1:]

    def shared_with(self, other: Cell) -> list[Form]:
        """A basis of the forms that both hold, constants apart."""
        span, shared = {length: (form, 0) for length, (form, _) in other._tables.items()}, []
        for form, _ in list(self._tables.values())[1:]:
            rest, own_part = reduced(span, form)
            if rest:
                span[rest.bit_length()] = rest, own_part ^ form
            else:
                shared.append(own_part ^ form)
        return shared

    def reads_data(self, table: int) -> bool:
        return table.bit_length() > 1 << self.selectors

    def product(self, a: int, b: int) -> int | None:
        """None if it is not affine in the data."""
        if self.blocks == 1:
            return a & b
        block, every = all_rows(self.selectors), _in_every_block(self.selectors, self.blocks)
        if self._cases_with_data(a) & self._cases_with_data(b):
            return None
        return a & (b & block) * every ^ b & ~block & (a & block) * every

    def _cases_with_data(self, table: int) -> int:
        size = 1 << self.selectors
        table >>= size
        for doubling in range(self.blocks.bit_length()):
            table |= table >> (size << doubling)
        return table & all_rows(self.selectors)


def reduced(echelon: Echelon, vector: int) -> tuple[int, int]:
    """What is left of the vector, and the image of what was taken from it."""
    image = 0
    while row := echelon.get(vector.bit_length()):
        vector ^= row[0]
        image ^= row[1]
    return vector, image


@cache
def _in_every_block(selectors: int, blocks: int) -> int:
    return sum(1 << (block << selectors) for block in range(blocks))
