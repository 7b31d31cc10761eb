"""Decryption without stored round keys: start from the key schedule's final state, and run the schedule backwards."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lwcc.compiler.errors import CheckError
from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.graph.final_state import candidate_states, in_words
from lwcc.compiler.graph.invert import TRIALS, key_only_bits, table_inverter
from lwcc.compiler.graph.masks import readings
from lwcc.compiler.graph.solve import Plan, Replay
from lwcc.compiler.ir.graph.evaluate import Evaluation
from lwcc.compiler.ir.graph.form import ONE, ZERO, Bit, Graph, Node, Wires, needed_nodes

_CONSTANTS = frozenset((ZERO, ONE))


@dataclass(frozen=True)
class Rewound:
    state: Wires  # bits of `forward`, as many as the key has, word after word
    forward: Graph  # from the key to the state
    graph: Graph  # decryption with the state as its key; each step back stands just before its first use


def rewind(decryption: Graph) -> Rewound | None:
    """None if the schedule cannot be run backwards, or if it keeps no state from round to round."""
    fixed = key_only_bits(decryption)
    data_path = [node for node in decryption.nodes if node.bits[0] not in fixed]
    words = [*(word for node in data_path for word in node.operands), decryption.result]
    round_keys = [bits for word in words if (bits := tuple(bit for bit in word if bit > ONE and bit in fixed))]
    wanted = tuple(dict.fromkeys(bit for word in round_keys for bit in word))
    written = replace(decryption, nodes=needed_nodes(decryption.nodes, wanted), result=wanted)
    invert_table = table_inverter()
    for schedule in readings(written, _CONSTANTS):
        for bits in candidate_states(schedule.key, schedule.nodes):
            plan = Plan(schedule.nodes, bits, _CONSTANTS, schedule.result, invert_table)
            if plan.complete:
                renamed = dict(zip(wanted, schedule.result, strict=True))
                state = in_words(bits, plan, [tuple(renamed[bit] for bit in word) for word in round_keys])
                forward = replace(schedule, nodes=needed_nodes(schedule.nodes, state), result=state)
                rewound = Rewound(state, forward, _interleave(decryption, data_path, plan, state, renamed))
                _check(decryption, rewound)
                return rewound
    return None


def _interleave(
    decryption: Graph, data_path: Sequence[Node], plan: Plan, state: Wires, round_key_bits: dict[Bit, Bit]
) -> Graph:
    builder = Builder(len(state), len(decryption.block))
    replay = Replay(plan, builder, dict(zip(state, builder.key, strict=True)))
    values = {ZERO: ZERO, ONE: ONE, **dict(zip(decryption.block, builder.block, strict=True))}

    def read(word: Wires) -> Wires:
        if missing := [bit for bit in word if bit not in values]:
            values.update(zip(missing, replay.obtain(tuple(round_key_bits[bit] for bit in missing)), strict=True))
        return tuple(values[bit] for bit in word)

    for node in data_path:
        values.update(zip(node.bits, builder.copy(node, tuple(map(read, node.operands))), strict=True))
    return builder.finish(read(decryption.result))


def _check(decryption: Graph, rewound: Rewound) -> None:
    rng = random.Random(0)
    for _ in range(TRIALS):
        key, block = rng.getrandbits(len(decryption.key)), rng.getrandbits(len(decryption.block))
        state = Evaluation(rewound.forward, key, 0).read(rewound.state)
        expected = Evaluation(decryption, key, block).read(decryption.result)
        if Evaluation(rewound.graph, state, block).read(rewound.graph.result) != expected:
            raise CheckError("the key schedule, run backwards, gives other round keys", hint="this is a bug in lwcc")
