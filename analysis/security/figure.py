"""A security figure, which always says how far it can be trusted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

CAVEAT = (
    "A trail bound is no proof of security: it assumes independent round keys, and says nothing of many trails "
    "adding up, or of any other attack."
)
MODE_CAVEAT = (
    "The security figures are those of the permutation or cipher alone, with no difference in a key or a tweak. They "
    "say nothing of the mode."
)


@dataclass(frozen=True)
class Figure:
    """An optimal value is exact. A `bound` or a `timeout` errs on the safe side: the design is at least that good."""

    value: float | None
    status: Literal["optimal", "bound", "timeout", "unmodelled"]
    reason: str | None = None  # why there is no value


class Unmodelled(Exception):
    """There is no sound way to compute a figure."""

    @property
    def figure(self) -> Figure:
        return Figure(None, "unmodelled", str(self))
