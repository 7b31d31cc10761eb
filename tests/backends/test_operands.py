"""An operand that its instruction cannot hold stops the file, as it would stop the assembler."""

import subprocess
from pathlib import Path

import pytest
from platforms import installed

import lwcc
from lwcc.backends.operands import check_operands
from lwcc.output import sources

ASSEMBLERS = {
    "avr": (["avr-gcc", "-mmcu=atmega128"], ""),
    "armv6m": (["arm-none-eabi-gcc", "-mcpu=cortex-m0plus"], ".syntax unified\n.thumb\n"),
    "armv7m": (["arm-none-eabi-gcc", "-mcpu=cortex-m3"], ".syntax unified\n.thumb\n"),
    "rv32": (["riscv64-unknown-elf-gcc", "-march=rv32imc", "-mabi=ilp32"], ""),
}


@pytest.mark.parametrize(
    ("arch", "instruction", "last", "past"),
    [
        ("avr", "cpi r24, {}", 255, 256),
        ("avr", "adiw r24, {}", 63, 64),
        ("avr", "ldd r0, Y+{}", 63, 64),
        ("armv6m", "cmp r0, #{}", 255, 256),
        ("armv6m", "ldr r0, [r1, #{}]", 124, 128),
        ("armv6m", "sub sp, #{}", 508, 512),
        ("armv7m", "cmp r0, #{}", 256, 257),
        ("armv7m", "ldr r0, [r1], #{}", 255, 256),
        ("armv7m", "ldrd r0, r1, [r2, #{}]", 1020, 1024),
        ("rv32", "addi a0, a0, {}", 2047, 2048),
        ("rv32", "lw a0, {}(a1)", -2048, -2049),
    ],
)
def test_the_range_is_the_assemblers(arch, instruction, last, past, tmp_path):
    installed(arch)
    command, preamble = ASSEMBLERS[arch]

    def assembles(number):
        (tmp_path / "a.s").write_text(f"{preamble}    {instruction.format(number)}\n")
        return subprocess.run([*command, "-c", "a.s"], cwd=tmp_path, capture_output=True, check=False).returncode == 0

    assert assembles(last) and not assembles(past)
    check_operands(f"    {instruction.format(last)}\n", arch)
    with pytest.raises(lwcc.CheckError, match="out of range"):
        check_operands(f"    {instruction.format(past)}\n", arch)


def test_compile_refuses_such_a_file(monkeypatch):
    generate = sources.generate

    def spoilt(*arguments):
        generated = generate(*arguments)
        return sources.replace(generated, source=generated.source + "    cmp     #0x10000, r12\n")

    monkeypatch.setattr(sources, "generate", spoilt)
    toy = lwcc.load(Path(__file__).parents[1] / "cli" / "toy.lwc")
    with pytest.raises(lwcc.CheckError, match="out of range"):
        lwcc.compile(toy, lwcc.Options(arch="msp430", emit=["encrypt"], effort=0.01))
