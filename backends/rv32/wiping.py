"""Wiping the stack; and for --wipe, the registers."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from lwcc.backends.risc.isa import Isa, RiscRoutine
from lwcc.backends.rv32 import opcodes as op
from lwcc.backends.rv32.frame import ALIGNMENT
from lwcc.backends.rv32.registers import ARGUMENTS, CALLER_SAVED, RA
from lwcc.compiler.codegen.wiping import ABOUT_ENTRY, WIPE_REGISTERS, WIPE_STACK, body_symbol, has_result
from lwcc.compiler.ir.limbs.form import Function
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Opcode, Symbol, Wipe

_RESULT, _DEPTH, _LEFT = ARGUMENTS[:3]
_RELEASE = op.Named("add sp, sp, {u[0]}", lambda cpu, by: cpu.set_sp(cpu.sp + by), 4, 1, uses=(op.ANY,), name="release")


class Rv32Wiper:
    def __init__(self, isa: Isa) -> None:
        self._isa = isa

    def entry(self, function: Function, wipe: Wipe) -> RiscRoutine:
        code = [_with(op.MOVE_STACK, -ALIGNMENT), Instruction(op.SPILL, (), (RA,), (0,))]
        code += [_with(op.jump_and_link(RA), body_symbol(function)), Instruction(op.RELOAD, (RA,), (), (0,))]
        code += ending(wipe, has_result(function), self._isa.reserved)
        routine = self._isa.lay_out(function, code)
        return replace(routine, stack=ALIGNMENT + wipe.depth, register_map=ABOUT_ENTRY, calls_body=True)

    def loop(self, function: Function, registers: bool) -> RiscRoutine:
        top, test = (Label(f".L{function.symbol}_{name}") for name in ("next", "test"))
        code: list[Line] = [Instruction(op.MOVE, (_LEFT,), (_DEPTH,)), _with(op.JUMP, Symbol(test.name)), top]
        code += [*_zeros(ALIGNMENT), Instruction(op.immediate("add"), (_LEFT,), (_LEFT,), (-ALIGNMENT,)), test]
        code += [Instruction(op.branch("bnez", True), (), (_LEFT,), (Symbol(top.name),))]
        code += [Instruction(_RELEASE, (), (_DEPTH,)), *_leave(0, registers, self._isa.reserved)]
        about = f"Wipes a1 bytes below the stack pointer, gives back {ALIGNMENT} more, and returns."
        return replace(self._isa.lay_out(function, code), register_map=(about,))


def ending(wipe: Wipe, keeps_result: bool, reserved: Collection[int]) -> list[Instruction]:
    """Wipes below the stack pointer, which is ALIGNMENT below the caller's, and returns to ra."""
    code = _cleared([_RESULT] * (wipe.registers and not keeps_result))
    if wipe.loop is None:
        return [*code, *_zeros(wipe.depth), *_leave(wipe.depth, wipe.registers, reserved)]
    count = Instruction(op.TWO_PARTS, (_DEPTH,), (), (wipe.depth,), WIPE_STACK)
    return [*code, count, _with(op.LONG_JUMP, Symbol(wipe.loop))]


def _leave(claimed: int, registers: bool, reserved: Collection[int]) -> list[Instruction]:
    scratch = [unit for unit in CALLER_SAVED if unit != _RESULT and unit not in reserved]
    return [*_cleared(scratch * registers), _with(op.MOVE_STACK, claimed + ALIGNMENT), Instruction(op.RETURN)]


def _with(opcode: Opcode, immediate: int | Symbol, note: str = "") -> Instruction:
    return Instruction(opcode, (), (), (immediate,), note)


def _cleared(units: Iterable[int]) -> list[Instruction]:
    return [Instruction(op.LI, (unit,), (), (0,), WIPE_REGISTERS) for unit in units]


def _zeros(depth: int) -> list[Instruction]:
    """Claim so many bytes of stack, and clear them."""
    claim = [_with(op.MOVE_STACK, -depth, WIPE_STACK)] * bool(depth)
    return claim + [_with(op.CLEAR_SLOT, offset) for offset in range(0, depth, 4)]
