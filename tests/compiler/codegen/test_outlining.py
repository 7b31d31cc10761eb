from __future__ import annotations

from lwcc.compiler.codegen.outlining import Linkage, outline
from lwcc.compiler.ir.machine.form import Instruction, Label, Opcode

WORK, PUSH, CALL, BACK = (Opcode(name, print, size=2, cycles=3) for name in ("work", "push", "call", "back"))
LINKAGE = Linkage(CALL, BACK, lambda opcode: opcode is not PUSH)


def work(*numbers: int) -> list[Instruction]:
    return [Instruction(WORK, immediates=(number,)) for number in numbers]


def once(code) -> list:
    return [(line, 1) for line in code]


def test_calls_stand_for_exactly_what_they_replace():
    pieces = [work(9, 1, 2, 3, 4, 5, 1, 2, 3, 4, 5), work(1, 2, 3, 4, 5, 8)]
    outlined = outline([once(piece) for piece in pieces], LINKAGE, 100, "part")
    assert outlined.subroutines == {"part1": [*work(1, 2, 3, 4, 5), Instruction(BACK)]}
    assert outlined.added_cycles == 3 * 6
    for piece, short in zip(pieces, outlined.pieces, strict=True):
        expanded = [outlined.subroutines["part1"][:-1] if line.opcode is CALL else [line] for line in short]
        assert [line for part in expanded for line in part] == piece


def test_labels_and_immovable_instructions_end_a_sequence():
    for barrier in (Label("top"), Instruction(PUSH)):
        piece = once([*work(1, 2), barrier, *work(3, 4)])
        assert not outline([piece, piece], LINKAGE, 100, "part").subroutines


def test_a_place_that_runs_often_keeps_its_code():
    code = work(*range(8))
    outlined = outline([once(code), once(code), [(line, 1000) for line in code]], LINKAGE, 100, "part")
    assert [len(piece) for piece in outlined.pieces] == [1, 1, 8]
