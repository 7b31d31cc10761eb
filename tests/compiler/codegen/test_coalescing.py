"""Which moves go after placement. That the rest is still right is the checker's job, on every allocation."""

import pytest
import toy_machine as toy

from lwcc.compiler.codegen.liveness import mask_of
from lwcc.compiler.codegen.regalloc.binding import coalesce_moves
from lwcc.compiler.codegen.regalloc.placed import Move, Swap
from lwcc.compiler.ir.machine.form import Instruction


def tied(opcode, first, *others):
    return Instruction(opcode, (first,), (first, *others))


def output(unit):
    return Instruction(toy.OUTPUT, (), (unit,))


REMOVED = {
    "unread": ([Move(1, 2), output(2)], [], [output(2)]),
    "there and back": ([Move(1, 5), tied(toy.ROL, 1), Move(5, 1)], [5], [tied(toy.ROL, 5)]),
    "only read": ([Move(1, 5), output(1)], [5], [output(5)]),
    "operands trade places": ([tied(toy.XOR, 1, 5), Move(5, 1)], [5], [tied(toy.XOR, 5, 1)]),
}
KEPT = {
    "the source lives on": ([Move(1, 5), tied(toy.ROL, 1), output(1)], [5]),
    "the operands cannot trade places": ([tied(toy.SUB, 1, 5), Move(5, 1)], [5]),
    "the class is too narrow": ([Move(5, 1), tied(toy.ADDI, 5), output(5)], []),
    "a call destroys the source": ([Move(5, 2), Instruction(toy.CALL, (), (0, 1)), output(5)], []),
    "the result is early": ([Instruction(toy.EARLY, (1,), (5, 6)), Move(5, 1)], [5]),
}


@pytest.mark.parametrize("case", REMOVED)
def test_a_needless_move_goes(case):
    steps, leaving, expected = REMOVED[case]
    assert coalesce_moves({}, steps, mask_of(leaving)) == expected


@pytest.mark.parametrize("case", KEPT)
def test_a_needed_move_stays(case):
    steps, leaving = KEPT[case]
    assert coalesce_moves({}, steps, mask_of(leaving)) == steps


def test_a_parallel_move_copies_pairs_whole_and_swaps_a_cycle():
    assert coalesce_moves({2: 6, 3: 7}, [], mask_of([2, 3])) == [Move(2, 6, width=2)]
    assert coalesce_moves({1: 4, 4: 1}, [], mask_of([1, 4])) == [Swap(1, 4)]
