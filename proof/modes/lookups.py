"""Loads at a secret index from a table that was made from the key, which lies in the caller's keys or on the stack."""

from __future__ import annotations

from collections.abc import Mapping

from lwcc.compiler.ir.mode import entry
from lwcc.proof.logic import Bit, Word
from lwcc.proof.memory import Memory, Region


class KeyedMemory(Memory):
    def _is_indexable(self, region: Region) -> bool:
        return super()._is_indexable(region) or region is self.stack or region.name == entry.KEYS.name

    def _entry(self, region: Region, offset: int, weights: Mapping[Bit, int], size: int) -> Word:
        if region.table is not None:
            return super()._entry(region, offset, weights, size)
        if not weights:
            return self.content(region, offset, size)
        circuit, rest = self._numbers.circuit, dict(weights)
        bit, weight = rest.popitem()
        clear, set_ = (self._entry(region, at, rest, size) for at in (offset, offset + weight))
        return circuit.xor_words(clear, circuit.and_words(circuit.xor_words(clear, set_), (bit,) * len(clear)))
