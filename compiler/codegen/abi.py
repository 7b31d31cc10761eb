"""A calling convention for exported functions, and where it puts the arguments of any signature."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from lwcc.compiler.ir.limbs.form import Cursor, Function, Space
from lwcc.compiler.ir.mode.entry import LENGTH_BYTES, is_nist


class Arrival(NamedTuple):
    size: int
    unit: int | None  # the lowest of its registers
    offset: int = 0  # otherwise: from the lowest address of the arguments on the stack


Arrivals = Mapping[Cursor, Arrival]


@dataclass(frozen=True, kw_only=True)
class Abi:
    names: tuple[str, ...]  # of every unit
    unit_bytes: int
    pointer_bytes: int
    arguments: tuple[int, ...]  # the lowest unit of each pointer's worth, in order; the first also holds the result
    scratch: tuple[int, ...]
    preserved: tuple[int, ...]
    link: int | None = None  # None where a call pushes the return address
    return_bytes: int = 0  # what it then pushes
    code_bit: int = 0  # set in a return address
    zero: int | None = None  # holds zero at every call and return

    # For an argument that is wider than a pointer:
    stack_alignment: int = 1  # the most that it gets on the stack
    aligns_registers: bool = False  # it starts at a multiple of its own width among `arguments`
    splits: bool = False  # it takes the last registers, and the stack for the rest
    backfills: bool = False  # if it goes on the stack, later arguments may still take the registers that it left

    def arrivals(self, function: Function) -> Arrivals:
        """Of a split argument only the low part is given, since no more than a pointer's width is ever read."""
        found, free, stacked = dict[Cursor, Arrival](), self.arguments, 0
        for cursor in function.parameters:
            size = LENGTH_BYTES if cursor.space is Space.NONE and is_nist(function) else self.pointer_bytes
            count = size // self.pointer_bytes
            if self.aligns_registers:
                free = free[(len(free) - len(self.arguments)) % count :]
            if count <= len(free) or (self.splits and free):
                taken, free = free[:count], free[count:]
                found[cursor] = Arrival(len(taken) * self.pointer_bytes, min(taken))
                stacked += size - found[cursor].size
            else:
                stacked += -stacked % min(size, self.stack_alignment)
                found[cursor] = Arrival(size, None, stacked)
                stacked += size
                free = free if self.backfills else ()
        return found
