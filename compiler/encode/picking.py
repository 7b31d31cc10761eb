"""Key schedules that pick bytes or bits of the key in no regular order.

Held in registers, those bytes make every round different. Loaded afresh for each operation, they leave the rounds
alike but for the offsets, which a loop can read from a table.
"""

from __future__ import annotations

from collections.abc import Iterable

from lwcc.compiler import tuning
from lwcc.compiler.encode.layer import Layer, Scene
from lwcc.compiler.encode.layouts import Layout, Limb, mask_of
from lwcc.compiler.ir.graph.form import ONE, ZERO, Wires
from lwcc.compiler.ir.limbs.form import Cursor, Imm, Kind, Operand, Site, Step
from lwcc.compiler.limbs.emitter import Emitter

LONGEST_KEY = 8 * 256  # bits, so that any limb holds an offset


def piece_bytes(key: Wires, operands: Iterable[Wires], limb_bits: int) -> int:
    """The widest pieces in which these operands read the key, or 0 if they read it too seldom or bit by bit."""
    place = {bit: at for at, bit in enumerate(key)}
    reads = [[place[bit] for bit in wires if bit in place] for wires in operands]
    if sum(map(len, reads)) < tuning.READS_WORTH_PICKING * len(key) or len(key) > LONGEST_KEY:
        return 0
    bits = limb_bits
    while bits > 8 and (
        len(key) % bits or not all(len({at // bits for at in each}) * bits == len(each) for each in reads)
    ):
        bits //= 2
    touched = sum(len({at // 8 for at in each}) for each in reads)
    return bits // 8 if 2 * sum(len(set(each)) for each in reads) >= 8 * touched else 0


class Picks(Layer):
    """Loads the pieces of the key that the next layer reads."""

    def __init__(self, reader: Layer, key: Wires, size: int, cursor: Cursor) -> None:
        super().__init__((), (), Site("pick from the key"))
        self.key, self.size, self.cursor = key, size, cursor
        place = {bit: at for at, bit in enumerate(key)}
        self.offsets = dict.fromkeys(place[bit] // (8 * size) * size for bit in reader.reads if bit in place)

    def plan(self, scene: Scene) -> list[Layout]:
        return []

    def emit(self, scene: Scene) -> None:
        scene.emitter.site = self.site
        for offset in self.offsets:
            (value,) = scene.emitter.add(Step(Kind.GATHER, args=(Imm(offset),), cursor=self.cursor, size=self.size), 1)
            piece = self.key[8 * offset : 8 * (offset + self.size)]
            scene.router.define(value, piece + (ZERO,) * (scene.bits - len(piece)))


def bit_by_bit(limb: Limb, key: Wires, cursor: Cursor, emitter: Emitter) -> Operand:
    """A limb of the key's bits and constants. Each is masked, raised to the top by an addition, and shifted in.

    Taking the addition's carry would be shorter, but clang 19 miscompiles the C for that on the MSP430.
    """
    place, below_top = {bit: at for at, bit in enumerate(key)}, Imm(emitter.ones >> 1)
    gathered: Operand = Imm(0)
    for bit in reversed(limb[: 1 + max(at for at, bit in enumerate(limb) if bit > ONE)]):
        offset, at = divmod(place.get(bit, 0), 8)
        (byte,) = emitter.add(Step(Kind.GATHER, args=(Imm(offset),), cursor=cursor, size=1), 1)
        tested = emitter.op(Kind.AND, byte, Imm((bit in place) << at))
        raised, (doubled,) = emitter.op(Kind.ADD, tested, below_top), emitter.fresh(1)
        emitter.items.append(Step(Kind.SHL, (None, doubled), (raised, gathered), 1, clean=False, site=emitter.site))
        gathered = doubled
    return emitter.op(Kind.OR, gathered, Imm(mask_of(limb, ONE)))
