"""One implementation's cost on one target, whoever measured it: what reports are made of."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from lwcc.backends.registry import DEVICES, find_device
from lwcc.compiler.job import TYPICAL_AD_BYTES, TYPICAL_MESSAGE_BYTES
from lwcc.harness.measurement import processed_bytes
from lwcc.harness.results.records import Figures, Result, Topic
from lwcc.harness.results.safeguards import Safeguards, safeguards_of
from lwcc.output.kinds import BLOCK, KINDS
from lwcc.output.options import SCENARIOS, Options, spelling

METRICS = {"code": "code_bytes", "ram": "ram_bytes", "cycles": "cycles"}  # by the names of their weights
RAM_DEFINITIONS = ("lwcc", "felics")

_RETURN_ADDRESS_BYTES = {"avr": 2, "msp430": 2}  # elsewhere it is in a register
_DEFAULT_DEVICES = {device.arch: device.name for device in reversed(DEVICES)}


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A figure that is not known is None."""

    cipher: str
    origin: str  # lwcc, external, or an imported file's name
    variant: str  # what tells it from the cipher's other implementations
    scenario: str
    arch: str
    target: str  # the architecture for its default device, and otherwise the device or the board
    code_bytes: int | None
    ram_bytes: int | None
    cycles: int | None
    block_bytes: int | None = None
    timing: str | None = None
    tables_allowed: bool | None = None
    clears_stack: bool | None = None
    hardware: Mapping[str, Any] = field(default_factory=dict)

    @property
    def bytes_processed(self) -> int | None:
        """Counting each direction."""
        block, length = self.block_bytes, int(SCENARIOS.get(self.scenario, {}).get("length", 0))
        if self.scenario in KINDS and self.scenario != BLOCK:
            return processed_bytes(self.scenario, TYPICAL_AD_BYTES, TYPICAL_MESSAGE_BYTES)
        if self.scenario == "cbc":
            return 2 * (-(-length // block) * block if block else length)
        return length or (block and {"encrypt": block, "block": 2 * block}.get(self.scenario))


def target_name(arch: str, device: str | None, board: str | None = None) -> str:
    return board or (arch if device is None or device == _DEFAULT_DEVICES.get(arch) else device)


def entry_of(topic: Topic, figures: Figures, ram: str = "lwcc") -> Entry:
    arch, settings = str(topic.arch), [f"{name}={value}" for name, value in topic.settings.items()]
    scenario = topic.scenario or ",".join(topic.options.get("emit", ()))
    return Entry(
        cipher=" ".join([topic.instance, *settings]),
        origin=topic.origin,
        variant=_variant(topic, figures),
        scenario=scenario,
        arch=arch,
        target=target_name(arch, topic.device, topic.board),
        code_bytes=figures.get("code_bytes"),
        ram_bytes=_felics_ram(topic, figures) if ram == "felics" else figures.get("ram_bytes"),
        cycles=figures.get("cycles"),
        block_bytes=figures.get("block_bytes"),
        timing=figures.get("timing"),
        **safeguards_of(topic)._asdict(),
        hardware=topic.hardware,
    )


def current(results: Iterable[Result]) -> tuple[list[Result], int]:
    """The last result of each implementation; and how many of those are left out, since their spec changed later."""
    last, hashes = {}, {}
    for result in results:
        topic, entry = result.topic, entry_of(result.topic, result.figures or {})
        subject = entry.origin, entry.cipher, topic.options.get("implementation")
        last[subject, entry.target, entry.scenario, entry.variant], hashes[subject] = result, topic.spec_hash
    kept = [result for (subject, *_), result in last.items() if result.topic.spec_hash == hashes[subject]]
    return kept, len(last) - len(kept)


def _variant(topic: Topic, figures: Figures) -> str:
    options, language = dict(topic.options), figures.get("lang", "asm")
    words = [options.pop("implementation", None), language, options.pop("opt", None)]
    cflags = options.pop("cflags", None)
    words.append(cflags if language == "c" or topic.origin != "lwcc" else None)
    tables, clears = safeguards_of(topic)
    if tables is not None:  # as the options that give this code on the bare architecture
        usual = find_device(str(topic.arch)).has_data_cache is False
        options |= {"tables": tables and not usual, "no_tables": not tables and usual, "no_wipe": not clears}
    unsaid = ("lang", "scenario", "emit", *Safeguards._fields)
    flags = {name: value for name, value in options.items() if name not in unsaid and value is not False}
    words += [spelling(name, flags[name]) for name in sorted(flags, key=_place)]
    return " ".join(filter(None, words))


def _place(option: str) -> int:
    order = [each.name for each in fields(Options)]
    return order.index(option) if option in order else len(order)


def _felics_ram(topic: Topic, figures: Figures) -> int | None:
    """With the caller's buffers, and without the return address."""
    if topic.scenario not in ("block", "cbc", "ctr") or figures.get("ram_bytes") is None:
        return None
    block, key = figures["block_bytes"], figures["key_bytes"]
    length = SCENARIOS[topic.scenario].get("length", 0)
    buffers = {"block": block + key, "cbc": -(-length // block) * block + block + key, "ctr": length + block}
    address = _RETURN_ADDRESS_BYTES.get(str(topic.arch), 0) + ("eijmp" in topic.hardware.get("features", ()))
    return int(figures["ram_bytes"] + buffers[topic.scenario] - address)
