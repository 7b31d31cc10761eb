"""Loading a limb of the key again at each use, where holding it would only move it to the stack."""

from __future__ import annotations

from dataclasses import replace

from lwcc.compiler.ir.limbs.form import Kind, Operand, Step, Value, steps
from lwcc.compiler.limbs.cleanup import without_dead_code
from lwcc.compiler.limbs.emitter import Emitter, renamed
from lwcc.compiler.limbs.kernel import Kernel


def reloaded(kernel: Kernel, limb_bits: int) -> Kernel | None:
    """For straight code that stores nothing. None if no load is still wanted in its second half."""
    body = list(steps(kernel.body))
    late = {arg for step in body[len(body) // 2 :] for arg in step.args}
    loads: dict[Operand | None, Step] = {step.results[0]: step for step in body if step.kind is Kind.LOAD}
    if late.isdisjoint(loads):
        return None
    emitter = Emitter(limb_bits, kernel.next_value)
    for step in body:
        emitter.site, names = step.site, dict[Value, Operand]()
        for arg in dict.fromkeys(step.args):
            if isinstance(arg, Value) and arg in loads and arg in late:
                (names[arg],) = emitter.add(loads[arg], 1)
        emitter.items.append(step.wired(step.results, renamed(step.args, names)))
    return replace(kernel, body=without_dead_code(emitter.take(0), kernel.outputs))
