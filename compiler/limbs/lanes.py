"""Several blocks at once, in separate registers, with each round key loaded once."""

from __future__ import annotations

from dataclasses import replace

from lwcc.compiler.ir.limbs.form import Block, Imm, Item, Loop, LoopPhi, Operand, Step, Value, steps, walk
from lwcc.compiler.limbs.emitter import Emitter, renamed
from lwcc.compiler.limbs.kernel import Kernel


def side_by_side(kernel: Kernel, lanes: int) -> Kernel:
    """Inputs and outputs list one block after the other."""
    if lanes == 1:
        return kernel
    private = _block_dependent(kernel)
    emitter = Emitter(8, kernel.next_value)
    ordered = sorted(private)
    names: list[dict[Value, Operand]] = [{}]
    names += [dict(zip(ordered, emitter.fresh(len(ordered)), strict=True)) for _ in range(lanes - 1)]

    def in_lane(value: Value, lane: dict[Value, Operand]) -> Value:
        new = lane.get(value, value)
        assert not isinstance(new, Imm)
        return new

    def widen(block: Block) -> Block:
        # A lane runs on alone until a shared value is due, so that only one lane's temporaries are live at a time.
        items: list[Item] = []
        waiting: list[Step] = []

        def flush() -> None:
            for lane in names:
                for step in waiting:
                    results = tuple(None if result is None else in_lane(result, lane) for result in step.results)
                    items.append(step.wired(results, renamed(step.args, lane)))
            waiting.clear()

        for item in block:
            if isinstance(item, Step) and not private.isdisjoint(item.results):
                waiting.append(item)
                if any(not isinstance(arg, Imm) and arg not in private for arg in item.args):
                    flush()
                continue
            flush()
            if isinstance(item, Loop):
                carried = [
                    LoopPhi(
                        in_lane(c.variable, lane),
                        renamed([c.initial], lane)[0],
                        renamed([c.next], lane)[0],
                        in_lane(c.final, lane),
                    )
                    for lane in names
                    for c in item.carried
                    if c.variable in private or not lane
                ]
                item = replace(item, carried=tuple(carried), body=widen(item.body))
            items.append(item)
        flush()
        return tuple(items)

    inputs = tuple(in_lane(value, lane) for lane in names for value in kernel.inputs)
    return Kernel(inputs, widen(kernel.body), sum((renamed(kernel.outputs, lane) for lane in names), ()))


def first_lanes(kernel: Kernel, lanes: int, filled: int) -> Kernel:
    """A kernel for several blocks, run on fewer. The others are zero."""
    if filled >= lanes:
        return kernel
    emitter = Emitter(8)
    inputs = emitter.fresh(len(kernel.inputs) * filled // lanes)
    outputs = kernel.apply(emitter, [*inputs, *[Imm(0)] * (len(kernel.inputs) - len(inputs))])
    return Kernel(inputs, emitter.take(0), outputs[: len(outputs) * filled // lanes])


def _block_dependent(kernel: Kernel) -> set[Value]:
    private, size = set(kernel.inputs), 0
    carried = [phi for item in walk(kernel.body) if isinstance(item, Loop) for phi in item.carried]
    while size != len(private):
        size = len(private)
        for step in steps(kernel.body):
            if not private.isdisjoint(step.args):
                private.update(result for result in step.results if result is not None)
        for phi in carried:
            if phi.initial in private or phi.next in private:
                private.update((phi.variable, phi.final))
    return private
