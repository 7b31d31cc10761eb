"""Everything between selection and allocation. Each choice is made by a forecast of the allocated code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from lwcc.backends.armv7m.runs import Run, rewrite_runs, without_dead_code
from lwcc.backends.risc.hoisting import hoist_loads
from lwcc.backends.risc.isa import Isa
from lwcc.backends.risc.joining import KEYS
from lwcc.backends.risc.ordering import other_orders
from lwcc.backends.risc.selection import RiscSelector
from lwcc.backends.risc.spills import Forecast, forecast
from lwcc.compiler.codegen.style import Rates, Style
from lwcc.compiler.ir.machine.form import Block, Instruction, Loop, Selected, expected_cycles, lines, size

_SAVING_CYCLES, _SAVING_BYTES = 4, 4  # for a preserved register
_FRAME_CYCLES = _FRAME_BYTES = 8  # about the least that a function adds to its body


class Scheduled(NamedTuple):
    selected: Selected
    rates: Rates
    cost: float


def schedule(isa: Isa, selector: RiscSelector, style: Style) -> Scheduled:
    selected = selector.selected()
    body, departures = rewrite_runs(selected.body, selected.departures, without_dead_code), selected.departures
    rates = Rates.of(style, _FRAME_CYCLES + expected_cycles(body, 0), _FRAME_BYTES + size(lines(body)))
    scheduler = _Scheduler(isa, body, rates)
    body = rewrite_runs(body, departures, scheduler.ordered)
    if not rates.size_first:
        keys = [register for cursor, register in selector.cursors.items() if cursor.name == KEYS]
        body = hoist_loads(body, keys, scheduler.room)
    aligned, scheduler.cost = [register for cursor, register in selector.cursors.items() if cursor.alignment >= 4], 0
    body = rewrite_runs(body, departures, lambda run: scheduler.best(run, isa.addressed(run, aligned)))
    return Scheduled(replace(selected, body=body), rates, scheduler.cost)


class _Scheduler:
    def __init__(self, isa: Isa, body: Block, rates: Rates) -> None:
        self.isa, self.rates, self.cost = isa, rates, 0.0
        code = [line for line in lines(body) if isinstance(line, Instruction)]
        writes = Counter(register for line in code for register in line.defs)
        loaders = (line for line in code if line.opcode.is_constant and writes[line.defs[0]] == 1)
        self.constants = {line.defs[0]: line.opcode.cycles for line in loaders}

    def forecast(self, run: Run, registers: int | None = None) -> Forecast:
        return forecast(run, self.constants, registers or self.isa.working_registers, self.isa.timing.spill)

    def ordered(self, run: Run) -> list[Instruction]:
        plain = self.forecast(run)
        if plain.peak <= len(self.isa.abi.scratch) - 4 and not self.isa.traits.gates.two_operand:
            return run.code
        return self.best(run, [run.code, *other_orders(run, self.constants)])

    def best(self, run: Run, ways: Iterable[list[Instruction]]) -> list[Instruction]:
        def cost(code: list[Instruction]) -> float:
            cycles, code_bytes, peak = self.forecast(run._replace(code=code))
            saved = max(0, peak - len(self.isa.abi.scratch)) * (_SAVING_CYCLES / 2 + 4 * self.rates.stack_byte)
            return run.times * cycles + self.rates.code_byte * code_bytes + saved

        least, _, code = min((cost(code), number, code) for number, code in enumerate(ways))
        self.cost += least
        return code

    def room(self, loop: Loop) -> int:
        """How many more registers the loop could keep words in, if that repays saving them."""
        gain = (2 - (self.isa.holding_registers > self.isa.working_registers)) * (loop.trips - 1)
        if gain <= _SAVING_CYCLES + _SAVING_BYTES * self.rates.code_byte + 4 * self.rates.stack_byte:
            return 0
        code = [line for line in lines([loop]) if isinstance(line, Instruction)]
        carried = {each for carry in loop.carried for each in (carry.next, carry.variable)}
        outer = {use for line in code for use in line.uses} - {each for line in code for each in line.defs} - carried
        run = Run(code, frozenset(outer | {carry.next for carry in loop.carried}), 1)
        return self.isa.holding_registers - self.forecast(run, len(code)).peak
