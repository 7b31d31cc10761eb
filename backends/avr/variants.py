"""What each way of building a function seeks, and what it may try."""

from __future__ import annotations

import math
from typing import NamedTuple

from lwcc.backends.avr.draft import Style
from lwcc.backends.avr.part import Part


class Variant(NamedTuple):
    style: Style
    exponent: float  # it seeks the least cycles * size ** exponent
    least_loop_gains: tuple[int, ...] = ()  # the thresholds to try for loops over registers, in bytes
    shares: bool = False  # linking may trade more cycles and stack for bytes
    least_stack: bool = False  # before all else

    def style_for(self, part: Part, aligns_tables: bool = True) -> Style:
        return self.style._replace(multiplies=self.style.multiplies and part.has_mul, aligns_tables=aligns_tables)

    def cost(self, cycles: float, code_bytes: int) -> float:
        return math.log(max(1, cycles)) + self.exponent * math.log(max(1, code_bytes))


_BALANCED = Variant(Style(byte_cycles=0.25, multiplies=True, page_tables=False), 1, (12,))
VARIANTS = {
    "fast": Variant(Style(byte_cycles=0.01, multiplies=True, page_tables=True), 0.02),
    "balanced": _BALANCED,
    "tight": _BALANCED._replace(shares=True),
    "small": Variant(Style(byte_cycles=1000, multiplies=True, page_tables=False), 1e6, (2, 12), shares=True),
    "lean": Variant(Style(0.25, multiplies=False, page_tables=False, keeps_zero=False), 1, least_stack=True),
}
