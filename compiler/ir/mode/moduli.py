"""The moduli that a product of integers may have: 2^k - c, for a small c."""

from __future__ import annotations

from typing import NamedTuple

from lwcc.compiler.ir.graph.form import Graph, Op, constant_value

_MOST_SPARE_BITS = 14  # of the first factor, above the modulus
_ROOM = 32 + _MOST_SPARE_BITS + 10  # that the fold needs below 2^k, beside the bits of c


class Modulus(NamedTuple):
    bits: int
    excess: int  # c


def _parts(modulus: int) -> Modulus:
    return Modulus(modulus.bit_length(), (1 << modulus.bit_length()) - modulus)


def why_no_modulus(modulus: int, factor_bits: int) -> str | None:
    bits, excess = _parts(modulus)
    if modulus < 2 or excess.bit_length() + _ROOM > bits:
        return f"this modulus is not just below a power of two: c must be under 2^(k - {_ROOM})"
    if not bits <= factor_bits <= bits + _MOST_SPARE_BITS - 7:
        return f"the first factor has {factor_bits} bits, and needs from {bits} to {bits + _MOST_SPARE_BITS - 7}"
    return None


def modulus_of(graph: Graph) -> Modulus | None:
    if len(graph.nodes) != 1 or graph.nodes[0].op is not Op.PRODUCT:
        return None
    return _parts(constant_value(graph.nodes[0].operands[1]) or 0)
