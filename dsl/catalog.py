"""The bundled specs, listed without the parser so that listing is instant."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import lwcc.specs
from lwcc.dsl.kinds import MODE_FORMS


@dataclass(frozen=True, slots=True)
class BundledInstance:
    name: str
    cipher: str
    path: Path
    kind: str  # block, or the keyword of its mode
    may_be_broken: bool  # whether its file has a `broken`; only those files need parsing to list the breaks


def bundled_folder() -> Path:
    return Path(lwcc.specs.__file__).resolve().parent


def bundled() -> list[BundledInstance]:
    """By family, and within one in the spec's order: the first is its default."""
    found = []
    for path in sorted(bundled_folder().glob("*.lwc")):
        text = path.read_text(encoding="utf-8")
        for cipher in re.findall(r"^cipher +(\w+)", text, re.MULTILINE):  # none in a file that others only use
            names = re.findall(r"^instance +(\w+)", text, re.MULTILINE) or [cipher]
            kind, may_be_broken = next((k for k in MODE_FORMS if f"\n{k}(" in text), "block"), "\nbroken " in text
            found += [BundledInstance(name, cipher, path, kind, may_be_broken) for name in names]
    return found
