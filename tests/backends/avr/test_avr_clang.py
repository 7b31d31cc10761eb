"""Clang's assembler makes the program that GNU as does, whether or not the linker shortens calls."""

import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from platforms import installed
from random_specs import loaded

import lwcc
from lwcc.backends.registry import find_device
from lwcc.harness.tools import CLANG

CLI = Path(__file__).parents[2] / "cli"
AES = lwcc.load("aes128", settings={"rounds": 2})
# Its loop is longer than rjmp reaches.
LONG = lwcc.Cipher(loaded("encrypt(x: u8[190] little, k: u8 little) { return x + k }"))


def program(folder, mcu, assembler, *flags):
    # Clang aligns its empty .text to four bytes.
    (folder / "main.s").write_text(".global main\nmain: ret\n.balign 4\n")
    (source,) = folder.glob("*.S")
    subprocess.run([*assembler, f"-mmcu={mcu}", "-Werror", "-c", source, "-o", "a.o"], cwd=folder, check=True)
    subprocess.run(["avr-gcc", f"-mmcu={mcu}", *flags, "main.s", "a.o", "-o", "a.elf"], cwd=folder, check=True)
    subprocess.run(["avr-objcopy", "-O", "binary", "a.elf", "a.bin"], cwd=folder, check=True)
    return (folder / "a.bin").read_bytes()


@pytest.fixture(autouse=True)
def tools():
    installed("avr")
    if not CLANG.find():
        pytest.skip("clang is missing")


@pytest.mark.parametrize(
    ("cipher", "device", "options"),
    [
        (AES, "atmega2560", {"opt": "speed", "emit": ["key_schedule", "encrypt"], "wipe": True}),
        (AES, "atmega128", {"opt": "size", "emit": ["encrypt"], "keys_in": "flash"}),
        (lwcc.load(CLI / "sponge.lwc"), "atmega328p", {"emit": ["aead_decrypt"]}),
        (LONG, "attiny85", {"opt": "speed", "emit": ["cbc_encrypt"], "no_wipe": True}),
        (LONG, "atmega328p", {"opt": "speed", "emit": ["encrypt", "cbc_encrypt"], "wipe": True}),
    ],
)
def test_both_assemblers_make_the_same_program(cipher, device, options, tmp_path):
    lwcc.compile(cipher, lwcc.Options(device=device, effort=0.01, **options)).write(tmp_path)
    for flags in ([], ["-mrelax"]):
        ours = program(tmp_path, device, [CLANG.find(), "--target=avr"], *flags)
        assert ours == program(tmp_path, device, ["avr-gcc"], *flags)


def test_a_frame_is_refused_where_the_stack_pointer_has_eight_bits(tmp_path):
    options = lwcc.Options(device="attiny85", emit=["encrypt"], effort=0.01, wipe=True)
    toy = lwcc.load(CLI / "toy.lwc")
    with pytest.raises(lwcc.InputError, match="8 bits"):
        lwcc.compile(toy, replace(options, device=replace(find_device(None, "attiny85"), mcu="attiny25")))
    lwcc.compile(toy, options).write(tmp_path)
    command = [CLANG.find(), "--target=avr", "-mmcu=attiny25", "-c", "toy.S"]
    assert "16 bits" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stderr
