"""Deriving a mode's decryption: the keystream that lies between a block of plaintext and its ciphertext."""

from __future__ import annotations

from functools import reduce
from operator import xor
from typing import NamedTuple

from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.form import ZERO, Bit, Node, Op, Wires, needed_nodes


class Keystream(NamedTuple):
    wires: Wires
    before: tuple[Node, ...]  # these need no plaintext, and include the keystream's
    after: tuple[Node, ...]


def keystream(builder: Builder, plain: Wires, cipher: Wires) -> Keystream | None:
    """The builder holds the nodes made since the plaintext was taken, and hands them over.

    The keystream is the ciphertext of zeros, if every bit of ciphertext is that of the plaintext plus other terms.
    """
    terms = {bit: 1 << at for at, bit in enumerate(plain)}  # the plaintext bits that each sums; -1 if it is no sum
    zeroed: dict[Bit, Bit] = dict.fromkeys(plain, ZERO)
    nodes = builder.cut()
    before, after, feeding = list[Node](), list[Node](), set(needed_nodes(nodes, cipher))
    for node in nodes:
        if not any(bit in terms for wires in node.operands for bit in wires):
            before.append(node)
            continue
        after.append(node)
        terms.update(zip(node.bits, _sums(node, terms), strict=True))
        if node in feeding:
            operands = tuple(tuple(zeroed.get(bit, bit) for bit in wires) for wires in node.operands)
            is_copy = node.op is Op.XOR and not all(map(any, operands))
            zeroed.update(
                zip(node.bits, max(operands, key=max) if is_copy else builder.copy(node, operands), strict=True)
            )
    if any(terms.get(bit) != 1 << at for at, bit in enumerate(cipher)):
        return None
    return Keystream(tuple(zeroed[bit] for bit in cipher), (*before, *builder.cut()), tuple(after))


def _sums(node: Node, terms: dict[Bit, int]) -> list[int]:
    operands = [[terms.get(bit, 0) for bit in wires] for wires in node.operands]
    if node.op is Op.XOR:
        summed = [list(pair) for pair in zip(*operands, strict=True)]
    elif node.op is Op.LINEAR:
        summed = [[term for at, term in enumerate(operands[0]) if row >> at & 1] for row in node.matrix]
    else:
        return [-1] * len(node.bits)
    return [-1 if -1 in parts else reduce(xor, parts, 0) for parts in summed]
