"""The linker's names for exported functions: a plain name, and then a digest of the build.

The layout of the round keys is known only after the search. So the search works with plain names, and the digest is
added to the finished text.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import replace

from lwcc.compiler.job import Generated

_DIGITS = 8
# Comments, strings and the names of sections match whole, and so stay plain: linker scripts outlive a build.
_TOKEN = re.compile(r'/\*.*?\*/|"[^"\n]*"|\.section +[\w.]+|\w+', re.DOTALL)


def with_digest(generated: Generated, request: object) -> Generated:
    """`request` is JSON-able, and holds the cipher, the options and the target."""
    found = generated.layout_digest, generated.secret_tables, list(generated.functions)
    digest = hashlib.sha256(json.dumps([request, found], sort_keys=True).encode()).hexdigest()[:_DIGITS]
    symbols = {figures.symbol: linked(figures.symbol, digest) for figures in generated.functions.values()}
    return replace(
        generated,
        source=_TOKEN.sub(lambda token: symbols.get(token[0], token[0]), generated.source),
        functions={key: replace(f, symbol=symbols[f.symbol], name=f.symbol) for key, f in generated.functions.items()},
        build_digest=digest,
    )


def linked(name: str, digest: str) -> str:
    return f"{name}_{digest}"


def symbol_among(symbols: Iterable[str], name: str) -> str:
    """The one that has this plain name, of whatever build; or else the name itself."""
    pattern = re.compile(linked(re.escape(name), f"[0-9a-f]{{{_DIGITS}}}"))
    return min(filter(pattern.fullmatch, symbols), default=name)
