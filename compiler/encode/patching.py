"""Putting a changed field back into its word at once.

A key schedule often sends a few bits of a word through an S-box. Left where they are made, the pieces have to be
gathered by every reader, differently as the words change places, and no two rounds are alike.
"""

from __future__ import annotations

from collections.abc import Container

from lwcc.compiler.encode.layer import Layer, Scene
from lwcc.compiler.encode.layouts import ANY
from lwcc.compiler.ir.graph.form import ONE, Bit


def patch(layer: Layer, scene: Scene, done: Container[Layer]) -> None:
    """For a layer that has just been emitted, and is the last of `done`."""
    router = scene.router

    def is_live(bit: Bit) -> bool:
        return bit in scene.last_reader and scene.last_reader[bit] not in done

    operands = [bit for bit in layer.reads if bit > ONE]
    pairs = zip(operands, layer.bits, strict=True) if len(operands) == len(layer.bits) else ()
    changes = {old: new for old, new in pairs if old in router.home and not is_live(old)}
    for value in dict.fromkeys(router.home[old][0] for old in changes):
        limb = router.contents[value]
        own = [bit if bit in router.home and router.home[bit] == (value, at) else ANY for at, bit in enumerate(limb)]
        if any(map(is_live, own)):
            patched = tuple(new if is_live(new := changes.get(bit, bit)) else ANY for bit in own)
            router.define_all(scene.fetch([patched], layer.site), (patched,))
