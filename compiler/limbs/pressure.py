"""A guess at what spilling will cost, before there is any allocation."""

from __future__ import annotations

from collections.abc import Iterator

from lwcc.compiler import tuning
from lwcc.compiler.ir.limbs.form import Imm, Operand, Step
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.prices import Prices


def crowding(kernel: Kernel, prices: Prices) -> float:
    """The factor by which straight code slows down, from the share of its live values that cannot be in registers."""
    room = prices.traits.registers - tuning.CURSOR_REGISTERS
    spilled = sum(1 - room / count for count in _live_counts(kernel) if count > room)
    return 1 + tuning.SPILLED_STEP_COST * spilled / max(1, len(kernel.body))


def spilled_bytes(kernel: Kernel, prices: Prices) -> int:
    return max(0, max(_live_counts(kernel), default=0) - prices.traits.registers) * prices.bits // 8


def _live_counts(kernel: Kernel) -> Iterator[int]:
    live: set[Operand | None] = set(kernel.outputs)
    for step in reversed(kernel.body):
        assert isinstance(step, Step)
        for result in step.results:
            live.discard(result)
        for arg in step.args:
            if type(arg) is not Imm:
                live.add(arg)
        yield len(live)
