"""Deriving decryption for a block: what is added to it on its way from one place to another."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import xor
from typing import NamedTuple

from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.form import ZERO, Bit, Node, Op, Wires, needed_nodes


class Keystream(NamedTuple):
    wires: Wires
    nodes: tuple[Node, ...]  # that compute it, from what does not depend on the block


def keystream(builder: Builder, nodes: Sequence[Node], plain: Wires, cipher: Wires) -> Keystream | None:
    """`nodes` are those that depend on `plain`. The builder must hold none.

    The keystream is the ciphertext of zeros, if every bit of ciphertext is that of the plaintext plus other terms.
    """
    terms = {bit: 1 << at for at, bit in enumerate(plain)}  # the plaintext bits that each sums; -1 if it is no sum
    zeroed: dict[Bit, Bit] = dict.fromkeys(plain, ZERO)
    for node in needed_nodes(nodes, cipher):
        terms.update(zip(node.bits, _sums(node, terms), strict=True))
        operands = tuple(tuple(zeroed.get(bit, bit) for bit in wires) for wires in node.operands)
        is_copy = node.op is Op.XOR and not all(map(any, operands))
        zeroed.update(zip(node.bits, max(operands, key=max) if is_copy else builder.copy(node, operands), strict=True))
    made = builder.cut()
    if any(terms.get(bit) != 1 << at for at, bit in enumerate(cipher)):
        return None
    return Keystream(tuple(zeroed[bit] for bit in cipher), made)


def _sums(node: Node, terms: dict[Bit, int]) -> list[int]:
    operands = [[terms.get(bit, 0) for bit in wires] for wires in node.operands]
    if node.op is Op.XOR:
        summed = [list(pair) for pair in zip(*operands, strict=True)]
    elif node.op is Op.LINEAR:
        summed = [[term for at, term in enumerate(operands[0]) if row >> at & 1] for row in node.matrix]
    elif node.op in (Op.AND, Op.OR):
        return [-1 if a or b else 0 for a, b in zip(*operands, strict=True)]
    else:
        return [-1] * len(node.bits)
    return [-1 if -1 in parts else reduce(xor, parts, 0) for parts in summed]
