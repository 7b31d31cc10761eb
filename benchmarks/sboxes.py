"""Measure the circuit search: against a CSV of instruction counts, on random 4-bit boxes, and on wider problems.

The CSV has the columns name, table (one hex digit per entry), and one per machine: avr, avr_two_slices, msp430, armv7m.
"""

from __future__ import annotations

import argparse
import csv
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from lwcc.compiler.circuits.circuit import Circuit, GateModel, cost, registers_needed
from lwcc.compiler.circuits.search import search_linear, search_sbox
from lwcc.compiler.ir.graph.form import Table

MODELS = {
    "avr": GateModel(two_operand=True, registers=6),
    "avr_two_slices": GateModel(two_operand=True, slices=2, registers=6),
    "msp430": GateModel(two_operand=True, and_not=True, registers=6),
    "armv7m": GateModel(two_operand=False, and_not=True, or_not=True),
}
UNLIMITED_REGISTERS = (GateModel(two_operand=True), MODELS["armv7m"])
ASCON = bytes.fromhex("040b1f141a1509021b0508121d03061c1e13070e000d1118100c0119160a0f17")


def timed(search: Callable[[], Circuit]) -> tuple[Circuit, float]:
    start = time.process_time()
    return search(), time.process_time() - start


def best_circuit(table: Table, model: GateModel, effort: float, polarity: bool = False) -> Circuit:
    return search_sbox(table, model, effort, polarity)[0]


def compare(path: Path, machines: list[str], effort: float) -> None:
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    differences: dict[str, list[int]] = {machine: [] for machine in machines}
    seconds = []
    print(f"{'found / baseline':<16}" + "".join(f"{machine:>16}" for machine in machines))
    for row in rows:
        table = Table(4, 4, tuple(int(digit, 16) for digit in row["table"]))
        cells = []
        for machine in machines:
            circuit, spent = timed(partial(best_circuit, table, MODELS[machine], effort))
            found, baseline = cost(circuit, MODELS[machine]), int(row[machine])
            differences[machine].append(found - baseline)
            seconds.append(spent)
            cells.append(f"{found} / {baseline}" + (f" {found - baseline:+}" if found != baseline else "   "))
        print(f"{row['name']:<16}" + "".join(f"{cell:>16}" for cell in cells), flush=True)
    for machine, values in differences.items():
        better, worse = sum(value < 0 for value in values), sum(value > 0 for value in values)
        print(f"{machine}: {better} better, {values.count(0)} equal, {worse} worse; at worst {max(values):+}")
    print(f"CPU seconds per search: median {statistics.median(seconds):.2f}, most {max(seconds):.2f}")


def random_boxes(count: int, effort: float, polarity: bool) -> None:
    generator, model = random.Random(0), MODELS["avr"]
    tables = [Table(4, 4, tuple(generator.sample(range(16), 16))) for _ in range(count)]
    results = [timed(partial(best_circuit, table, model, effort, polarity)) for table in tables]
    mean = statistics.mean(cost(circuit, model) for circuit, _ in results)
    seconds = statistics.mean(spent for _, spent in results)
    print(f"{count} random permutations on avr: mean {mean:.2f} instructions, {seconds:.2f} CPU seconds each")


def aes_product(a: int, b: int) -> int:
    product = 0
    for bit in range(8):
        product ^= a * (b >> bit & 1)
        a = min(a << 1, a << 1 ^ 0x11B)
    return product


def aes_sbox() -> Table:
    inverses = [next((y for y in range(256) if aes_product(x, y) == 1), 0) for x in range(256)]
    smeared = [y ^ y << 1 ^ y << 2 ^ y << 3 ^ y << 4 for y in inverses]
    return Table(8, 8, tuple((y ^ y >> 8 ^ 0x63) & 255 for y in smeared))


def aes_circulant(*first_row: int) -> tuple[int, ...]:
    return tuple(
        sum((aes_product(first_row[(c // 8 - r // 8) % 4], 1 << c % 8) >> r % 8 & 1) << c for c in range(32))
        for r in range(32)
    )


def wide_problems(effort: float) -> None:
    generator = random.Random(0)
    tables = {
        "Ascon S-box": Table(5, 5, tuple(ASCON)),
        "random 5-bit": Table(5, 5, tuple(generator.sample(range(32), 32))),
        "random 6-to-4": Table(6, 4, tuple(entry % 16 for entry in generator.sample(range(64), 64))),
        "AES S-box": aes_sbox(),
        "random 8-bit": Table(8, 8, tuple(generator.sample(range(256), 256))),
    }
    matrices = {"AES MixColumns": aes_circulant(2, 3, 1, 1), "its inverse": aes_circulant(14, 11, 13, 9)}
    searches: dict[str, Callable[[GateModel, float], Circuit]] = {
        **{name: partial(best_circuit, table) for name, table in tables.items()},
        **{name: partial(search_linear, matrix, 32) for name, matrix in matrices.items()},
    }
    print(f"{'':<16}{'avr':>36}{'armv7m':>36}")
    for name, search in searches.items():
        cells = []
        for model in UNLIMITED_REGISTERS:
            circuit, seconds = timed(partial(search, model, effort))
            cells.append(f"{cost(circuit, model)} in {registers_needed(circuit, model)} registers, {seconds:.1f} s")
        print(f"{name:<16}" + "".join(f"{cell:>36}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?", type=Path, help="the counts to compare with")
    parser.add_argument("--machine", action="append", choices=MODELS, help="a column of the CSV; default all")
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--random", type=int, default=20, metavar="N", help="how many random permutations")
    parser.add_argument("--polarity", action="store_true", help="complements of the random permutations are free")
    parser.add_argument("--wide", action="store_true", help="also S-boxes of 5 to 8 bits, and matrices")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as empty_cache:
        os.environ["LWCC_CACHE_DIR"] = empty_cache
        if arguments.csv:
            compare(arguments.csv, arguments.machine or list(MODELS), arguments.effort)
        if arguments.random:
            random_boxes(arguments.random, arguments.effort, arguments.polarity)
        if arguments.wide:
            wide_problems(arguments.effort)


if __name__ == "__main__":
    main()
