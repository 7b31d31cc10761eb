"""Bad input gets a clear message and status, with and without --json, and earlier output stays whole."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from lwcc import InputError
from lwcc.cli.commands import run as run_command
from lwcc.output.files.guard import write_all

COMPILE = "compile toy.lwc --arch avr --prefix toy"
SECRET = "c0ffee15deadbea7"
EARLIER = {"toy.S": "earlier code", "toy.h": "earlier header"}


def contents():
    return {path.name: path.read_text() for path in Path("build").iterdir() if path.is_file()}


@pytest.fixture(autouse=True)
def earlier_output(workspace):
    write_all(Path("build"), EARLIER)


@pytest.fixture
def refused(lwcc):
    def run(line, kind, complaint):
        plain, scripted = lwcc(line), lwcc(line, "--json")
        assert plain.status == scripted.status == (2 if kind == "input" else 1)
        assert complaint in plain.err and not plain.out
        assert scripted.document["error"] == kind and complaint in scripted.document["message"]
        assert SECRET[:8] not in plain.err + scripted.out + scripted.err
        assert contents() == EARLIER
        return scripted.document

    return run


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("", "name a command"),
        ("assemble", "invalid choice"),
        ("compile", "SPEC"),
        ("compile toy.lwc", "--arch"),
        ("compile absent.lwc --arch avr", "absent.lwc"),
        ("compile rectangle129 --arch avr", "rectangle128"),
        (f"{COMPILE} --opt fast", "choose from speed, size, ram, balanced"),
        (f"{COMPILE} --optimise speed", "no option --optimise"),
        (f"{COMPILE} --max-code lots", "not a whole number"),
        (f"{COMPILE} --set rounds", "NAME=VALUE"),
        (f"{COMPILE} --set rounds=3 --set rounds=5", "two values"),
        (f"{COMPILE} --set S=0023456789abcdef", "no permutation"),
        (f"{COMPILE} --emit encrypt -o toy.lwc", "cannot write toy.lwc"),
        (f"{COMPILE} --emit encrypt -o toy.lwc/inside", "cannot write"),
        (f"{COMPILE} --key={SECRET}", "no option --key"),
        ("check toy.lwc --set S=0023456789abcdef", "no permutation"),
        (f"run toy.lwc --key {SECRET}00 --block {'00' * 8}", "key of 8 bytes"),
        (f"run toy.lwc --key {SECRET}g --block {'00' * 8}", "not a hex digit"),
        (f"run toy.lwc --key {SECRET[8:]} {SECRET[:8]} --block 00", "too many arguments"),
        (f"run toy.lwc --key {SECRET} --block 00", "block of 8 bytes"),
        (f"keys toy.lwc --arch avr --key-file {SECRET}", "cannot read"),
        (f"keys toy.lwc --arch avr --key {SECRET} --emit encrypt --decrypt", "contradicts"),
        ("keys toy.lwc --arch avr", "--key"),
        ("sbox 012 --arch avr", "power of two"),
        ("sbox [0,1,2,x] --arch avr", "not an integer"),
        ("sbox 0132 --arch msp430 --slices 2", "--slices 2"),
        ("bench toy.lwc --arch portable", "choose from avr, msp430, armv7m"),
        ("bench toy.lwc --scenario ecb", "choose from block, cbc, ctr"),
        ("bench toy.lwc --arch avr --simulator avrora --avrora-jar absent.jar", "absent.jar"),
    ],
)
def test_bad_input(refused, line, complaint):
    refused(line, "input", complaint)


@pytest.mark.parametrize(
    ("old", "new", "kind", "line"),
    [
        ("x[3] + x[0]", "x[3] + ", "input", 12),
        ("x[3] + x[0]", "x[3] + x[0][0..8]", "input", 12),
        ("turn = 5", "turn = 6", "check", 18),
    ],
)
def test_a_bad_spec_names_its_line(refused, old, new, kind, line):
    Path("toy.lwc").write_text(Path("toy.lwc").read_text().replace(old, new))
    assert refused(COMPILE, kind, f"toy.lwc:{line}:")["diagnostics"][0]["line"] == line


def test_encryption_alone_needs_no_permutation(answer):
    assert list(answer(f"{COMPILE} --set S=0023456789abcdef --emit encrypt")["functions"]) == ["encrypt"]


@pytest.mark.parametrize(("option", "figure"), [("--max-code", "code_bytes"), ("--max-ram", "ram_bytes")])
def test_a_limit_says_the_least_that_fits(refused, answer, option, figure):
    least = refused(f"{COMPILE} --emit encrypt {option} 1", "limit", option)["least"]
    assert refused(f"{COMPILE} --emit encrypt {option} {least - 1}", "limit", str(least))["least"] == least
    assert answer(f"{COMPILE} --emit encrypt {option} {least}")[figure] == least


def test_a_missing_tool_names_its_package(refused, monkeypatch):
    monkeypatch.setenv("PATH", "")
    refused("bench toy.lwc --arch avr", "input", "gcc-avr")


def fail_with(monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(run_command, "run", fail)


def test_an_internal_fault_is_short_and_keeps_the_key(refused, lwcc, monkeypatch):
    line = f"run toy.lwc --key {SECRET} --block 00"
    fail_with(monkeypatch, KeyError(SECRET))
    with pytest.raises(KeyError):
        lwcc(line)
    monkeypatch.delenv("LWCC_DEBUG")
    refused(line, "check", "internal fault (KeyError)")


def test_ctrl_c_is_quiet(lwcc, monkeypatch):
    fail_with(monkeypatch, KeyboardInterrupt())
    assert lwcc("run toy.lwc --key 00 --block 00") == (130, "", "interrupted\n")


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "lwcc", "list"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_folder_in_a_file_s_place_changes_nothing():
    Path("build/blocked").mkdir()
    with pytest.raises(InputError, match="cannot write"):
        write_all(Path("build"), {"toy.S": "new", "blocked": "new"})
    assert contents() == EARLIER


def test_a_failure_half_way_is_rolled_back(monkeypatch):
    def replace(source, destination, real=os.replace):
        if destination.name == "toy.h":
            raise PermissionError(13, "Permission denied")
        real(source, destination)

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(InputError, match="Permission denied"):
        write_all(Path("build"), {"fresh.c": "new", "toy.S": "new", "toy.h": "new"})
    assert contents() == EARLIER


def test_ctrl_c_waits_for_the_whole_set(monkeypatch):
    def replace(source, destination, real=os.replace):
        signal.raise_signal(signal.SIGINT)
        real(source, destination)

    monkeypatch.setattr(os, "replace", replace)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            write_all(Path("build"), dict.fromkeys(EARLIER, "new"))
    finally:
        signal.signal(signal.SIGINT, before)
    assert contents() == dict.fromkeys(EARLIER, "new")
