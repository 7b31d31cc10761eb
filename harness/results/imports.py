"""Published results, from a CSV file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from lwcc.backends.registry import DEVICES
from lwcc.compiler.errors import InputError
from lwcc.harness.results.entries import Entry, target_name
from lwcc.harness.results.spreadsheet import read_rows

_REQUIRED = ("cipher", "arch", "scenario", "code_bytes", "ram_bytes", "cycles")
_SYNONYMS = {
    "instance": "cipher",
    "architecture": "arch",
    "job": "scenario",
    "code": "code_bytes",
    "ram": "ram_bytes",
    "lang": "language",
}
_DESCRIPTIONS = ("variant", "source", "version", "language", "opt", "flags")
_FELICS_NAMES = {"msp": "msp430", "arm": "armv7m", "0": "block", "1": "cbc", "2": "ctr"}
_UNKNOWN = ("", "-", "n/a", "na", "null", "none")
_SWITCHES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# A dot never groups thousands here: 1.824 could be either, and is refused.
_WHOLE = re.compile(r"(\d{1,15}|\d{1,3}(?:[,\s'_]\d{3}){1,4})(?:[.,]00?)?", re.ASCII)


def import_entries(path: Path) -> list[Entry]:
    entries = []
    for line, row in read_rows(path, _REQUIRED, _SYNONYMS):
        try:
            entries.append(_entry(row, path.stem))
        except ValueError as error:
            raise InputError(f"{path}:{line}: {error}") from None
    if not entries:
        raise InputError(f"{path} has a header and no results")
    return entries


def _entry(row: Mapping[str, str], file: str) -> Entry:
    for column in ("cipher", "arch", "scenario"):
        if not row[column]:
            raise ValueError(f"`{column}` is empty")
    arch, scenario = (_FELICS_NAMES.get(name, name) for name in (row["arch"].lower(), row["scenario"].lower()))
    name = row.get("device", "").lower() or None
    device = next((device for device in DEVICES if device.arch == arch and name in (None, device.name)), None)
    block_bits, key_bits = _number(row, "block_bits"), _number(row, "key_bits")
    return Entry(
        cipher=f"{row['cipher']}-{block_bits}/{key_bits}" if block_bits and key_bits else row["cipher"],
        origin=f"{file}: {row['origin']}" if row.get("origin") else file,
        variant=" ".join(row[column] for column in _DESCRIPTIONS if row.get(column)),
        scenario=scenario,
        arch=arch,
        target=row.get("target") or target_name(arch, name),
        code_bytes=_number(row, "code_bytes"),
        ram_bytes=_number(row, "ram_bytes"),
        cycles=_number(row, "cycles"),
        block_bytes=_number(row, "block_bytes") or (block_bits or 0) // 8 or None,
        timing=row.get("timing") or None,
        tables_allowed=_switch(row, "tables_allowed"),
        clears_stack=_switch(row, "clears_stack"),
        hardware=asdict(device) if device else {},
    )


def _switch(row: Mapping[str, str], column: str) -> bool | None:
    if (text := row.get(column, "").lower()) in _UNKNOWN:
        return None
    if text not in _SWITCHES:
        raise ValueError(f"`{column}` must be true or false, not {row[column][:40]!r}")
    return _SWITCHES[text]


def _number(row: Mapping[str, str], column: str) -> int | None:
    text = " ".join(row.get(column, "").split())
    if text.lower() in _UNKNOWN:
        return None
    if match := _WHOLE.fullmatch(text):
        return int(re.sub(r"\D", "", match[1]))
    raise ValueError(f"`{column}` must be a whole number such as 1824, not {text[:40]!r}")
