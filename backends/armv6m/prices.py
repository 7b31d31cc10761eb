"""What each limb operation usually costs, before anything is selected."""

from __future__ import annotations

from lwcc.backends.armv6m.opcodes import offsets
from lwcc.backends.armv6m.selection import WIDENINGS
from lwcc.backends.risc.accesses import MASK
from lwcc.compiler.ir.limbs.form import Imm, Kind, Step
from lwcc.compiler.target import Price

# For an operand that is a constant. Some stay in a register, and most must be loaded again.
_BYTE, _LITERAL = Price(0.7, 1.5), Price(1.2, 4)
_OUT_OF_REACH = Price(0.3, 0.6)  # one move of the cursor serves several accesses
_FIXED = {
    Kind.COPY: Price(1, 2),
    Kind.JUNK: Price(0, 0),
    Kind.ROTL: Price(1 + _BYTE.cycles, 2 + _BYTE.size),
    Kind.LOOKUP: Price(2.7, 3.5),
    Kind.POINT: Price(2, 4),
    Kind.ADVANCE: Price(1, 2),
    Kind.CALL: Price(7, 8),
}


def price(step: Step) -> Price:
    """Every offset has a price, since `addressing` moves the cursor wherever it must."""
    kind = step.kind
    if kind in _FIXED:
        return _FIXED[kind]
    if kind in (Kind.LOAD, Kind.STORE):
        parts = [Price(2, 2), *([_OUT_OF_REACH] if not 0 <= step.offset < offsets(step.size).stop else [])]
    else:
        parts = [Price(1, 2)] * (len(step.results) + (kind is Kind.SPREAD and step.amount != 31))
        for value in (arg.value for arg in step.args if isinstance(arg, Imm)):
            if not ((kind is Kind.AND and value in WIDENINGS) or (kind in (Kind.ADD, Kind.SUB) and value < 256)):
                parts.append(_BYTE if value < 256 or (kind is Kind.AND and value ^ MASK < 256) else _LITERAL)
    return Price(sum(part.cycles for part in parts), sum(part.size for part in parts))
