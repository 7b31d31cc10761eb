"""The structure that a mode must keep: each bit is defined once, where all its readers can see it."""

from __future__ import annotations

from lwcc.compiler.ir.graph.form import ONE, ZERO, Bit, Wires, show_wires
from lwcc.compiler.ir.mode.form import Choice, Compute, Items, Mode, Repeat, defines, reads


def verify_mode(mode: Mode) -> None:
    """Raises ValueError at the first fault."""
    for body in (mode.body, mode.opening or mode.body):
        _verify(body, {ZERO, ONE, *mode.key, *mode.nonce, *mode.counter, *mode.given}, mode.tag)


def _verify(items: Items, defined: set[Bit], results: Wires) -> None:
    def step(read: Wires, written: Wires) -> None:
        if missing := tuple(bit for bit in read if bit not in defined):
            raise ValueError(f"the bits {show_wires(missing)} are not defined where they are read")
        if again := tuple(bit for bit in written if bit > ONE and bit in defined):
            raise ValueError(f"the bits {show_wires(again)} are defined twice")
        defined.update(written)

    for item in items:
        match item:
            case Compute(nodes):
                for node in nodes:
                    step(sum(node.operands, ()), node.bits)
            case Repeat(_, body, variables, first, second):
                step(first, variables)
                _verify(body, set(defined), second)
            case Choice(_, then, otherwise, variables, first, second):
                _verify(then, set(defined), first)
                _verify(otherwise, set(defined), second)
                step((), variables)
            case _:
                step(reads(item), defines(item))
    step(results, ())
