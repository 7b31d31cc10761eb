"""Wiping the stack; and for --wipe, the registers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from lwcc.backends.armv6m import opcodes as op
from lwcc.backends.armv6m.frame import move_stack
from lwcc.backends.risc.isa import Isa, RiscRoutine
from lwcc.backends.thumb.opcodes import IP, LOW, LR, SP
from lwcc.compiler.codegen.wiping import ABOUT_ENTRY, WIPE_REGISTERS, WIPE_STACK, body_symbol, has_result
from lwcc.compiler.ir.limbs.form import Function
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Opcode, Symbol, Wipe

_ZERO, _LEFT, _DEPTH = _SCRATCH = (1, 2, 3)
_RELEASE = Opcode("add sp, {u[0]}", lambda cpu, by: cpu.set_sp(cpu.sp + by), 2, 1, uses=(LOW,), clobbers=(SP,))
_BACK = op.pop((), returns=True)


class Armv6mWiper:
    def __init__(self, isa: Isa) -> None:
        self._isa = isa

    def entry(self, function: Function, wipe: Wipe) -> RiscRoutine:
        code = [op.push((LR,)), Instruction(op.BRANCH_AND_LINK, immediates=(body_symbol(function),))]
        routine = self._isa.lay_out(function, [*code, *ending(wipe, has_result(function))])
        return replace(routine, stack=4 + wipe.depth, register_map=ABOUT_ENTRY, calls_body=True)

    def loop(self, function: Function, registers: bool) -> RiscRoutine:
        top, test = (Label(f".L{function.symbol}_{name}") for name in ("word", "enough"))
        code: list[Line] = [
            *_cleared([_ZERO]),
            *_clear_high(IP) * registers,
            Instruction(op.MOVE, (_LEFT,), (_DEPTH,)),
            Instruction(op.branch(""), immediates=(Symbol(test.name),)),
            *(top, op.push((_ZERO,))._replace(note=WIPE_STACK)),
            *(test, Instruction(op.immediate("sub", True), (_LEFT,), (_LEFT,), (4,))),
            Instruction(op.branch("hs"), immediates=(Symbol(top.name),)),
            *(Instruction(_RELEASE, (), (_DEPTH,)), _BACK),
        ]
        about = f"Wipes r{_DEPTH} bytes below the stack pointer, and returns to the address at its top."
        return replace(self._isa.lay_out(function, code), register_map=(about,))


def ending(wipe: Wipe, keeps_result: bool) -> list[Instruction]:
    """Wipes below the return address, which is at the top of the stack, and returns."""
    code, depth = _cleared([0] * (wipe.registers and not keeps_result)), wipe.depth
    if wipe.loop is not None:  # `b` might not reach another section, and `bl` overwrites lr as well
        code.append(Instruction(op.BYTE if depth < 256 else op.LITERAL, (_DEPTH,), (), (depth,), WIPE_STACK))
        return [*code, Instruction(op.BRANCH_AND_LINK, immediates=(Symbol(wipe.loop),))]
    code += _cleared(_SCRATCH)
    code += [*_clear_high(IP, LR), Instruction(op.COMPARE, (), (_ZERO,), (0,))] * wipe.registers
    code += [op.push(_SCRATCH[:words])._replace(note=WIPE_STACK) for words in range(depth // 4, 0, -len(_SCRATCH))]
    return [*code, *move_stack(depth, down=False), _BACK]


def _cleared(units: Iterable[int]) -> list[Instruction]:
    return [Instruction(op.BYTE, (unit,), (), (0,), WIPE_STACK) for unit in units]


def _clear_high(*units: int) -> list[Instruction]:
    return [Instruction(op.MOVE, (unit,), (_ZERO,), note=WIPE_REGISTERS) for unit in units]
