"""What the results file holds, as data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Figures = dict[str, Any]  # as JSON reads them
BASELINE = "baseline"  # the origin of code that is no cipher, and so has no rank


@dataclass(frozen=True, kw_only=True)
class Topic:
    """What a result is about. With the tools and lwcc's own code, it decides the figures."""

    kind: str  # bench, cost, design or trails
    origin: str = "lwcc"  # who made the code: lwcc, external or baseline
    instance: str
    spec_hash: str
    settings: Mapping[str, str] = field(default_factory=dict)
    arch: str | None = None
    device: str | None = None
    hardware: Mapping[str, Any] = field(default_factory=dict)  # all that was known of the device
    board: str | None = None  # None in a simulator
    scenario: str | None = None
    workload: Mapping[str, Any] = field(default_factory=dict)  # lengths that the scenario leaves open
    options: Mapping[str, Any] = field(default_factory=dict)
    # The file holds these two only within the fingerprint.
    context: tuple[str, ...] = field(default=(), compare=False)  # whatever else decides the figures
    is_reusable: bool = field(default=True, compare=False)  # False if some of that cannot be hashed


@dataclass(frozen=True, kw_only=True)
class Result:
    """It has figures or an error."""

    topic: Topic
    tools: Mapping[str, str]  # their versions, by name
    time: str  # UTC, in ISO 8601
    seconds: float  # of CPU, without that of other programs
    figures: Figures | None
    error: Mapping[str, str] | None = None  # `error` and `message`, as in a command's JSON


@dataclass(frozen=True, kw_only=True)
class Run:
    """One call of a command."""

    id: int
    command: str
    arguments: Sequence[str]
    label: str | None
    started: str
    finished: str | None  # None if it was cut short
    results: int
    failures: int
