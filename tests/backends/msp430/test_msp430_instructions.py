"""The instruction table, against real assemblers and independent simulators."""

from __future__ import annotations

import random

import pytest

from lwcc.backends.msp430 import instructions as isa
from lwcc.backends.msp430.instructions import NOWHERE, Bits, Mode, Operation, Place, constant, decode, held
from lwcc.backends.msp430.peephole import improve
from lwcc.backends.msp430.semantics import MNEMONICS
from lwcc.backends.registry import find_device, target_for
from lwcc.compiler.ir.limbs.calls import Buffer, Fault
from lwcc.compiler.ir.limbs.form import Cursor, Function
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Symbol
from lwcc.compiler.ir.machine.routine import MachineRoutine

BUFFER, STREAM, VALUES = 12, 13, (14, 15, 11, 10, 9)
FRAME_BYTES = 8
WITHOUT_SOURCE = ("rla", "rlc", "rra", "rrc", "swpb")


def unit_of(code: list[Line]):
    function = Function("sample", "sample", (Cursor("buffer"), Cursor("stream")), ())
    return target_for(find_device("msp430")).link(
        [MachineRoutine(function, (*code, Instruction(isa.RETURN)), cycles=0, stack=32)]
    )


def random_operation(dice: random.Random) -> Operation:
    mnemonic = dice.choice(list(MNEMONICS))
    byte = mnemonic != "swpb" and dice.random() < 0.3
    step = 1 if byte else 2

    def in_memory() -> Place:
        if dice.random() < 0.5:
            return Place(Mode.SLOT, value=dice.randrange(0, FRAME_BYTES, step))
        return Place(Mode.INDEXED, BUFFER, dice.randrange(0, 16, step))

    sources = [
        held(dice.choice(VALUES)),
        constant(dice.choice(isa.GENERATED)),
        constant(Bits(dice.choice([0xFF, 0x8000, dice.getrandbits(16)]))),
        Place(Mode.INDIRECT, BUFFER),
        Place(Mode.INDIRECT if byte else Mode.INCREMENT, STREAM),
        in_memory(),
    ]
    source = NOWHERE if mnemonic in WITHOUT_SOURCE else dice.choice(sources)
    register = dice.choice(VALUES)
    return Operation(mnemonic, source, in_memory() if dice.random() < 0.3 else held(register), register, byte)


def random_program(dice: random.Random) -> list[Line]:
    def slot(offset: int) -> Place:
        return Place(Mode.SLOT, value=offset)

    streamed = Place(Mode.INCREMENT, STREAM)
    code: list[Line] = [Instruction(isa.PUSH, uses=(unit,)) for unit in (10, 9)]
    code += [Instruction(isa.stack_adjustment(-FRAME_BYTES)), Instruction(isa.CLEAR_CARRY)]
    code += [isa.move(streamed, unit) for unit in VALUES]
    code += [Operation("mov", streamed, slot(at)).encode() for at in range(0, FRAME_BYTES, 2)]
    code += [Operation("mov", streamed, Place(Mode.INDEXED, BUFFER, at), byte=True).encode() for at in (1, 2)]
    for number in range(150):
        code += improve([random_operation(dice).encode()])
        roll = dice.random()
        if roll < 0.05:
            code.append(Instruction(isa.SPREAD_BORROW, (dice.choice(VALUES),)))
        elif roll < 0.25:
            skip, unit = Label(f".Lskip{number}"), dice.choice(VALUES)
            test = Operation(dice.choice(["cmp", "bit"]), constant(dice.choice([1, 0x7FFF])), held(unit)).encode()
            jump = Instruction(dice.choice([*isa.OPPOSITE, isa.JMP]), immediates=(Symbol(skip.name),))
            code += [test, jump, isa.advance(unit, 77), skip]
        # Adding every result into a sum of its own keeps a later instruction from hiding it.
        code.append(Operation("addc", held(dice.choice(VALUES)), Place(Mode.INDEXED, BUFFER, 16 + 2 * number)).encode())
    code.append(Instruction(isa.stack_adjustment(FRAME_BYTES)))
    return code + [Instruction(isa.POP, (unit,)) for unit in (9, 10)]


@pytest.mark.parametrize("seed", range(8))
def test_the_executor_agrees_with_the_simulators(seed: int, compare_with_simulators) -> None:
    dice = random.Random(seed)
    buffers = [Buffer(bytearray(dice.randbytes(400))) for _ in range(2)]
    compare_with_simulators(unit_of(random_program(dice)), "sample", buffers)


def test_decoding_undoes_encoding() -> None:
    dice = random.Random(0)
    for _ in range(500):
        instruction = random_operation(dice).encode()
        assert decode(instruction).encode() == instruction


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ([isa.move(Place(Mode.INDEXED, BUFFER, 1), 15)], "odd address"),
        ([isa.move(Place(Mode.INDEXED, BUFFER, 8), 15)], "outside the buffers"),
        ([isa.move(Place(Mode.SLOT, value=-2), 15)], "outside the buffers"),
        ([isa.advance(10, 1)], "does not restore r10"),
    ],
)
def test_the_executor_refuses(code: list[Line], complaint: str) -> None:
    with pytest.raises(Fault, match=complaint):
        unit_of(code).call("sample", [Buffer(bytearray(8)), 0])
