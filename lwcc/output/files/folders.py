"""Keeping a folder of generated files up to date, without losing anything that its user put there.

A record in the folder lists what lwcc wrote, with a hash of each file. So a file is as lwcc left it,
which may be replaced or removed; edited, of which a copy is kept; or the user's own, which is never touched.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from lwcc.output.files.guard import name_for_copy, read_earlier, refuse_in_the_way
from lwcc.output.files.provenance import Provenance, digest, provenance
from lwcc.output.files.replacing import replace_all

RECORD = ".lwcc-files.json"


@dataclass
class Changes:
    """What would bring some folders up to date."""

    written: dict[Path, str] = field(default_factory=dict, repr=False)
    removed: list[Path] = field(default_factory=list)
    kept: dict[Path, bytes] = field(default_factory=dict, repr=False)  # copies of edited files
    records: dict[Path, str] = field(default_factory=dict, repr=False)
    in_the_way: list[Path] = field(default_factory=list)

    def plan(self, folder: Path, texts: Mapping[str, str]) -> None:
        """Add what makes `folder` hold these texts, and no other generated file."""
        recorded, digests = recorded_files(folder), {name: digest(text.encode()) for name, text in texts.items()}
        for name in dict.fromkeys([*texts, *recorded]):
            path = folder / name
            content = read_earlier(path)
            if (None if content is None else digest(content)) == digests.get(name):
                continue
            if (found := _provenance(path, content, recorded.get(name))) is Provenance.FOREIGN:
                self.in_the_way.append(path)
            elif content and found is Provenance.EDITED:
                self.kept[name_for_copy(path)] = content
            if name in texts:
                self.written[path] = texts[name]
            else:
                self.removed.append(path)
        if digests != recorded:
            self.records[folder / RECORD] = json.dumps({"format": 1, "files": digests}, indent=2) + "\n"

    def apply(self) -> None:
        """All of them, or none."""
        refuse_in_the_way(self.in_the_way)
        replace_all({**self.kept, **self.written, **dict.fromkeys(self.removed), **self.records})


def check_folder(folder: Path, names: Iterable[str]) -> None:
    """Before the work, refuse what `Changes` would after it."""
    recorded = recorded_files(folder)
    found = {name: _provenance(folder / name, read_earlier(folder / name), recorded.get(name)) for name in names}
    refuse_in_the_way(folder / name for name in found if found[name] is Provenance.FOREIGN)


def recorded_files(folder: Path) -> dict[str, str]:
    """A damaged record counts as none, and a name that leads out of the folder is ignored."""
    try:
        files = dict(json.loads(((root := folder.resolve()) / RECORD).read_bytes())["files"])
        return {n: d for n, d in files.items() if _is_plain(n) and (root / n).parent.resolve().is_relative_to(root)}
    except (OSError, ValueError, TypeError, KeyError, RuntimeError):
        return {}


def _provenance(path: Path, content: bytes | None, recorded: str | None) -> Provenance:
    if content is None or digest(content) == recorded:
        return Provenance.OURS
    found = provenance(path, content)
    return Provenance.EDITED if recorded is not None and found is Provenance.FOREIGN else found


def _is_plain(name: str) -> bool:
    path = PurePosixPath(name)
    return bool(path.name) and name != RECORD and not path.is_absolute() and ".." not in path.parts
