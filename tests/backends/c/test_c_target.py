"""Printed C, built by real compilers and held to the interpreter of limb operations."""

from __future__ import annotations

import random
import subprocess
from pathlib import Path

import pytest
from random_limbs import BUFFER_BYTES, Case, interpret, lengths, random_case

from lwcc.backends.c.target import CTarget
from lwcc.backends.registry import ARCHITECTURES, find_device
from lwcc.compiler.ir.limbs.calls import Buffer
from lwcc.compiler.ir.limbs.form import Cursor, Function, Imm, Kind, Loop, LoopPhi, Space, Step
from lwcc.harness.platforms.registry import platform_for
from lwcc.harness.tools import ARM_GCC, AVR_GCC, CLANG, HOST_CC, Program

STRICT = [
    "-std=c99",
    "-Wall",
    "-Wextra",
    "-Wconversion",
    "-Wshadow",
    "-Wcast-align",
    "-Wcast-qual",
    "-pedantic",
    "-Werror",
]
SANITIZED = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
HEADER = "#include <stddef.h>\n#include <stdint.h>\n"
PGMSPACE_ON_THE_HOST = "#define PROGMEM\n#define pgm_read_byte(address) (*(address))\n"
# Takes the length and the three misalignments as arguments, and the buffers on stdin. Each buffer ends with its block.
DRIVER = """
#include <stdio.h>
#include <stdlib.h>
#include "case.c"
int main(int count, char **words) {
    size_t bytes = (size_t)atoi(words[1]);
    uint8_t *p[3];
    int status = 0;
    for (int i = 0; i < 3; i++) {
        p[i] = (uint8_t *)malloc(%(size)d + atoi(words[2 + i])) + atoi(words[2 + i]);
        if (fread(p[i], %(size)d, 1, stdin) != 1) return 2;
    }
    %(call)s;
    for (int i = 0; i < 3; i++) fwrite(p[i], %(size)d, 1, stdout);
    printf("%%d", status);
    fflush(stdout);
    _Exit(0);
}
"""


def target_for(arch: str) -> CTarget:
    return CTarget(find_device(arch))


def write(target: CTarget, functions: tuple[Function, ...], folder: Path) -> Path:
    unit = target.link([target.build(function, target.variants[0]) for function in functions])
    (folder / "case.h").write_text(HEADER)
    (folder / "case.c").write_text(unit.source(["A test."], "case.h"))
    return folder / "case.c"


def need(program: Program) -> Program:
    if program.find() is None:
        pytest.skip(f"needs {program.name}")
    return program


def check_on_host(target: CTarget, case: Case, folder: Path, flags: list[str]) -> None:
    write(target, case.functions, folder)
    (folder / "avr").mkdir(exist_ok=True)
    (folder / "avr" / "pgmspace.h").write_text(PGMSPACE_ON_THE_HOST)
    main = case.functions[0]
    call = f"{main.symbol}({', '.join(['p[0]', 'p[1]', 'p[2]', 'bytes'][: len(main.parameters)])})"
    call = f"status = {call}" if main.length_unit else f"status = {call} != p[0]" if main.returns_argument else call
    (folder / "driver.c").write_text(DRIVER % {"size": BUFFER_BYTES, "call": call})
    need(HOST_CC).run(*flags, f"-I{folder}", folder / "driver.c", "-o", folder / "driver")
    for length in lengths(case):
        buffers = [a for a in case.arguments(random.Random(0), length) if isinstance(a, Buffer)]
        command = [folder / "driver", str(length), *(str(buffer.misalignment) for buffer in buffers)]
        done = subprocess.run(command, input=b"".join(buffer.content for buffer in buffers), capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        wanted, run = interpret(case, 0, length, target.traits.limb_bits)
        status = run.result if isinstance(run.result, int) else 0
        assert done.stdout == b"".join(a.content for a in wanted if isinstance(a, Buffer)) + b"%d" % status


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_random_functions_under_sanitizers(arch: str, seed: int, tmp_path: Path) -> None:
    target = target_for(arch)
    check_on_host(target, random_case(target, seed), tmp_path, SANITIZED)


@pytest.mark.parametrize("seed", range(4, 7))
def test_portable_code_needs_no_byte_order(seed: int, tmp_path: Path) -> None:
    target = target_for("portable")
    check_on_host(target, random_case(target, seed), tmp_path, ["-U__BYTE_ORDER__"])


@pytest.mark.parametrize(
    ("arch", "compiler", "flags"),
    [
        ("portable", HOST_CC, []),
        ("portable", CLANG, []),
        ("portable", CLANG, ["--target=powerpc", "-ffreestanding"]),
        ("portable", AVR_GCC, ["-mmcu=atmega128"]),
        ("avr", AVR_GCC, ["-mmcu=atmega128"]),
        ("msp430", CLANG, ["--target=msp430", "-ffreestanding"]),
        ("msp430", HOST_CC, []),
        ("armv7m", ARM_GCC, ["-mcpu=cortex-m3", "-mthumb"]),
    ],
)
def test_compilers_are_silent(arch: str, compiler: Program, flags: list[str], tmp_path: Path) -> None:
    target = target_for(arch)
    for seed in range(10, 18):
        source = write(target, random_case(target, seed).functions, tmp_path)
        assert need(compiler).run(*flags, *STRICT, "-fsyntax-only", source) == b""


@pytest.mark.parametrize("seed", range(20, 24))
@pytest.mark.parametrize(("arch", "chip"), [("avr", "avr"), ("portable", "avr"), ("msp430", "msp430")])
def test_random_functions_where_int_has_16_bits(arch: str, chip: str, seed: int, tmp_path: Path) -> None:
    platform, target = platform_for(chip), target_for(arch)
    if platform.missing():
        pytest.skip(f"needs the {chip} toolchain")
    case = random_case(target, seed)
    length = lengths(case)[-1]
    arguments = case.arguments(random.Random(0), length)
    keys = arguments[1]
    assert isinstance(keys, Buffer)
    in_flash = chip == "avr" and keys.space is Space.FLASH
    source, roots = write(target, case.functions, tmp_path), ["random_main", *["keys"] * in_flash]
    if in_flash:
        table = f"const uint8_t keys[] PROGMEM = {{{str(list(keys.content))[1:-1]}}};"
        source.write_text(f"{source.read_text()}#include <avr/pgmspace.h>\n{table}\n")
    image = platform.link([source], roots, tmp_path, ["-O2"])
    machine = platform.machine(image)
    values = [a if isinstance(a, int) else machine.place(a.content, a.misalignment) for a in arguments]
    machine.call("random_main", values[0], image.address("keys") if in_flash else values[1], *values[2:])
    for wanted, address in zip(interpret(case, 0, length, target.traits.limb_bits)[0], values, strict=True):
        assert isinstance(wanted, int) or machine.read(address, BUFFER_BYTES) == wanted.content


@pytest.mark.parametrize("level", ["-O2", "-Os"])
def test_avr_gcc_makes_no_loop_of_a_rotation(level: str, tmp_path: Path) -> None:
    block, code = Cursor("block"), list[Step]()
    for kind in (Kind.ROTL, Kind.SHL, Kind.SHR):
        for count in (1, 2, 3, 4, 8):
            for amount in range(1, 8):
                before = tuple(range(len(code), len(code) + count))
                after = tuple(value + count for value in before)
                code += [Step(Kind.LOAD, (value,), offset=at, size=1, cursor=block) for at, value in enumerate(before)]
                code.append(Step(kind, after, before, amount))
                code += [
                    Step(Kind.STORE, (), (value,), offset=at, size=1, cursor=block) for at, value in enumerate(after)
                ]
    target = CTarget(find_device("avr"), clears_stack=False)
    source = write(target, (Function("moves", "moves", (block,), tuple(code)),), tmp_path)
    listing = need(AVR_GCC).run("-mmcu=atmega128", level, "-S", source, "-o", "-").decode()
    mnemonics = {line.split()[0] for line in listing.splitlines() if line.startswith("\t") and line.strip()}
    assert "rol" in mnemonics
    assert not {mnemonic for mnemonic in mnemonics if mnemonic.startswith("br") or "call" in mnemonic}


def test_a_byte_is_widened_before_it_is_shifted(tmp_path: Path) -> None:
    data, keys, other = map(Cursor, ("data", "keys", "other"))
    code = list[Step]()
    for at in range(8):
        code += [
            Step(Kind.LOAD, (2 * at,), offset=at, size=1, cursor=keys),
            Step(Kind.SHL, (2 * at + 1,), (2 * at,), 24 + at),
            Step(Kind.STORE, (), (2 * at + 1,), offset=4 * at, size=4, cursor=data),
        ]
    case = Case((Function("main", "random_main", (data, keys, other), tuple(code)),), 1)
    check_on_host(target_for("portable"), case, tmp_path, SANITIZED)


def test_a_pointer_that_walks_down_stays_inside_its_buffer(tmp_path: Path) -> None:
    """The cursor ends four bytes before the buffer, where a C pointer may not go."""
    keys = Cursor("keys")
    trip = (
        Step(Kind.LOAD, (2,), size=4, cursor=keys),
        Step(Kind.XOR, (3,), (1, 2)),
        Step(Kind.ADVANCE, offset=-4, cursor=keys),
    )
    body = (
        Step(Kind.ADVANCE, offset=8, cursor=keys),
        Loop((LoopPhi(1, Imm(0), 3, 4),), trip, trips=3),
        Step(Kind.STORE, (), (4,), offset=4, size=4, cursor=keys),
    )
    text = write(target_for("portable"), (Function("down", "down", (keys,), body),), tmp_path).read_text()
    assert [line.strip() for line in text.splitlines() if line.strip().startswith("keys ")] == [
        "keys += 12;",
        "keys -= 4;",
    ]
