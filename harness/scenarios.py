"""The work of each scenario, with every output held to the reference interpreter."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from lwcc.compiler.ir.graph.evaluate import run
from lwcc.compiler.ir.limbs.calls import Fault
from lwcc.compiler.job import Generated, Job
from lwcc.harness.measurement import CallCost
from lwcc.harness.platforms.program import Chip
from lwcc.output.modes import cbc_sealed, ctr_sealed
from lwcc.output.request import message_bytes


@dataclass
class Trial:
    """One run of a scenario, under one key, on a fresh machine."""

    job: Job
    generated: Generated
    machine: Chip
    key: bytes = field(repr=False)  # and then any tweak
    dice: random.Random
    table: int | None  # the address of the key's table, if one is linked
    wraps: bool  # whether the counter starts at its last value
    costs: dict[str, CallCost] = field(default_factory=dict)

    def encrypt(self, block: bytes) -> bytes:
        return run(self.job.graph, self.key, block)

    def call(self, name: str, *arguments: int, expected: Mapping[int, bytes] | None = None) -> int:
        """`expected` is what the buffers at some addresses must hold afterwards."""
        call = self.machine.call(self.generated.functions[name].symbol, *arguments)
        self.costs[name] = CallCost(cycles=call.cycles, stack=call.stack)
        for address, content in (expected or {}).items():
            if self.machine.read(address, len(content)) != content:
                raise Fault(f"{name} disagrees with the reference interpreter")
        return call.result

    def schedule(self) -> int:
        keys = self.machine.place(self.dice.randbytes(self.generated.keys_bytes))
        self.call("key_schedule", keys, self.machine.place(self.key[: self.job.key_bytes], writable=False))
        if tweak := self.key[self.job.key_bytes :]:
            self.call("tweak_schedule", keys, self.machine.place(tweak, writable=False))
        return keys

    def invert(self, keys: int) -> None:
        if "invert_keys" in self.generated.functions:
            returned = self.call("invert_keys", keys)
            if returned != keys % (1 << self.machine.pointer_bits):
                raise Fault("invert_keys did not return its argument")


def _block(trial: Trial) -> int:
    plain = trial.dice.randbytes(trial.job.block_bytes)
    keys, block = trial.schedule(), trial.machine.place(plain)
    trial.call("encrypt", block, keys, expected={block: trial.encrypt(plain)})
    trial.invert(keys)
    trial.call("decrypt", block, keys, expected={block: plain})
    return 2 * len(plain)


def _cbc(trial: Trial) -> int:
    size, length = trial.job.block_bytes, message_bytes(trial.job, "cbc_encrypt")
    assert length is not None
    plain, first = trial.dice.randbytes(length), trial.dice.randbytes(size)
    keys, data, iv = trial.schedule(), trial.machine.place(plain), trial.machine.place(first, writable=False)
    trial.call("cbc_encrypt", data, keys, iv, expected={data: cbc_sealed(trial.encrypt, plain, first)})
    trial.invert(keys)
    trial.call("cbc_decrypt", data, keys, iv, expected={data: plain})
    return 2 * length


def _ctr(trial: Trial) -> int:
    size, length = trial.job.block_bytes, trial.job.length
    assert length is not None and trial.table is not None
    plain, first = trial.dice.randbytes(length), trial.dice.randbytes(size - 1) + bytes([0xFF * trial.wraps])
    sealed, last = ctr_sealed(trial.encrypt, plain, first)
    data, counter = trial.machine.place(plain), trial.machine.place(first)
    trial.call("ctr", data, trial.table, counter, expected={data: sealed, counter: last})
    return length


def buffer_sizes(job: Job, scenario: str) -> list[int]:
    """Of those that the scenario places, apart from the round keys."""
    given = [size for size in (job.key_bytes, job.tweak_bytes) if size]
    if scenario == "block":
        return [job.block_bytes, *given]
    mode, key = ("ctr", []) if scenario == "ctr" else ("cbc_encrypt", given)
    return [message_bytes(job, mode) or 0, job.block_bytes, *key]


# Each returns how many bytes it put through the cipher.
WORK: dict[str, Callable[[Trial], int]] = {"block": _block, "cbc": _cbc, "ctr": _ctr}
