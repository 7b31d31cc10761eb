"""A load has a secret address only where the part is known to have no data cache, or the user says so."""

import random
from pathlib import Path

import pytest

QUICK = "--emit encrypt --effort 0.01"
PART = 'format = 1\narch = "{}"\nmcu = "{}"\nflash_bytes = 8192\nram_bytes = 1024\n{}\n'


@pytest.fixture(autouse=True)
def box(workspace):
    """Its table is far cheaper than any circuit."""
    table = random.Random(0).sample(range(64), 64)
    body = "return [S((x[0] ^ key[0])[0..6]) as u8, x[1] ^ key[1]]"
    Path("box.lwc").write_text(
        f"cipher box\nsbox S: u6 -> u6 = {table}\nencrypt(x: u8[2] big, key: u8[2] big) {{\n{body}\n}}\n"
    )


@pytest.mark.parametrize(
    ("target", "allowed"),
    [
        *((f"--arch {arch}", False) for arch in ("msp430", "armv7m", "armv6m", "rv32", "portable")),
        *((f"--device {core}", False) for core in ("cortex-m3", "cortex-m4", "rv32imc", "portable")),
        *((f"--device {cached}", False) for cached in ("sam3x8e", "stm32f746", "k210")),
        ("--arch msp430 --lang c", False),
        ("--arch avr --no-tables", False),
        ("--arch avr", True),
        ("--device msp430f1611", True),
        ("--device stm32f103", True),
        ("--arch armv7m --tables", True),
        ("--arch portable --tables", True),
    ],
)
def test_who_gets_them_and_the_terminal_says_so(lwcc, answer, target, allowed):
    line = f"compile box.lwc {target} {QUICK}"
    assert answer(line)["secret_tables"] == allowed
    assert ("tables at secret addresses" in lwcc(line).out) == allowed


@pytest.mark.parametrize(
    ("arch", "mcu", "said", "allowed"),
    [
        ("armv7m", "cortex-m3", "", False),
        ("armv7m", "cortex-m3", "has_data_cache = false", True),
        ("armv7m", "cortex-m3", "has_data_cache = true", False),
        ("avr", "atmega88", "", True),
    ],
)
def test_a_silent_device_file_means_unknown(answer, arch, mcu, said, allowed):
    Path("part.toml").write_text(PART.format(arch, mcu, said))
    assert answer(f"compile box.lwc --device part.toml {QUICK}")["secret_tables"] == allowed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--device sam3x8e --tables", "--tables is unsafe on the sam3x8e"),
        ("--arch avr --tables --no-tables", "--tables contradicts --no-tables"),
    ],
)
def test_refusals(lwcc, options, message):
    ran = lwcc(f"compile box.lwc {options}")
    assert ran.status == 2 and message in ran.err


@pytest.mark.parametrize(("target", "advice"), [("--arch armv7m", "allow them"), ("--device sam3x8e", "not possible")])
def test_a_limit_that_only_tables_meet_says_so(lwcc, target, advice):
    ran = lwcc(f"compile box.lwc {target} --max-code 200 {QUICK}")
    assert ran.status == 1 and "With tables at secret addresses it would fit" in ran.err and advice in ran.err


def test_a_limit_that_nothing_meets_does_not(lwcc):
    ran = lwcc(f"compile toy.lwc --arch armv7m --max-code 20 {QUICK}")
    assert ran.status == 1 and "tables" not in ran.err


def test_build_says_which_sources_have_them(lwcc, answer):
    builds = [
        f'[[build]]\nspec = "box.lwc"\narch = "msp430"\nemit = ["encrypt"]\neffort = 0.01\noutput = "{name}"\n{more}\n'
        for name, more in (("safe", ""), ("fast", "tables = true\nno_wipe = true"))
    ]
    Path("lwcc.toml").write_text("\n".join(["format = 1", *builds]))
    assert [Path(source).parts[-2:] for source in answer("build")["secret_tables"]] == [("fast", "box.S")]
    assert "box.S uses tables at secret addresses" in lwcc("build").out
