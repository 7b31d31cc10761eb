import random

import pytest
from limb_target import prices_for, run_block
from random_specs import ARCHITECTURES

from lwcc.compiler.ir.limbs.form import AtLeast, Cursor, If, Kind, Loop, Space, steps
from lwcc.compiler.limbs.addressing import choose_addressing
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.limbs.prices import IMPOSSIBLE

MEMORY_BYTES = 4096
LEFT = Cursor("left", Space.NONE)


def random_accesses(dice, emitter, source, sink, depth=0):
    """Copies from near and far, in loops and branches, with both cursors stepping either way."""
    size = emitter.bits // 8
    for _ in range(dice.randint(1, 4)):
        choice, start = dice.random(), len(emitter.items)
        if choice < 0.3 and depth < 2:
            random_accesses(dice, emitter, source, sink, depth + 1)
            emitter.items.append(Loop((), emitter.take(start), dice.randint(2, 3)))
        elif choice < 0.4 and depth < 2:
            branches = []
            for _ in range(2):
                random_accesses(dice, emitter, source, sink, depth + 1)
                branches.append(emitter.take(start))
            emitter.point(LEFT, None, dice.randrange(2))
            emitter.items.append(If(AtLeast(LEFT, 1), *branches))
        elif choice < 0.6:
            emitter.advance(dice.choice([source, sink]), size * dice.randint(-4, 4))
        else:
            read, written = (MEMORY_BYTES // 2 + size * dice.choice([0, 1, -3, 70, -200]) for _ in range(2))
            direction = dice.choice([size, -size])
            for i in range(dice.randint(1, 5)):
                value = emitter.load(source, read + i * direction, size)
                emitter.store(sink, written + i * size, size, value)


@pytest.mark.parametrize("space", [Space.RAM, Space.FLASH])
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_accesses_reach_the_same_bytes_in_modes_that_the_target_has(arch, space):
    prices, dice = prices_for(arch), random.Random(4)
    source, sink = Cursor("source", space, prices.bits // 8), Cursor("sink", alignment=prices.bits // 8)
    memories = {source: dice.randbytes(MEMORY_BYTES), sink: bytes(MEMORY_BYTES)}
    for _ in range(30):
        emitter = Emitter(prices.bits)
        random_accesses(dice, emitter, source, sink)
        chosen = choose_addressing(tuple(emitter.items), prices)
        assert run_block(chosen, prices.bits, memories) == run_block(emitter.items, prices.bits, memories)
        assert all(prices.price(step) != IMPOSSIBLE for step in steps(chosen) if step.kind in (Kind.LOAD, Kind.STORE))


@pytest.mark.parametrize("arch", ["avr", "msp430"])
def test_a_walk_through_a_table_steps_with_its_loads(arch):
    prices = prices_for(arch)
    emitter, size = Emitter(prices.bits), prices.bits // 8
    keys = Cursor("keys", Space.FLASH, size)
    for i in range(4):
        emitter.load(keys, i * size, size)
    emitter.advance(keys, 4 * size)
    chosen = choose_addressing((Loop((), emitter.take(0), 10),), prices)
    assert [(step.kind, step.stride) for step in steps(chosen)] == [(Kind.LOAD, size)] * 4
