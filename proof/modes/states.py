"""A core's state as a set of states, one for each value of its symbols, and the union of two such sets."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from lwcc.proof.circuit import LENGTH
from lwcc.proof.core import Core
from lwcc.proof.logic import Bit, Word, fixed, is_fixed, joined, split, value_of
from lwcc.proof.modes.bounds import Bounds, blurred, bounded_memory, minus, substituted
from lwcc.proof.numbers import Number, Numbers, Unknown, summed

Place = tuple[str, int]
_NEVER_WRITTEN = fixed(0, 8)  # of the dead stack, where only secrecy counts


class Slice(NamedTuple):
    """The top register's worth of a number of so many bits."""

    number: Number
    width: int

    def less(self, other: Number) -> Slice:
        terms, constant, _ = minus(self.number, other)
        return Slice(Number(summed(terms, self.width), constant % (1 << self.width)), self.width)

    def given(self, values: Mapping[Unknown, int]) -> Slice:
        return Slice(substituted(self.number, values), self.width).less(Number())

    @property
    def is_pointer(self) -> bool:
        return not all(unknown.is_length for unknown, _ in self.number.terms)

    def mentions(self, unknown: Unknown) -> bool:
        return any(each == unknown for each, _ in self.number.terms)


class State:
    """Only slices depend on the lengths."""

    def __init__(self, core: Core, bounds: Bounds) -> None:
        self._core, self.bounds, self._own = core, bounds, set[Bit]()
        self._numbers, self._circuit, self._bits = core.numbers, core.circuit, core.convention.register_bits
        self._words: dict[Place, Word] = {}
        self.slices: dict[Place, Slice] = {}
        for place, word in _cells(core):
            if place[0] in ("register", "stack", "mark") and (found := _slice(core.numbers, word)):
                self.set_slice(place, found)
            else:
                self._words[place] = self._free_of_lengths(word)

    def set_slice(self, place: Place, value: Slice) -> None:
        self.slices[place], self._words[place] = value, self._word(value)

    def forget(self, place: Place) -> None:
        del self.slices[place]
        self._words[place] = self._free_of_lengths(self._words[place])

    def settle(self, lasting: Collection[Unknown]) -> None:
        """Put its value for each unknown that has only one, but for those that are `lasting`."""
        known = {unknown: value for unknown, value in self.bounds.known().items() if unknown not in lasting}
        for place, value in self.slices.items():
            self.set_slice(place, value.given(known))
        self.bounds = self.bounds.without(known)

    def lengths(self) -> frozenset[tuple[Place, Slice]]:
        """Those that may still have several values."""
        known = self.bounds.known()
        slices = ((place, value.given(known)) for place, value in self.slices.items() if not value.is_pointer)
        return frozenset((place, value) for place, value in slices if value.number.terms)

    def core(self) -> Core:
        core = self._core.copy()
        core.ranges, core.memory.dead = self.bounds.ranges, {}
        bounded_memory(core).mark = joined(word for (kind, _), word in self._words.items() if kind == "mark")
        for (kind, at), word in self._words.items():
            if kind == "register":
                core.assume(at, word)
            elif kind == "flags":
                core.flags = dict(zip(core.flags, word, strict=True))
            elif kind == "stack":
                core.memory.written[core.memory.stack].update(enumerate(split(word), at))
            elif kind == "dead":
                core.memory.dead[at] = word
        return core

    def admit(self, other: State) -> bool:
        """Take in another state at the same instruction and stack depth. Returns whether this one had to grow.

        Bits that differ get a symbol for each pair of values, so that bits which are equal in both stay equal.
        """
        before = dict(self._words), self.bounds
        bounds, symbols, used = self.bounds.either(other.bounds), dict[tuple[Bit, Bit], Bit](), set[Bit]()

        def either(a: Bit, b: Bit) -> Bit:
            if a == b and a & ~1 not in self._own:
                return a
            pair = a & ~1, b ^ a & 1
            if min(pair) <= 1:  # bits that merely agree so far would be told apart one trip at a time
                symbols.pop(pair, None)
            if pair not in symbols:
                secret = [self._circuit.secrecy((bit,)) for bit in pair]
                serves = pair[0] in self._own and pair[0] not in used and secret[0] >= secret[1]
                used.add(symbols.setdefault(pair, pair[0] if serves else blurred(self._circuit, pair)))
            return symbols[pair] ^ a & 1

        for place in dict.fromkeys([*self._words, *other._words]):
            if common := self._common_slice(other, place, bounds):
                self.set_slice(place, common)
            else:
                self.slices.pop(place, None)
                ours, theirs = (state._words.get(place, _NEVER_WRITTEN) for state in (self, other))
                word = ours if ours == theirs and is_fixed(ours) else tuple(map(either, ours, theirs))
                # A counter would otherwise lose one constant bit on each trip.
                if any(old <= 1 < new for old, new in zip(ours, word, strict=True)):
                    word = tuple(blurred(self._circuit, ()) if bit <= 1 else bit for bit in word)
                    used.update(bit & ~1 for bit, old in zip(word, ours, strict=True) if old <= 1)
                self._words[place] = self._free_of_lengths(word)
        self._own, self.bounds = used, bounds
        return before != (self._words, self.bounds)

    def _common_slice(self, other: State, place: Place, bounds: Bounds) -> Slice | None:
        """One that is right in both, as `start + length` is for `start + 1` where the length is 1."""
        if place not in self.slices and place not in other.slices:
            return None
        if place in self.slices and self.slices[place] == other.slices.get(place):
            return self.slices[place]
        known = {state: state.bounds.known() for state in (self, other)}
        guesses = [state.slices[place] for state in known if place in state.slices]
        guesses += [guesses[0].less(Number(((unknown, -1),), value)) for unknown, value in known[self].items()]
        for guess in guesses:
            if all(unknown in bounds.ranges for unknown, _ in guess.number.terms if unknown.is_length) and all(
                self._word(guess.given(values)) == state._given(place, values) for state, values in known.items()
            ):
                return guess
        return None

    def _given(self, place: Place, values: Mapping[Unknown, int]) -> Word:
        return self._word(self.slices[place].given(values)) if place in self.slices else self._words[place]

    def _word(self, value: Slice) -> Word:
        return self._numbers.word(value.number, value.width)[-self._bits :]

    def _free_of_lengths(self, word: Word) -> Word:
        circuit = self._circuit
        if not circuit.origin(word) & LENGTH:
            return word
        return tuple(blurred(circuit, (bit,)) if circuit.origin((bit,)) & LENGTH else bit for bit in word)


def _cells(core: Core) -> Iterator[tuple[Place, Word]]:
    memory, size = bounded_memory(core), core.convention.register_bits // 8
    yield from ((("register", unit), word) for unit, word in enumerate(core.registers))
    yield ("flags", 0), tuple(map(core.flag, core.flags))
    yield from ((("stack", at), memory.content(memory.stack, at, size)) for at in range(memory.sp, 0, size))
    yield from ((("dead", at), word) for at, word in memory.dead.items())
    yield from ((("mark", at), word) for at, word in enumerate(split(memory.mark, 8 * size)))


def _slice(numbers: Numbers, word: Word) -> Slice | None:
    digit = numbers.digits.get(word[-1])
    if digit is None or not is_fixed(digit.offset):
        return None
    width = len(digit.offset)
    number = numbers.read(word) if width == len(word) else Number(digit.terms, value_of(digit.offset))
    return Slice(number, width) if not number.variable and numbers.word(number, width)[-len(word) :] == word else None
