"""Files of known answers, with `Key =`, `PT =` and `CT =` lines as NIST writes them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lwcc.compiler.errors import Diagnostic, InputError, Span
from lwcc.compiler.text import read_text
from lwcc.dsl import limits
from lwcc.dsl.answers import KnownAnswer, known_answer
from lwcc.dsl.hex import parse_hex
from lwcc.dsl.load import Cipher
from lwcc.dsl.problems import counted

_LINE = re.compile(r"([A-Za-z]{1,20})\s*[=:]\s*(.*)")
_COUNT = "Count"
_FIELDS = {"Key": "key", "Tweak": "tweak", "Nonce": "nonce", "AD": "ad", "PT": "plain", "CT": "cipher"}
_NAMES = {name.lower(): name for name in (_COUNT, *_FIELDS)} | {"aad": "AD"}
_NAMES |= {"plain": "PT", "plaintext": "PT", "cipher": "CT", "ciphertext": "CT"}
_OF_MODES = ("iv", "nonce", "ad", "aad", "tag")
_NUMBERS = {3: "three", 4: "four", 5: "five"}


class _Field(NamedTuple):
    text: str
    span: Span  # shows the name alone, since the value may be a key


def read_vectors(path: Path, cipher: Cipher) -> list[KnownAnswer]:
    """At least one, each with the cipher's sizes."""
    more = ["Nonce", "AD"] if cipher.mode else ["Tweak"] * bool(cipher.tweak_bytes)
    answers, names = [], ["Key", *more, "PT", "CT"]
    lines = f"{', '.join(f'`{name} = hex`' for name in names[:-1])} and `CT = hex`"
    form = f"each vector is {_NUMBERS[len(names)]} lines, {lines}; a comment starts with `#`"
    for record in _records(path, names, form):
        if missing := [name for name in names if name not in record]:
            raise InputError(Diagnostic(f"this vector has no `{missing[0]}`", next(iter(record.values())).span, form))
        data = {_FIELDS[name]: _value(name, record[name]) for name in names}
        wanted = cipher.sizes.wanted(data)
        for name in names:
            size = len(data[_FIELDS[name]])
            owner, right = wanted.get(_FIELDS[name], ("", size))
            if size != right:
                message = f"`{name}` has {counted(size, 'byte')}, and the {owner} of {cipher.instance} has {right}"
                others = f"choose from {', '.join(cipher.instances)} with --instance" * (len(cipher.instances) > 1)
                raise InputError(Diagnostic(message, record[name].span, others))
        answers.append(known_answer(data, record["CT"].span))
    if not answers:
        raise InputError(f"{path} holds no vector", hint=form)
    return answers


def _records(path: Path, names: list[str], form: str) -> Iterator[dict[str, _Field]]:
    """Blank lines mean nothing: a record ends at a `Count`, or where a name comes again."""
    record: dict[str, _Field] = {}
    for name, field in _fields(path, names, form):
        if record and (name in record or name == _COUNT):
            yield record
            record = {}
        record[name] = field
    if record:
        yield record


def _fields(path: Path, names: list[str], form: str) -> Iterator[tuple[str, _Field]]:
    for number, whole in enumerate(read_text(path, limits.VECTOR_FILE_BYTES).split("\n"), 1):
        # Files that were joined have byte-order marks in the middle.
        line = whole.partition("#")[0].replace("\ufeff", "").strip()
        if not line or (line[0], line[-1]) == ("[", "]"):
            continue
        match = _LINE.fullmatch(line)
        written = match[1] if match else ""
        if match and _NAMES.get(written.lower()) in (_COUNT, *names):
            span = Span(str(path), number, 1, len(written) + 1, f"{written} = ..")
            yield _NAMES[written.lower()], _Field(match[2], span)
        else:
            of_mode = written.lower() in _OF_MODES and "Nonce" not in names
            message = (
                f"`{written}` belongs to a mode, not to one block" if of_mode else "this line is no part of a vector"
            )
            raise InputError(Diagnostic(message, Span(str(path), number, 1, 3, ".."), form))


def _value(name: str, field: _Field) -> bytes:
    try:
        return parse_hex(field.text, f"`{name}`") if field.text else b""
    except InputError as error:
        raise InputError(Diagnostic(error.diagnostics[0].message, field.span, error.diagnostics[0].hint)) from None
