"""Answering a command as it was answered before, without loading the front end, if nothing that it read has changed."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

from lwcc.compiler.cache import ALL_SOURCES, Entry
from lwcc.compiler.text import files_read

T = TypeVar("T")

_PACKAGE = Path(__file__).resolve().parents[1]
_SOURCES = (*ALL_SOURCES, *(_PACKAGE / folder for folder in ("api", "cli", "output")))


def replayed(words: Sequence[str], answer: Callable[[], T]) -> T:
    """The answer must be JSON-able, and follow from the words and from the files that it reads as text."""
    entry = Entry("commands", words, _SOURCES)
    if stored := entry.read():
        inputs, earlier = json.loads(stored)
        if all(_is_as_before(Path(path), size, state) for path, size, state in inputs):
            return cast(T, earlier)
    log: list[tuple[Path, bytes | None]] = []
    token = files_read.set(log)
    try:
        found = answer()
    finally:
        files_read.reset(token)
    entry.write([[(str(path), len(content or b""), _state(path, content)) for path, content in log], found])
    return found


def _state(path: Path, content: bytes | None) -> str:
    """With its real place, since two names of one spec are one spec to `use`."""
    if content is None:
        return "missing"
    return hashlib.sha256(os.fsencode(os.path.realpath(path)) + b"\0" + content).hexdigest()


def _is_as_before(path: Path, size: int, state: str) -> bool:
    if not os.path.isfile(path):  # nor is a pipe, which can be read only once
        return state == _state(path, None)
    with suppress(OSError):
        return path.stat().st_size == size and _state(path, path.read_bytes()) == state
    return False
