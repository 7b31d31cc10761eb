"""Raising each rotation, or other move of bits, to the step that last touched its operands.

Lowering moves bits when the next operation asks for them. If a round ends with a rotation, the first round then lacks
one and the last leaves one behind, and neither fits the loop. Which order rolls better depends on the cipher.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from lwcc.compiler.ir.limbs.form import Imm, Operand, Step
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.partition import connected


def hoist_moves(kernel: Kernel) -> Kernel:
    """A move rises only if it uses up its operands, so no more values are live than before."""
    steps = [step for step in kernel.body if isinstance(step, Step)]
    last_use = {arg: i for i, step in enumerate(steps) for arg in step.args}
    last_use.update(dict.fromkeys(kernel.outputs, len(steps)))
    slots: list[list[Step]] = [[]]
    mentioned: dict[Operand, int] = {}
    for is_move, group in groupby(range(len(steps)), key=lambda i: steps[i].site.is_move):
        run = list(group)
        values = [
            [v for v in (*steps[i].args, *steps[i].results) if v is not None and not isinstance(v, Imm)] for i in run
        ]
        for members in connected(values) if is_move else ([n] for n in range(len(run))):
            part, touched = [steps[run[n]] for n in members], [value for n in members for value in values[n]]
            taken = set(touched).difference(*(step.results for step in part))
            if is_move and taken and all(last_use[v] <= run[-1] for v in taken) and not any(s.cursor for s in part):
                slot = max(mentioned.get(value, 0) for value in taken)
            else:
                slot = len(slots)
                slots.append([])
            slots[slot] += part
            mentioned.update(dict.fromkeys(touched, slot))
    return replace(kernel, body=tuple(step for slot in slots for step in slot))
