"""A whole C file. It is run in the form that it is printed from, since no C compiler is needed to make it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from lwcc.backends.c import helpers, printing
from lwcc.backends.c.dialects import Dialect
from lwcc.backends.c.entry import CEntry
from lwcc.backends.c.lowering import Lowering
from lwcc.backends.c.signatures import signatures
from lwcc.backends.c.tables import find_tables
from lwcc.compiler.limbs import evaluate
from lwcc.compiler.limbs.form import Space, steps, tables
from lwcc.compiler.machine.listing import comment
from lwcc.compiler.machine.padding import Padding
from lwcc.compiler.target import Buffer, Routine, Run


class CUnit:
    padding = Padding()  # less than the error of its estimates

    def __init__(self, routines: Sequence[Routine], dialect: Dialect) -> None:
        self._dialect = dialect
        called = {step.symbol for routine in routines for step in steps(routine.function.body)}
        routines = [routine for routine in routines if routine.function.exported or routine.function.symbol in called]
        self._entries = {routine.function.symbol: routine for routine in routines if isinstance(routine, CEntry)}
        self._functions = {r.function.symbol: r.function for r in routines if not isinstance(r, CEntry)}
        data = tables(self._functions.values())
        self.code_bytes = sum(routine.size for routine in routines) + sum(len(table.content) for table in data)
        # Elsewhere a constant array stays in flash, where it is read as quickly.
        self.static_ram = sum(len(table.content) for table in data if table.space is Space.RAM and dialect.is_avr)

    def source(self, heading: Sequence[str], header_name: str) -> str:
        dialect, functions = self._dialect, self._functions
        types, arrays = signatures(functions, header_name.removesuffix(".h")), find_tables(functions.values())
        definitions = []
        for symbol, function in functions.items():
            lowering = Lowering(function, dialect, types, arrays)
            definitions.append(
                printing.definition(function, types[symbol], lowering.lowered(), dialect.bits, lowering.wide)
            )
        definitions += [entry.definition() for entry in self._entries.values()]
        named = set(re.findall(r"\w+", "\n".join(definitions)))
        paragraphs = [table.definition(dialect) for name, table in arrays.items() if name in named]
        paragraphs.append(
            "\n".join(f"{printing.prototype(f, types[s])};" for s, f in functions.items() if not types[s].in_header)
        )
        code = "\n\n".join(filter(None, paragraphs + definitions))

        includes = [f'#include "{header_name}"', *["#include <avr/pgmspace.h>"] * ("pgm_read_byte" in named)]
        opening = ["\n".join(comment(heading))] * bool(heading)
        return "\n\n".join([*opening, "\n".join(includes), *helpers.preamble(code, dialect), code]) + "\n"

    def call(self, symbol: str, arguments: Sequence[Buffer | int]) -> Run:
        if symbol in self._entries:
            return self._entries[symbol].call(arguments, self.call)
        return evaluate.call(self._functions, symbol, arguments, self._dialect.bits)
