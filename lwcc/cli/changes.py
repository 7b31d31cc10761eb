"""Telling what became of older files."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from lwcc.output.files.folders import Changes


def changes_document(changes: Changes) -> dict[str, list[str]]:
    return {"removed": list(map(str, changes.removed)), "kept": list(map(str, changes.kept))}


def kept_note(copies: Iterable[Path]) -> str:
    return "\n".join(f"note: {path.stem} may have been edited; that version is now {path}" for path in copies)
