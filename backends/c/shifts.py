"""Which way to write a shift or a rotation, and how many operations the compiler then makes of it."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto

from lwcc.backends.c.dialects import Dialect
from lwcc.compiler.ir.limbs.form import Kind


class Way(Enum):
    ROTATE = auto()  # one limb
    FUNNEL = auto()  # each result from two shifted limbs
    # The rest are for avr-gcc, whose shifts of words are good only by one place.
    STEP = auto()
    STEP_BACK = auto()  # rotate a whole byte too far, and step to the right
    NIBBLES = auto()  # swap the nibbles of two bytes and exchange the low ones, then step
    MULTIPLY = auto()  # a byte times a power of two gives both of its parts


def choose(dialect: Dialect, kind: Kind, amount: int, limbs: int, needed: int) -> tuple[Way, float]:
    """`needed` is how many of the results are read."""
    return min(_ways(dialect, kind, amount, limbs, needed), key=lambda way: way[1])


def _ways(dialect: Dialect, kind: Kind, amount: int, limbs: int, needed: int) -> Iterator[tuple[Way, float]]:
    shift, opposite = dialect.shifts[amount], dialect.shifts[dialect.bits - amount]
    if limbs == 1:
        yield (Way.ROTATE, dialect.rotations[amount]) if kind is Kind.ROTL else (Way.FUNNEL, shift)
        return
    joining = opposite + (2 if dialect.traits.gates.two_operand else 0 if dialect.traits.free_rotations else 1)
    yield Way.FUNNEL, needed * (shift + joining) - joining * (kind is not Kind.ROTL and needed == limbs)
    if not dialect.is_avr:
        return
    yield Way.MULTIPLY, 5.5 * min(limbs, needed + 1)
    span = 2 if limbs == 2 else 4
    if kind is not Kind.ROTL and limbs <= span:
        yield Way.STEP, span * amount + limbs
    elif limbs == span:
        yield Way.STEP, (span + 1) * amount + limbs
        yield Way.STEP_BACK, (span + 2) * (8 - amount) + limbs
        if limbs == 2 and amount >= 4:
            yield Way.NIBBLES, 7 + 3 * (amount - 4) + limbs * (amount > 4)
