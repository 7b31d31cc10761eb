"""What each variant is willing to pay for a cycle."""

from __future__ import annotations

from typing import NamedTuple

from lwcc.compiler import tuning


class Style(NamedTuple):
    """A variant minimises cycles * size^size_power * stack^stack_power, for one function."""

    size_power: float
    stack_power: float = 0.0


STYLES = {"fast": Style(0.04), "compact": Style(0.7), "small": Style(8.0), "lean": Style(1.0, 8.0)}


class Rates(NamedTuple):
    """The cycles that a byte is worth, in the function at hand."""

    code_byte: float
    stack_byte: float
    favours_size: bool  # enough to gather stores, and to rename registers for it
    size_first: bool  # enough to push a low register rather than use r12

    @staticmethod
    def of(style: Style, cycles: float, size: int) -> Rates:
        code_byte, stack_byte = (
            style.size_power * cycles / max(1, size),
            style.stack_power * cycles / tuning.TYPICAL_STACK,
        )
        return Rates(code_byte, stack_byte, style.size_power > 0.1, style.size_power > 1)
