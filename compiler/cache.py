"""A content-addressed cache of JSON values in the user's cache folder.

The cache only saves time. An entry that is missing, damaged or unwritable means that the value is computed again.
"""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

from platformdirs import user_cache_path

T = TypeVar("T")

_CODE_SUFFIXES = (".py", ".so", ".pyd", ".lark", ".j2", ".toml", ".json")
_ROOT = Path(__file__).resolve().parent.parent
ALL_SOURCES = tuple(_ROOT / folder for folder in ("backends", "compiler", "dsl"))


def cache_folder() -> Path:
    override = os.environ.get("LWCC_CACHE_DIR")
    return Path(override) if override else user_cache_path("lwcc", appauthor=False)


def remember(kind: str, identity: object, compute: Callable[[], T], sources: Iterable[Path] = ALL_SOURCES) -> T:
    """`compute()`, or what it gave before for this identity while the files and folders in `sources` were the same.

    The identity and the value must be JSON-able. The value always comes back as JSON reads it, with lists for tuples,
    so that a caller cannot tell a hit from a miss. Only a hash of the identity is stored.
    """
    entry = Entry(kind, identity, sources)
    return cast(T, json.loads(entry.read() or entry.write(compute())))


class Entry:
    """The place of one value."""

    def __init__(self, kind: str, identity: object, sources: Iterable[Path]) -> None:
        key = _digest(json.dumps([kind, identity, source_digest(tuple(sources))], sort_keys=True).encode())
        self._path = cache_folder() / kind / key

    def read(self) -> bytes | None:
        try:
            checksum, _, text = self._path.read_bytes().partition(b"\n")
        except OSError:
            return None
        return text if checksum == self._checksum(text) else None

    def write(self, value: object) -> bytes:
        """Returns the JSON, whether or not it could be stored."""
        text = json.dumps(value, separators=(",", ":")).encode()
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=self._path.parent, prefix=".draft-")
            try:
                with open(descriptor, "wb") as file:
                    file.write(self._checksum(text) + b"\n" + text)
                os.replace(draft, self._path)
            finally:
                Path(draft).unlink(missing_ok=True)
        return text

    def _checksum(self, text: bytes) -> bytes:
        """Covers the key too, so that an entry under another's name counts as damaged."""
        return _digest(self._path.name.encode() + text).encode()


@cache
def source_digest(sources: tuple[Path, ...]) -> str:
    """A hash of these files, and of the code and data in these folders, wherever they are installed."""
    digests = []
    for source in sources:
        files = sorted(p for p in source.rglob("*") if p.suffix in _CODE_SUFFIXES) if source.is_dir() else [source]
        digests += [(file.relative_to(source).as_posix(), _digest(file.read_bytes())) for file in files]
    return _digest(json.dumps(digests).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
