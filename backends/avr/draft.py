"""Short instruction sequences on numbered registers, which are costed before one of them is chosen."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lwcc.backends.avr import opcodes as op
from lwcc.compiler.ir.limbs.form import Imm, Operand
from lwcc.compiler.ir.machine.form import Opcode

NONE, ALL = Imm(0), Imm(0xFF)


class Style(NamedTuple):
    """How a function's instructions are chosen."""

    byte_cycles: float  # the cycles that one byte of code is worth, for code that runs as often as the rest
    multiplies: bool  # shifts may use mul
    page_tables: bool  # a table of less than a page gets one to itself, which saves an addition in each look-up
    keeps_zero: bool = True  # r1 may be set aside for zero
    aligns_tables: bool = True  # otherwise a table lies anywhere, and each look-up adds its whole address


class Action(NamedTuple):
    """An instruction whose uses may be constants. Selection finds registers for those."""

    opcode: Opcode
    defs: tuple[int, ...]
    uses: tuple[Operand, ...]
    immediates: tuple[int, ...]


class Recipe(NamedTuple):
    """The registers below `inputs` are the step's arguments."""

    actions: tuple[Action, ...]
    outputs: tuple[Operand | None, ...]
    inputs: int
    registers: int
    cycles: int
    size: int

    @property
    def multiplies(self) -> bool:
        return any(action.opcode is op.MUL for action in self.actions)


class Draft:
    """A recipe being written."""

    def __init__(self, inputs: int) -> None:
        self.actions: list[Action] = []
        self.inputs = self.registers = inputs
        self.moves = 0  # those that the allocator will add, other than for ties

    def emit(self, opcode: Opcode, uses: Sequence[Operand], *immediates: int) -> tuple[int, ...]:
        if opcode.commutes and isinstance(uses[0], Imm):
            uses = uses[::-1]
        defs = tuple(range(self.registers, self.registers + len(opcode.defs)))
        self.registers += len(defs)
        self.actions.append(Action(opcode, defs, tuple(uses), immediates))
        return defs

    def compute(self, opcode: Opcode, *uses: Operand) -> int:
        return self.emit(opcode, uses)[0]

    def with_immediate(self, opcode: Opcode, use: Operand, immediate: int) -> int:
        return self.emit(opcode, (use,), immediate)[0]

    def xor(self, a: Operand, b: Operand) -> Operand:
        if isinstance(a, Imm):
            a, b = b, a
        if isinstance(a, Imm) and isinstance(b, Imm):
            return Imm(a.value ^ b.value)
        if b == NONE:
            return a
        if b == ALL:
            return self.compute(op.COM, a)
        if b == Imm(0x80):
            return self.with_immediate(op.SUBI, a, 0x80)
        return NONE if a == b else self.compute(op.EOR, a, b)

    def and_(self, a: Operand, b: Operand) -> Operand:
        if isinstance(a, Imm):
            a, b = b, a
        if not isinstance(b, Imm):
            return a if a == b else self.compute(op.AND, a, b)
        if isinstance(a, Imm):
            return Imm(a.value & b.value)
        return a if b == ALL else b if b == NONE else self.with_immediate(op.ANDI, a, b.value)

    def or_(self, a: Operand, b: Operand) -> Operand:
        if isinstance(a, Imm):
            a, b = b, a
        if not isinstance(b, Imm):
            return a if a == b else self.compute(op.OR, a, b)
        if isinstance(a, Imm):
            return Imm(a.value | b.value)
        return a if b == NONE else b if b == ALL else self.with_immediate(op.ORI, a, b.value)

    def include(self, recipe: Recipe, arguments: Sequence[Operand]) -> list[Operand | None]:
        """Copy a recipe in, and give its outputs."""
        names = [*arguments, *range(self.registers, self.registers + recipe.registers - recipe.inputs)]
        for opcode, defs, uses, immediates in recipe.actions:
            renamed = [use if isinstance(use, Imm) else names[use] for use in uses]
            for local, register in zip(defs, self.emit(opcode, renamed, *immediates), strict=True):
                names[local] = register
        self.moves += (recipe.size - _cost(recipe.actions, recipe.outputs)[1]) // 2
        return [names[output] if isinstance(output, int) else output for output in recipe.outputs]

    def finish(self, outputs: Sequence[Operand | None]) -> Recipe:
        """The recipe, less any instruction that the outputs do not need."""
        needed, flags, kept = set(outputs), set[str](), []
        for action in reversed(self.actions):
            opcode = action.opcode
            if needed.intersection(action.defs) or flags.intersection(opcode.writes_flags):
                needed.update(action.uses)
                flags = flags.difference(opcode.writes_flags).union(opcode.reads_flags)
                kept.append(action)
        kept.reverse()
        cycles, size = _cost(kept, outputs)
        moves = self.moves if kept else 0
        return Recipe(tuple(kept), tuple(outputs), self.inputs, self.registers, cycles + moves, size + 2 * moves)


def _cost(actions: Sequence[Action], outputs: Sequence[Operand | None]) -> tuple[int, int]:
    """Cycles and bytes, with the copies that ties force and the loading of constants."""
    cycles = size = 0
    live, constants = set(outputs), set[Operand]()
    for opcode, _, uses, _ in reversed(actions):
        tied = [uses[use] for _, use in opcode.ties]
        loads = sum(isinstance(use, Imm) or use in live for use in tied)
        if loads and opcode.commutes and uses[1] not in live and uses[1] != NONE:
            loads = 0
        for use in uses[len(tied) :]:
            if isinstance(use, Imm) and use != NONE and use not in constants:
                constants.add(use)
                if opcode is op.MUL:  # a multiplier is nearly always kept for a whole loop
                    size += 2
                else:
                    loads += 1
        cycles, size = cycles + opcode.cycles + loads, size + opcode.size + 2 * loads
        live.update(uses)
    return cycles, size


def cheapest(recipes: Iterable[Recipe], style: Style) -> Recipe:
    """The best for the style. On a near tie `mul` loses, since it takes three registers."""
    return min(recipes, key=lambda recipe: recipe.cycles + style.byte_cycles * recipe.size + recipe.multiplies / 2)
