"""Allocated code before the machine spells its moves: the form that the checker reads.

A location is a unit, or the complement of a slot's number, or STACK. An instruction's operand is a slot where a load
or a store was folded into it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from lwcc.compiler.ir.machine.form import If, Instruction, Loop, Register

STACK = -(1 << 30)  # a move to it pushes, and a move from it pops


class Half(NamedTuple):
    """One unit of a virtual register."""

    register: Register
    high: bool


class Move(NamedTuple):
    to: int
    source: int
    note: str = ""
    width: int = 1


class Swap(NamedTuple):
    first: int
    second: int


class Claim(NamedTuple):
    """What a location holds at the edges of a region."""

    location: int
    half: Half | None
    changes: bool  # otherwise it holds what it held on entry, whatever has become of the register since
    at_top: bool  # of a loop
    at_end: bool


@dataclass(frozen=True)
class PlacedRegion:
    source: Loop | If
    before: list[Step]  # `enter` or `test`
    arms: list[list[Step]]
    after: list[Step]  # `repeat`
    claims: list[Claim]


Step = Instruction | Move | Swap | PlacedRegion
