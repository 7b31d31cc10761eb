"""The verdict on a given tag, and what it does to any plaintext, along one path.

The given tag is a word of symbols, and all that depends on it is marked. The verdict is a bit that is set for just one
given tag, whatever the unmarked bits are: that tag is the computed one. Before paths meet, each puts one common symbol
for its own verdict, so that the meeting keeps it.

Once the tag has been read, a store to the plaintext must be what was loaded from there, ANDed with the verdict. A
pointer that no register holds marks how far such stores have come without a gap, and must end at the plaintext's end.

A mode that decrypts with the tag reads it twice. What it reads before it first calls a primitive is just some secret.
"""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum, auto

from lwcc.proof.circuit import MESSAGE, TAG
from lwcc.proof.core import Core
from lwcc.proof.failures import Breach
from lwcc.proof.logic import Bit, Word, joined, split
from lwcc.proof.memory import Region
from lwcc.proof.modes.bounds import BoundedMemory, minus
from lwcc.proof.modes.comparison import Comparison
from lwcc.proof.numbers import Number

_NO_EQUALITY = "it is not shown to accept exactly when the tags are equal"
_NO_MASK = "it is not shown to keep the plaintext when it accepts, and to zero it when it refuses"


class _Stage(Enum):
    STARTING = auto()  # the tag may be read, to decrypt with
    DECRYPTING = auto()
    COMPARING = auto()  # some of the tag has been read
    JUDGED = auto()


_BEFORE_THE_TAG = _Stage.STARTING, _Stage.DECRYPTING


class OpeningMemory(BoundedMemory):
    """For lengths that the function must take."""

    def expect_tag(
        self, plain: Region | None, text: Region | None, holder: Region, tag_bytes: int, is_read_twice: bool
    ) -> None:
        """`holder` ends with the tag. `text` is the input, and may be the plaintext's own buffer."""
        circuit = self._numbers.circuit
        self._plain, self._text, self._holder = plain, text if plain else None, holder
        self._tag_start = self.spans[holder].moved(-tag_bytes)
        self._tag, (self._accepts,) = circuit.fresh(8 * tag_bytes, MESSAGE | TAG), circuit.fresh(1, MESSAGE | TAG)
        self.stage = _Stage.STARTING if is_read_twice else _Stage.DECRYPTING
        self.mark = self._numbers.word(plain.start) if plain else ()
        # Both since `settle`: bytes of plaintext by offset, and each bit stored with the one that it replaces.
        self._loaded: Mapping[Number, Word] = {}
        self._stored: tuple[tuple[Bit, Bit], ...] = ()

    @property
    def is_starting(self) -> bool:
        return self.stage is _Stage.STARTING

    def settle(self, core: Core) -> None:
        """Find the verdict if the core holds it, check the stores so far, and put the common symbol for it."""
        if self.is_starting and core.pc in core.pauses:
            self.stage = _Stage.DECRYPTING
        if self.stage in _BEFORE_THE_TAG:
            return
        circuit = core.circuit
        comparison = Comparison(circuit, self._tag)
        held = {bit & ~1 for word in core.words() if circuit.origin(word) & TAG for bit in word}
        bits = [bit for bit in sorted(held, reverse=True) if not comparison.is_sum(bit)]
        found = (bit ^ flip for bit in bits for flip in (0, 1) if comparison.is_equality(bit ^ flip))
        verdict = self._accepts if self.stage is _Stage.JUDGED else next(found, None)
        stored, self._stored, self._loaded = self._stored, (), {}
        if verdict is None:
            if stored:
                raise Breach(_NO_EQUALITY, core.line)
            return
        accepts, diagrams = comparison.diagram(verdict), comparison.diagrams
        if any(comparison.diagram(new) != diagrams.and_(comparison.diagram(old), accepts) for new, old in stored):
            raise Breach(_NO_MASK, core.line)
        flips = {bit: comparison.diagram(bit) ^ accepts for bit in bits}
        equals = {bit: self._accepts ^ flip for bit, flip in flips.items() if flip <= 1}
        core.replace(equals | {bit ^ 1: common ^ 1 for bit, common in equals.items()})
        self.stage = _Stage.JUDGED

    def check_return(self, core: Core) -> None:
        """After `settle`."""
        if self.stage is not _Stage.JUDGED:
            raise Breach(_NO_EQUALITY, core.line)
        if set(core.argument(0)) != {self._accepts ^ 1}:
            raise Breach("it is not shown to return 0 when the tags are equal, and -1 when they are not", core.line)
        if self._plain and self._past_mark(self.spans[self._plain]) != 0:
            raise Breach("it is not shown to zero all of the plaintext when it refuses", core.line)

    def _read(self, region: Region, offset: Number, size: int) -> Word:
        circuit = self._numbers.circuit
        may_be_tag = region is self._holder and self.bounds.least(minus(self._tag_start, offset)) < size
        if may_be_tag and not self.is_starting:
            return self._read_tag(offset, size)
        if self.stage in _BEFORE_THE_TAG or not (region.writable or region is self._text):
            return super()._read(region, offset, size)
        word = circuit.fresh(8 * size, MESSAGE | TAG)  # the code may have put the tag there
        if region is self._plain:
            self._loaded = {**self._loaded, **{offset.moved(at): byte for at, byte in enumerate(split(word))}}
        return word

    def _read_tag(self, offset: Number, size: int) -> Word:
        start = self.bounds.value(minus(offset, self._tag_start))
        if start is None or start < 0:
            raise Breach("this load is not shown to read either the ciphertext or known bytes of the tag")
        if self.stage is _Stage.DECRYPTING:
            self.stage = _Stage.COMPARING
        return self._tag[8 * start : 8 * (start + size)]

    def _write(self, region: Region, offset: Number, word: Word) -> None:
        if region is not self._plain or self.stage in _BEFORE_THE_TAG:
            return
        size = len(word) // 8
        old = joined(self._loaded.get(offset.moved(at), ()) for at in range(size))
        if len(old) < len(word):
            raise Breach(_NO_MASK)
        self._stored += tuple(zip(word, old, strict=True))
        if self._past_mark(offset) in range(1 - size, 1):
            self.mark = self._numbers.word(self._numbers.plus(region.start, offset.moved(size)))

    def _past_mark(self, offset: Number) -> int | None:
        """By how many bytes, if that is known."""
        mark = self._numbers.read(self.mark)
        return None if mark.variable else self.bounds.value(minus(offset, self._offset(mark)))
