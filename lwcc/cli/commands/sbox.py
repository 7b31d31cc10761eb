"""`lwcc sbox`."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict

from lwcc.api.sbox import sbox
from lwcc.cli.reply import Reply
from lwcc.cli.terminal import table
from lwcc.compiler.job import Progress


def run(given: Namespace, progress: Progress) -> Reply:
    progress("searching for a circuit")
    found = sbox(given.table, given.arch, slices=given.slices, registers=given.registers, effort=given.effort)
    slices = f" for {found.slices} slices" if found.slices > 1 else ""
    properties = [
        (name.replace("_", " "), ("no", "yes")[value] if isinstance(value, bool) else value)
        for name, value in found.properties.items()
    ]
    lines = [
        f"{found.instructions} instructions on {found.arch}{slices}: {found.gates} gates, {found.registers} registers",
        "",
        f"    ; input bits, from bit 0: {' '.join(f'r{i}' for i in range(found.inputs))}",
        *(f"    {line}" for line in found.program),
        f"    ; output bits, from bit 0: {' '.join(f'r{i}' for i in found.output_registers)}",
        "",
        table(("property", "value"), properties),
    ]
    return Reply(asdict(found), "\n".join(lines))
