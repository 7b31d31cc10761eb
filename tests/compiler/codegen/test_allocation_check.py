"""The checker notices when placed code is damaged in a way that matters."""

import random
from dataclasses import replace
from types import SimpleNamespace

import pytest
from toy_machine import Toy, run_allocated, run_selected
from toy_programs import random_program

from lwcc.compiler.codegen.regalloc import allocate as pipeline
from lwcc.compiler.codegen.regalloc.binding import to_ssa
from lwcc.compiler.codegen.regalloc.check import AllocationError, check
from lwcc.compiler.codegen.regalloc.lowering import lower
from lwcc.compiler.codegen.regalloc.placed import Move, PlacedRegion

MACHINE = Toy(8)


def damaged(steps, rng):
    """The steps with one of them, at any depth, left out, misplaced or given another register."""
    index = rng.randrange(len(steps))
    step, before, after = steps[index], steps[:index], steps[index + 1 :]
    regions = [at for at, each in enumerate(steps) if isinstance(each, PlacedRegion) and each.arms[0]]
    if regions and rng.random() < 0.6:
        at = rng.choice(regions)
        first, *others = steps[at].arms
        return [*steps[:at], replace(steps[at], arms=[damaged(first, rng), *others]), *steps[at + 1 :]]
    unit = rng.choice(MACHINE.units)
    if rng.random() < 0.3:
        return [*before, *after[:1], step, *after[1:]] if rng.random() < 0.5 else before + after
    if isinstance(step, Move):
        return [*before, step._replace(**{rng.choice(["to", "source"]): unit}), *after]
    return [*before, Move(unit, rng.choice(MACHINE.units)), step, *after]


@pytest.mark.parametrize("seed", range(6))
def test_damage_is_caught_or_harmless(seed, monkeypatch):
    selected, checked = random_program(seed), []
    monkeypatch.setattr(pipeline, "check", lambda _, steps: checked.append(steps))
    slot_count = pipeline.allocate(selected, MACHINE).frame_bytes
    rng, caught = random.Random(seed), 0
    arguments = [rng.randrange(1 << 16) for _ in selected.arrivals]
    wanted = run_selected(selected, arguments)
    for _ in range(30):
        steps = damaged(checked[0], rng)
        try:
            check(selected, steps)
        except AllocationError:
            caught += 1
        else:
            assert run_allocated(selected, lower(steps, selected, MACHINE, slot_count), arguments) == wanted
    assert caught >= 10


def test_a_wrong_result_of_the_passes_never_reaches_a_back_end(monkeypatch):
    selected = random_program(0)
    function = to_ssa(selected, MACHINE)

    def without_moves(*arguments):
        return [step for step in function.finish(*arguments) if not isinstance(step, Move)]

    faulty = SimpleNamespace(work=function.work, attempt=function.attempt, finish=without_moves)
    monkeypatch.setattr(pipeline, "to_ssa", lambda *_: faulty)
    with pytest.raises(AllocationError):
        pipeline.allocate(selected, MACHINE)
