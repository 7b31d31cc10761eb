"""The result of one benchmark."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

NOT_MODELLED = "not modelled"


@dataclass(frozen=True, kw_only=True)
class CallCost:
    cycles: int | None
    stack: int


@dataclass(frozen=True, kw_only=True)
class LengthCost:
    """Without cycles where the mode refuses the lengths, they do not fit the RAM, or a call would take too long."""

    ad_bytes: int
    message_bytes: int
    encrypt_cycles: int | None = None  # these two are an authenticated cipher's
    decrypt_cycles: int | None = None
    call_cycles: int | None = None  # of `hash`, `xof`, `mac` or `stream_xor`


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """The figures are as docs/measuring.md defines them."""

    instance: str
    arch: str
    device: str
    lang: str
    opt: str
    scenario: str
    code_bytes: int
    ram_bytes: int
    cycles: int | None
    cycles_per_byte: float | None
    stack_bytes: int
    static_ram: int
    keys_bytes: int
    toolchain: str
    timing: str  # where the cycles come from
    block_bytes: int | None  # None for a mode
    key_bytes: int
    # These three are None for outside code.
    tables_allowed: bool | None = None
    secret_tables: bool | None = None  # whether the code made use of that
    clears_stack: bool | None = None
    functions: Mapping[str, CallCost]
    lengths: tuple[LengthCost, ...] = ()

    def untimed(self) -> Measurement:
        """Without the cycles, for a device whose timing the simulator lacks."""
        functions = {name: replace(cost, cycles=None) for name, cost in self.functions.items()}
        lengths = tuple(LengthCost(ad_bytes=cost.ad_bytes, message_bytes=cost.message_bytes) for cost in self.lengths)
        return replace(
            self, cycles=None, cycles_per_byte=None, timing=NOT_MODELLED, functions=functions, lengths=lengths
        )


def processed_bytes(kind: str, ad: int, message: int) -> int:
    """By one call of each function in the scenario of a kind of mode."""
    return {"aead": 2 * (ad + message), "mac": 2 * message}.get(kind, message)
