"""Holding the harness's MSP430 core to `mspdebug sim`, whose results are sound although its cycle counts are not."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from lwcc.compiler.ir.limbs.calls import Fault
from lwcc.harness.platforms.machine import MAX_CYCLES, Outcome
from lwcc.harness.platforms.msp430.core import RETURN_ADDRESS, Msp430
from lwcc.harness.platforms.msp430.decode import CG, PC
from lwcc.harness.tools import MSPDEBUG, ToolFailure

_JUMP_TO_ITSELF = b"\xff\x3f"


class CrossCheckedMsp430(Msp430):
    """Runs each call on both simulators from the same state, and faults unless RAM and registers end alike."""

    def _execute(self, entry: int, registers: list[int]) -> Outcome:
        at_entry = list(registers)
        memory = self._memory_at_entry(entry, at_entry)
        outcome = super()._execute(entry, registers)  # first, as mspdebug would wait for ever for a lost return
        ram, their_registers = _replay(memory, self.image.memory.ram, at_entry, f"setbreak {RETURN_ADDRESS:#x}", "run")
        # The stack is left out: for `push.b`, mspdebug also writes the word's high byte.
        if ram[: self._used] != self._ram[: self._used] or their_registers[CG + 1 :] != outcome.registers[CG + 1 :]:
            raise Fault("mspdebug's simulator ends with other results than the harness's")
        return outcome

    def _runs_too_long(self, memory: bytearray, registers: list[int]) -> bool:
        memory[RETURN_ADDRESS : RETURN_ADDRESS + 2] = _JUMP_TO_ITSELF
        try:
            return _replay(memory, self.image.memory.ram, registers, f"step {MAX_CYCLES}")[1][PC] != RETURN_ADDRESS
        except ToolFailure:  # at a fault, which the harness's core will name
            return False


def _replay(memory: bytearray, ram: range, registers: list[int], *running: str) -> tuple[bytes, list[int]]:
    start = ram.start
    with tempfile.TemporaryDirectory(prefix="lwcc-") as name:
        folder = Path(name)
        (folder / "before.bin").write_bytes(memory[start:])
        commands = [
            f"load_raw before.bin {start:#x}",
            *(f"set {number} {value:#x}" for number, value in enumerate(registers)),
            *running,
            f"save_raw {start:#x} {len(ram):#x} after.bin",
        ]
        log = MSPDEBUG.run("-n", "sim", *commands, folder=folder).decode(errors="replace")
        shown = {int(number): int(value, 16) for number, value in re.findall(r"R(\d+): ([0-9a-f]+)", log)}
        shown[PC] = int(re.findall(r"PC: ([0-9a-f]+)", log)[-1], 16)
        return (folder / "after.bin").read_bytes(), [shown.get(number, 0) for number in range(len(registers))]
