"""A linker may reach another section through a veneer, which may change r12 and the flags."""

from dataclasses import replace

import pytest

import lwcc
from lwcc.backends.armv6m.opcodes import FAR_BRANCH
from lwcc.backends.armv6m.target import Armv6mTarget
from lwcc.backends.armv7m.sharing import LINKAGE
from lwcc.backends.thumb import opcodes as op
from lwcc.compiler.codegen.outlining import outline
from lwcc.compiler.ir.machine.executor import Cpu, Program
from lwcc.compiler.ir.machine.form import Instruction, Label, Symbol

pytestmark = pytest.mark.usefixtures("quick_circuits")

STEPS = [Instruction(op.binary(name), (0,), (0, 1)) for name in ("eor", "orr", "and", "bic")]


def calls(before, after, linkage=LINKAGE):
    """How many of three like stretches become calls, with these lines round the second."""
    lines = [
        *STEPS,
        Instruction(op.MOVE, (2,), (3,)),
        *before,
        *STEPS,
        *after,
        Instruction(op.MOVE, (4,), (5,)),
        *STEPS,
    ]
    (piece,) = outline([[(line, 1) for line in lines]], linkage, 1e6, "shared").pieces
    return sum(line.opcode is linkage.call for line in piece)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([Instruction(op.MOVE, (op.IP,), (2,))], [Instruction(op.MOVE, (2,), (op.IP,))]),
        ([Instruction(op.COMPARE, (), (2,), (1,))], [Instruction(replace(op.MOVE, reads_flags="c"), (2,), (6,))]),
    ],
    ids=["r12", "flags"],
)
def test_code_is_not_shared_where_they_are_live(before, after):
    assert calls(before, []) == 3
    assert calls(before, after) == 2


@pytest.mark.parametrize(
    ("call", "is_kept"), [(LINKAGE.call, False), (Armv6mTarget.linkage.call, False), (FAR_BRANCH, True)]
)
def test_the_check_before_writing_assumes_a_veneer(call, is_kept):
    cpu, back = Cpu(32, 16, range(0x1000, 0x1010)), Instruction(op.RETURN, (), (op.LR,))
    held = cpu.units[op.IP]
    code = [Label("idle"), back, Label("start"), Instruction(call, immediates=(Symbol("idle"),))]
    program = Program(code, 0x200, {})
    program.run(cpu, "start", program.end)
    assert (cpu.units[op.IP] == held) == is_kept


@pytest.mark.parametrize("arch", ["armv7m", "armv6m"])
def test_so_does_the_proof(arch, tmp_path):
    cipher, options = lwcc.load("speck64_128"), lwcc.Options(arch=arch, emit="key_schedule,encrypt", effort=0.01)
    made = lwcc.compile(cipher, options)
    label = f"{made.functions['encrypt'].symbol}:\n"
    detour = f"{label}mov r12, r0\npush {{lr}}\nbl idle\nmov r0, r12\npop {{r2}}\nmov lr, r2\n"
    source = made.files["speck64_128.S"].replace(label, detour)
    made.write(tmp_path)
    near, far = (
        source.replace(label, f"idle:\nbx lr\n{label}"),
        f'{source}.section .text.idle,"ax",%progbits\nidle:\nbx lr\n',
    )
    for text, is_proved in ((near, True), (far, False)):
        (file := tmp_path / "speck64_128.S").write_text(text)
        assert lwcc.verify(cipher, options, file=file).proved == is_proved
