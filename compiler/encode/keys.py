"""Staging. A data path asks for round keys as limbs in whatever layout suits it, and the key schedule provides them."""

from __future__ import annotations

from collections.abc import Sequence, Set

from lwcc.compiler import tuning
from lwcc.compiler.encode.layouts import ANY, Limb, Place, covers
from lwcc.compiler.ir.graph.form import ONE, ZERO, Bit
from lwcc.compiler.ir.limbs.form import Cursor, Value
from lwcc.compiler.limbs.emitter import Emitter

# Until the table is laid out, an access through this cursor has a request's number for its offset.
# Each will then be aligned to its own size, and is priced so.
REQUESTS = Cursor("requests", alignment=8)


def stored_bytes(limb: Limb) -> int:
    """Loads widen with zeros, so the top of a limb need not be stored."""
    size = 1
    while len(limb) > 8 * size and max(limb[8 * size :]) > ZERO:
        size *= 2
    return size


def zero_filled(limb: Limb) -> Limb:
    """Round keys have zeros in their spare positions, so that equal ones are seen to be equal, and keep cells clean."""
    return tuple([bit if bit > ZERO else ZERO for bit in limb]) if ANY in limb else limb


class KeyRequests:
    def __init__(self, staged: Set[Bit], provided: Sequence[Limb] = ()) -> None:
        """`provided` is what the other direction stores already."""
        self.staged = staged
        self._loadable = {*staged, ANY, ZERO, ONE}
        self.limbs: list[Limb] = []
        self.epochs: list[int] = []  # requests of one epoch are computed together
        self.serials: list[int] = []
        self.epoch = self.serial = 0
        self.places: dict[Bit, Place] = {}
        self._provided: dict[Bit, list[Limb]] = {}
        for number, limb in enumerate(dict.fromkeys(provided)):
            for at, bit in enumerate(limb):
                if bit > ONE:
                    self.places.setdefault(bit, (number, at))
                    self._provided.setdefault(bit, []).append(limb)

    def split(self, limb: Limb) -> tuple[Limb | None, Limb | None]:
        """The part of a limb that the kernel computes, and the part that it loads."""
        if self.staged.isdisjoint(limb):
            return limb, None
        if self._loadable.issuperset(limb):
            return None, limb
        computed = tuple(ZERO if bit in self.staged else bit for bit in limb)
        return computed, tuple(bit if bit in self.staged else ZERO for bit in limb)

    def weight(self, limb: Limb) -> float:
        return tuning.KEY_LOAD_WEIGHT + (tuning.NEW_KEY_ENTRY_WEIGHT if self.lacks(limb) else 0)

    def lacks(self, limb: Limb) -> bool:
        return bool(self._provided) and self._match(limb) is None

    def load(self, limb: Limb, emitter: Emitter) -> Value:
        self.limbs.append(self._match(limb) or zero_filled(limb))
        self.epochs.append(self.epoch)
        self.serials.append(self.serial)
        return emitter.load(REQUESTS, len(self.limbs) - 1, stored_bytes(self.limbs[-1]))

    def _match(self, wanted: Limb) -> Limb | None:
        for limb in self._provided.get(max(wanted), ()):
            if covers(limb, wanted):
                return limb
        return None
