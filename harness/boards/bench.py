"""One benchmark on a board: compile, build the firmware, flash it, then check and measure over the serial line."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from lwcc.compiler.errors import Diagnostic, InputError
from lwcc.compiler.job import Progress
from lwcc.harness import tools
from lwcc.harness.bench import Candidate, bench_topic
from lwcc.harness.boards.files import Board
from lwcc.harness.boards.firmware import build_firmware
from lwcc.harness.platforms.program import Benchmark, Chip
from lwcc.harness.platforms.registry import msp430_with_clang, platform_for
from lwcc.harness.results.records import Figures, Topic

_MONITOR_RAM = 144  # its static data and stack, near enough to steer the compiler on a small device


@dataclass(frozen=True)
class BoardTask:
    candidate: Candidate
    cflags: Sequence[str]
    board: Board

    @property
    def topic(self) -> Topic:
        topic, board = bench_topic(self.candidate, self.cflags), self.board
        # What the device's file says at one clock does not hold at another.
        unknown = {} if board.clock_mhz == board.device.clock_mhz else {"power_mw": None, "wait_states": None}
        return replace(topic, board=board.name, hardware={**topic.hardware, **unknown, "clock_mhz": board.clock_mhz})

    def tools(self) -> dict[str, str]:
        return tools.versions(_needs(self.board))

    def run(self, progress: Progress) -> Figures:
        return _measure(self.candidate.benchmark(self.cflags, _MONITOR_RAM, progress), self.board, progress)


def check_tools(board: Board) -> None:
    """Raises InputError, naming every tool that is missing."""
    if missing := [tool for tool in _needs(board) if tool.find() is None]:
        raise InputError(*(Diagnostic(f"measuring on {board.name} needs {t.name}", hint=t.remedy) for t in missing))
    from lwcc.harness.boards.flashing import flasher

    flasher(board)


def _needs(board: Board) -> list[tools.Tool]:
    return [*board.core.needs, tools.PYSERIAL, tools.FILELOCK, *([tools.SIGROK] if board.analyser else [])]


def _measure(benchmark: Benchmark, board: Board, progress: Progress) -> Figures:
    from lwcc.harness.boards.flashing import flash, reserved  # these need optional packages
    from lwcc.harness.boards.line import open_line
    from lwcc.harness.boards.machine import BoardMachine

    platform = msp430_with_clang(board.device) if board.core.compiler == tools.CLANG else platform_for(board.device)
    progress(f"building with {platform.compiler.name}")
    image = platform.build_alone(benchmark.program)  # for its size
    times: dict[str, float] = {}  # from the analyser, by symbol
    with tempfile.TemporaryDirectory(prefix="lwcc-") as folder:
        firmware = build_firmware(board, benchmark.program, Path(folder))
        progress(f"waiting for {board.name}")
        with reserved(board):
            progress(f"flashing {board.name}")
            flash(board, firmware)
            progress(f"measuring on {board.name}")
            with open_line(board) as line:

                def chip(is_timed: bool) -> Chip:
                    return BoardMachine(board, firmware, line, times if is_timed else None)

                benchmark.run(chip, holds_to_claims=False)  # real cycles may differ from a model's
    measurement = benchmark.measurement(image, platform.compiler.name, "board")
    seconds = sum(times.values()) if board.analyser else None
    return asdict(measurement) | {"board": board.name, "seconds": seconds}
