"""The templates' flash commands, against the tools and the rules of the boards."""

import os
import pty
import re
import shutil
import termios
from pathlib import Path

import pytest
from emulated_boards import need
from platforms import installed

pytest.importorskip("serial")
pytest.importorskip("filelock")

from lwcc.harness.boards import flashing
from lwcc.harness.boards.files import read_board
from lwcc.harness.boards.firmware import build_firmware
from lwcc.harness.boards.line import BoardFault
from lwcc.harness.platforms.program import WORDS, Program
from lwcc.harness.tools import HOST_CC

PROGRAM = Program({"idle.c": "void idle(void) {}"}, {"idle": WORDS}, (), ())


def board_of(template, port="unused", more=""):
    Path("board.toml").write_text(f'format = 1\ntemplate = "{template}"\nport = "{port}"\n{more}')
    return read_board(Path("board.toml"))


def stand_in(monkeypatch, name, script):
    """A program of this name, ahead of any other."""
    Path("bin").mkdir()
    Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
    Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}")


def test_mspdebug_loads_the_firmware_from_any_folder(monkeypatch, tmp_path):
    installed("msp430")
    need("mspdebug")
    saving = f"save_raw 0xc000 0x4000 {tmp_path}/flash.bin"
    stand_in(monkeypatch, "mspdebug", f'shift; exec {shutil.which("mspdebug")} -n sim "$@" "{saving}"')
    board = board_of("msp430")
    firmware = build_firmware(board, PROGRAM, tmp_path / """it's a "folder" [$1]""")
    flashing.flash(board, firmware)
    assert (tmp_path / "flash.bin").read_bytes() == firmware.files["bin"].read_bytes()


@pytest.mark.parametrize(
    ("more", "is_erased"),
    [("", True), ('flash = ["bossac"]', False), ('flash = ["bossac"]\ntouch_1200_baud = true', True)],
)
def test_a_due_is_erased_and_has_restarted_before_bossac_starts(monkeypatch, tmp_path, more, is_erased):
    installed("armv7m")
    log, waits = tmp_path / "arguments", []
    stand_in(monkeypatch, "bossac", f'echo "$@" > {log}')
    outer, inner = pty.openpty()
    with open(outer, "rb"), open(inner, "rb"):
        board = board_of("due", os.ttyname(inner), more)
        firmware = build_firmware(board, PROGRAM, tmp_path / "built")
        monkeypatch.setattr(flashing, "sleep", lambda s: waits.append((s, termios.tcgetattr(inner)[5], log.exists())))
        flashing.flash(board, firmware)
        assert termios.tcgetattr(inner)[5] != termios.B1200
    bridge_seconds = 120 * 256 * 256 / 16e6  # overflows of its timer, from the order to the end of the reset
    assert [(wait > bridge_seconds, *rest) for wait, *rest in waits] == [(True, termios.B1200, False)] * is_erased
    assert "--arduino-erase" not in log.read_text()


def test_a_due_that_is_not_plugged_in(monkeypatch, tmp_path):
    installed("armv7m")
    board = board_of("due", "./unplugged")
    with pytest.raises(BoardFault, match="cannot open"):
        flashing.flash(board, build_firmware(board, PROGRAM, tmp_path / "built"))


@pytest.mark.parametrize(
    ("template", "register", "rate"),
    [("due", "UART_BRGR", lambda value: 84e6 / 16 / value), ("uno", "UBRR0", lambda value: 16e6 / 8 / (value + 1))],
)
def test_the_baud_rate_is_near_that_of_the_usb_bridge(template, register, rate):
    board, bridge = board_of(template), 16e6 / 8 / 17  # what an ATmega16U2 makes of 115200
    divisor = re.search(rf"{register} = (.*);", board.source)[1]
    settings = f"-DBOARD_CLOCK_HZ={board.clock_mhz * 10**6}", f"-DBOARD_BAUD={board.baud}"
    assembly = HOST_CC.run(*settings, "-S", "-o-", "-xc", "-", feed=f"int divisor = {divisor};".encode())
    value = int(re.search(rb"divisor:\s*\.\w+\s+(\d+)", assembly)[1])
    assert rate(value) == pytest.approx(bridge, rel=0.01)
