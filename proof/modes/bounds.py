"""What is known of the lengths on one path, and memory whose accesses are checked against that."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from math import gcd
from typing import NamedTuple

from lwcc.compiler.ir.limbs.form import Space
from lwcc.compiler.ir.mode.form import LARGEST_BLOCK
from lwcc.proof.circuit import MESSAGE, Circuit
from lwcc.proof.core import Core
from lwcc.proof.failures import Breach
from lwcc.proof.lengths import Ranges
from lwcc.proof.logic import Bit, Word
from lwcc.proof.memory import Region, described
from lwcc.proof.modes.lookups import KeyedMemory
from lwcc.proof.numbers import Number, Unknown

# No loop needs to know that more is left. From a higher floor, a proof would come down one trip at a time.
_HIGHEST_FLOOR = LARGEST_BLOCK + 2


class Gap(NamedTuple):
    """A difference of two lengths: `least`, plus any count of strides."""

    least: int
    stride: int

    def either(self, other: Gap) -> Gap:
        return Gap(min(self.least, other.least), gcd(self.stride, other.stride, self.least - other.least))


@dataclass(frozen=True)
class Bounds:
    """Its numbers are integers, whose factors and constants may be negative."""

    ranges: Ranges
    gaps: Mapping[tuple[Unknown, Unknown], Gap] = field(default_factory=dict)  # by the greater and the lesser

    def either(self, other: Bounds) -> Bounds:
        ranges = {
            unknown: range(min(ours.start, theirs.start), max(ours.stop, theirs.stop))
            for unknown, ours in self.ranges.items()
            if (theirs := other.ranges.get(unknown))
        }
        return Bounds(
            ranges, {pair: gap.either(other.gaps[pair]) for pair, gap in self.gaps.items() if pair in other.gaps}
        )

    def without(self, unknowns: Iterable[Unknown]) -> Bounds:
        gone = set(unknowns)
        ranges = {unknown: values for unknown, values in self.ranges.items() if unknown not in gone}
        return Bounds(ranges, {pair: gap for pair, gap in self.gaps.items() if gone.isdisjoint(pair)})

    def naming(self, new: Unknown, old: Unknown, change: int, stride: int) -> Bounds:
        """With `new` for `old + change`, which is expected to fall in strides. It may be `old` itself."""
        above = {greater: gap for (greater, lesser), gap in self.gaps.items() if lesser == old} | {old: Gap(0, 0)}
        gaps = {
            (each, new): Gap(gap.least - change, gcd(gap.stride, stride)) for each, gap in above.items() if each != new
        }
        kept, values = self.without([new]), self.ranges[old]
        widened = range(min(values.start + change, _HIGHEST_FLOOR), values.stop + change)
        return Bounds({**kept.ranges, new: widened}, {**kept.gaps, **gaps})

    def known(self) -> dict[Unknown, int]:
        return {unknown: values.start for unknown, values in self.ranges.items() if values.stop == values.start + 1}

    def least(self, number: Number) -> int:
        alone = sum(factor * self.ranges[unknown][0 if factor > 0 else -1] for unknown, factor in number.terms)
        gap = self._gap(number)
        return number.constant + (alone if gap is None else max(alone, gap.least))

    def value(self, number: Number) -> int | None:
        """If it has only one."""
        least = self.least(number)
        return least if least == -self.least(minus(Number(), number)) else None

    def is_multiple(self, number: Number, of: int) -> bool:
        if (gap := self._gap(number)) and not gap.stride % of:
            return not (number.constant + gap.least) % of
        terms, constant, _ = substituted(number, self.known())
        return not any(factor % of for factor in (constant, *(factor for _, factor in terms)))

    def _gap(self, number: Number) -> Gap | None:
        match sorted(number.terms, key=lambda term: term[1]):
            case (lesser, -1), (greater, 1):
                return self.gaps.get((greater, lesser))
        return None


def substituted(number: Number, values: Mapping[Unknown, int]) -> Number:
    constant = number.constant + sum(factor * values.get(unknown, 0) for unknown, factor in number.terms)
    return Number(tuple(term for term in number.terms if term[0] not in values), constant)


def minus(a: Number, b: Number) -> Number:
    factors = dict(a.terms)
    for unknown, factor in b.terms:
        factors[unknown] = factors.get(unknown, 0) - factor
    return Number(tuple(sorted(term for term in factors.items() if term[1])), a.constant - b.constant)


def signed(value: int, width: int) -> int:
    return (value + (1 << width - 1)) % (1 << width) - (1 << width - 1)


def blurred(circuit: Circuit, bits: Iterable[Bit]) -> Bit:
    """A bit of any value, which is secret if one of these is."""
    return circuit.fresh(1, circuit.secrecy(bits))[0]


class BoundedMemory(KeyedMemory):
    """Each read of a caller's buffer gives a new secret, so it does not matter what was written, or which overlap."""

    spans: Mapping[Region, Number]  # the sizes of those buffers
    bounds: Bounds
    indexed: set[Region]  # by a secret, on any path, though they are no constant tables
    # For a subclass that follows what is in the buffers.
    stage: Hashable = None  # paths meet only at the same one
    mark: Word = ()  # a pointer, which a meeting treats as if registers held it

    def load(self, address: Number, size: int, alignment: int = 1, space: Space | None = None) -> Word:
        is_look_up = address.variable and not self._offset(address).terms
        if is_look_up or (found := self._bounded(address, size, alignment, space)) is None:
            return super().load(address, size, alignment, space)
        (region, offset), circuit = found, self._numbers.circuit
        if region in self.spans:
            return self._read(region, offset, size)
        within = self.content(region, *self._reach(region, offset, size))
        return tuple(blurred(circuit, within) for _ in range(8 * size))

    def store(self, address: Number, word: Word, alignment: int = 1) -> None:
        if (found := self._bounded(address, len(word) // 8, alignment, Space.RAM)) is None:
            return super().store(address, word, alignment)
        (region, offset), circuit = found, self._numbers.circuit
        if not region.writable:
            raise Breach(f"it writes to {region.name}, which is constant")
        if region in self.spans:
            self._write(region, offset, word)
        else:
            start, size = self._reach(region, offset, len(word) // 8)
            stored = blurred(circuit, word)
            either = tuple(blurred(circuit, (bit, stored)) for bit in self.content(region, start, size))
            super().store(region.start.moved(start), either)
        return None

    def _entry(self, region: Region, offset: int, weights: Mapping[Bit, int], size: int) -> Word:
        if region.table is not None:
            return super()._entry(region, offset, weights, size)
        self.indexed.add(region)
        least, most = (offset + sum(pick(0, weight) for weight in weights.values()) for pick in (min, max))
        if region in self.spans:
            within = self._read(region, Number(constant=least), size)
        else:
            within = self.content(region, least, most + size - least)
        circuit = self._numbers.circuit
        return circuit.fresh(8 * size, circuit.secrecy((*within, *weights)))

    def _read(self, region: Region, offset: Number, size: int) -> Word:
        return self._numbers.circuit.fresh(8 * size, MESSAGE)

    def _write(self, region: Region, offset: Number, word: Word) -> None:
        pass

    def _offset(self, address: Number) -> Number:
        """From the start of its region."""
        width = self._numbers.width
        lengths = tuple((unknown, signed(factor, width)) for unknown, factor in address.terms if unknown.is_length)
        return Number(lengths, signed(address.constant, width))

    def _bounded(self, address: Number, size: int, alignment: int, space: Space | None) -> tuple[Region, Number] | None:
        """The region and the offset, if either the offset or the region's size is up to the lengths."""
        offset = self._offset(address)
        region, _ = self._find(Number(tuple(term for term in address.terms if not term[0].is_length)), space)
        if not offset.terms and region not in self.spans:
            return None
        if address.variable:
            raise Breach(f"this address depends on {described(self._numbers, address.variable)}")
        if region.alignment % alignment or not self.bounds.is_multiple(offset, alignment):
            raise Breach(f"this address in {region.name} need not be a multiple of {alignment}")
        span, least = self.spans.get(region), self.bounds.least
        if span is not None and (least(offset) < 0 or least(minus(span, offset)) < size):
            raise Breach(f"it is not shown to stay inside {region.name}")
        return region, offset

    def _reach(self, region: Region, offset: Number, size: int) -> tuple[int, int]:
        """The start and the count of the bytes that an access may touch."""
        start, last = self.bounds.least(offset), -self.bounds.least(minus(Number(), offset))
        if start < 0 and region is not self.stack:
            raise Breach(f"it is not shown to stay inside {region.name}")
        self._check(region, start, last + size - start, 1)
        return start, last + size - start


def bounded_memory(core: Core) -> BoundedMemory:
    assert isinstance(core.memory, BoundedMemory)
    return core.memory
