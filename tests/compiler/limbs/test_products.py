import random
from dataclasses import replace
from itertools import product

import pytest
from limb_target import prices_for, run_kernel
from random_specs import ARCHITECTURES

from lwcc.compiler.ir.graph.evaluate import compute
from lwcc.compiler.ir.graph.form import Op
from lwcc.compiler.ir.limbs.form import Kind, Step, steps
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.macros import expand_macros

CASES = [
    *((Op.MUL, width) for width in (1, 5, 8, 12, 16, 24, 32, 48)),
    *((Op.MULMOD, width) for width in (1, 2, 4, 8, 16)),
    *((Op.INVMOD, width) for width in (1, 2, 4, 8, 16)),
]


@pytest.mark.parametrize("manner", ["multiplier", "loop", "unrolled"])
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_products_are_right_at_the_edges(arch, manner):
    traits, dice = prices_for(arch).traits, random.Random(5)
    if manner != "multiplier":
        traits = replace(traits, optional_kinds=traits.optional_kinds - {Kind.MUL, Kind.MUL_WIDE})
    bits = traits.limb_bits
    for op, width in CASES:
        emitter, count, arity, ones = Emitter(bits), -(-width // bits), 1 + (op is not Op.INVMOD), (1 << width) - 1
        inputs = emitter.fresh(arity * count)
        outputs = emitter.add(Step(Kind.MACRO, args=inputs, size=width, symbol=op.value), count)
        kernel = expand_macros(Kernel(inputs, tuple(emitter.items), outputs), traits, manner == "unrolled")
        for values in product(sorted({0, 1, ones, 1 << width - 1, dice.getrandbits(width)}), repeat=arity):
            # Only a plain product may have junk above its operands, and above its result.
            words = [value | dice.getrandbits(bits) << width if op is Op.MUL else value for value in values]
            limbs = [word >> bits * i & emitter.ones for word in words for i in range(count)]
            result = sum(limb << bits * i for i, limb in enumerate(run_kernel(kernel, bits, limbs)))
            assert result & ones == compute(op, values, width, None, ()), (op, width, values)


@pytest.mark.parametrize("kinds", [set(), {Kind.MUL}, {Kind.MUL, Kind.MUL_WIDE}])
def test_a_wide_product_takes_steps_in_proportion_to_its_width(kinds):
    traits = replace(prices_for("rv32").traits, optional_kinds=frozenset(kinds))
    dice, width, count = random.Random(1), 300, 10
    emitter = Emitter(32)
    inputs = emitter.fresh(2 * count)
    outputs = emitter.add(Step(Kind.MACRO, args=inputs, size=width, symbol="mul"), count)
    kernel = expand_macros(Kernel(inputs, tuple(emitter.items), outputs), traits, unrolled=True)
    assert len(list(steps(kernel.body))) < 7 * count
    for a, b in [(dice.getrandbits(320), dice.getrandbits(320)), (2**320 - 1, 2**320 - 1)]:
        limbs = run_kernel(kernel, 32, [word >> 32 * i & emitter.ones for word in (a, b) for i in range(count)])
        assert sum(limb << 32 * i for i, limb in enumerate(limbs)) % 2**width == a * b % 2**width
