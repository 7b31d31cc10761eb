"""Objects in memory, and all that can go wrong with an access to one."""

from __future__ import annotations

from collections.abc import MutableSequence
from dataclasses import dataclass
from typing import Any

from lwcc.backends.c.executor.types import Machine
from lwcc.compiler.ir.limbs.calls import Fault


class _Cleared(int):
    """A zero that was stored through a volatile pointer, so that no compiler may leave the store out."""


CLEARED = _Cleared()


@dataclass(eq=False, slots=True)
class Region:
    name: str
    content: MutableSequence[Any]  # bytes, with None for one that was never written
    element_bytes: int  # of its declared type; 0 for a union, which may be read as any
    misalignment: int = 0
    writable: bool = True
    in_flash: bool = False


Address = tuple[Region, int]


def moved(pointer: Address, offset: int) -> Address:
    return pointer[0], pointer[1] + offset


def volatile(value: int) -> int:
    return value or CLEARED


def load_byte(pointer: Address, offset: int) -> int:
    region, at = pointer
    at += offset
    if not 0 <= at < len(region.content) or region.in_flash or region.content[at] is None:
        raise _refusal(region, at, 1, "read")
    return int(region.content[at])


def store_byte(pointer: Address, offset: int, value: int) -> None:
    region, at = pointer
    at += offset
    if not 0 <= at < len(region.content) or not region.writable:
        raise _refusal(region, at, 1, "written")
    region.content[at] = value


class Words:
    """Accesses that depend on the machine's byte order and alignment."""

    def __init__(self, machine: Machine) -> None:
        self._order = machine.byte_order
        self._widest_alignment = 1 if machine.is_avr else machine.int_bits // 8

    def load(self, pointer: Address, offset: int, size: int, may_alias: bool) -> int:
        region, at = self._located(pointer, offset, size, may_alias)
        content = region.content[at : at + size]
        if at < 0 or len(content) != size or region.in_flash or (isinstance(content, list) and None in content):
            raise _refusal(region, at, size, "read")
        return int.from_bytes(content, self._order)

    def store(self, pointer: Address, offset: int, size: int, may_alias: bool, value: int) -> None:
        region, at = self._located(pointer, offset, size, may_alias)
        if not 0 <= at <= len(region.content) - size or not region.writable:
            raise _refusal(region, at, size, "written")
        region.content[at : at + size] = [value] * size if value is CLEARED else value.to_bytes(size, self._order)

    def _located(self, pointer: Address, offset: int, size: int, may_alias: bool) -> Address:
        region, at = pointer[0], pointer[1] + offset
        if (region.misalignment + at) % min(size, self._widest_alignment):
            raise Fault(f"a word at byte {at} of {region.name} may not be aligned")
        if not may_alias and region.element_bytes not in (0, size):
            raise Fault(f"{region.name} is accessed as another type than it has")
        return region, at


def read_flash(size: int, pointer: Address) -> int:
    region, at = pointer
    if not region.in_flash:
        raise Fault(f"{region.name} is in RAM, but is read as if in flash")
    if not 0 <= at <= len(region.content) - size:
        raise _refusal(region, at, size, "read")
    return int.from_bytes(region.content[at : at + size], "little")


def _refusal(region: Region, at: int, size: int, done: str) -> Fault:
    if not 0 <= at <= len(region.content) - size:
        return Fault(f"{region.name} is {done} at byte {at}, outside its {len(region.content)} bytes")
    if done == "written":
        return Fault(f"{region.name} is written, but is constant")
    if region.in_flash:
        return Fault(f"{region.name} is in flash, but is read as if in RAM")
    return Fault(f"{region.name} is read at byte {at}, which has no value yet")
