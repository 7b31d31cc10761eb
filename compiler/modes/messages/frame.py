"""Where a mode keeps its bits between calls: in the cells of a frame, a limb to each.

The frame starts with the buffer in which the primitives work. Bits that come from a primitive and go back to it stay
there, so that a loop over blocks touches only the bytes that the mode changes.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count

from lwcc.compiler.encode.layouts import ANY, Limb, packed
from lwcc.compiler.ir.graph.form import BITWISE, ONE, Bit, Wires
from lwcc.compiler.ir.mode.form import Apply, Choice, Compute, Items, Primitive, Repeat

Cells = dict[int, Limb]
Orders = Mapping[Primitive, Sequence[int]]  # which bit of its block lies at each position of the buffer


class Frame:
    def __init__(self, body: Items, orders: Orders, limb_bits: int, first: int) -> None:
        """The cells before `first` are not its own."""
        self.bits, self.orders = limb_bits, orders
        self.buffer = range(first, first + max((-(-len(order) // limb_bits) for order in orders.values()), default=1))
        self.cells: Cells = {}
        self.size = self.buffer.stop  # in cells
        self._origins: dict[Bit, int] = {}  # the position in the buffer of the bit that each derives from
        self._trace(body)

    def in_buffer(self, primitive: Primitive, block: Wires) -> Cells:
        ordered = tuple(block[at] for at in self.orders[primitive])
        return dict(enumerate(packed(ordered, self.bits), self.buffer.start))

    def holding(self, live: Collection[Bit]) -> Cells:
        return {cell: limb for cell, limb in self.cells.items() if any(bit > ONE and bit in live for bit in limb)}

    def vacant(self, length: int, taken: Collection[int]) -> int:
        """The first of so many cells in a row."""
        start = next(at for at in count(self.buffer.stop) if not any(at + i in taken for i in range(length)))
        self.size = max(self.size, start + length)
        return start

    def homes(self, bits: Iterable[Bit], taken: Collection[int], like: Iterable[Limb] = ()) -> Cells:
        """Cells for these bits: their places in the buffer where those are not taken, or else new ones.

        A limb of `like` that holds nothing else is kept as it is.
        """
        places: dict[int, list[Bit]] = {}
        rest: dict[Bit, None] = {}
        for bit in bits:
            cell, at = divmod(self._origins.get(bit, -1), self.bits)
            if cell < 0 or cell in taken or places.setdefault(cell, [ANY] * self.bits)[at] != ANY:
                rest[bit] = None
            else:
                places[cell][at] = bit
        found, limbs = {cell: tuple(limb) for cell, limb in places.items()}, []
        for limb in like:
            if len(set(limb)) == len(limb) and all(bit in rest for bit in limb):
                limbs.append(limb)
                rest = {bit: None for bit in rest if bit not in limb}
        for limb in (*limbs, *packed(tuple(rest), self.bits)):
            found[self.vacant(1, {*taken, *found})] = limb
        return found

    def _trace(self, items: Items) -> None:
        for item in items:
            if isinstance(item, Apply):
                places = enumerate(self.orders[item.primitive], self.buffer.start * self.bits)
                self._origins.update((item.result[bit], at) for at, bit in places)
            elif isinstance(item, Compute):
                for node in item.nodes:
                    for operand in node.operands if node.op in BITWISE else ():
                        self._inherit(node.bits, operand)
            elif isinstance(item, Repeat):
                self._trace(item.body)
                self._inherit(item.variables, item.second)
            elif isinstance(item, Choice):
                self._trace(item.then + item.otherwise)
                self._inherit(item.variables, item.first)
                self._inherit(item.variables, item.second)

    def _inherit(self, bits: Wires, sources: Wires) -> None:
        for bit, source in zip(bits, sources, strict=True):
            if source in self._origins:
                self._origins.setdefault(bit, self._origins[source])
