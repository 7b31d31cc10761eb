"""Tables of constants as C arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from lwcc.backends.c.dialects import Dialect
from lwcc.compiler.ir.limbs.form import Data, Function, Kind, Space, Step, steps


class Table(NamedTuple):
    data: Data
    element_bytes: int  # of the array; bytes unless it is only ever indexed by whole elements
    aligned: bool  # it is of bytes, and read as words

    def definition(self, dialect: Dialect) -> str:
        content, width = self.data.content, self.element_bytes
        elements = [f"0x{content[at : at + width][::-1].hex()}," for at in range(0, len(content), width)]
        per_line = 16 if width == 1 else 8
        rows = ["    " + " ".join(elements[at : at + per_line]) for at in range(0, len(elements), per_line)]
        # Unlike PROGMEM's, this section comes ahead of other data, and so stays within reach of `lpm`.
        near = f' __attribute__((section(".progmem.gcc_lwcc.{self.data.name}")))'
        flash = near if dialect.is_avr else f" LWCC_FLASH({self.data.name})" if dialect.may_be_avr else ""
        attributes = (flash if self.data.space is Space.FLASH else "") + (" LWCC_ALIGNED" if self.aligned else "")
        opening = f"static const uint{8 * width}_t {self.data.name}[{len(elements)}]{attributes} = {{"
        return "\n".join([opening, *rows, "};"])


def find_tables(functions: Iterable[Function]) -> dict[str, Table]:
    users: dict[Data, list[Step]] = {}
    for function in functions:
        for step in steps(function.body):
            if step.data:
                users.setdefault(step.data, []).append(step)
    tables = {}
    for data, found in users.items():
        width = data.element_bytes
        if all(step.kind is Kind.LOOKUP and step.size == width and step.offset % width == 0 for step in found):
            tables[data.name] = Table(data, width, aligned=False)
        else:
            aligned = any((step.cursor.alignment if step.cursor else step.size) > 1 for step in found)
            tables[data.name] = Table(data, 1, aligned)
    return tables
