"""Deciding a branch on the message's length, for a whole range of lengths at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from lwcc.proof.circuit import AND, INPUT, TABLE, Gate
from lwcc.proof.failures import OutOfReach
from lwcc.proof.logic import Bit, value_of
from lwcc.proof.numbers import Numbers, Unknown

Ranges = Mapping[Unknown, range]
_MOST_PROBES = 2000


class _Digit(NamedTuple):
    """The bit at a place of a sum, whose unknowns are known by their turn."""

    place: int
    constant: int
    terms: tuple[tuple[int, int], ...]


# A condition without the circuit's numbers, so that the same one is recognised wherever it comes again.
_Gates = tuple[_Digit | Gate, ...]


def cases(numbers: Numbers, condition: Bit, ranges: Ranges) -> list[tuple[Ranges, bool]]:
    """The ranges cut into pieces, on each of which the condition has one value."""
    cone, circuit = numbers.circuit.cone((condition,)), numbers.circuit
    digits = {gate: numbers.digits[2 * gate] for gate in cone if circuit.gates[gate][0] == INPUT}
    read = sorted({unknown for digit in digits.values() for unknown, _ in digit.terms})
    unknown = max(read, key=lambda each: ranges[each].stop - ranges[each].start)
    turns, gates = {gate: turn for turn, gate in enumerate(cone)}, list[_Digit | Gate]()
    for gate in cone:
        kind, *operands = circuit.gates[gate]
        if digit := digits.get(gate):
            terms = tuple((read.index(each), factor) for each, factor in digit.terms)
            gates.append(_Digit(len(digit.offset) - 1, value_of(digit.offset), terms))
        else:
            gates.append((kind, *(2 * turns[bit >> 1] + bit % 2 for bit in operands if kind != TABLE)))
    pieces = _pieces(tuple(gates), tuple(ranges[each] for each in read), read.index(unknown))
    return [({**ranges, unknown: piece}, bool(value ^ condition & 1)) for piece, value in pieces]


@lru_cache(maxsize=1 << 10)
def _pieces(gates: _Gates, ranges: tuple[range, ...], cut: int) -> list[tuple[range, int]]:
    pieces: list[tuple[range, int]] = []
    waiting = [ranges[cut]]
    for _ in range(_MOST_PROBES):
        if not waiting:
            return pieces
        piece = waiting.pop()
        value = _value(gates, (*ranges[:cut], piece, *ranges[cut + 1 :]))
        if value is None:
            if piece.stop - piece.start == 1:
                break
            middle = (piece.start + piece.stop) // 2
            waiting += range(middle, piece.stop), range(piece.start, middle)
        elif pieces and pieces[-1][1] == value:
            pieces[-1] = range(pieces[-1][0].start, piece.stop), value
        else:
            pieces.append((piece, value))
    raise OutOfReach("this branch does more with the length than compare it to a bound")


def _value(gates: _Gates, ranges: Sequence[range]) -> int | None:
    """That of the last gate, if it is plainly the same all through the ranges."""
    values: list[int | None] = []
    for gate in gates:
        value = None
        if isinstance(gate, _Digit):
            value = _digit_value(gate, ranges)
        elif gate[0] != TABLE:
            a, b = values[gate[1]], values[gate[2]]
            if a is not None and b is not None:
                value = a & b if gate[0] == AND else a ^ b
            elif gate[0] == AND and 0 in (a, b):
                value = 0
        values += value, None if value is None else value ^ 1
    return values[-2]


def _digit_value(digit: _Digit, ranges: Sequence[range]) -> int | None:
    place, least, terms = digit
    most = least
    for unknown, factor in terms:
        least += factor * ranges[unknown].start
        most += factor * (ranges[unknown].stop - 1)
    return least >> place & 1 if least >> place == most >> place else None
