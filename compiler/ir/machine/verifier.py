"""What machine code must hold to between passes. Each function raises ValueError."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate

from lwcc.compiler.ir.machine.form import Block, Instruction, Label, Line, Loop, Register, Selected, Symbol, lines, size


def verify_selected(selected: Selected) -> None:
    """On virtual registers: each is as wide as its operands, and is written somewhere above where it is read."""
    written, classes = set(selected.arrivals), selected.classes

    def read(registers: Iterable[Register], reader: str) -> None:
        for register in registers:
            _require(register in written, f"{reader} reads v{register} before anything writes it")

    def follow(block: Block) -> None:
        for item in block:
            if isinstance(item, Instruction):
                read(item.uses, _quoted(item))
                for register, allowed in zip(item.defs + item.uses, item.opcode.defs + item.opcode.uses, strict=True):
                    fits = register < len(classes) and classes[register].width == allowed.width
                    _require(fits, f"v{register} does not have the width that {_quoted(item)} takes")
                written.update(item.defs)
            elif isinstance(item, Loop):
                read((phi.initial for phi in item.carried), item.top.name)
                written.update(phi.variable for phi in item.carried)
                follow(item.enter + item.body + item.repeat)
                read((phi.next for phi in item.carried), item.top.name)
                written.update(phi.final for phi in item.carried)
            else:
                follow(item.test + item.then + item.leave + item.otherwise)

    _verify_shape(list(lines(selected.body)))
    follow(selected.body)
    read(selected.departures, "the caller")


def verify_allocated(code: Sequence[Line], reserved: Collection[int]) -> None:
    """On real registers: each operand is in its class, ties hold, and nothing writes a reserved unit."""
    _verify_shape(code)
    for line in code:
        if isinstance(line, Instruction):
            opcode, defs, uses = line.opcode, line.defs, line.uses
            for unit, allowed in zip(defs + uses, opcode.defs + opcode.uses, strict=True):
                _require(unit in allowed.units, f"{_quoted(line)} cannot take unit {unit}")
            _require(all(defs[d] == uses[u] for d, u in opcode.ties), f"{_quoted(line)} has tied operands apart")
            _require({*defs, *opcode.clobbers}.isdisjoint(reserved), f"{_quoted(line)} writes a reserved register")


def verify_laid_out(code: Sequence[Line], reserved: Collection[int]) -> None:
    """As allocated, and each branch reaches its label."""
    verify_allocated(code, reserved)
    placed = list(zip(code, accumulate((size([line]) for line in code), initial=0), strict=False))
    labels = {Symbol(line.name): address for line, address in placed if isinstance(line, Label)}
    for line, address in placed:
        if isinstance(line, Instruction) and line.opcode.reach and (goal := line.immediates[0]) in labels:
            _require(labels[goal] - address in line.opcode.reach, f"{_quoted(line)} does not reach {goal}")


def _verify_shape(code: Sequence[Line]) -> None:
    labels = Counter(line.name for line in code if isinstance(line, Label))
    for name, count in labels.items():
        _require(count == 1, f"there are {count} labels {name}")
    for line in code:
        if isinstance(line, Instruction):
            counts = len(line.opcode.defs), len(line.opcode.uses)
            _require((len(line.defs), len(line.uses)) == counts, f"{_quoted(line)} has the wrong number of operands")
            for goal in line.immediates:
                if isinstance(goal, Symbol) and goal.name.startswith(".L"):
                    _require(goal.name in labels, f"there is no label {goal.name}")


def _quoted(instruction: Instruction) -> str:
    return f"`{instruction.opcode.syntax}`"


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise ValueError(problem)
