"""After allocation: high registers as operands, and constants without a literal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

from lwcc.backends.armv6m import opcodes as op
from lwcc.backends.armv6m import tuning
from lwcc.backends.risc.accesses import MASK
from lwcc.compiler.codegen.liveness import line_liveness, mask_of, operand_masks
from lwcc.compiler.ir.machine.form import Instruction, Line

_CARRY = 1 << 16  # stands for all the flags: the others are read only straight after a comparison, which writes it too


def polish(code: Sequence[Line], departures: Collection[int]) -> list[Line]:
    loads = Counter(line.immediates for line in code if isinstance(line, Instruction) and line.opcode is op.LITERAL)
    polished: list[Line] = []
    for line, live in zip(code, line_liveness(code, mask_of(departures), _effects).live_out, strict=True):
        previous = polished[-1] if polished else None
        if not isinstance(line, Instruction):
            polished.append(line)
        elif line.opcode is op.LITERAL and loads[line.immediates] < tuning.LOADS_WORTH_A_LITERAL and not live & _CARRY:
            polished += _computed(line)
        elif isinstance(previous, Instruction) and previous.opcode is op.MOVE and (one := _fused(previous, line, live)):
            polished[-1] = one
        else:
            polished.append(line)
    return [
        line
        for line in polished
        if not (isinstance(line, Instruction) and line.opcode.is_copy and line.defs == line.uses)
    ]


def _effects(instruction: Instruction) -> tuple[int, int]:
    (killed, read), opcode = operand_masks(instruction), instruction.opcode
    return killed | _CARRY if "c" in opcode.writes_flags else killed, read | _CARRY if opcode.reads_flags else read


def _fused(move: Instruction, user: Instruction, live: int) -> Instruction | None:
    """One instruction that reads the move's source itself."""
    (copy,), (source,) = move.defs, move.uses
    if user.uses.count(copy) != 1 or live >> copy & 1:
        return None
    uses = tuple(source if unit == copy else unit for unit in user.uses)
    if user.opcode in (op.MOVE, op.COMPARE_REGISTERS):
        return user._replace(uses=uses)
    if user.opcode is op.binary("add") and not live & _CARRY and user.defs[0] in user.uses and user.defs[0] != copy:
        return user._replace(opcode=op.ADD_IN_PLACE, uses=(user.defs[0], source))
    return None


def _computed(load: Instruction) -> list[Instruction]:
    """In two instructions if it can be, which take as long as the load and two bytes less."""
    (value,), to = load.immediates, load.defs
    if not isinstance(value, int) or not value:
        return [load]
    places = (value & -value).bit_length() - 1
    if value ^ MASK < 256:
        byte, second = value ^ MASK, Instruction(op.unary("mvn"), to, to)
    elif places and value >> places < 256:
        byte, second = value >> places, Instruction(op.shift("lsl"), to, to, (places,))
    elif value - 255 in range(256):
        byte, second = 255, Instruction(op.immediate("add", True), to, to, (value - 255,))
    else:
        return [load]
    return [load._replace(opcode=op.BYTE, immediates=(byte,)), second]
