"""Ceilings on what the allocator adds, in the situations that ciphers are made of."""

import pytest
import toy_machine as toy
from toy_machine import FussyToy, MemoryToy, Toy, run_allocated, run_selected
from toy_programs import Writer

from lwcc.compiler.codegen.regalloc.allocate import allocate
from lwcc.compiler.codegen.regalloc.interface import Home, NeedsFrame
from lwcc.compiler.ir.machine.form import Instruction, Loop, lines

MOVES = toy.MOV, toy.MOVW, toy.SWAP
TRAFFIC = toy.LOAD, toy.STORE, toy.PUSH, toy.POP, toy.COPY_SLOT


def allocated(write, machine, departures=None):
    selected = write.finish(departures)
    allocation = allocate(selected, machine)
    arguments = [0x1234 + 77 * index for index in range(len(selected.arrivals))]
    assert run_allocated(selected, allocation, arguments) == run_selected(selected, arguments)
    return allocation


def count(block, *opcodes):
    return sum(isinstance(line, Instruction) and line.opcode in opcodes for line in lines(block))


def inner(block):
    """The body of the first loop."""
    return next(item for item in block if isinstance(item, Loop)).body


def looped(machine, width, body):
    write = Writer()
    write.outputs(write.loop(write.inputs(width), lambda state: body(write, state)))
    return allocated(write, machine)


def test_a_tie_copies_only_a_value_that_lives_on():
    write = Writer()
    a, b, c = write.inputs(3)
    write.outputs([write(toy.SUB, a, b), write(toy.XOR, a, c), a])
    assert count(allocated(write, Toy()).body, *MOVES) == 1


def test_explicit_copies_of_dying_values_vanish():
    write = Writer()
    a = write(toy.MOV, write(toy.MOV, write.argument(3)))
    assert count(allocated(write, Toy(), {write(toy.ROL, a): 3}).body, *MOVES) == 0


def test_loading_keys_absorbs_a_permutation():
    def body(write, state):
        spare, *rest = state
        mixed = write(toy.ROL, write(toy.XOR, spare, rest[0]))
        first = write(toy.XOR, rest[0], write(toy.INPUT))
        second = write(toy.XOR, rest[1], write(toy.INPUT))
        return [mixed, second, write(toy.XOR, first, write(toy.INPUT))]

    assert count(inner(looped(Toy(6), 3, body).body), *MOVES) == 0


def test_a_copy_can_take_a_value_to_its_next_register():
    def body(write, state):
        a, b = state
        return [write(toy.SUB, write(toy.ROL, a), write(toy.ROL, b)), a]

    assert count(inner(looped(Toy(), 2, body).body), *MOVES) <= 2


def test_a_shift_register_moves_early_to_make_room_for_its_input():
    def body(write, state):
        feedback = write(toy.MIX, state[0], state[2])
        return [*state[1:], write(toy.MIX, feedback, state[3])]

    assert count(inner(looped(Toy(), 4, body).body), *MOVES) == 3


def test_a_cycle_with_no_free_register_is_swapped():
    allocation = looped(Toy(8), 7, lambda write, state: [state[1], state[0], *state[2:]])
    assert count(inner(allocation.body), *MOVES, *TRAFFIC) == count(inner(allocation.body), toy.SWAP) == 1


def test_copies_that_are_apart_fuse_into_pairs():
    def body(write, state):
        rotated = [write(toy.ROL, limb) for limb in state]
        return [write(toy.SUB, limb, other) for limb, other in zip(state, rotated[1:] + rotated[:1], strict=True)]

    code = inner(looped(Toy(pairs=True), 4, body).body)
    assert (count(code, toy.MOVW), count(code, toy.MOV)) == (2, 0)


def test_pinned_results_leave_in_one_move():
    write = Writer()
    a, b = write.inputs(2)
    first, second = write(toy.MUL, a, b), write(toy.MUL, a, a)
    write.outputs(first + second)
    assert count(allocated(write, Toy(pairs=True)).body, *MOVES) == 1


def test_an_index_is_computed_where_it_is_needed():
    write = Writer()
    page = write(toy.LDI, immediate=9)
    for _ in range(4):
        write.outputs([write(toy.LOOKUP, write(toy.XOR, *write.inputs(2)), page)])
    assert count(allocated(write, Toy()).body, *MOVES) == 0


def test_registers_with_a_price_are_used_last():
    write = Writer()
    write.outputs(write.inputs(7))
    written = allocated(write, Toy(prices=dict.fromkeys(range(10), 4))).written
    assert len([unit for unit in written if unit < 10]) == 1


def crowded_loop(write, idle_count):
    idle = write.inputs(idle_count)
    write.outputs(write.loop(write.inputs(7), lambda state: [write(toy.ROL, limb) for limb in state]) + idle)


@pytest.mark.parametrize("frame", [False, True])
def test_what_a_loop_does_not_use_is_put_aside_outside_it(frame):
    write = Writer()
    crowded_loop(write, 3)
    allocation = allocated(write, Toy(8, frame=frame, pushes=not frame))
    assert count(inner(allocation.body), *MOVES, *TRAFFIC) == 0
    assert count(allocation.body, *TRAFFIC) == 6
    assert (allocation.frame_bytes, allocation.pushed_bytes) == ((3, 0) if frame else (0, 3))


def test_a_state_too_wide_for_the_registers_needs_a_frame():
    with pytest.raises(NeedsFrame):
        looped(Toy(8, frame=False, pushes=True), 12, lambda write, state: [write(toy.ROL, limb) for limb in state])


def test_a_wide_state_is_updated_in_its_own_slots():
    allocation = looped(Toy(8), 40, lambda write, state: [write(toy.ROL, limb) for limb in state])
    assert count(inner(allocation.body), *TRAFFIC) <= 2 * 35
    assert allocation.frame_bytes <= 36


def test_memory_operands_replace_loads_and_stores():
    allocation = looped(
        MemoryToy(8), 20, lambda write, state: [write(toy.XOR, limb, state[0]) for limb in state[::-1]][::-1]
    )
    assert count(inner(allocation.body), *TRAFFIC) <= 2


def test_constants_are_made_again_and_never_stored():
    write = Writer()
    constants = [write(toy.LDI, immediate=value) for value in range(12)]
    write.outputs(constants + constants)
    assert count(allocated(write, Toy(8)).body, *TRAFFIC) == 0


def test_slots_are_reused():
    write = Writer()
    for _ in range(5):
        write.outputs(write.inputs(11))
    assert allocated(write, Toy(8)).frame_bytes == 3


def test_preferences_are_met_when_they_are_free():
    write = Writer()
    a, b, c = write(toy.INPUTS)
    write.outputs([write(toy.MIX, write(toy.MIX, b, a), c)])
    code = allocated(write, FussyToy()).body
    assert list(code[0].defs) == sorted(code[0].defs)
    assert all(line.defs[0] == line.uses[0] and max(line.uses) < 4 for line in code if line.opcode is toy.MIX)


def test_homes_say_where_carried_values_are():
    write, variables = Writer(), []

    def body(state):
        variables.extend(state)
        return [write(toy.ROL, limb) for limb in state]

    write.outputs(write.loop(write.inputs(2), body))
    allocation = allocated(write, Toy())
    assert [allocation.homes[v] for v in variables] == [Home(line.defs[0]) for line in inner(allocation.body)]


def test_one_value_in_two_pinned_operands_with_every_register_full():
    write = Writer()
    values = write.inputs(8)
    write.outputs([write(toy.LOOKUP, values[0], values[0]), *values[1:]])
    assert count(allocated(write, Toy(8)).body, toy.LOOKUP) == 1


def test_an_operand_that_no_register_suits_is_an_error():
    write = Writer()
    write.outputs([write(toy.LDI, immediate=1)])
    with pytest.raises(ValueError, match="no allocatable register"):
        allocate(write.finish(), Toy(4))


def test_a_subroutine_steers_its_results_into_their_places():
    write, machine = Writer(), Toy()
    machine.coalesces = False
    a, b, c, d = (write.argument(unit) for unit in range(4))
    for _ in range(2):
        difference = write(toy.XOR, write(toy.ROL, a), b)
        a, b = write(toy.XOR, difference, b), write(toy.XOR, write(toy.ROL, difference), a)
        a, b, c, d = c, d, a, b
    assert count(allocated(write, machine, {a: 1, b: 0, c: 3, d: 2}).body, *MOVES) == 2
