"""Raising each rotation, or other move of bits, to the step that last touched its operands.

Lowering moves bits when the next operation asks for them. If a round ends with a rotation, the first round then lacks
one and the last leaves one behind, and neither fits the loop. Which order rolls better depends on the cipher.
"""

from __future__ import annotations

from dataclasses import replace

from lwcc.compiler._native import hoisted_order
from lwcc.compiler.ir.limbs.form import Step
from lwcc.compiler.limbs.kernel import Kernel


def hoist_moves(kernel: Kernel) -> Kernel:
    """In straight code. A move rises only if it uses up its operands, so no more values are live than before."""
    body = kernel.body
    order = hoisted_order(body, kernel.outputs, [isinstance(step, Step) and step.site.is_move for step in body])
    return replace(kernel, body=tuple([body[at] for at in order]))
