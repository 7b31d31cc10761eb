"""Deriving the decryption of a mode that makes two passes, or that puts its text through the cipher."""

from __future__ import annotations

from collections.abc import Mapping

from lwcc.compiler.ir.graph.form import ONE, Wires
from lwcc.compiler.ir.mode.form import (
    Give,
    Item,
    Items,
    Message,
    Restart,
    Take,
    defines,
    free_bits,
    gives,
    mentions,
    nested,
    node_by_node,
    renamed,
    walk,
    with_nested,
)

Undoing = Mapping[int, tuple[int, Items]]  # by the identity of a Take: how many items start at it, and what undoes them


def with_blocks_undone(items: Items, undoing: Undoing) -> Items:
    found, at = list[Item](), 0
    while at < len(items):
        item = items[at]
        count, replacement = undoing.get(id(item), (1, ()))
        found += replacement or [with_nested(item, (with_blocks_undone(body, undoing) for body in nested(item)))]
        at += count
    return tuple(found)


def with_passes_swapped(items: Items, tag: Wires, given: Wires) -> Items | None:
    """The pass that gives a text must come before the one that reads the plaintext, and after the one that reads the
    ciphertext. None if the second needs something of the first that is not the tag."""
    cut = next(at for at, item in enumerate(items) if isinstance(item, Restart))
    first, second = list(node_by_node(items[:cut])), items[cut + 1 :]
    if gives(second):
        made = {bit for item in first for bit in defines(item)}
        second = renamed(second, {bit: new for bit, new in zip(tag, given, strict=True) if bit > ONE and bit in made})
    needed, has_ad = free_bits(*second), Message.AD in mentions(*second)
    taking = next((at for at, item in enumerate(first) if _takes_text(item)), len(first))
    early, late = list[Item](), list[Item]()
    for at, item in reversed(list(enumerate(first))):
        if needed.isdisjoint(defines(item)) and not (has_ad and Message.AD in mentions(item)):
            late.insert(0, item)
        elif at >= taking and Message.TEXT in mentions(item):
            return None
        else:
            early.insert(0, item)
            needed |= free_bits(item)
            has_ad |= Message.AD in mentions(item)
    return (*early, *second, items[cut], *late)


def _takes_text(item: Item) -> bool:
    return any(isinstance(each, Take | Give) and Message.TEXT in mentions(each) for each in walk([item]))
