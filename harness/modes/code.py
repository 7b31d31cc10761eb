"""An implementation of a mode's functions, and what it is held to."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lwcc.compiler.ir.exports import AEAD_DECRYPT, AEAD_ENCRYPT, HASH
from lwcc.compiler.ir.mode.evaluate import Inputs
from lwcc.compiler.job import Figures
from lwcc.harness.modes.lengths import Lengths
from lwcc.harness.platforms.program import WORD, WORDS, Program
from lwcc.output.options import MAX_LENGTH

_NIST_LENGTHS = ("mlen", "clen", "adlen")  # each is `unsigned long long`, or a pointer if it is the second parameter


class Function(NamedTuple):
    symbol: str
    parameters: tuple[str, ...]  # as its export names them
    has_status: bool  # whether it returns 0 for success

    @property
    def types(self) -> tuple[str, ...]:
        named = enumerate(self.parameters)
        types = tuple("unsigned long long" if name in _NIST_LENGTHS and at != 1 else WORD for at, name in named)
        return WORDS if types == WORDS[: len(types)] else types


NIST_FUNCTIONS = {  # by kind
    "aead": {
        each.name: Function(f"crypto_{each.name}", each.parameters, True) for each in (AEAD_ENCRYPT, AEAD_DECRYPT)
    },
    "hash": {HASH.name: Function("crypto_hash", ("digest", "message", "mlen"), True)},
}


class Sizes(NamedTuple):
    """In bytes."""

    key: int = 0
    nonce: int = 0
    tag: int = 0  # or the digest, or an XOF's output; of an authenticated cipher, the most that encryption adds


class Vector(NamedTuple):
    inputs: Inputs
    result: bytes | None  # None where nothing tells


@dataclass(frozen=True, kw_only=True)
class Code:
    kind: str  # which is also its scenario
    instance: str
    lang: str
    opt: str
    files: Mapping[str, str | bytes] = field(repr=False)
    cflags: Sequence[str]
    functions: Mapping[str, Function]  # by their exports' names
    sizes: Sizes
    keys_bytes: int = 0
    longest: Lengths = field(default=Lengths(MAX_LENGTH, MAX_LENGTH))  # that it takes; no `ad` is 0
    reference: Callable[[Inputs], bytes] | None = None
    vectors: Sequence[Vector] = ()
    claims: Mapping[str, Figures] = field(default_factory=dict)
    is_outside: bool = False  # and so not known to work in place
    is_empty: bool = False  # and so gives nothing to check
    heap_bytes: int = 0  # of the static data, if it calls malloc
    caveat: str = ""  # the hint for any failure

    @property
    def program(self) -> Program:
        calls = {function.symbol: function.types for function in self.functions.values()}
        return Program(self.files, calls, (), self.cflags, self.is_outside, self.caveat)
