"""What sets one AVR apart from another, as far as its code goes."""

from __future__ import annotations

from typing import NamedTuple

from lwcc.backends.avr.architecture import AVR
from lwcc.backends.avr.cores import SHORT_STACK_POINTER
from lwcc.compiler.target import Device


class Part(NamedTuple):
    has_mul: bool
    has_jmp: bool  # and call; without them, flash is so small that rjmp and rcall reach all of it by wrapping round
    uses_elpm: bool
    return_bytes: int
    reserved: frozenset[int]
    has_short_sp: bool = False

    def may_loop_over(self, first: int, last: int) -> bool:
        return self.reserved.isdisjoint(range(first, last + 1))


def part_of(device: Device) -> Part:
    mul, jmp, elpm, eijmp = (feature in device.features for feature in ("mul", "jmp", "elpm", "eijmp"))
    return Part(mul, jmp, elpm, 2 + eijmp, AVR.reserved_units(device), device.mcu in SHORT_STACK_POINTER)
