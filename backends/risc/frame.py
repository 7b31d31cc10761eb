"""What surrounds a function's body."""

from typing import NamedTuple

from lwcc.compiler.ir.machine.form import Instruction, Line


class Frame(NamedTuple):
    prologue: list[Line]
    epilogue: list[Instruction]
    stack: int
