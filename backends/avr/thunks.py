"""The entry of a mode; and wiping, by pushing r1, which every function leaves zero."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from lwcc.backends.avr import opcodes as op
from lwcc.backends.avr.frame import READ_SP, WRITE_SP, status
from lwcc.backends.avr.peephole import subtract
from lwcc.backends.avr.registers import CALL_CLOBBERED, ONLY_PAIR, RESULT, ZERO, X, Y, Z
from lwcc.compiler.codegen.abi import Arrivals
from lwcc.compiler.codegen.thunks import REFUSE, TELL_LENGTH, WIPE_REGISTERS, WIPE_STACK, EntryFrame, TextLength, Thunks
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Wipe, jump, noted
from lwcc.compiler.ir.mode.entry import LENGTH_BYTES, OUTPUT_LENGTH, TEXT_LEFT, Entry

_SET_SP = Instruction(replace(WRITE_SP, uses=(ONLY_PAIR[RESULT],)), (), (RESULT,))
_MARK = Instruction(replace(READ_SP, defs=(ONLY_PAIR[Z],)), (Z,), note=WIPE_STACK)
_RELEASE = Instruction(replace(WRITE_SP, uses=(ONLY_PAIR[Z],)), (), (Z,))
_PUSH_ZERO = Instruction(op.PUSH, (), (ZERO,))


class AvrThunks(Thunks):
    call, back = op.CALL[0], Instruction(op.RET)
    about_loop = "Wipes X bytes below the stack pointer, and returns."

    def text_length(self, entry: Entry, arrivals: Arrivals) -> TextLength:
        length, pointer = arrivals[TEXT_LEFT].unit, arrivals[OUTPUT_LENGTH].unit
        assert length is not None and pointer is not None
        change = op.SBIW if entry.decrypts else op.ADIW
        code: list[Line] = [Instruction(op.MOVW, (X,), (length,)), Instruction(change, (X,), (X,), (entry.tag_bytes,))]
        if entry.decrypts:
            enough = Label(f".L{entry.function.symbol}_enough")
            code += [jump(op.BRSH, enough, REFUSE), *status(0xFF), self.back, enough]
        values = (X, X + 1, *[ZERO] * (LENGTH_BYTES - 2))
        stores = [Instruction(op.STD, (), (Z, value), (at,)) for at, value in enumerate(values)]
        return TextLength([*code, Instruction(op.MOVW, (Z,), (pointer,), note=TELL_LENGTH), *stores])

    def frame(self, entry: Entry, kept: Sequence[int]) -> EntryFrame:
        """Y stays just above the frame, where the kept pointers and the caller's arguments are within its reach."""
        pushed = (Y, *reversed(kept))
        opening = [
            *(Instruction(op.PUSH, (), (pair + half,)) for pair in pushed for half in (1, 0)),
            *(Instruction(READ_SP, (Y,)), Instruction(op.MOVW, (RESULT,), (Y,))),
            *(subtract(RESULT, entry.frame_bytes), _SET_SP),
        ]
        closing = [
            *(Instruction(op.POP, (RESULT,)), Instruction(op.MOV, (RESULT + 1,), (RESULT,))) * entry.has_verdict,
            *(subtract(Y, -2 * len(kept)), Instruction(WRITE_SP, (), (Y,))),
            *(Instruction(op.POP, (Y + half,)) for half in (0, 1)),
        ]
        slots, above = {pair: 1 + 2 * at for at, pair in enumerate(kept)}, 2 * len(pushed) + self.abi.return_bytes
        return EntryFrame(
            opening, closing, slots, 1 + above, above + entry.frame_bytes, 2 * len(pushed) + entry.frame_bytes
        )

    def frame_address(self, unit: int, entry: Entry) -> list[Instruction]:
        return [Instruction(op.MOVW, (unit,), (Y,)), subtract(unit, entry.frame_bytes - 1)]

    def fetch(self, unit: int, offset: int) -> list[Instruction]:
        return [Instruction(op.LDD, (unit + half,), (Y,), (offset + half,)) for half in (0, 1)]

    def store_in_frame(self, unit: int, offset: int, entry: Entry) -> list[Instruction]:
        stores = (Instruction(op.STD, (), (Z, unit + half), (offset + half,)) for half in (0, 1))
        return [*self.frame_address(Z, entry), *stores]

    def jump_if_refused(self, label: Label, entry: Entry) -> list[Line]:
        test = [Instruction(op.LDD, (RESULT,), (Z,), (0,)), Instruction(op.CPI, (), (RESULT,), (0,))]
        return [*self.frame_address(Z, entry), *test, jump(op.BRNE, label)]

    def copy(self, unit: int, source: int, less: int) -> list[Instruction]:
        move = Instruction(op.MOVW, (unit,), (source,))
        return [move, subtract(unit, less)] if less else [move]

    def wipe(self, wipe: Wipe, keeps_result: bool) -> list[Instruction]:
        if wipe.loop is None:
            cleared = _cleared([RESULT] if keeps_result else []) if wipe.registers else []
            return [_MARK, *[_PUSH_ZERO] * wipe.depth, _RELEASE, *cleared, self.back]
        code = [Instruction(op.LDI_PAIR, (X,), (), (wipe.depth,), WIPE_STACK)]
        if wipe.registers and not keeps_result:
            code.append(Instruction(op.MOVW, (RESULT,), (X,)))
        return [*code, jump(op.JMP, wipe.loop)]

    def wipe_loop(self, symbol: str, registers: bool) -> list[Line]:
        top = Label(f".L{symbol}_next")
        loop: list[Line] = [top, _PUSH_ZERO, Instruction(op.SBIW, (X,), (X,), (1,)), jump(op.BRNE, top)]
        return [_MARK, *loop, _RELEASE, *(_cleared([RESULT, X]) if registers else ()), self.back]


def _cleared(kept: Iterable[int]) -> list[Instruction]:
    """`sub` sets every flag but T."""
    pairs = [unit for unit in CALL_CLOBBERED if unit % 2 == 0 and unit not in (0, *kept)]
    code = [Instruction(op.SUB, (0,), (0, 0)), Instruction(op.BST, (), (0,), (0,))]
    return noted([*code, *(Instruction(op.MOVW, (pair,), (0,)) for pair in pairs)], WIPE_REGISTERS)
