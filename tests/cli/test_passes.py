"""`lwcc compile --dump` and `--time-passes`."""

from pathlib import Path

import pytest

COMMAND = "compile toy.lwc --arch msp430 --emit encrypt --effort 0.01"


@pytest.fixture(autouse=True)
def with_the_cache(workspace, monkeypatch):
    monkeypatch.delenv("LWCC_DEBUG")


def test_a_dump_is_printed_however_often_it_is_asked_for(lwcc, answer):
    usual, source = lwcc(COMMAND).out, Path("build/toy.S").read_text()
    for _ in range(2):
        dump = answer(f"{COMMAND} --dump allocate")["dump"]
        assert dump.startswith("--- allocate: encrypt\n") and "r12" in dump
        assert lwcc(f"{COMMAND} --dump allocate").out == f"{dump}\n\n{usual}"
    assert Path("build/toy.S").read_text() == source


def test_a_pass_that_had_no_part_is_noted(lwcc):
    ran = lwcc(f"{COMMAND} --dump rewind")
    assert ran.status == 0 and "`rewind` had no part" in ran.err


@pytest.mark.parametrize("name", ["nothing", "check"])
def test_an_unknown_pass_lists_those_of_the_target(lwcc, name):
    assembly, c = (lwcc(f"{COMMAND} --lang {language} --dump {name}") for language in ("asm", "c"))
    assert assembly.status == c.status == 2
    assert "fold-known-bits, " in c.err and "allocate" in assembly.err and "allocate" not in c.err


def test_the_time_of_each_pass_is_given(lwcc, answer):
    for _ in range(2):
        times = answer(f"{COMMAND} --time-passes")["passes"]
        assert {"encode", "allocate", "check"} < {each["name"] for each in times if each["runs"] and each["seconds"]}
    seconds = [each["seconds"] for each in times[:-1]]
    assert seconds == sorted(seconds, reverse=True) and times[-1]["name"] == "other"
    assert "ms of CPU" in lwcc(f"{COMMAND} --time-passes").out


@pytest.mark.parametrize("option", ["--dump encode", "--time-passes"])
def test_a_package_is_not_one_build(lwcc, option):
    ran = lwcc(f"{COMMAND} --package cmake {option}")
    assert ran.status == 2 and "is about one build" in ran.err
