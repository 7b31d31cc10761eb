"""Word accesses done by bytes: where the address may be odd, or where memory holds the word big-endian."""

from __future__ import annotations

from collections.abc import Callable

from lwcc.backends.msp430.instructions import NOWHERE, Bits, Mode, Operation, Place, constant, held
from lwcc.compiler.ir.machine.form import Register

_CARRYING = {"add": "addc", "sub": "subc", "rla": "rlc"}
_ZERO = constant(0)


def by_bytes(operation: Operation, big_endian: bool, register: Callable[[], Register]) -> list[Operation]:
    """A load, a store, or an update in memory of which the low byte does not depend on the high one."""
    note = operation.note
    if operation.destination.mode is Mode.REGISTER:
        loads = [Operation("mov", place, held(-1), register(), True, note) for place in _bytes(operation.source)]
        lower, upper = (held(load.result) for load in (loads[::-1] if big_endian else loads))
        swap = Operation("swpb", NOWHERE, upper, register(), note=note)
        return [*loads, swap, Operation("bis", held(swap.result), lower, operation.result, note=note)]

    places = _bytes(operation.destination)
    low, high = (operation._replace(destination=p, byte=True) for p in (places[::-1] if big_endian else places))
    high = high._replace(mnemonic=_CARRYING.get(high.mnemonic, high.mnemonic))
    source = operation.source
    if source.mode is Mode.REGISTER:
        swap = Operation("swpb", NOWHERE, source, register(), note=note)
        return [low, swap, high._replace(source=held(swap.result))]
    if source.mode is Mode.NONE:
        return [low, high]
    assert isinstance(source.value, int)
    low = low._replace(source=constant(Bits(source.value & 0xFF)))
    high = high._replace(source=constant(Bits(source.value >> 8)))
    if low.source == _ZERO and operation.mnemonic in ("add", "sub", "xor", "bis", "bic"):
        return [high._replace(mnemonic=operation.mnemonic)]
    return [low] if high.source == _ZERO and operation.mnemonic in ("xor", "bis", "bic") else [low, high]


def _bytes(place: Place) -> list[Place]:
    assert isinstance(place.value, int)
    return [place, place._replace(value=place.value + 1)]
