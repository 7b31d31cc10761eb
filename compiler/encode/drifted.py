"""A linear layer on slices whose bits have drifted, all alike, from where it would like them.

The layer's usual program is kept, with its masks permuted and each rotation replaced by the move that does the same to
the drifted bits. The permutation that caused the drift is then never applied. This is fixslicing.
"""

from __future__ import annotations

from lwcc.compiler._native import Recipes
from lwcc.compiler.encode.layouts import Layout, move
from lwcc.compiler.ir.graph.form import ONE
from lwcc.compiler.ir.limbs.form import Imm, Kind, Operand, Step, Value, steps
from lwcc.compiler.limbs.emitter import Emitter, renamed
from lwcc.compiler.limbs.kernel import Kernel

Drift = tuple[int, ...]  # for each usual position, the real one
_POSITIONWISE = (Kind.XOR, Kind.AND, Kind.OR)
_SHIFTS = (Kind.ROTL, Kind.SHL, Kind.SHR)


def find_drift(usual: Layout, real: Layout) -> tuple[Layout, Drift] | None:
    """The real layout with its limbs in the usual order, and the drift, if all limbs are full and share one."""
    by_content = {frozenset(limb): limb for limb in real}
    if any(min(limb) <= ONE or frozenset(limb) not in by_content for limb in usual):
        return None
    ordered = tuple(by_content[frozenset(limb)] for limb in usual)
    drifts = {tuple(map(moved.index, limb)) for limb, moved in zip(usual, ordered, strict=True)}
    return (ordered, drifts.pop()) if len(drifts) == 1 and ordered != usual else None


def drifted(usual: Kernel, drift: Drift, recipes: Recipes) -> Kernel | None:
    bits = len(drift)
    emitter, names = Emitter(bits, len(usual.inputs)), dict[Value, Operand]()
    held = (tuple(range(2, 2 + bits)),)

    def constant(mask: int) -> Imm:
        return Imm(sum((mask >> at & 1) << real for at, real in enumerate(drift)))

    for step in steps(usual.body):
        args = [constant(arg.value) if isinstance(arg, Imm) else arg for arg in renamed(step.args, names)]
        if step.kind in _POSITIONWISE:
            result: Operand = emitter.op(step.kind, *args)
        elif step.kind in _SHIFTS:
            sources = {
                drift[at]: source if source < 0 else 2 + drift[source] for at, source in enumerate(_sources(step, bits))
            }
            wanted = tuple(0 if sources[at] < 0 and step.clean else sources[at] for at in range(bits))
            (result,) = move(recipes, held, (wanted,)).apply(emitter, args)
        else:
            return None
        assert step.results[0] is not None
        names[step.results[0]] = result
    return Kernel(usual.inputs, emitter.take(0), renamed(usual.outputs, names))


def _sources(shift: Step, bits: int) -> list[int]:
    """For each position of the result, that of the operand; or -1."""
    distance = -shift.amount if shift.kind is Kind.SHR else shift.amount
    sources = (at - distance for at in range(bits))
    return [at % bits if shift.kind is Kind.ROTL or 0 <= at < bits else -1 for at in sources]
