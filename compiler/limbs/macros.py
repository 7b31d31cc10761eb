"""Expanding the steps that stand for several. They stay whole until loops are rolled and subroutines shared."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from lwcc.compiler import tuning
from lwcc.compiler.ir.limbs.form import Block, Imm, Kind, Loop, Operand, Step, steps
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.products import Products
from lwcc.compiler.limbs.scans import Scan
from lwcc.compiler.target import Traits

MACROS = (Kind.MACRO, Kind.GATHER, Kind.SUBSTITUTE)


def expand_macros(kernel: Kernel, traits: Traits, unrolled: bool) -> Kernel:
    if not any(step.kind in MACROS for step in steps(kernel.body)):
        return kernel
    emitter = Emitter(traits.limb_bits, kernel.next_value)
    products = Products(emitter, traits, unrolled)

    def results(step: Step) -> Sequence[Operand]:
        if step.kind is Kind.MACRO:
            return Scan(step, emitter).expand() if step.data else products.expand(step)
        return _gathered(step, emitter) if step.kind is Kind.GATHER else _substituted(step, emitter, traits, unrolled)

    def expanded(block: Block) -> Block:
        start = len(emitter.items)
        for item in block:
            if isinstance(item, Loop):
                emitter.items.append(replace(item, body=expanded(item.body)))
            elif isinstance(item, Step) and item.kind in MACROS:
                emitter.site = item.site
                for result, value in zip(item.results, results(item), strict=True):
                    emitter.items.append(Step(Kind.COPY, (result,), (value,)))
            else:
                emitter.items.append(item)
        return emitter.take(start)

    return replace(kernel, body=expanded(kernel.body))


def _gathered(step: Step, emitter: Emitter) -> Sequence[Operand]:
    (offset,), source = step.args, step.cursor
    assert source is not None
    if isinstance(offset, Imm):
        return [emitter.load(source, offset.value, step.size)]
    picked = source._replace(name="picked")
    emitter.add(Step(Kind.POINT, args=(offset,), cursor=picked, source=source))
    return [emitter.load(picked, 0, step.size)]


def _substituted(step: Step, emitter: Emitter, traits: Traits, unrolled: bool) -> Sequence[Operand]:
    """Look up the lowest cell, put the result in its place, and turn the limb by a cell."""

    def one_cell(limb: Sequence[Operand]) -> Sequence[Operand]:
        (value,) = limb
        index = emitter.op(Kind.AND, value, Imm((1 << step.size) - 1))
        inserts = Kind.INSERT in traits.optional_kinds and traits.free_rotations
        rest = value if inserts else emitter.op(Kind.XOR, value, index)
        (cell,) = emitter.add(Step(Kind.LOOKUP, args=(index,), size=1, data=step.data), 1)
        (value,) = emitter.add(
            Step(Kind.INSERT if inserts else Kind.XOR, args=(rest, cell), size=step.size if inserts else 0), 1
        )
        return [emitter.op(Kind.ROTL, value, amount=emitter.bits - step.size)]

    cells, limb = emitter.bits // step.size, step.args
    if cells >= tuning.CELLS_WORTH_A_LOOP and not unrolled:
        return emitter.repeat(cells, limb, one_cell, "cell")
    for _ in range(cells):
        limb = tuple(one_cell(limb))
    return limb
