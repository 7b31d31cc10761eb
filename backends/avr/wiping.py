"""Wiping the stack, by pushing r1, which every function leaves zero; and for --wipe, the registers."""

from __future__ import annotations

from dataclasses import dataclass, replace

from lwcc.backends.avr import opcodes as op
from lwcc.backends.avr.frame import READ_SP, WRITE_SP
from lwcc.backends.avr.registers import CALL_CLOBBERED, ONLY_PAIR, RESULT, ZERO, X, Z
from lwcc.backends.avr.routine import AvrRoutine, noted
from lwcc.compiler.codegen.wiping import ABOUT_ENTRY, WIPE_REGISTERS, WIPE_STACK, body_symbol, has_result
from lwcc.compiler.ir.limbs.form import Function
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Symbol, Wipe

_MARK = Instruction(replace(READ_SP, defs=(ONLY_PAIR[Z],)), (Z,), note=WIPE_STACK)
_RELEASE = Instruction(replace(WRITE_SP, uses=(ONLY_PAIR[Z],)), (), (Z,))
_PUSH_ZERO = Instruction(op.PUSH, (), (ZERO,))


@dataclass(frozen=True)
class AvrWiper:
    return_bytes: int

    def entry(self, function: Function, wipe: Wipe) -> AvrRoutine:
        code = Instruction(op.CALL[0], immediates=(body_symbol(function),)), *ending(wipe, has_result(function))
        return AvrRoutine(function, code, 0, self.return_bytes + wipe.depth, ABOUT_ENTRY, calls_body=True)

    def loop(self, function: Function, registers: bool) -> AvrRoutine:
        top = Label(f".L{function.symbol}_next")
        code: list[Line] = [_MARK, top, _PUSH_ZERO, Instruction(op.SBIW, (X,), (X,), (1,))]
        code += [Instruction(op.BRNE, immediates=(Symbol(top.name),)), _RELEASE]
        code += [*_cleared(RESULT, X) * registers, Instruction(op.RET)]
        return AvrRoutine(function, tuple(code), 0, 0, ("Wipes X bytes below the stack pointer, and returns.",))


def ending(wipe: Wipe, keeps_result: bool) -> list[Instruction]:
    """Wipes below the return address, which is at the top of the stack, and returns."""
    if wipe.loop is None:
        cleared = _cleared(*[RESULT] * keeps_result) * wipe.registers
        return [_MARK, *[_PUSH_ZERO] * wipe.depth, _RELEASE, *cleared, Instruction(op.RET)]
    code = [Instruction(op.LDI_PAIR, (X,), (), (wipe.depth,), WIPE_STACK)]
    code += [Instruction(op.MOVW, (RESULT,), (X,))] * (wipe.registers and not keeps_result)
    return [*code, Instruction(op.JMP, immediates=(Symbol(wipe.loop),))]


def _cleared(*kept: int) -> list[Instruction]:
    """`sub` sets every flag but T."""
    pairs = [unit for unit in CALL_CLOBBERED if unit % 2 == 0 and unit not in (0, *kept)]
    code = [Instruction(op.SUB, (0,), (0, 0)), Instruction(op.BST, (), (0,), (0,))]
    return noted([*code, *(Instruction(op.MOVW, (pair,), (0,)) for pair in pairs)], WIPE_REGISTERS)
