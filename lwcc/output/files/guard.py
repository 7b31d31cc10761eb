"""The guard before every output file: it replaces no input, and no file that lwcc did not write."""

from __future__ import annotations

import os
import stat
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from lwcc.compiler.errors import InputError
from lwcc.output.files.provenance import Provenance, digest, provenance, remember
from lwcc.output.files.replacing import replace_all

_STDOUT, _STDERR = 1, 2
_MOST_BYTES = 1 << 30  # more than lwcc ever writes
_ELSEWHERE = "move it away, or name another place for the output"


def check_outputs(paths: Iterable[Path], inputs: Collection[Path] = (), opening: str | None = None) -> None:
    """Before the work, refuse what `write_files` would after it.

    A file that starts with `opening` gets the benefit of the doubt: it may turn out to hold the very same text.
    """
    contents = {path: _earlier(path, inputs) for path in paths}
    refuse_in_the_way(
        path
        for path, content in contents.items()
        if content
        and not (opening and content.replace(b"\r\n", b"\n").startswith(opening.encode()))
        and provenance(path, content) is Provenance.FOREIGN
    )


def write_all(folder: Path, texts: Mapping[str, str], secret: bool = False) -> list[Path]:
    """As `write_files`, by their names in a folder. Returns their paths."""
    write_files(files := {folder / name: text for name, text in texts.items()}, secret=secret)
    return list(files)


def write_files(texts: Mapping[Path, str], inputs: Collection[Path] = (), secret: bool = False) -> list[Path]:
    """All of them, or none. Returns the copies that it kept of edited files. A symbolic link stays one."""
    written: dict[Path, bytes] = {}
    kept: dict[Path, bytes] = {}
    foreign = []
    for path, text in texts.items():
        content, earlier = text.encode(errors="replace"), _earlier(path, inputs)
        target = Path(os.path.realpath(path)) if os.path.islink(path) else path
        if any(is_same(target, other) and content != theirs for other, theirs in written.items()):
            raise InputError(f"{path} is another output by a second name", hint=_ELSEWHERE)
        written[target] = content
        if not earlier or earlier == content or (found := provenance(path, earlier)) is Provenance.OURS:
            continue
        if digest(earlier) == digest(content):  # it says the same, with other line ends
            del written[target]
        elif found is Provenance.EDITED:
            kept[name_for_copy(target)] = earlier
        else:
            foreign.append(path)
    refuse_in_the_way(foreign)
    for target, content in written.items():
        remember(target, content)
    replace_all(kept | written, secret)
    return list(kept)


def is_stream(path: Path) -> bool:
    """Whether it takes text without losing any: a pipe, a terminal, /dev/null, or where our own output goes."""
    with suppress(OSError, ValueError):
        mode = path.stat().st_mode
        return stat.S_ISFIFO(mode) or stat.S_ISCHR(mode) or _descriptor(path) is not None
    return False


def is_stdout(path: Path) -> bool:
    return _descriptor(path) == _STDOUT


def write_stream(path: Path, text: str) -> None:
    descriptor = _descriptor(path)
    try:
        with suppress(BrokenPipeError), open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
            stream.write(text.encode(errors="replace"))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def is_same(one: Path, other: Path) -> bool:
    """By any name, and also if neither exists yet."""
    with suppress(OSError):
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def refuse_input(path: Path, inputs: Iterable[Path]) -> None:
    for each in inputs:
        if is_same(path, each):
            named = "" if each == path else f", {each}"
            raise InputError(f"{path} would replace an input of this command{named}", hint="name another file")


def refuse_in_the_way(paths: Iterable[Path]) -> None:
    if messages := [f"{path} is in the way, and lwcc did not write it" for path in paths]:
        raise InputError(*messages, hint=_ELSEWHERE)


def read_earlier(path: Path) -> bytes | None:
    """What an output would replace."""
    if not os.path.lexists(place := _located(path)):
        return None
    try:
        if not place.is_file():
            raise InputError(f"cannot write {path}: it is in the way, and is no plain file", hint=_ELSEWHERE)
        refuse_in_the_way([path] * (place.stat().st_size > _MOST_BYTES))
        return place.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", hint=_ELSEWHERE) from None


def name_for_copy(path: Path) -> Path:
    """One that is free, and that no build system takes for a source."""
    names = (path.with_name(f"{path.name}.edited{number if number > 1 else ''}") for number in count(1))
    return next(name for name in names if not os.path.lexists(_located(name)))


def _located(path: Path) -> Path:
    """Once the missing folders are made, `new/../x` is `x`."""
    if "\0" in str(path):
        raise InputError(f"cannot write {str(path)!r}: no file can have that name")
    return Path(os.path.realpath(path.parent), path.name)


def _earlier(path: Path, inputs: Collection[Path]) -> bytes | None:
    content = read_earlier(path)
    refuse_input(path, inputs)
    folder = next((parent for parent in path.parents if os.path.lexists(parent)), path.parent)
    if not os.path.isdir(folder):
        raise InputError(f"cannot write {folder}: it is not a folder", hint="name another folder with -o")
    if not os.path.islink(path) and not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {path}: the folder {folder} is read-only", hint="name another folder with -o")
    return content


def _descriptor(path: Path) -> int | None:
    for descriptor in (_STDOUT, _STDERR):
        with suppress(OSError, ValueError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None
