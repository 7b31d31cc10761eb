"""The commands, on a tweakable cipher."""

import re
from pathlib import Path

import pytest
from linked import Linked
from packaged import on_host, selftest
from platforms import installed
from random_specs import BACK_ENDS

import lwcc as api

SPEC = """
cipher toy
param rounds = 4
sbox S: u4 -> u4 = [7, 12, 1, 10, 15, 2, 9, 4, 6, 11, 0, 13, 3, 14, 5, 8]
encrypt(x: u16[4] little, key: u16[4] little, tweak: u16[2] little) {
    for r in 0..rounds {
        x = transpose(S(transpose(x ^ key ^ concat(tweak, tweak))))
        x = [x[1], x[2] <<< 5, x[3] ^ x[0], x[0]]
        key = [key[1], key[2], key[3], (key[0] <<< 3) + key[1] + r]
        tweak = [tweak[1], tweak[0] <<< 1]
    }
    return x ^ key
}"""
TOY, KEY = "tweakable.lwc --effort 0.1", "0001020304050607"
FUNCTIONS = ["key_schedule", "tweak_schedule", "encrypt", "decrypt"]


@pytest.fixture(autouse=True)
def spec(workspace):
    Path("tweakable.lwc").write_text(SPEC)


def test_a_tweak_has_its_own_function_and_cost(answer):
    made = answer(f"compile {TOY} --arch avr")
    assert list(made["functions"]) == FUNCTIONS and made["tweak_bytes"] == 4
    assert made["functions"]["tweak_schedule"]["cycles"] > 0
    assert "#define toy_TWEAK_BYTES 4" in Path("build/toy.h").read_text()


@pytest.mark.parametrize(("arch", "lang"), BACK_ENDS)
def test_a_new_tweak_replaces_the_last_on_a_simulator(arch, lang):
    options = api.Options(arch=arch, lang=lang, effort=0.1, emit=[*FUNCTIONS, "ctr"])
    linked = Linked(api.load("tweakable.lwc"), options, installed("rv32" if arch == "portable" else arch))
    linked.check_all()
    assert "tweak_schedule" in linked.compiled.functions


def test_verify_proves_the_tweak_and_refutes_a_wrong_one(lwcc, answer):
    options = f"{TOY} --arch msp430"
    assert "tweak_schedule" in answer(f"verify {options}")["claims"]
    answer(f"compile {options}")
    before, section, rest = Path("build/toy.S").read_text().partition(".text.toy_tweak_schedule")
    Path("build/toy.S").write_text(before + section + re.sub(r"\bxor\b", "bis", rest, count=1))
    ran = lwcc(f"verify {options} --file build/toy.S --json")
    assert ran.status == 1 and "tweak" in ran.document["failure"]["counterexample"]["inputs"][0]


@pytest.mark.parametrize("scenario", ["block", "cbc", "ctr"])
def test_bench_measures_it(answer, scenario):
    installed("avr")
    (measured,) = answer(f"bench {TOY} --arch avr --scenario {scenario}")["results"]
    assert ("tweak_schedule" in measured["functions"]) == (scenario != "ctr")


def test_explore_prices_it(answer):
    points = answer("explore tweakable.lwc --sweep rounds=4,8 --arch avr --jobs 1")["points"]
    assert [point["settings"]["rounds"] for point in points] == [4, 8] and all(point["costs"] for point in points)


@pytest.mark.parametrize("emit", ["", "--emit key_schedule,ctr"])
def test_a_package_passes_its_self_test(answer, emit):
    answer(f"compile {TOY} --package cmake --arch avr {emit}")
    assert "self-test passed" in on_host("build/toy/examples/selftest/main.c").stdout
    assert selftest("atmega128") == 0


def test_a_table_of_keys_is_for_one_tweak(answer):
    def table(tweak):
        return Path(*answer(f"keys {TOY} --arch avr --key {KEY} --tweak {tweak} -o {tweak}")["files"]).read_text()

    assert re.findall(r"0x\w\w,", table("00000000")) != re.findall(r"0x\w\w,", table("00000001"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"keys {TOY} --arch avr --key {KEY}", "a tweak of 4 bytes"),
        (f"keys toy.lwc --arch avr --key {KEY} --tweak 00", "takes no tweak"),
        ("compile toy.lwc --arch avr --emit tweak_schedule", "takes no tweak"),
    ],
)
def test_refusal(lwcc, line, message):
    ran = lwcc(line)
    assert ran.status == 2 and message in ran.err
