"""CSV files, however a spreadsheet saved them, and cells that a spreadsheet takes for text."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from lwcc.compiler.errors import InputError
from lwcc.compiler.text import UNREADABLE, read_text

_MOST_BYTES = 64 << 20
_TITLE_ROWS = 20  # the most that may stand above the header
# An apostrophe marks text. Text that looks marked already gets another, so that reading can take one off.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+@\uff1d\uff0b\uff20\uff0d-])")
_NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')  # a spreadsheet may split at any of the three separators


def write_row(values: Iterable[object]) -> str:
    return ",".join(map(_cell, values))


def read_rows(path: Path, required: Sequence[str], synonyms: Mapping[str, str]) -> list[tuple[int, dict[str, str]]]:
    """Each row with its line number. Titles are put in lower case with underscores, then through `synonyms`."""
    text, missing = unicodedata.normalize("NFKC", read_text(path, _MOST_BYTES)), list(required)
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            for _, cells in zip(range(_TITLE_ROWS), reader, strict=False):
                words = ["_".join(re.findall(r"[a-z0-9]+", cell.lower())) for cell in cells]
                titles = [word if synonyms.get(word) in words else synonyms.get(word, word) for word in words]
                missing = min(missing, [title for title in required if title not in titles], key=len)
                if not missing:
                    rows = [(reader.line_num, [_unmarked(cell.strip()) for cell in row]) for row in reader]
                    return _keyed(path, titles, [row for row in rows if any(row[1]) and row[1] != cells])
        except csv.Error as error:
            raise InputError(f"{path}:{reader.line_num}: {error}") from None
    raise InputError(f"{path} has no column `{missing[0]}`", hint=f"its header must name {', '.join(required)}")


def _cell(value: object) -> str:
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    if _FORMULA.match(text) and not _NEGATIVE.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _unmarked(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _keyed(path: Path, titles: list[str], rows: list[tuple[int, list[str]]]) -> list[tuple[int, dict[str, str]]]:
    if twice := [title for title in titles if title and titles.count(title) > 1]:
        raise InputError(f"{path} has two columns `{twice[0]}`", hint="remove one")
    for line, cells in rows:
        if any(UNREADABLE in cell for cell in cells):
            raise InputError(f"{path}:{line}: this row has a letter that is not UTF-8", hint='save it as "CSV UTF-8"')
        if any(cells[len(titles) :]):
            hint = "put quotes round a cell that holds the separator"
            raise InputError(f"{path}:{line}: this row has {len(cells)} cells, and the header {len(titles)}", hint=hint)
    return [(line, dict(zip(titles, cells + [""] * len(titles), strict=False))) for line, cells in rows]
