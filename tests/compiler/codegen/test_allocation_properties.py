"""Random programs mean the same after allocation, on every kind of machine."""

import random

import pytest
from toy_machine import FussyToy, MemoryToy, Toy, run_allocated, run_selected
from toy_programs import random_program

from lwcc.compiler.codegen.regalloc.allocate import allocate

MACHINES = {
    "roomy": Toy(prices=dict.fromkeys(range(10, 16), 4)),
    "tight": Toy(8),
    "pairs": Toy(12, pairs=True, pushes=True, prices={8: 4, 9: 4}),
    "memory": MemoryToy(9),
    "fussy": FussyToy(10),
}


@pytest.mark.parametrize("name", MACHINES)
@pytest.mark.parametrize("seed", range(12))
def test_meaning_is_kept(name, seed):
    selected = random_program(seed)
    allocation = allocate(selected, MACHINES[name])
    rng = random.Random(seed)
    for _ in range(2):
        arguments = [rng.randrange(1 << 16) for _ in selected.arrivals]
        assert run_allocated(selected, allocation, arguments) == run_selected(selected, arguments)
    assert set(allocation.written) <= set(MACHINES[name].units)


def test_the_result_is_repeatable():
    first, second = (allocate(random_program(7), MACHINES["pairs"]) for _ in range(2))
    assert first == second


def test_a_constant_stored_both_outside_a_loop_and_inside_it():
    selected, arguments = random_program(236), [1, 2, 3, 4]
    arguments = arguments[: len(selected.arrivals)]
    assert run_allocated(selected, allocate(selected, Toy(8)), arguments) == run_selected(selected, arguments)
