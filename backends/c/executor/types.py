"""C's types, and the machines that decide their widths."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Qualifiers = frozenset[str]  # const, volatile, static, inline, and the names of GNU attributes
PLAIN: Qualifiers = frozenset()


@dataclass(frozen=True)
class Machine:
    name: str
    int_bits: int
    size_bits: int
    macros: tuple[str, ...]  # what its compiler defines, each as 1
    byte_order: Literal["little", "big"] = "little"

    @property
    def is_avr(self) -> bool:
        """Flash is then an address space of its own, and nothing needs alignment."""
        return "__AVR__" in self.macros


@dataclass(frozen=True)
class Integer:
    bits: int
    signed: bool

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def least(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def most(self) -> int:
        return (1 << self.bits - self.signed) - 1

    def holds(self, other: Integer) -> bool:
        return (
            self.bits > other.bits
            if self.signed > other.signed
            else (self.bits >= other.bits and self.signed == other.signed)
        )


@dataclass(frozen=True)
class Pointer:
    target: Type
    qualifiers: Qualifiers = PLAIN  # of the target


@dataclass(frozen=True)
class Array:
    element: Integer
    count: int

    @property
    def size(self) -> int:
        return self.element.size * self.count


@dataclass(frozen=True)
class Union:
    """Without members it is incomplete."""

    tag: str
    members: tuple[tuple[str, Integer | Array], ...] = ()

    @property
    def size(self) -> int:
        return max((member.size for _, member in self.members), default=0)


@dataclass(frozen=True)
class Function:
    result: Type
    parameters: tuple[Type, ...]


Type = Integer | Pointer | Array | Union | Function
VOID = Union("void")
