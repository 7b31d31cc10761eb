"""--max-code and --max-ram hold in a program that is linked by the toolchain's own script."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from linked import Linked
from platforms import installed

import lwcc
from lwcc.cli.inputs import read_options
from lwcc.cli.parser import parse
from lwcc.output.options import device_of

AES = lwcc.load("aes128", settings={"rounds": 3})
QUICK = lwcc.Options(emit=("encrypt",), effort=0.01, tables=True)
ON_AVR = replace(QUICK, device="atmega328p")
ARM = ["arm-none-eabi-gcc", "-mthumb", "-nostdlib", "-Wl,-e,main"]
LINKERS = {
    "atmega328p": ["avr-gcc", "-mmcu=atmega328p"],
    "atmega2560": ["avr-gcc", "-mmcu=atmega2560"],
    "atmega32": ["avr-gcc", "-mmcu=atmega32"],
    "cortex-m3": [*ARM, "-mcpu=cortex-m3"],
    "cortex-m0plus": [*ARM, "-mcpu=cortex-m0plus"],
    "rv32imc": ["riscv64-unknown-elf-gcc", "-march=rv32imc", "-mabi=ilp32", "-nostdlib", "-Wl,-e,main"],
}


def growths(folder, options, files):
    """What the files add to flash and to RAM, after other code and data of several sizes."""
    installed(device := device_of(options))
    linker, is_avr = LINKERS[device.mcu], device.arch == "avr"
    for name, text in files.items():
        (folder / name).write_text(text)
    sources = [name for name in files if not name.endswith(".h")]
    subprocess.run([*linker, "-c", *sources], cwd=folder, check=True)

    def sizes(*objects):
        subprocess.run([*linker, "main.S", *objects, "-o", "a.elf"], cwd=folder, check=True)
        with (folder / "a.elf").open("rb") as file:
            found = {each.name: (each["sh_addr"], each["sh_size"]) for each in ELFFile(file).iter_sections()}
        flash = sum(found[name][1] for name in (".text", ".rodata", ".data") if name in found)
        return flash, sum(found[".data"]) if is_avr else 0

    for size in (1, 2, 153, 257) if is_avr else (1, 2, 3, 4):
        constants = ".progmem.gcc_sw_table" if is_avr else ".rodata"
        program = f'.text\n.global main\nmain: .skip {2 * size}\n.section {constants},"a"\n.skip {size}\n'
        (folder / "main.S").write_text(program + f".data\n.skip {size % 8}\n" * is_avr)
        alone, together = sizes(), sizes(*(name[:-1] + "o" for name in sources))
        yield together[0] - alone[0], together[1] - alone[1]


@pytest.mark.parametrize("device", [name for name in LINKERS if name != "atmega32"])
def test_a_link_adds_no_more_than_the_padding(device, tmp_path):
    options = replace(QUICK, device=device, opt="speed")
    made = lwcc.compile(AES, options)
    most = max(flash for flash, _ in growths(tmp_path, options, made.files))
    assert made.code_bytes < most <= made.code_bytes + made.padding_bytes
    assert made.padding_bytes <= 2 * (most - made.code_bytes) + 4


@pytest.mark.parametrize("mcu", ["atmega328p", "atmega32"])  # whose RAM starts at 0x100 and at 0x60
def test_tables_in_ram_are_padded_in_both_memories(mcu, tmp_path):
    device = replace(device_of(ON_AVR), mcu=mcu)
    options = replace(QUICK, device=device, opt="speed", ram_tables=True, keys_in="flash")
    made = lwcc.compile(AES, options)
    flash, ram = map(max, zip(*growths(tmp_path, options, made.files), strict=True))
    assert made.code_bytes < flash <= made.code_bytes + made.padding_bytes
    assert 0 < made.static_ram <= ram <= made.static_ram + made.ram_padding_bytes
    assert made.ram_bytes + made.ram_padding_bytes <= device_of(options).ram_bytes


def test_the_least_limit_holds_in_a_link(tmp_path):
    with pytest.raises(lwcc.LimitError) as refusal:
        lwcc.compile(AES, replace(ON_AVR, opt="size", max_code=100))
    options = replace(ON_AVR, opt="size", max_code=refusal.value.least)
    assert max(flash for flash, _ in growths(tmp_path, options, lwcc.compile(AES, options).files)) <= options.max_code


@pytest.mark.parametrize("spec", ["toy.lwc", "sponge.lwc"])
def test_a_limit_that_only_the_padding_breaks_gives_other_code(spec):
    cipher = lwcc.load(Path(__file__).parents[1] / "cli" / spec)
    options = replace(
        QUICK, arch="armv7m", opt="speed", emit=("encrypt" if cipher.kind == "block" else "aead_encrypt",)
    )
    free = lwcc.compile(cipher, options)
    limited = lwcc.compile(cipher, replace(options, max_code=free.code_bytes))
    assert free.padding_bytes
    assert limited.code_bytes + limited.padding_bytes <= free.code_bytes


def test_for_size_a_table_is_unaligned_except_in_a_benchmark():
    spelt_out = replace(ON_AVR, opt="size", emit=("ctr",), length=16, counter_bits=8, keys_in="flash", aligned=True)
    linked = Linked(AES, spelt_out, installed(device_of(spelt_out)))
    linked.check_all()
    shipped, benchmark = linked.compiled, lwcc.compile(AES, replace(spelt_out, scenario="ctr"))
    assert benchmark.code_bytes < shipped.code_bytes
    assert shipped.code_bytes + shipped.padding_bytes < benchmark.code_bytes + benchmark.padding_bytes
    assert lwcc.verify(AES, spelt_out).proved
    for made in (shipped, benchmark):
        heading = re.findall(r"^ \*   (--.*)", made.files[f"{made.prefix}.S"], re.MULTILINE)
        again = read_options(parse(["compile", "aes128", *" ".join(heading).split()]))
        assert lwcc.compile(AES, again).files == made.files
