"""How long `lwcc compile` takes, and how much memory, with an empty cache and with a warm one.

python benchmarks/compile_time.py [SPEC..|all] [--arch avr,msp430] [--opt speed,balanced] [--against PROGRAM]

Without specs it takes a dozen varied cells. `--against` names another version's `lwcc`, which then compiles each cell
straight after this one. All get `--no-tables`, since versions differ in that default.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import lwcc

CELLS = (
    ("rectangle128", "avr", "speed"),
    ("present80", "armv7m", "speed"),
    ("speck64_128", "msp430", "size"),
    ("aes128", "armv6m", "balanced"),
    ("lea128", "rv32", "speed"),
    ("lblock", "msp430", "balanced"),
    ("piccolo80", "avr", "ram"),
    ("prince", "armv7m", "size"),
    ("simon64_128", "avr", "balanced"),
    ("katan64", "armv7m", "size"),
    ("mcrypton96", "avr", "size"),
    ("ascon_aead128", "avr", "speed"),
)
OURS = str(Path(sys.executable).with_name("lwcc"))
WARM_RUNS = 3


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # with its workers'
    megabytes: float  # of its largest process
    warm_seconds: float = 0

    def __str__(self) -> str:
        return f"{self.seconds:8.2f}{self.cpu_seconds:8.2f}{self.megabytes:6.0f}{self.warm_seconds:8.3f}"


def run(command: list[str], folder: str) -> Cost:
    """In a process of its own, with its cache and its output under `folder`."""
    started, environment = time.perf_counter(), os.environ | {"LWCC_CACHE_DIR": f"{folder}/cache"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    process = subprocess.Popen([*command, "-o", folder, "--json"], env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{' '.join(command)} ended with status {process.returncode}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def measure(program: str, spec: str, arch: str, goal: str) -> Cost:
    command = [program, "compile", spec, "--arch", arch, "--opt", goal, "--no-tables"]
    with tempfile.TemporaryDirectory() as folder:
        cold = run(command, folder)
        return cold._replace(warm_seconds=median(run(command, folder).seconds for _ in range(WARM_RUNS)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("specs", nargs="*", metavar="SPEC")
    parser.add_argument("--arch", default="avr")
    parser.add_argument("--opt", default="speed,balanced")
    parser.add_argument("--against", metavar="PROGRAM")
    given = parser.parse_args()
    specs = lwcc.instances() if given.specs == ["all"] else given.specs
    cells = list(product(specs, given.arch.split(","), given.opt.split(","))) or CELLS
    programs = [OURS, given.against] if given.against else [OURS]
    for program, arch in product(programs, {arch for _, arch, _ in cells}):  # so that Python has its bytecode
        with tempfile.TemporaryDirectory() as folder:
            run([program, "compile", "speck", "--arch", arch, "--set", "rounds=2", "--effort", "0.01"], folder)

    print(f"{'':34}" + "  cold s   CPU s    MB  warm s" * len(programs))
    rows = []
    for spec, arch, goal in cells:
        rows.append([measure(program, spec, arch, goal) for program in programs])
        print(f"{spec:17}{arch:8}{goal:9}", *rows[-1], sep="", flush=True)
    print(f"{'the most':34}", *(Cost(*map(max, zip(*side, strict=True))) for side in zip(*rows, strict=True)), sep="")
    if given.against:
        ratios = (geometric_mean(ours[at] / theirs[at] for ours, theirs in rows) for at in range(len(Cost._fields)))
        print(f"{'ratio, as a geometric mean':34}" + "{:8.2f}{:8.2f}{:6.2f}{:8.2f}".format(*ratios))


if __name__ == "__main__":
    main()
