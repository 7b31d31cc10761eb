"""Whether measured code could read tables at secret addresses, and whether it cleared its stack."""

from __future__ import annotations

from typing import NamedTuple

from lwcc.harness.results.records import Topic
from lwcc.output.options import Options, settle


class Safeguards(NamedTuple):
    """None where the code is not lwcc's, and nobody has said."""

    tables_allowed: bool | None = None
    clears_stack: bool | None = None


def safeguards_for(options: Options, kind: str) -> Safeguards:
    settled = settle(options, kind)
    return Safeguards(settled.tables, not settled.no_wipe)


def safeguards_of(topic: Topic) -> Safeguards:
    """A result that states neither had tables unless its options or a cache forbade them, and cleared only to wipe."""
    if topic.origin != "lwcc":
        return Safeguards()
    options = topic.options
    allowed = not (options.get("no_tables") or topic.hardware.get("has_data_cache"))
    return Safeguards(options.get("tables_allowed", allowed), options.get("clears_stack", "wipe" in options))
