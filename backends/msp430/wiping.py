"""Wiping the stack; and for --wipe, the registers."""

from __future__ import annotations

from collections.abc import Iterable

from lwcc.backends.msp430 import instructions as isa
from lwcc.backends.msp430.sharing import RETURN_BYTES
from lwcc.compiler.codegen.sharing import Sharer
from lwcc.compiler.codegen.wiping import ABOUT_ENTRY, WIPE_REGISTERS, WIPE_STACK, body_symbol, has_result
from lwcc.compiler.ir.limbs.form import Function
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Opcode, Symbol, Wipe

_RESULT, _DEPTH, _LEFT, _ZERO = isa.ARGUMENTS
_ZEROED = isa.move(isa.constant(0), _ZERO, note=WIPE_STACK)
_PUSH_ZERO = Instruction(isa.PUSH, (), (_ZERO,))
_RELEASE = Opcode(
    "add {u[0]}, sp", lambda cpu, depth: cpu.set_sp(cpu.sp + depth), 2, 1, uses=(isa.GENERAL,), writes_flags="cz"
)
# The executor's additions to sp leave its flags alone, so straight code sets them in a way that it follows too.
_TEST_ZERO = isa.Operation("cmp", isa.constant(0), isa.held(_ZERO)).encode()


class Msp430Wiper:
    def entry(self, function: Function, wipe: Wipe) -> Sharer:
        call = Instruction(isa.CALL_SUBROUTINE, immediates=(body_symbol(function),))
        code = call, *ending(wipe, has_result(function))
        return Sharer(function, code, 0, RETURN_BYTES + wipe.depth, ABOUT_ENTRY, calls_body=True)

    def loop(self, function: Function, registers: bool) -> Sharer:
        top = Label(f".L{function.symbol}_next")
        code: list[Line] = [*_cleared({*isa.CALLER_SAVED} - {*isa.ARGUMENTS}) * registers, _ZEROED]
        code += [isa.move(isa.held(_DEPTH), _LEFT), top, _PUSH_ZERO, isa.advance(_LEFT, -2)]
        code += [Instruction(isa.JNE, immediates=(Symbol(top.name),)), Instruction(_RELEASE, (), (_DEPTH,))]
        about = f"Wipes r{_DEPTH} bytes below the stack pointer, and returns."
        return Sharer(function, (*code, Instruction(isa.RETURN)), 0, 0, (about,))


def ending(wipe: Wipe, keeps_result: bool) -> list[Instruction]:
    """Wipes below the return address, which is at the top of the stack, and returns."""
    code = _cleared([_RESULT] * (wipe.registers and not keeps_result))
    if wipe.loop is not None:
        count = isa.move(isa.constant(wipe.depth), _DEPTH, note=WIPE_STACK)
        return [*code, count, Instruction(isa.BRANCH, immediates=(Symbol(wipe.loop),))]
    code += [*_cleared({*isa.CALLER_SAVED} - {_RESULT, _ZERO}) * wipe.registers, _ZEROED]
    code += [*[_TEST_ZERO] * wipe.registers, *[_PUSH_ZERO] * (wipe.depth // 2)]
    return [*code, Instruction(isa.stack_adjustment(wipe.depth)), Instruction(isa.RETURN)]


def _cleared(units: Iterable[int]) -> list[Instruction]:
    return [isa.move(isa.constant(0), unit, note=WIPE_REGISTERS) for unit in sorted(units)]
