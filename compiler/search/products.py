"""The primitives that are products. They have loops of their own, which no search of a graph would find."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lwcc.compiler import passes
from lwcc.compiler.encode.library import Library
from lwcc.compiler.ir.exports import ENCRYPT, KEY_SCHEDULE
from lwcc.compiler.ir.limbs.form import Cursor, Function
from lwcc.compiler.ir.mode.form import Primitive
from lwcc.compiler.ir.mode.moduli import modulus_of
from lwcc.compiler.job import Goal, Job
from lwcc.compiler.limbs.cleanup import clean
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.modes.block import with_addressing
from lwcc.compiler.modes.messages.carryless import CarrylessProduct
from lwcc.compiler.modes.messages.fields import field_of
from lwcc.compiler.modes.messages.modular import ModularProduct
from lwcc.compiler.target import Routine, Target


class Product(NamedTuple):
    routines: dict[str, Routine]  # `encrypt` and `key_schedule`
    order: Sequence[int]  # of the bits of its block in memory
    key_order: Sequence[int]
    keys_bytes: int
    description: str
    has_secret_table: bool


def product_for(
    primitive: Primitive, symbols: Mapping[str, str], job: Job, target: Target, library: Library
) -> Product | None:
    graph, bits = primitive.graph, target.traits.limb_bits
    way: ModularProduct | CarrylessProduct
    orders: tuple[Sequence[int], Sequence[int]] = range(len(graph.block)), range(len(graph.key))
    if modulus := modulus_of(graph):
        way = ModularProduct(graph, modulus, library, job.goal is Goal.SIZE and bits < 32)
    elif not (primitive.tweak_bits or len(graph.block) % bits) and (field := field_of(graph)):
        way, orders = CarrylessProduct(field, library, job.tables and job.goal is Goal.SPEED), (field.order,) * 2
    else:
        return None
    routines = {}
    for export, write in ((KEY_SCHEDULE, way.schedule), (ENCRYPT, way.apply)):
        emitter, symbol = Emitter(bits), symbols[export.name]
        first, second = (Cursor(name, alignment=bits // 8) for name in export.parameters)
        write(emitter, first, second)
        body = clean(Kernel((), emitter.take(0), ()), bits).body
        function = with_addressing(Function(export.name, symbol, (first, second), body, exported=False), library)
        routines[export.name] = passes.run("build", None, target.build, function, library.variant)
    return Product(routines, *orders, way.keys_bytes, way.description, way.has_secret_table)
