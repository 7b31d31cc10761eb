"""Telling when two functions are the same but for the numbers of their limbs."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace

from lwcc.compiler.ir.limbs.form import Block, Function, Item, Loop, Operand, Step


def likeness(function: Function) -> Hashable:
    """Equal for such functions, whatever their notes."""
    numbers: dict[int, int] = {}

    def renumbered(operands: Iterable[Operand | None]) -> Hashable:
        return tuple([numbers.setdefault(each, len(numbers)) if isinstance(each, int) else each for each in operands])

    def of_item(item: Item) -> Hashable:
        if isinstance(item, Step):
            return item.kind, renumbered(item.results), renumbered(item.args), item[3:-1]
        if isinstance(item, Loop):
            control = item.trips, item.condition, item.entered, item.has_tail
            return tuple(map(renumbered, item.carried)), of_block(item.body), control
        return item.condition, of_block(item.then), of_block(item.otherwise)

    def of_block(block: Block) -> Hashable:
        return tuple(map(of_item, block))

    return replace(function, body=()), of_block(function.body)
