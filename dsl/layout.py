"""How a block or a key lies in memory.

Words follow each other in index order. `little` fills each byte from its lowest bit with each word's lowest bit
first, and `big` from its highest with the highest first. For whole bytes that is the usual byte order.
"""

from __future__ import annotations

from dataclasses import dataclass

from lwcc.compiler.ir.graph.form import Wires
from lwcc.dsl.values import Type, Value, bits_of, flatten, leaf_of, regroup


@dataclass(frozen=True, slots=True)
class Layout:
    type: Type
    big_endian: bool

    @property
    def bits(self) -> int:
        return bits_of(self.type)

    @property
    def word_bits(self) -> int:
        return bits_of(leaf_of(self.type))

    def read(self, memory: Wires) -> Value:
        if self.big_endian:
            memory = _mirror(_mirror(memory, 8), self.word_bits)
        return regroup(memory, self.type)

    def write(self, value: Value) -> Wires:
        wires = flatten(value)
        return _mirror(_mirror(wires, self.word_bits), 8) if self.big_endian else wires


def _mirror(wires: Wires, size: int) -> Wires:
    """Reverse each group of `size` bits."""
    return tuple(bit for start in range(0, len(wires), size) for bit in reversed(wires[start : start + size]))
