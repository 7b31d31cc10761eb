"""Wiping the stack; and for --wipe, the registers.

Every instruction that a branch reaches has 16 bits, so their cycles need no alignment.
"""

from __future__ import annotations

from collections.abc import Iterable

from lwcc.backends.armv7m.frame import move_stack
from lwcc.backends.armv7m.routine import ThumbRoutine
from lwcc.backends.thumb import accesses
from lwcc.backends.thumb import opcodes as op
from lwcc.backends.thumb.opcodes import IP, LR, SP, Thumb
from lwcc.compiler.codegen.wiping import ABOUT_ENTRY, WIPE_REGISTERS, WIPE_STACK, body_symbol, has_result
from lwcc.compiler.ir.limbs.form import Function
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Symbol, Wipe

_ZERO, _LEFT, _DEPTH = _SCRATCH = (1, 2, 3)
_RELEASE = Thumb("add sp, {u[0]}", lambda cpu, depth: cpu.set_sp(cpu.sp + depth), 2, 1, uses=(op.LOW,), clobbers=(SP,))
_RETURN = accesses.pop((), returns=True)


class Armv7mWiper:
    def entry(self, function: Function, wipe: Wipe) -> ThumbRoutine:
        code = [accesses.push((LR,)), Instruction(op.call(0), immediates=(body_symbol(function),))]
        code += ending(wipe, has_result(function))
        return ThumbRoutine(function, tuple(code), 0, 4 + wipe.depth, ABOUT_ENTRY, alignment=2, calls_body=True)

    def loop(self, function: Function, registers: bool) -> ThumbRoutine:
        """It is entered at its test, since a body may use no stack at all."""
        top, test = (Label(f".L{function.symbol}_{name}") for name in ("next", "test"))
        code: list[Line] = [*_cleared([_ZERO]), *_clear_high() * registers, Instruction(op.MOVE, (_LEFT,), (_DEPTH,))]
        code += [Instruction(op.branch("", True), immediates=(Symbol(test.name),)), top, _push_zeros(1), test]
        code.append(Instruction(op.short_immediate("sub", True), (_LEFT,), (_LEFT,), (4,)))
        code.append(Instruction(op.branch("hs", True), immediates=(Symbol(top.name),)))
        code += [Instruction(_RELEASE, (), (_DEPTH,)), _RETURN]
        about = f"Wipes r{_DEPTH} bytes below the stack pointer, and returns to the address at its top."
        return ThumbRoutine(function, tuple(code), 0, 0, (about,), alignment=2)


def ending(wipe: Wipe, keeps_result: bool) -> list[Instruction]:
    """Wipes below the return address, which is at the top of the stack, and returns."""
    code, depth = _cleared([0] * (wipe.registers and not keeps_result)), wipe.depth
    if wipe.loop is not None:
        loader = op.SHORT_MOV_IMMEDIATE if depth < 1 << 8 else op.MOVW if depth < 1 << 16 else op.MOVW_MOVT
        code.append(Instruction(loader, (_DEPTH,), (), (depth,), WIPE_STACK))
        return [*code, Instruction(op.branch("", False), immediates=(Symbol(wipe.loop),))]
    code += _cleared(_SCRATCH)
    code += [*_clear_high(), Instruction(op.SHORT_COMPARE, (), (_ZERO,), (0,))] * wipe.registers
    code += [_push_zeros(min(len(_SCRATCH), left)) for left in range(depth // 4, 0, -len(_SCRATCH))]
    return [*code, *move_stack(depth, down=False), _RETURN]


def _cleared(units: Iterable[int]) -> list[Instruction]:
    return [Instruction(op.SHORT_MOV_IMMEDIATE, (unit,), (), (0,), WIPE_STACK) for unit in units]


def _clear_high() -> list[Instruction]:
    """A function that returns by `pop {pc}` may leave a secret in lr."""
    return [Instruction(op.MOVE, (unit,), (_ZERO,), note=WIPE_REGISTERS) for unit in (IP, LR)]


def _push_zeros(count: int) -> Instruction:
    return accesses.push(_SCRATCH[:count])._replace(note=WIPE_STACK)
