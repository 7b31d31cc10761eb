"""What a call of a primitive does to a path, found once for each place that makes it.

The call runs on a state in which all is a new secret, but for its pointers, its return address and registers that are
zero. If nothing goes wrong there, nothing can on any state that agrees in those. Each bit that it leaves is then a
constant, an address, a copy of one that it was given, or else taken for a secret.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from lwcc.compiler.ir.mode import entry
from lwcc.proof.call import STEPS_PER_BLOCK
from lwcc.proof.circuit import ADDRESS, STALE, TAG
from lwcc.proof.core import RETURNED, Core
from lwcc.proof.failures import Unproved
from lwcc.proof.logic import Bit, Word, joined
from lwcc.proof.numbers import start_of
from lwcc.proof.program import STACK

_POINTERS = 2  # that a primitive or its schedule takes


class _Summary(NamedTuple):
    given: Word
    after: Core


class Summaries:
    """For the cores of one circuit."""

    def __init__(self) -> None:
        self._found: dict[Hashable, _Summary | None] = {}

    def skip_call(self, core: Core) -> None:
        """From the first instruction of a primitive to just after its return, if that can be done."""
        held = _held(core)
        if core.callers[-1] == RETURNED or core.circuit.origin(joined(core.words())) & TAG:
            return
        kept = _kept(core, held)
        key = core.pc, core.callers, core.memory.sp, tuple(kept.items())
        if key not in self._found:
            self._found[key] = _summary(core, kept)
        if summary := self._found[key]:
            _apply(summary, core, held)


def _held(core: Core) -> Word:
    """The registers, then the flags, then the live stack."""
    memory = core.memory
    return joined(
        [*core.registers, tuple(map(core.flag, core.flags)), memory.content(memory.stack, memory.sp, -memory.sp)]
    )


def _kept(core: Core, held: Word) -> dict[int, Bit]:
    """By their places in `held`."""
    numbers, bits = core.numbers, core.convention.register_bits
    back = {bit for bit in numbers.word(start_of(f"code {core.callers[-1]}", 1)) if bit > 1}
    places = {at for at, bit in enumerate(held) if bit in back}
    places.update(unit * bits + at for unit, word in enumerate(core.registers) if not any(word) for at in range(bits))
    for place, unit in enumerate(core.convention.arguments[:_POINTERS]):
        terms, _, index = numbers.read(core.argument(place))
        if not index and [unknown.name for unknown, _ in terms] in ([STACK], [entry.KEYS.name]):
            places.update(range(unit * bits, unit * bits + numbers.width))
    return {at: held[at] for at in sorted(places)}


def _summary(core: Core, kept: dict[int, Bit]) -> _Summary | None:
    general, circuit = core.copy(), core.circuit
    given = tuple(kept.get(at, bit) for at, bit in enumerate(circuit.fresh(len(_held(core)), STALE)))
    memory, bits = general.memory, iter(given)
    for unit, word in enumerate(core.registers):
        general.assume(unit, tuple(next(bits) for _ in word))
    general.flags = {name: next(bits) for name in core.flags}
    memory.written[memory.stack] = {at: tuple(next(bits) for _ in range(8)) for at in range(memory.sp, 0)}
    memory.dead, general.pauses = {}, (core.callers[-1],)
    try:
        general.run(STEPS_PER_BLOCK)
    except Unproved:  # the path itself will show whether that is a fault
        return None
    has_returned = (*general.callers, general.pc) == core.callers
    return _Summary(given, general) if has_returned else None


def _apply(summary: _Summary, core: Core, held: Word) -> None:
    circuit, after, memory = core.circuit, summary.after, core.memory
    meanings = {0: 0} | {general: bit for general, bit in zip(summary.given, held, strict=True) if general > 1}

    def meant(bit: Bit) -> Bit:
        if (plain := bit & ~1) not in meanings:
            meanings[plain] = plain if circuit.origin((bit,)) == ADDRESS else circuit.fresh(1, STALE)[0]
        return meanings[plain] ^ bit & 1

    for unit, word in enumerate(after.registers):
        core.assume(unit, tuple(map(meant, word)))
    core.flags = {name: meant(after.flag(name)) for name in after.flags}
    arguments = {at: byte for at, byte in memory.written[memory.stack].items() if at >= 0}
    live = {at: tuple(map(meant, byte)) for at, byte in after.memory.written[after.memory.stack].items() if at < 0}
    memory.written[memory.stack] = live | arguments
    memory.dead |= {at: tuple(map(meant, byte)) for at, byte in after.memory.dead.items()}
    core.pc, core.callers, memory.sp = after.pc, after.callers, after.memory.sp
