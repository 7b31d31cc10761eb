"""Outside code's files: reading them as their authors' tools did, and what lwcc adds to build them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

from lwcc.compiler.errors import InputError

INFO = "implementation.info"
_HERE = Path(__file__).parent
_SUFFIXES = (".c", ".cpp", ".h", ".hpp", ".s", ".inc", ".asm")
_MOST_BYTES = 16 << 20
_INCLUDE = re.compile(rb'^[ \t]*[#.][ \t]*(?:include|incbin)[ \t]*["<]([^">\r\n]+)', re.MULTILINE)
_FOR_PREPROCESSOR = re.compile(rb"^[ \t]*#(?:define|include|if)|//", re.MULTILINE)

# Much outside code dates from compilers whose defaults these were. C++ is built as Arduino builds it.
_DIALECT = ("-std=gnu99", "-fcommon", "-w")
_CXX_DIALECT = ("-std=gnu++11", "-fpermissive", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics")
_ARCH_FLAGS = {"armv7m": ("-Wa,-mimplicit-it=thumb",)}


def read_sources(source: Path) -> dict[str, bytes]:
    """By their paths inside the folder: the sources, and whatever they include, under the name that they give it."""
    files, size = dict[str, bytes](), 0
    try:
        present = {path.relative_to(source).as_posix(): path for path in sorted(source.rglob("*")) if path.is_file()}
        as_on_windows = {name.lower(): path for name, path in present.items()}
        wanted = [name for name, path in present.items() if path.name == INFO or path.suffix.lower() in _SUFFIXES]
        for name in wanted:
            if name in files or not (path := present.get(name) or as_on_windows.get(name.lower())):
                continue
            if (size := size + path.stat().st_size) > _MOST_BYTES:
                raise InputError(f"--external: {source} has over {_MOST_BYTES >> 20} MiB of sources")
            files[name] = path.read_bytes()
            wanted += _included(name, files[name])
    except OSError as error:
        raise InputError(f"--external: cannot read {error.filename}: {error.strerror}") from None
    return files


def _included(name: str, content: bytes) -> list[str]:
    """The paths that a file's includes may stand for."""
    targets = [target.decode("ascii", "replace") for target in _INCLUDE.findall(content)]
    return [
        posixpath.normpath(posixpath.join(at, target)) for target in targets for at in (posixpath.dirname(name), "")
    ]


def preprocessed(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """NIST's tools run the preprocessor on `.s` files too, and compilers only on `.S`."""
    return {
        f"{name}.S" if name.endswith(".s") and _FOR_PREPROCESSOR.search(content) else name: content
        for name, content in files.items()
    }


def runtime(arch: str, *others: str) -> dict[str, bytes]:
    """The files to link with outside code. `others` names more of those in this folder."""
    paths = [_HERE / name for name in ("runtime.c", *others)]
    paths += [_HERE.parent / "platforms" / "strings.c"] * (arch == "rv32")  # whose toolchain has no C library
    return {f"lwcc-{path.name}": path.read_bytes() for path in paths}


def build_flags(arch: str, has_cxx: bool = False) -> tuple[str, ...]:
    search = (f"-I{_HERE / 'include'}", "-idirafter", str(_HERE / "libc"))
    return (*_DIALECT, *(_CXX_DIALECT if has_cxx else ()), *search, *_ARCH_FLAGS.get(arch, ()))
