"""How a block of ciphertext comes from its plaintext, and so how it is undone."""

from __future__ import annotations

from collections.abc import Sequence

from lwcc.compiler.errors import InputError
from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.form import Bit, Node, Op, Wires
from lwcc.compiler.ir.mode.form import (
    Apply,
    Compute,
    Give,
    Item,
    Items,
    Primitive,
    Take,
    defines,
    mentions,
    reads,
    walk,
)
from lwcc.compiler.lifting.forms import derive_inverse
from lwcc.compiler.modes.messages.keystream import keystream
from lwcc.compiler.modes.messages.liveness import pruned
from lwcc.dsl.problems import Mistake

_HINT = (
    "decryption is derived where the ciphertext is the plaintext XOR a keystream; "
    "or where a whole block, XOR a mask, goes through the cipher once, and gets another mask"
)


class Answers:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.undoing: dict[int, tuple[int, Items]] = {}  # see `with_blocks_undone`
        self._inverses: dict[Primitive, Primitive] = {}

    def answered(self, take: Take, later: Sequence[Item], cipher: Wires) -> list[Item]:
        """In place of a take and the items since. Those that do not depend on it come first."""
        before, after = _split(later, {*take.data, *take.present})
        feeding = pruned(tuple(after), {*cipher})[0]
        calls = [item for item in feeding if not isinstance(item, Compute)]
        nodes = [node for item in feeding if isinstance(item, Compute) for node in item.nodes]
        if not calls and (found := keystream(self.builder, nodes, take.data + take.present, cipher)):
            return [*before, Compute(found.nodes), take._replace(keystream=found.wires), *after]
        if len(calls) == 1 and isinstance(call := calls[0], Apply) and take.is_whole:
            forward = [take, *after, Give(cipher)]
            if backward := self._undone(take, call, nodes, cipher):
                self.undoing[id(take)] = len(forward), (*backward, *(item for item in after if item is not call))
                return [*before, *forward]
        raise Mistake("no decryption can be derived for this ciphertext", _HINT)

    def _undone(self, take: Take, call: Apply, nodes: Sequence[Node], cipher: Wires) -> Items:
        """What defines the plaintext and the call's result, from the ciphertext."""
        builder, made = self.builder, {*take.data, *(bit for node in nodes for bit in node.bits)}
        if not len(call.block) == len(cipher) == len(take.data) or not made.isdisjoint(call.key + call.tweak):
            return ()
        inner = keystream(builder, nodes, take.data, call.block)
        outer = keystream(builder, nodes, call.result, cipher)
        if inner is None or outer is None:
            return ()
        masks = Compute(inner.nodes + outer.nodes)
        if not {*made, *call.result}.isdisjoint(reads(masks) + outer.wires):
            return ()
        given, block = builder.fresh(len(cipher)), builder.fresh(len(cipher))
        return (
            *(masks, take._replace(data=given), Compute((Node(Op.XOR, (given, outer.wires), call.result),))),
            Apply(self._inverse(call.primitive), call.result, call.key, call.tweak, block),
            *(Compute((Node(Op.XOR, (block, inner.wires), take.data),)), Give(take.data)),
        )

    def _inverse(self, primitive: Primitive) -> Primitive:
        if primitive not in self._inverses:
            try:
                graph = derive_inverse(primitive.graph)
            except InputError:
                raise Mistake(f"the text goes through `{primitive.name}`, which has no inverse", _HINT) from None
            name = f"inverse_{primitive.name}"
            self._inverses[primitive] = Primitive(name, graph, primitive.word_bits, primitive.tweak_bits)
        return self._inverses[primitive]


def _split(items: Sequence[Item], tainted: set[Bit]) -> tuple[list[Item], list[Item]]:
    before, after = list[Item](), list[Item]()
    for whole in items:
        for item in [Compute((node,)) for node in whole.nodes] if isinstance(whole, Compute) else [whole]:
            if not mentions(item) and all(tainted.isdisjoint(reads(each)) for each in walk([item])):
                side = before
            else:
                side = after
                tainted.update(defines(item))
            if side and isinstance(item, Compute) and isinstance(last := side[-1], Compute):
                side[-1] = Compute(last.nodes + item.nodes)
            else:
                side.append(item)
    return before, after
