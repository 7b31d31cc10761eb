"""Records of `Key =`, `PT =` and `CT =` lines: NIST's CAVP files, and those of its lightweight competition."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from lwcc.compiler.errors import Diagnostic, InputError, Span
from lwcc.dsl.hex import parse_hex
from lwcc.dsl.load import Cipher
from lwcc.dsl.problems import counted
from lwcc.dsl.vectors.form import Chaining, Vector, Verdict

_LINE = re.compile(r"([A-Za-z][A-Za-z0-9]{0,19})\s*[=:]\s*(.*)|((?i:FAIL))")
_NAMES = {name.lower(): name for name in ("Count", "Key", "Tweak", "IV", "Nonce", "AD", "PT", "CT", "Tag", "Result")}
_NAMES |= {"aad": "AD", "adata": "AD", "plain": "PT", "plaintext": "PT", "payload": "PT"}
_NAMES |= {"cipher": "CT", "ciphertext": "CT", "fail": "Result"}
_OF_MODES = ("Nonce", "AD", "Tag", "Result")
_NUMBERS = {3: "three", 4: "four", 5: "five"}
_LENGTH = re.compile(r"\b([APNT])len\s*=\s*(\d{1,9})\b")  # in bytes, in CCM's files

_CHAINING = re.compile(r"(?<![A-Z])T?(ECB|CBC|CTR|OFB|CFB8|CFB)")
_WITH_IV = (Chaining.CBC, Chaining.CTR, Chaining.OFB, Chaining.CFB, Chaining.CFB8)
_REFUSED = {  # by the comment that opens such a file
    "Monte Carlo tests": re.compile(r"\bMCT test data\b|\bMonte Carlo \(Modes\)"),
    "tests of CFB1": re.compile(r"\b(test data|Test|KAT) for CFB1\b"),
    "tests of XTS": re.compile(r"\bXTSGen information\b"),
}
_MONTE_CARLO_FILE = re.compile(r"T?(ECB|CBC|OFB|CFB\d+)(MCT|Monte)\d*")


class _Field(NamedTuple):
    text: str
    span: Span  # shows the name alone, since the value may be a key


class _Setting(NamedTuple):
    """What the comments and sections above a record say."""

    chainings: tuple[Chaining, ...]
    decrypts: bool
    lengths: dict[str, int]


@dataclass
class _Record:
    setting: _Setting
    fields: dict[str, _Field] = field(default_factory=dict)


def read_records(text: str, path: Path, cipher: Cipher) -> list[Vector]:
    more = {"aead": ["Nonce", "AD"], "stream": ["Nonce"]}.get(cipher.kind, ["Tweak"] * bool(cipher.tweak_bytes))
    names = ["Key", *more, "PT", "CT"]
    lines = f"{', '.join(f'`{name} = hex`' for name in names[:-1])} and `CT = hex`"
    form = f"each vector is {_NUMBERS[len(names)]} lines, {lines}; a comment starts with `#`"
    if _MONTE_CARLO_FILE.fullmatch(path.stem):
        raise _refusal(path, "Monte Carlo tests")
    vectors = [_vector(record, names, form) for record in _records(_fields(text, path, names, form))]
    if not vectors:
        raise InputError(f"{path} holds no vector", hint=form)
    return vectors


def _refusal(path: Path, what: str) -> InputError:
    hint = "give it the known-answer or multi-block (MMT) tests of ECB, CBC, CTR, OFB, CFB or CFB8"
    return InputError(f"{path} holds {what}, which lwcc does not run", hint=hint)


def _vector(record: _Record, names: list[str], form: str) -> Vector:
    fields, (chainings, decrypts, lengths) = record.fields, record.setting
    is_invalid = "Result" in fields and _is_failure(fields["Result"])
    if missing := [name for name in names if name not in fields and not (name == "PT" and is_invalid)]:
        raise InputError(Diagnostic(f"this vector has no `{missing[0]}`", next(iter(fields.values())).span, form))
    data = {name: _value(name, each) for name, each in fields.items() if name not in ("Count", "Result")}
    # CCM's files write an empty value as 00.
    data |= {name: b"" for name, letter in (("AD", "A"), ("PT", "P")) if lengths.get(letter) == 0}
    plain, sealed, span = data.get("PT", b""), data["CT"] + data.get("Tag", b""), fields["CT"].span
    grown = len(data["CT"]) - len(plain)
    if not is_invalid and (grown < 0 or (grown and ("Tag" in data or "Nonce" not in data))):
        raise InputError(Diagnostic(f"`CT` has {counted(len(data['CT']), 'byte')}, and `PT` has {len(plain)}", span))
    if "Tag" not in data and "PT" not in data and "T" not in lengths:
        raise InputError(Diagnostic("this expected failure has no `Tag`", span, "give the tag a line of its own"))
    order = list(fields)
    return Vector(
        key=data["Key"],
        plain=plain,
        cipher=sealed,
        span=span,
        tweak=data.get("Tweak", b""),
        nonce=data.get("Nonce"),
        ad=data.get("AD", b""),
        iv=data.get("IV"),
        chainings=chainings if "IV" in data else (Chaining.ECB,),
        tag_bytes=len(data["Tag"]) if "Tag" in data else lengths.get("T", grown),
        verdict=Verdict.INVALID if is_invalid else Verdict.VALID,
        decrypts=decrypts or is_invalid or order.index("CT") < order.index("PT"),
        spans={name: each.span for name, each in fields.items()},
    )


def _records(fields: Iterator[tuple[str, _Field, _Setting]]) -> Iterator[_Record]:
    """Blank lines mean nothing: a record ends at a `Count`, at a section, or where a name comes again."""
    record, shared = None, dict[str, _Field]()
    for name, given, setting in fields:
        if record and (name in record.fields or name == "Count" or _leaves_section(record, setting)):
            # CCM's files give the key, and some the nonce, once for the records that follow.
            if record.setting.lengths and record.fields.keys() <= {"Key", "Nonce"}:
                shared = record.fields
            else:
                yield _Record(record.setting, shared | record.fields)
            record = None
        record = record or _Record(setting)
        record.fields[name] = given
    if record:
        yield _Record(record.setting, shared | record.fields)


def _leaves_section(record: _Record, setting: _Setting) -> bool:
    return setting.lengths is not record.setting.lengths


def _fields(text: str, path: Path, names: list[str], form: str) -> Iterator[tuple[str, _Field, _Setting]]:
    setting = _Setting(_named_chainings(path.stem.upper()) or _WITH_IV, False, {})
    is_mode = "Nonce" in names
    known = {"Count", *names, *(_OF_MODES if "AD" in names else ["IV"])}
    # Files that were joined have byte-order marks in the middle.
    for number, whole in enumerate(text.replace("\ufeff", "").split("\n"), 1):
        line = whole.partition("#")[0].strip()
        if not whole.strip():
            continue
        if not line or (line[0], line[-1]) == ("[", "]") or _LENGTH.fullmatch(line):
            setting = _updated(setting, line, whole, path)
            continue
        match = _LINE.fullmatch(line)
        written = (match[1] or match[3]) if match else ""
        name = "Nonce" if is_mode and written.upper() == "IV" else _NAMES.get(written.lower())
        if match and name and name in known:
            span = Span(str(path), number, 1, len(written) + 1, match[3] or f"{written} = ..")
            yield name, _Field(match[3] or match[2], span), setting
        else:
            of_mode = (
                f"`{written}` belongs to a mode that authenticates, not to a {'stream' if is_mode else 'block'} cipher"
            )
            message = of_mode if name in _OF_MODES else "this line is no part of a vector"
            raise InputError(Diagnostic(message, Span(str(path), number, 1, 3, ".."), form))


def _updated(setting: _Setting, line: str, whole: str, path: Path) -> _Setting:
    """After a line that is no field. `line` is `whole` without its comment."""
    for what, pattern in _REFUSED.items():
        if pattern.search(whole):
            raise _refusal(path, what)
    if (direction := line.strip("[ \t]").upper()) in ("ENCRYPT", "DECRYPT"):
        setting = setting._replace(decrypts=direction == "DECRYPT")
    if lengths := {letter: int(size) for letter, size in _LENGTH.findall(line)}:
        setting = setting._replace(lengths=setting.lengths | lengths)
    return setting._replace(chainings=_named_chainings(whole) or setting.chainings)


def _named_chainings(text: str) -> tuple[Chaining, ...]:
    named = _CHAINING.findall(text)
    return tuple(chaining for chaining in _WITH_IV if chaining.value in named)


def _is_failure(result: _Field) -> bool:
    if (word := result.text[:4].lower()) not in ("pass", "fail"):
        raise InputError(Diagnostic("a `Result` is `Pass` or `Fail`", result.span))
    return word == "fail"


def _value(name: str, given: _Field) -> bytes:
    try:
        return parse_hex(given.text, f"`{name}`") if given.text else b""
    except InputError as error:
        raise InputError(Diagnostic(error.diagnostics[0].message, given.span, error.diagnostics[0].hint)) from None
