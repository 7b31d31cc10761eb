"""`lwcc compile`. A command that is given again imports none of the compiler."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lwcc.cli.changes import kept_note
from lwcc.cli.replay import replayed
from lwcc.cli.reply import Reply
from lwcc.output.files.guard import write_files


def run(given: Namespace, progress: Callable[[str], None]) -> Reply:
    if given.package is not None:
        from lwcc.cli.compiling import library

        return library(given, progress)

    def answer() -> tuple[dict[str, str], dict[str, Any], str, str]:
        from lwcc.cli.compiling import sources

        return sources(given, progress)

    watches_passes = given.dump is not None or given.time_passes or os.environ.get("LWCC_DEBUG") == "1"
    texts, document, text, notes = answer() if watches_passes else replayed(given.words, answer)
    kept = write_files({Path(path): content for path, content in texts.items()})
    complaint = "" if given.json else "\n".join(filter(None, [notes, kept_note(kept)]))
    return Reply(document | {"kept": list(map(str, kept))}, text, complaint)
