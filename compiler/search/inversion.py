"""Round keys for decryption that take work, such as inverses, are computed by `invert_keys` from those to encrypt."""

from __future__ import annotations

from collections.abc import Sequence

from lwcc.compiler import passes
from lwcc.compiler.encode.lower import DataPath
from lwcc.compiler.ir.graph.form import ONE, ZERO, Graph, Node, needed_nodes
from lwcc.compiler.ir.limbs.form import Cursor, Kind, Site, Step, steps
from lwcc.compiler.limbs.emitter import pieces
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.search.key_table import KeyTable, batches
from lwcc.compiler.search.schedules import ScheduleTrials
from lwcc.compiler.search.survey import Survey


def decryption_nodes(nodes: Sequence[Node], encryption: DataPath, decryption: DataPath) -> tuple[Node, ...]:
    """Those that only decryption needs; or none, unless they need nothing but encryption's round keys."""
    stored, wanted = ({bit for limb in path.requests for bit in limb} for path in (encryption, decryption))
    shared = set(needed_nodes(nodes, stored))
    own = tuple(node for node in needed_nodes(nodes, wanted) if node not in shared)
    read = wanted.union(*(wires for node in own for wires in node.operands))
    return own if stored.union((ZERO, ONE), *(node.bits for node in own)) >= read else ()


def inversions(survey: Survey, nodes: Sequence[Node], table: KeyTable, path: DataPath, keys: Cursor) -> list[Kernel]:
    """From encryption's table to a store for each of the path's requests: the smallest, and then the fastest."""
    size = table.size + -table.size % keys.alignment
    wires = tuple(table.wires(size))  # its gaps may hold anything
    trials = ScheduleTrials(survey, Graph(wires, (), tuple(nodes), ()), batches(nodes, path, None))
    trials.try_usual_encodings(rewired=False)
    kernels = [kernel for _, kernel in trials.best(2 if survey.policy.long_code else 1)]
    return [passes.derived(_loading(kernel, keys, pieces(size, survey.bits)), kernel) for kernel in kernels]


def _loading(kernel: Kernel, cursor: Cursor, places: Sequence[tuple[int, int]]) -> Kernel:
    """With each input loaded where it is first read."""
    waiting, body, site = dict(zip(kernel.inputs, places, strict=True)), [], Site("load a round key")
    for step in steps(kernel.body):
        for value in (arg for arg in step.args if isinstance(arg, int) and arg in waiting):
            offset, size = waiting.pop(value)
            body.append(Step(Kind.LOAD, (value,), cursor=cursor, offset=offset, size=size, site=site))
        body.append(step)
    return Kernel((), tuple(body), ())
