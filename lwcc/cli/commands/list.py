"""`lwcc list`."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict
from itertools import groupby
from typing import Any

from lwcc.backends.devices.files import UNBOUNDED
from lwcc.backends.registry import DEVICES
from lwcc.cli.reply import Reply
from lwcc.cli.terminal import Cell, table
from lwcc.compiler.job import Progress
from lwcc.compiler.target import Device
from lwcc.dsl.kinds import MODE_FORMS
from lwcc.dsl.load import bundled, bundled_breaks

_KINDS = ["block", *MODE_FORMS]
_TITLES = ("device", "arch", "flash", "RAM", "cache", "cycles", "")


def run(given: Namespace, progress: Progress) -> Reply:
    found, breaks = bundled(), bundled_breaks()
    by_family = groupby(sorted(found, key=lambda item: _KINDS.index(item.kind)), lambda item: (item.cipher, item.kind))
    families = [
        (*family, " ".join(item.name + " (broken)" * (item.name in breaks) for item in items))
        for family, items in by_family
    ]
    instances = [
        {"name": item.name, "cipher": item.cipher, "kind": item.kind, "spec": str(item.path)}
        | {"known_break": breaks.get(item.name)}
        for item in found
    ]
    devices = list(map(_record, DEVICES))
    parts = [table(("cipher", "kind", "instances"), families), "\n".join(breaks.values())]
    text = "\n\n".join([*parts, table(_TITLES, map(_row, devices))])
    return Reply({"instances": instances, "devices": devices}, text)


def _record(device: Device) -> dict[str, Any]:
    unbounded = {name: None for name in ("flash_bytes", "ram_bytes") if getattr(device, name) == UNBOUNDED}
    return asdict(device) | unbounded | {"untimed": device.why_untimed}


def _row(device: dict[str, Any]) -> list[Cell]:
    facts = [device[name] for name in ("name", "arch", "flash_bytes", "ram_bytes")]
    cycles = "not modelled" if device["untimed"] else "counted"
    cache = {True: "yes", False: "no", None: "unknown"}[device["has_data_cache"]]
    return [*facts, cache, cycles, device["description"]]
