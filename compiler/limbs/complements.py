"""Folding a complement into the AND or the OR that reads it, on machines with such instructions."""

from __future__ import annotations

from lwcc.compiler.ir.limbs.form import Imm, Kind, Operand, Step
from lwcc.compiler.limbs.cleanup import without_dead_code
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.prices import Prices

_FUSED = {Kind.AND: Kind.ANDN, Kind.OR: Kind.ORN}


def fold_complements(kernel: Kernel, prices: Prices, emitter: Emitter) -> Kernel:
    """Of straight code. `emitter` numbered its values."""
    fused = {plain: kind for plain, kind in _FUSED.items() if prices.has(kind)}
    if not fused:
        return kernel
    ones, body, folded = Imm(emitter.ones), list[Step](), False
    makers: dict[Operand | None, Step] = {}

    def complement(value: Operand) -> Operand | None:
        """Of a value that is a complement, perhaps rotated since."""
        maker = makers.get(value)
        if maker is None or len(maker.results) > 1:
            return None
        if maker.kind is Kind.XOR and maker.args[1] == ones:
            return maker.args[0]
        if maker.kind is Kind.ROTL and (source := complement(maker.args[0])) is not None:
            body.append(maker._replace(results=(turned := emitter.fresh(1)), args=(source,)))
            return turned[0]
        return None

    for step in kernel.body:
        if not isinstance(step, Step):
            return kernel
        if step.kind in fused and Imm not in map(type, step.args):
            for kept, other in (step.args, step.args[::-1]):
                if (source := complement(other)) is not None:
                    step, folded = step._replace(kind=fused[step.kind], args=(kept, source)), True
                    break
        for result in step.results:
            makers[result] = step
        body.append(step)
    return Kernel(kernel.inputs, without_dead_code(tuple(body), kernel.outputs), kernel.outputs) if folded else kernel
