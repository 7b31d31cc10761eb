"""What a command answers, for people and for scripts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from lwcc.compiler.errors import Diagnostic, LimitError, LwccError

INTERRUPTED = 130

USES_TABLES = "uses tables at secret addresses, which is safe only without a data cache; --no-tables avoids them"


@dataclass(frozen=True)
class Reply:
    document: dict[str, Any]  # for stdout with --json
    text: str = ""  # for stdout otherwise
    complaint: str = ""  # for stderr
    status: int = 0


def failure(error: LwccError) -> Reply:
    document: dict[str, Any] = {"error": error.kind, "message": str(error).removeprefix("error: ")}
    if isinstance(error, LimitError):
        document["least"] = error.least
    document["diagnostics"] = [_diagnostic(diagnostic) for diagnostic in error.diagnostics]
    return Reply(document, complaint=str(error), status=error.exit_status)


def interrupted(so_far: Reply) -> Reply:
    document = so_far.document | {"error": "interrupted", "message": "interrupted"}
    return Reply(document, so_far.text, f"{so_far.complaint}\ninterrupted".lstrip(), INTERRUPTED)


def _diagnostic(diagnostic: Diagnostic) -> dict[str, Any]:
    span = diagnostic.span
    place = {"file": span.path, "line": span.line, "column": span.column} if span else {}
    return {"message": diagnostic.message, "hint": diagnostic.hint, **place}
