"""A data path as trails see it: nonlinear gates, joined by sums over GF(2).

A variable is one bit of a difference, or of a mask. Masks follow the same wires backwards, with every sum turned into
a fork and every fork into a sum, so one type serves for both.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import reduce
from operator import xor

from lwcc.compiler.circuits.truth import LinearSpan
from lwcc.compiler.ir.graph.form import Table

Variable = int
NONE: Variable = 0  # always zero: the difference in a key bit, or the mask on a bit that nothing reads


class Kind(Enum):
    TABLE = "table"
    ADDITION = "addition"  # the inputs are one operand's bits, then the other's
    # Output i is the AND of inputs i and i + 1. With as many outputs as inputs, the last closes a ring.
    PRODUCTS = "products"


@dataclass(frozen=True)
class Gate:
    kind: Kind
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    table: Table | None = None


@dataclass
class Network:
    of_masks: bool = False
    inputs: tuple[Variable, ...] = ()  # a trail is not zero in all of them
    outputs: tuple[Variable, ...] = ()
    gates: list[Gate] = field(default_factory=list)  # in the spec's order
    sums: dict[Variable, tuple[Variable, ...]] = field(default_factory=dict)  # each after its terms
    forms: list[int] = field(default_factory=lambda: [0])  # per variable, the mask of the free ones that it sums
    free: int = 0

    def fresh(self, count: int) -> tuple[Variable, ...]:
        self.forms += [1 << self.free + i for i in range(count)]
        self.free += count
        return tuple(range(len(self.forms) - count, len(self.forms)))

    def total(self, terms: Iterable[Variable]) -> Variable:
        odd = tuple(term for term, count in Counter(terms).items() if count % 2 and term != NONE)
        if len(odd) < 2:
            return odd[0] if odd else NONE
        self.sums[len(self.forms)] = odd
        self.forms.append(reduce(xor, self.forms_of(odd)))
        return len(self.forms) - 1

    def forms_of(self, variables: Sequence[Variable]) -> tuple[int, ...]:
        return tuple(self.forms[variable] for variable in variables)


def transposed(differences: Network) -> Network:
    """The network of masks. The mask on a gate's key operand is free, as it only decides a sign."""
    masks, readers = Network(of_masks=True), defaultdict[Variable, list[Variable]](list)

    def read(variables: Sequence[Variable]) -> tuple[Variable, ...]:
        fresh = masks.fresh(len(variables))
        for variable, mask in zip(variables, fresh, strict=True):
            readers[variable].append(mask)
        return fresh

    entering = [read(gate.inputs) for gate in differences.gates]
    masks.outputs = read(differences.outputs)
    mask_of = {}
    for variable in range(len(differences.forms) - 1, NONE, -1):
        mask_of[variable] = masks.total(readers[variable])
        for term in differences.sums.get(variable, ()):
            readers[term].append(mask_of[variable])
    masks.inputs = tuple(mask_of[variable] for variable in differences.inputs)
    masks.gates = [
        replace(gate, inputs=inputs, outputs=tuple(mask_of[variable] for variable in gate.outputs))
        for gate, inputs in zip(differences.gates, entering, strict=True)
    ]
    return masks


def extends(longer: Network, shorter: Network) -> bool:
    """Whether one network of differences is the other with more gates after it.

    Then each of its trails, of differences or of masks, starts with a trail of the shorter. This is checked and never
    assumed, because a spec may do what it likes with its number of rounds.
    """

    def shape(network: Network, gates: Sequence[Gate]) -> list[object]:
        return [(g.kind, g.table, network.forms_of(g.inputs), network.forms_of(g.outputs)) for g in gates]

    count = len(shorter.gates)
    if len(longer.inputs) != len(shorter.inputs) or shape(longer, longer.gates[:count]) != shape(
        shorter, shorter.gates
    ):
        return False
    handed_on, earlier = LinearSpan(shorter.forms_of(shorter.outputs)), (1 << shorter.free) - 1
    read_later = [*longer.outputs, *(variable for gate in longer.gates[count:] for variable in gate.inputs)]
    return not any(handed_on.add(form & earlier) for form in longer.forms_of(read_later))
