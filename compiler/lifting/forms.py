"""The forms of one cipher that the search weighs against each other. Each is held to the graph that it came from."""

from __future__ import annotations

import random
from collections.abc import Callable
from enum import Enum

from lwcc.compiler import passes, tuning, work
from lwcc.compiler.errors import CheckError, InputError
from lwcc.compiler.graph.bit_level import evaluate, gate_count, in_lanes
from lwcc.compiler.graph.invert import invert
from lwcc.compiler.ir.graph.form import Graph, verify
from lwcc.compiler.lifting.boxes import find_boxes
from lwcc.compiler.lifting.circulants import unfold_circulants
from lwcc.compiler.lifting.constructions import find_constructions
from lwcc.compiler.lifting.demanded_bits import narrow_words
from lwcc.compiler.lifting.equivalence import unite_boxes
from lwcc.compiler.lifting.known_bits import fold_known_bits
from lwcc.compiler.lifting.matrices import find_matrices
from lwcc.compiler.lifting.words import join_words

_GRAPH = passes.Form[Graph](str, verify)
_GATE_LANES, _FEWEST_LANES, _MOST_LANES = 1 << 27, 8, 1024


class Lifting(Enum):
    """How far a form is from the spec's own steps."""

    NONE = ""
    BOXES = "S-boxes from formulas"
    MATRICES = "linear layers as matrices"
    ROTATIONS = "circulant matrices as rotations"
    UNITED = "one S-box for those that are equivalent"


def plain_form(graph: Graph) -> Graph:
    """The spec's own steps, without what only its spelling needs."""
    graph = _checked("fold-known-bits", fold_known_bits, graph)
    graph = _checked("narrow-words", narrow_words, graph)
    graph = _checked("join-words", join_words, graph)
    return _checked("find-constructions", find_constructions, graph)


def forms_of(graph: Graph, unites: bool = False) -> dict[Lifting, Graph]:
    """Those that differ, the spec's own first. To unite S-boxes pays only where there are no tables."""
    forms = {Lifting.NONE: (plain := plain_form(graph))}
    if work.is_short(tuning.WORK_TO_LIFT * plain.bulk):
        return forms
    if (boxed := _checked("find-boxes", find_boxes, plain)) is not plain:
        forms[Lifting.BOXES] = boxed
    if (mixed := _checked("find-matrices", find_matrices, boxed)) is not boxed:
        forms[Lifting.MATRICES] = mixed
    last = [*forms.values()][-1]
    if (turned := _checked("unfold-circulants", unfold_circulants, plain)) is not plain:
        forms[Lifting.ROTATIONS] = turned
    if unites and (united := _checked("unite-boxes", unite_boxes, last)) is not last:
        forms[Lifting.UNITED] = united
    return forms


@work.limited()
def derive_inverse(graph: Graph) -> Graph:
    """From the first form that has one. An error is about the graph as the spec wrote it."""
    try:
        return invert(graph)
    except work.TooMuchWork:
        raise
    except InputError:
        for form in reversed(forms_of(graph).values()):
            if inverse := inverse_if_any(form):
                return inverse
        raise


def inverse_if_any(graph: Graph) -> Graph | None:
    try:
        return passes.run("invert", _GRAPH, invert, graph)
    except work.TooMuchWork:
        raise
    except InputError:
        return None


def _checked(name: str, rewrite: Callable[[Graph], Graph], graph: Graph) -> Graph:
    result = passes.run(name, _GRAPH, rewrite, graph)
    if result is not graph and not _is_copy(result, graph):
        lanes = min(_MOST_LANES, max(_FEWEST_LANES, _GATE_LANES // gate_count(graph)))
        work.spend(work.Stage.GRAPH, 2 * graph.bulk)
        dice = random.Random(0)
        key, block = ([dice.getrandbits(lanes) for _ in wires] for wires in (graph.key, graph.block))
        if evaluate(result, in_lanes(lanes), key, block) != evaluate(graph, in_lanes(lanes), key, block):
            raise CheckError(f"internal fault: the pass `{name}` changed the cipher", hint="this is a bug in lwcc")
    return result


def _is_copy(a: Graph, b: Graph) -> bool:
    """With its bits numbered afresh."""
    names = dict(zip((0, 1, *a.key, *a.block), (0, 1, *b.key, *b.block), strict=True))
    for x, y in zip(a.nodes, b.nodes, strict=False):
        operands = tuple(tuple(map(names.get, wires)) for wires in x.operands)
        if (x.op, x.table, x.matrix, operands) != (y.op, y.table, y.matrix, y.operands):
            return False
        names.update(zip(x.bits, y.bits, strict=True))
    return tuple(map(names.get, a.result)) == b.result
