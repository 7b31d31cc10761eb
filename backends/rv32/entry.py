"""NIST's two functions. What the phases need is kept above their frame, so that no register has to be saved."""

from __future__ import annotations

from collections.abc import Collection

from lwcc.backends.risc.isa import Placed
from lwcc.backends.rv32 import opcodes as op
from lwcc.backends.rv32.frame import ALIGNMENT, aligned, leave, move_stack
from lwcc.backends.rv32.machine import reload
from lwcc.backends.rv32.registers import ARGUMENTS, RA, T0
from lwcc.backends.rv32.wiping import ending
from lwcc.compiler.codegen.arguments import Arrival, sizes
from lwcc.compiler.ir.limbs.form import Cursor, Function
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Symbol
from lwcc.compiler.ir.mode import entry as roles
from lwcc.compiler.ir.mode.entry import Entry

_RESULT = ARGUMENTS[0]
_READ_SP = op.Named("mv {d[0]}, sp", lambda cpu: cpu.sp, 4, 1, (op.ANY,), name="mv")


def arrivals(function: Function) -> dict[Cursor, Arrival]:
    """Word by word, with no gaps. Of a length that starts in a7, only that half is given: the other is never read."""
    found, words = dict[Cursor, Arrival](), 0
    for cursor, size in sizes(function, 4).items():
        free = len(ARGUMENTS) - words
        found[cursor] = Arrival(min(size, 4 * free), ARGUMENTS[words]) if free > 0 else Arrival(size, None, -4 * free)
        words += size // 4
    return found


def entry_code(entry: Entry, reserved: Collection[int]) -> Placed:
    arrived = arrivals(entry.function)
    units = {cursor: arrival.unit for cursor, arrival in arrived.items() if arrival.unit is not None}
    needed = {cursor for call in entry.calls for cursor in call.passed}
    kept = [RA, *(unit for cursor, unit in units.items() if cursor in needed)]
    above, below = aligned(4 * len(kept)), aligned(entry.frame_bytes)
    slots = {cursor: below + above + arrival.offset for cursor, arrival in arrived.items()}
    slots |= {cursor: below + 4 * kept.index(unit) for cursor, unit in units.items() if cursor in needed}

    too_short = Label(f".L{entry.function.symbol}_too_short")
    code = _output_length(entry, units[roles.TEXT_LEFT], units[roles.OUTPUT_LENGTH], too_short)
    code.append(Instruction(op.MOVE_STACK, immediates=(-above,), note=roles.MAKE_FRAME))
    code += [Instruction(op.SPILL, (), (unit,), (4 * at,)) for at, unit in enumerate(kept)]
    code += move_stack(below, down=True)
    for call in entry.calls:
        code.append(Instruction(_READ_SP, ARGUMENTS[:1], note=call.note))
        for unit, cursor in zip(ARGUMENTS[1:], call.passed[1:], strict=False):
            code += reload(unit, slots[cursor])
        code.append(Instruction(op.jump_and_link(RA), immediates=(Symbol(call.symbol),)))
    code += [Instruction(op.RELOAD, (_RESULT,), (), (0,), roles.GIVE_VERDICT), *reload(RA, below)]
    if entry.wipe:
        held = below + above - ALIGNMENT  # what is left holds only arguments and ra
        code += [*move_stack(held, down=False), *ending(entry.wipe.deeper(held), True, reserved)]
    else:
        code += [*move_stack(below + above, down=False), Instruction(op.RETURN)]
    return Placed(code + [too_short, *leave(-1)] * entry.decrypts, below + above)


def _output_length(entry: Entry, length: int, pointer: int, too_short: Label) -> list[Line]:
    code: list[Line] = []
    if entry.decrypts:
        code.append(Instruction(op.LI, (T0,), (), (entry.tag_bytes,), roles.REFUSE))
        code.append(Instruction(op.branch("bltu"), (), (length, T0), (Symbol(too_short.name),)))
    told, change = (length, -entry.tag_bytes) if entry.decrypts else (T0, entry.tag_bytes)
    store = op.access(True, 4, 0)
    code.append(Instruction(op.immediate("add"), (told,), (length,), (change,), roles.TELL_LENGTH))
    code += [Instruction(store, (), (pointer, told), (0,)), Instruction(op.LI, (T0,), (), (0,))]
    return [*code, Instruction(store, (), (pointer, T0), (4,))]
