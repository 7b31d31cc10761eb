"""Where a caller leaves the arguments of a function, which for an `Entry` are too many for the registers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lwcc.compiler.ir.limbs.form import Cursor, Function, Space
from lwcc.compiler.ir.machine.executor import Cpu
from lwcc.compiler.ir.mode.entry import LENGTH_BYTES, is_entry


class Arrival(NamedTuple):
    size: int
    unit: int | None  # the lowest of its registers
    offset: int = 0  # otherwise: from the lowest address of the arguments on the stack


def sizes(function: Function, pointer_bytes: int) -> dict[Cursor, int]:
    length_bytes = LENGTH_BYTES if is_entry(function) else pointer_bytes
    return {each: length_bytes if each.space is Space.NONE else pointer_bytes for each in function.parameters}


def stacked_bytes(arrivals: Iterable[Arrival]) -> int:
    return max((each.offset + each.size for each in arrivals if each.unit is None), default=0)


def hand_over(cpu: Cpu, arrivals: Sequence[Arrival], values: Sequence[int]) -> None:
    """As a caller would, just before the call."""
    cpu.set_sp(cpu.sp - stacked_bytes(arrivals))
    for arrival, value in zip(arrivals, values, strict=True):
        if arrival.unit is None:
            cpu.store(cpu.sp + arrival.offset, arrival.size, value)
        else:
            for at in range(8 * arrival.size // cpu.unit_bits):
                cpu.units[arrival.unit + at] = value >> at * cpu.unit_bits & (1 << cpu.unit_bits) - 1
