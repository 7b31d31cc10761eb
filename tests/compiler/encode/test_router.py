import random

import pytest
from limb_target import prices_for, run_kernel
from random_specs import ARCHITECTURES

from lwcc.compiler._native import Router
from lwcc.compiler.encode.layouts import ANY, packed, recipes_at
from lwcc.compiler.ir.graph.form import ONE, ZERO
from lwcc.compiler.ir.limbs.form import steps
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.prices import IMPOSSIBLE
from lwcc.compiler.partition import connected


def shuffled(wires, dice):
    return dice.sample(wires, len(wires))


def rotated(wires, dice):
    turn = dice.randrange(len(wires))
    return wires[turn:] + wires[:turn]


def shifted(wires, dice):
    filler = [dice.choice([ZERO, ANY])] * dice.randrange(len(wires))
    return dice.choice([(filler + wires)[: len(wires)], (wires + filler)[len(filler) :]])


def transposed(wires, dice):
    columns = dice.choice([2, 4, 8])
    return [bit for start in range(columns) for bit in wires[start::columns]]


def bytes_reversed(wires, dice):
    return [bit for at in reversed(range(0, len(wires), 8)) for bit in wires[at : at + 8]]


def repeated(wires, dice):
    return dice.choices(wires, k=len(wires))


def with_holes(wires, dice):
    return [dice.choice([ZERO, ONE, ANY]) if dice.random() < 0.3 else bit for bit in rotated(wires, dice)]


MOVES = (shuffled, rotated, shifted, transposed, bytes_reversed, repeated, with_holes)


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_every_bit_arrives_where_it_is_wanted(arch, move):
    prices, dice = prices_for(arch), random.Random(1)
    recipes, bits = recipes_at(prices), prices.bits
    for _ in range(6):
        wires = list(range(2, 2 + dice.choice([8, 16, 24, 32, 48, 64])))
        held = packed(tuple(dice.choice([wires, wires, shifted(wires, dice)])), bits, dice.choice([ZERO, ANY]))
        wires = [bit for limb in held for bit in limb][: len(wires)]
        router = Router(recipes, emitter := Emitter(bits), latest_only=dice.random() < 0.3)
        inputs = emitter.fresh(len(held))
        router.define_all(inputs, held)
        # The later fetches may start from the copies that the earlier ones left.
        fetches = [packed(tuple(move(wires, dice)), bits, dice.choice([ZERO, ANY])) for _ in range(3)]
        outputs = tuple(value for layout in fetches for value in router.fetch(layout))
        kernel = Kernel(inputs, tuple(emitter.items), outputs)
        assert all(prices.price(step) != IMPOSSIBLE for step in steps(kernel.body))
        for _ in range(6):
            value = {ZERO: 0, ONE: 1} | {bit: dice.getrandbits(1) for bit in wires if bit > ONE}
            limbs = [sum(value.get(bit, dice.getrandbits(1)) << at for at, bit in enumerate(limb)) for limb in held]
            for wanted, got in zip(sum(fetches, ()), run_kernel(kernel, bits, limbs), strict=True):
                assert all(bit == ANY or value[bit] == got >> at & 1 for at, bit in enumerate(wanted))


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_moving_whole_limbs_is_free(arch):
    prices = prices_for(arch)
    emitter = Emitter(prices.bits)
    router, layout = Router(recipes_at(prices), emitter), packed(tuple(range(2, 130)), prices.bits)
    inputs = emitter.fresh(len(layout))
    router.define_all(inputs, layout)
    assert router.fetch(layout[::-1]) == list(inputs[::-1])
    assert not emitter.items


def test_limbs_that_share_a_source_are_solved_together():
    assert connected([[1], [2], [3, 1], [], [2, 4], [4]]) == [[0, 2], [1, 4, 5], [3]]


def test_an_exception_in_pricing_passes_through_the_native_search():
    prices, held = prices_for("avr"), packed(tuple(range(2, 18)), 8)
    recipes, wanted = recipes_at(prices), packed((*range(5, 18), 2, 3, 4), 8)

    def interrupted(step):
        raise KeyboardInterrupt

    prices.price = interrupted
    with pytest.raises(KeyboardInterrupt):
        recipes.weight(held, wanted)
    del prices.price
    assert recipes.weight(held, wanted) == recipes_at(prices).weight(held, wanted) > 0
