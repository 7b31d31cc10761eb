"""Records of `Msg =` and `MD =` or `Tag =` lines, as NIST gives them for hashes, XOFs and MACs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from lwcc.compiler.errors import Diagnostic, InputError, Span
from lwcc.compiler.ir.mode.form import Message
from lwcc.dsl.hex import parse_hex
from lwcc.dsl.load import Cipher
from lwcc.dsl.vectors.form import Vector, Verdict

_LINE = re.compile(r"([A-Za-z]{1,20})\s*[=:]\s*(.*)")
_SAME = {"Msg": ("msg", "message"), "Key": ("key",), "Z": ("z", "custom"), "Result": ("result",)}
_SAME |= {"MD": ("md", "digest", "output", "tag", "mac"), "Len": ("len",), "Mlen": ("mlen",), "Count": ("count",)}
_NAMES = {written: name for name, spellings in _SAME.items() for written in spellings}
_IMPLIED = ("klen", "tlen", "outputlen")  # by the values themselves

_Record = dict[str, tuple[str, Span]]


def read_digests(text: str, path: Path, cipher: Cipher) -> list[Vector]:
    has_custom = cipher.mode is not None and Message.AD in cipher.mode.messages
    names = [*["Key"] * (cipher.kind == "mac"), "Msg", *["Z"] * has_custom, "MD"]
    shown = [f"`{name} = hex`".replace("MD", "Tag" if cipher.kind == "mac" else "MD") for name in names]
    form = f"each vector has the lines {', '.join(shown[:-1])} and {shown[-1]}; a comment starts with `#`"
    vectors = []
    for record in _records(text, path, names, form):
        if missing := [written for name, written in zip(names, shown, strict=True) if name not in record]:
            raise InputError(Diagnostic(f"this vector has no {missing[0]}", next(iter(record.values()))[1], form))
        data = {name: _value(*record[name]) for name in names}
        bits = int(record["Len"][0]) if "Len" in record else 8 * int(record["Mlen"][0]) if "Mlen" in record else None
        if bits is not None and bits % 8:
            raise InputError(
                Diagnostic("this message is no whole number of bytes", record["Len"][1], "use a byte test")
            )
        vectors.append(
            Vector(
                key=data.get("Key", b""),
                plain=data["Msg"] if bits != 0 else b"",  # which CAVP writes as 00
                cipher=data["MD"],
                span=record["MD"][1],
                nonce=b"",
                ad=data.get("Z", b""),
                tag_bytes=0 if cipher.kind == "xof" else len(data["MD"]),
                verdict=Verdict.INVALID if record.get("Result", "P")[0][:1].upper() == "F" else Verdict.VALID,
                spans={"Tag" if name == "MD" else name: span for name, (_, span) in record.items()},
            )
        )
    if not vectors:
        raise InputError(f"{path} holds no vector", hint=form)
    return vectors


def _records(text: str, path: Path, names: list[str], form: str) -> Iterator[_Record]:
    """A record ends at a `Count`, or where a name comes again."""
    record = _Record()
    # Files that were joined have byte-order marks in the middle.
    for number, whole in enumerate(text.replace("\ufeff", "").split("\n"), 1):
        line = whole.partition("#")[0].strip()
        match = _LINE.fullmatch(line)
        if not line or (line[0], line[-1]) == ("[", "]") or (match and match[1].lower() in _IMPLIED):
            continue
        name = _NAMES.get(match[1].lower(), "") if match else ""
        is_number = name in ("Len", "Mlen") and match is not None and re.fullmatch("[0-9]{1,9}", match[2])
        if not match or not (is_number or name in (*names, "Count", "Result")):
            raise InputError(Diagnostic("this line is no part of a vector", Span(str(path), number, 1, 3, ".."), form))
        if record and (name in record or name == "Count"):
            yield record
            record = _Record()
        record[name] = match[2], Span(str(path), number, 1, len(match[1]) + 1, f"{match[1]} = ..")  # it may be a key
    if record:
        yield record


def _value(text: str, span: Span) -> bytes:
    try:
        return parse_hex(text, f"`{span.source_line.split()[0]}`") if text else b""
    except InputError as error:
        raise InputError(Diagnostic(error.diagnostics[0].message, span, error.diagnostics[0].hint)) from None
