"""Key schedules that pass over an array several times keep it in the table that they are filling."""

from __future__ import annotations

from dataclasses import replace

from lwcc.compiler import tuning
from lwcc.compiler.ir.limbs.form import Kind, Operand, Step, Value
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.limbs.kernel import Kernel


def park_in_table(kernel: Kernel, registers: int, limb_bits: int) -> Kernel | None:
    """Values that wait long go into the table's places in turn, provided that each is back out in time."""
    steps = [step for step in kernel.body if isinstance(step, Step)]
    born = {result: i for i, step in enumerate(steps) for result in step.results if result is not None}
    far = len(steps) // tuning.LONG_WAIT_PARTS
    late_uses: dict[Value, list[int]] = {}
    for i, step in enumerate(steps):
        for arg in step.args:
            if isinstance(arg, Value) and i - born.get(arg, i) > far:
                late_uses.setdefault(arg, []).append(i)
    stores = [(i, step) for i, step in enumerate(steps) if step.kind is Kind.STORE and step.size * 8 == limb_bits]
    if len(late_uses) <= registers or not stores:
        return None

    places: dict[Operand | None, Step] = {}
    busy_until = [0] * len(stores)
    for number, value in enumerate(sorted(late_uses, key=lambda value: (born[value], value))):
        slot = (number - len(late_uses)) % len(stores)  # the last to wait takes the last place
        filled, places[value] = stores[slot]
        if born[value] < busy_until[slot] or late_uses[value][-1] > filled:
            return None
        busy_until[slot] = late_uses[value][-1]

    emitter = Emitter(limb_bits, kernel.next_value)
    for i, step in enumerate(steps):
        emitter.site = step.site
        args = list(step.args)
        for number, arg in enumerate(args):
            if arg in places and isinstance(arg, Value) and i in late_uses[arg]:
                (args[number],) = emitter.add(places[arg]._replace(kind=Kind.LOAD, args=()), 1)
        emitter.items.append(step.wired(step.results, tuple(args)))
        for result in step.results:
            if result is not None and result in places:
                emitter.add(places[result]._replace(args=(result,)))
    return replace(kernel, body=tuple(emitter.items))
