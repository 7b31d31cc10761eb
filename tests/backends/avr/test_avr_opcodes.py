"""Every opcode's meaning, cycles and size, against avr-gcc and simavr, on random instruction sequences."""

from __future__ import annotations

import random

import pytest

from lwcc.backends.avr import opcodes as op
from lwcc.backends.avr.frame import saves
from lwcc.backends.avr.part import part_of
from lwcc.backends.avr.registers import CALLEE_SAVED, Y, Z
from lwcc.backends.avr.slots import STEP_KEEPING_FLAGS
from lwcc.backends.registry import find_device
from lwcc.compiler.ir.limbs.calls import Buffer
from lwcc.compiler.ir.limbs.form import Cursor, Data, Function
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Opcode, Symbol
from lwcc.compiler.ir.machine.routine import MachineRoutine

FREE = range(Y)  # Y holds the buffer and Z other addresses, which differ between the two machines
TABLE = Data("table", random.Random(0).randbytes(256), 1, indexed=True)
PLAIN = [
    *(op.MOV, op.MOVW, op.CLR, op.EXCHANGE, op.EOR, op.AND, op.OR, op.COM, op.NEG, op.INC, op.DEC, op.ADD, op.ADC),
    *(op.SUB, op.SBC, op.CP, op.CPC, op.SPREAD_CARRY, op.MUL, op.LSL, op.ROL, op.LSR, op.ROR, op.SWAP),
    *(op.with_zero(op.ADC), op.with_zero(op.SBC), op.TST, op.EOR_IF_CARRY),
]
WITH_IMMEDIATE = {  # and the bounds of their immediates
    **dict.fromkeys([op.LDI, op.ANDI, op.ORI, op.SUBI, op.SBCI, op.CPI, op.CPI_PAIR, op.LOW_BYTE_AHEAD], (256,)),
    **dict.fromkeys([op.LDI_PAIR, op.SUBI_PAIR, op.ADD_LOW, op.ADD_HIGH, op.ADD_PAGE], (0x8000,)),
    **dict.fromkeys([op.ADIW, op.SBIW], (64,)),
    **dict.fromkeys([op.BST, op.BLD], (8,)),
    **{op.guarded(opcode, if_set): (8,) for opcode in (op.MOV, op.MOVW, op.EOR, op.COM) for if_set in (True, False)},
    op.guarded(op.LDI, True): (8, 256),
}


def random_instruction(dice: random.Random, opcode: Opcode, *immediates: int) -> Instruction:
    defs: list[int] = []
    for allowed in opcode.defs:
        defs.append(dice.choice([unit for unit in allowed.units if unit in FREE and unit not in defs]))
    uses = [dice.choice([unit for unit in allowed.units if unit in FREE]) for allowed in opcode.uses]
    for tied, use in opcode.ties:
        uses[use] = defs[tied]
    return Instruction(opcode, tuple(defs), tuple(uses), immediates)


def random_access(dice: random.Random) -> list[Instruction]:
    value, stride = dice.choice(FREE), dice.choice([0, 1, -1])
    stepped = (Z,) if stride else ()
    point = [Instruction(op.MOVW, (Z,), (Y,)), Instruction(op.LD[1], (value, Z), (Z,))]
    in_table = Instruction(op.LDI_PAIR, (Z,), (), (Symbol(TABLE.name, dice.randrange(250)),))
    page = Instruction(op.LDI_PAGE[Z], (Z + 1,), (), (Symbol(TABLE.name),))
    return dice.choice(
        [
            [*point, Instruction(op.LD[stride], (value, *stepped), (Z,)), Instruction(op.ST[0], (), (Z, 2))],
            [*point, Instruction(op.ST[stride], stepped, (Z, value)), Instruction(op.LD[0], (3,), (Z,))],
            [Instruction(op.LDD, (value,), (Y,), (dice.randrange(64),))],
            [Instruction(op.STD, (), (Y, value), (dice.randrange(64),))],
            [in_table, Instruction(op.LPM[1], (value, Z), (Z,)), Instruction(op.LPM[0], (4,), (Z,))],
            [page, Instruction(op.MOV, (Z,), (value,)), Instruction(op.LOOK_UP_FLASH, (value,), (Z, Z + 1))],
            [Instruction(op.PUSH, (), (value,)), Instruction(op.POP, (dice.choice(FREE),))],
            [Instruction(STEP_KEEPING_FLAGS, (Y,), (Y,), (distance,)) for distance in (200, -200)],
        ]
    )


def random_rotation(dice: random.Random) -> list[Instruction]:
    limbs, places = dice.randint(1, 4), dice.choice([2, 3, 7, -2, -5])
    word = tuple(dice.sample(range(1, 16), limbs))
    return [
        Instruction(op.CLR, (0,)),
        Instruction(op.rotation_loop(limbs, places), (*word, 20), word + (0,) * (places > 0)),
        random_instruction(dice, op.CP),
        random_instruction(dice, op.BST, 3),
    ]


def random_code(dice: random.Random) -> list[Line]:
    code: list[Line] = [random_instruction(dice, op.CP), random_instruction(dice, op.BST, 0)]
    for count in range(400):
        opcode = dice.choice([*PLAIN, *WITH_IMMEDIATE])
        immediates = [dice.choice([0, dice.randrange(bound)]) for bound in WITH_IMMEDIATE.get(opcode, ())]
        code.append(random_instruction(dice, opcode, *immediates))
        if dice.random() < 0.5:  # a flag shows in the cycles, and in the byte that a branch may pass over
            skip, branch = (
                Label(f".Lskip{count}"),
                dice.choice([*op.OPPOSITE] * 2 + [*op.FURTHER, *op.FURTHER.values()]),
            )
            uses = (2, dice.choice([2, 5]))[: len(branch.uses)]
            code += [Instruction(branch, (), uses, (Symbol(skip.name),)), random_instruction(dice, op.SWAP), skip]
        code += random_access(dice) if dice.random() < 0.3 else random_rotation(dice) if count % 50 == 0 else []
    return code


@pytest.mark.parametrize("seed", range(6))
def test_the_executor_agrees_with_simavr(seed, target, compare_with_simavr):
    dice = random.Random(seed)
    part = part_of(find_device("avr"))
    saved = saves(CALLEE_SAVED, dirties_zero=True, byte_cycles=1000 * (seed % 2), part=part)
    code = [
        *saved.opening,
        Instruction(op.MOVW, (Y,), (24,)),
        *(Instruction(op.LDD, (unit,), (Y,), (unit,)) for unit in FREE),
        *random_code(dice),
        *(Instruction(op.STD, (), (Y, unit), (unit,)) for unit in FREE),
        *saved.closing,
        Instruction(op.RET),
    ]
    function = Function("test", "test", (Cursor("data"),), ())
    routine = MachineRoutine(function, tuple(code), cycles=0, stack=saved.stack + 4, table_alignments={TABLE: 256})
    compare_with_simavr(target.link([routine]), "test", [Buffer(bytearray(dice.randbytes(64)))])
