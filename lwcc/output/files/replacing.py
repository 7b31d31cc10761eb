"""Writing a set of files so that either all are replaced or none is. `guard` and `folders` decide which may be."""

from __future__ import annotations

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from lwcc.compiler.errors import InputError


def replace_all(texts: Mapping[Path, str | bytes | None], secret: bool = False) -> None:
    """None removes a file. Only its owner may read a secret file."""
    paths = list(texts)
    tag = secrets.token_hex(4)
    drafts = {path: path.with_name(f".{path.name}.{tag}.new") for path in paths}
    backups = {path: path.with_name(f".{path.name}.{tag}.old") for path in paths}
    with _uninterrupted():
        try:
            for path in dict.fromkeys(file.parent for file in paths):
                path.mkdir(parents=True, exist_ok=True)
            for path in paths:
                if (text := texts[path]) is not None:
                    _write(drafts[path], text, 0o600 if secret else 0o666)
                if os.path.lexists(path):
                    shutil.copy2(path, backups[path], follow_symlinks=False)
                    if text is not None and not secret and not path.is_symlink():
                        shutil.copymode(path, drafts[path])
            for done, path in enumerate(paths):
                try:
                    if texts[path] is None:
                        path.unlink()
                    else:
                        os.replace(drafts[path], path)
                except OSError:
                    _restore(paths[:done], backups)
                    raise
        except OSError as error:
            reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror or str(error)
            raise InputError(f"cannot write {path}: {reason}", hint="name another folder with -o") from None
        finally:
            for leftover in (*drafts.values(), *backups.values()):
                with suppress(OSError):
                    leftover.unlink()


def _write(path: Path, text: str | bytes, mode: int) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(text if isinstance(text, bytes) else text.encode(errors="replace"))


def _restore(paths: list[Path], backups: Mapping[Path, Path]) -> None:
    for path in paths:
        if os.path.lexists(backups[path]):
            os.replace(backups[path], path)
        else:
            path.unlink()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and SIGTERM until the end. Python delivers signals to the main thread only."""
    held: list[int] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if on_main_thread and signal.getsignal(n) is not None]
    handlers = {number: signal.signal(number, lambda received, _: held.append(received)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for received in held:
            signal.raise_signal(received)
