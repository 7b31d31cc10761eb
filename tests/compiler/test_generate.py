"""The cache of compiled code."""

import subprocess
import sys
from pathlib import Path

import pytest
from random_specs import loaded

import lwcc
from lwcc.compiler import generate, passes, pipeline

CIPHER = """
sbox S: u4 -> u4 = [12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2]
encrypt(x: u16 little, k: u16 little) {
    for r in 0..6 { x = (S((x ^ k ^ (r * r)) as u4[4]) as u16) <<< 7 }
    return x
}"""
MODE = (Path(__file__).parents[1] / "cli" / "sponge.lwc").read_text().replace("cipher sponge", "")

pytestmark = pytest.mark.usefixtures("quick_circuits")


def compiled(text, prefix, **options):
    return lwcc.compile(lwcc.Cipher(loaded(text)), lwcc.Options(effort=0.1, prefix=prefix, **options))


def uncached(text, prefix, **options):
    with passes.observed(passes.Observer()):
        return compiled(text, prefix, **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CIPHER, {"arch": "avr", "opt": "size", "tables": True, "wipe": True}),
        (CIPHER, {"arch": "armv7m", "emit": ["ctr"], "length": 8}),
        (CIPHER, {"arch": "portable", "emit": ["key_schedule", "decrypt"]}),
        (MODE, {"arch": "msp430"}),
    ],
    ids=["avr", "armv7m", "c", "mode"],
)
def test_a_rename_repeats_no_search_and_gives_what_a_search_would(text, options, monkeypatch):
    expected, first = uncached(text, "e", **options), compiled(text, "a_much_longer_name", **options)
    monkeypatch.setattr(pipeline, "compile_job", None)
    renamed = compiled(text, "e", **options)
    assert renamed == expected
    assert {each.symbol[-8:] for each in renamed.functions.values()}.isdisjoint(
        each.symbol[-8:] for each in first.functions.values()
    )


def test_a_spec_may_use_the_stand_in_for_a_name_of_its_own():
    text, options = CIPHER.replace("S", generate._STAND_IN), {"arch": "msp430", "emit": ["encrypt"], "tables": True}
    made = compiled(text, "p", **options)
    assert made == uncached(text, "p", **options)
    assert generate._STAND_IN in made.files["p.S"]


def test_a_hit_imports_no_pass():
    script = """
import sys, lwcc
lwcc.compile(lwcc.load("speck64_96"), lwcc.Options(arch="msp430", emit=["encrypt"], effort=0.01))
print(*sys.modules)"""
    miss, hit = (subprocess.check_output([sys.executable, "-c", script], text=True).split() for _ in range(2))
    for part in ("pipeline", "search", "checks", "encode", "codegen.driver", "codegen.regalloc"):
        assert f"lwcc.compiler.{part}" in miss
        assert f"lwcc.compiler.{part}" not in hit
