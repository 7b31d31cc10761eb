"""The one place where the bytes of users' files become text."""

from __future__ import annotations

import json
import os
from contextvars import ContextVar
from pathlib import Path

from lwcc.compiler.errors import InputError

UNREADABLE = "\ufffd"  # stands for a byte of another encoding, which does no harm in a comment
# Where somebody keeps a log: each file with its content, or with None if it was looked for in vain.
files_read: ContextVar[list[tuple[Path, bytes | None]] | None] = ContextVar("files_read", default=None)


def decode(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. The first bytes decide, so nothing is guessed."""
    return data.decode(json.detect_encoding(data), "replace")


def is_file(path: Path) -> bool:
    found = os.path.isfile(path)
    if not found and (log := files_read.get()) is not None:
        log.append((path, None))
    return found


def read_text(path: Path, most_bytes: int, what: str = "") -> str:
    """With plain newlines. `what` names the kind of file in messages."""
    name = f"the {what} {path}" if what else path
    try:
        if path.is_dir():
            raise InputError(f"cannot read {name}: it is a folder", hint="name a file in it")
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > most_bytes:
        raise InputError(f"{name} is larger than the limit of {most_bytes // 1024} KiB")
    if (log := files_read.get()) is not None:
        log.append((path, data))
    text = decode(data)
    if "\0" in text:
        raise InputError(f"{path} is not a text file", hint="save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")
