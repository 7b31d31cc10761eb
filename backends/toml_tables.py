"""TOML files that users write: reading one, and holding its tables to the keys that they may have."""

from __future__ import annotations

import difflib
import json
import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lwcc.compiler.errors import InputError
from lwcc.compiler.text import read_text

NAME = re.compile(r"[a-z0-9][a-z0-9_+-]{0,63}")
_MOST_FILE_BYTES = 1 << 16


class Kind(NamedTuple):
    """What a key takes."""

    wanted: str
    accepts: Callable[[Any], object]


def whole(least: int, most: int) -> Kind:
    return Kind(f"a whole number from {least} to {most}", lambda value: type(value) is int and least <= value <= most)


LINE = Kind("one line in quotes", lambda value: isinstance(value, str) and value.isprintable())
TEXT = Kind("text in quotes", lambda value: LINE.accepts(value) and value.strip())
WORD = Kind(
    "a name in quotes, of lower-case letters, digits, `-`, `+` and `_`",
    lambda value: isinstance(value, str) and NAME.fullmatch(value),
)
WORDS = Kind("a list of names in quotes", lambda value: isinstance(value, list) and all(map(LINE.accepts, value)))
POSITIVE = Kind("a number above 0", lambda value: type(value) in (int, float) and 0 < value < 1e9)
SWITCH = Kind("true or false", lambda value: isinstance(value, bool))
TABLE = Kind("a table", lambda value: isinstance(value, dict))


def read_table(path: Path, what: str, version: int, guide: str) -> dict[str, Any]:
    """The keys of a file whose `format` is at most `version`, without that one. `what` names its kind."""
    text = read_text(path, _MOST_FILE_BYTES, what)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}", hint=guide) from None
    if "format" not in table:
        raise InputError(f"{path}: `format` is missing", hint=f"start the file with format = {version}")
    if type(stated := table.pop("format")) is int and stated > version:
        raise InputError(f"{path} has format {stated}, and this lwcc reads format {version}", hint="upgrade lwcc")
    check_keys(path, {"format": stated}, {"format": whole(1, version)})
    return table


def check_keys(where: object, table: Mapping[str, Any], kinds: Mapping[str, Kind]) -> None:
    for key, value in table.items():
        if key not in kinds:
            near = difflib.get_close_matches(key, kinds, n=1, cutoff=0.5)
            hint = f"did you mean `{near[0]}`?" if near else f"the keys are {', '.join(kinds)}"
            raise InputError(f"{where}: there is no key `{key}`", hint=hint)
        if not kinds[key].accepts(value):
            raise InputError(f"{where}: `{key}` takes {kinds[key].wanted}, not {json.dumps(value, default=str)[:60]}")


def require_keys(where: object, table: Mapping[str, Any], keys: Collection[str], guide: str) -> None:
    if missing := [f"`{key}`" for key in keys if key not in table]:
        raise InputError(f"{where}: {' and '.join(missing)} {'are' if missing[1:] else 'is'} missing", hint=guide)
