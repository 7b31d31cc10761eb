"""An implementation of NIST's two functions, and what it is held to."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lwcc.compiler.ir.mode import entry
from lwcc.compiler.job import Figures
from lwcc.harness.platforms.program import WORD, Program
from lwcc.output.options import AEAD_FUNCTIONS

NIST_SYMBOLS = {name: f"crypto_{name}" for name in AEAD_FUNCTIONS}


class Sizes(NamedTuple):
    """In bytes. The tag is the most that encryption adds."""

    key: int
    nonce: int
    tag: int


class Vector(NamedTuple):
    key: bytes
    nonce: bytes
    ad: bytes
    plain: bytes
    sealed: bytes | None  # None where nothing tells


@dataclass(frozen=True, kw_only=True)
class Code:
    instance: str
    lang: str
    opt: str
    files: Mapping[str, str | bytes] = field(repr=False)
    cflags: Sequence[str]
    symbols: Mapping[str, str]
    sizes: Sizes
    seal: Callable[[bytes, bytes, bytes, bytes], bytes] | None = None  # a reference: key, nonce, ad and plaintext
    vectors: Sequence[Vector] = ()
    claims: Mapping[str, Figures] = field(default_factory=dict)
    is_outside: bool = False  # and so not known to work in place
    is_empty: bool = False  # and so gives nothing to check
    heap_bytes: int = 0  # of the static data, if it calls malloc
    caveat: str = ""  # the hint for any failure

    @property
    def program(self) -> Program:
        def c_type(role: object) -> str:
            return "unsigned long long" if role in (entry.TEXT_LEFT, entry.AD_LEFT) else WORD

        calls = {symbol: tuple(map(c_type, entry.PARAMETERS[name])) for name, symbol in self.symbols.items()}
        return Program(self.files, calls, (), self.cflags, self.is_outside, self.caveat)
