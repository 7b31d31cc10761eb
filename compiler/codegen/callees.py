"""Subroutines that take and return limbs in registers. One is built before its callers, which see what it writes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lwcc.compiler import tuning
from lwcc.compiler.ir.limbs.form import Block, Function, Loop, Step, Subroutine, subroutines
from lwcc.compiler.ir.machine.executor import Cpu
from lwcc.compiler.ir.machine.form import Instruction, Opcode, RegisterClass
from lwcc.compiler.ir.machine.routine import MachineRoutine
from lwcc.compiler.target import Price


@dataclass(frozen=True)
class Convention:
    """The units in which limbs and the cursor come and go. Whatever else a subroutine writes is lost."""

    call: Opcode  # with no operand but the symbol, and with a clobber, so that no pass moves an access across it
    copy: Opcode
    cursor: int
    limbs: tuple[int, ...]  # by place; for two thirds of the registers
    return_cycles: int
    cursor_copy: Opcode | None = None  # if a cursor is wider than a limb
    kept: tuple[int, ...] = ()  # units that a subroutine saves after all

    def limb_units(self, end: Step) -> tuple[int, ...]:
        """For an ENTER or a LEAVE."""
        return tuple(unit for place, unit in enumerate(self.limbs) if end.amount >> place & 1)

    def callee_order(self, units: Sequence[int]) -> tuple[int, ...]:
        """The order in which a subroutine should take its temporaries, to keep out of its callers' way."""
        wanted = (*reversed(self.limbs), *range(self.cursor, self.cursor + self._cursor_width))
        return (*(unit for unit in units if unit not in wanted), *(unit for unit in wanted if unit in units))

    @property
    def _cursor_width(self) -> int:
        return (self.cursor_copy or self.copy).defs[0].width

    def price(self, step: Step) -> Price:
        moves = tuning.MOVES_PER_LIMB * (len(step.args) + len(step.results)) + bool(step.cursor)
        return Price(self.call.cycles + self.return_cycles + moves, self.call.size + moves * self.copy.size)

    def units(self, function: Function) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Those that a subroutine takes, and those that it gives back."""
        enter, leave = function.body[0], function.body[-1]
        assert isinstance(enter, Step) and isinstance(leave, Step)
        cursor = (self.cursor,) * len(function.parameters)
        return self.limb_units(enter) + cursor, self.limb_units(leave) + cursor

    def describe(self, function: Function) -> str:
        taken, given = (" ".join(f"r{unit}" for unit in units) or "nothing" for units in self.units(function))
        return f"Takes {taken}, gives {given}, and keeps only what it does not write."

    def opcode(self, function: Function, written: Collection[int]) -> Opcode:
        taken, given = self.units(function)

        def spanned(unit: int) -> range:
            return range(unit, unit + (self._cursor_width if unit == self.cursor else 1))

        def content(cpu: Cpu, unit: int) -> int:
            return sum(cpu.units[each] << cpu.unit_bits * (each - unit) for each in spanned(unit))

        def meaning(cpu: Cpu, *operands: int) -> int | tuple[int, ...] | None:
            self.call.meaning(cpu, operands[-1])
            unchanged = tuple(content(cpu, unit) for unit in given)  # until the subroutine has run
            return unchanged if len(given) > 1 else unchanged[0] if given else None

        defs, uses = (
            tuple(RegisterClass(f"r{unit}", (unit,), len(spanned(unit))) for unit in units) for units in (given, taken)
        )
        clobbers = tuple(sorted({*self.call.clobbers, *written}.difference(self.kept, *map(spanned, given))))
        return replace(self.call, meaning=meaning, defs=defs, uses=uses, clobbers=clobbers)


class Callee(NamedTuple):
    routine: MachineRoutine
    opcode: Opcode


class Callees:
    """Builds a target's functions, and remembers those that are subroutines."""

    def __init__(self, convention: Convention, build: Callable[[Function, str], MachineRoutine]) -> None:
        self.convention, self._build = convention, build
        self._built: dict[int, Callee] = {}  # by the identity of the function, which the routine keeps alive

    def build(self, function: Function, variant: str) -> MachineRoutine:
        return self._callee(function, variant).routine if function.is_subroutine else self._build(function, variant)

    def of(self, subroutine: Subroutine) -> Callee:
        return self._callee(subroutine.function, subroutine.variant)

    def invoked_by(self, routines: Iterable[MachineRoutine]) -> list[MachineRoutine]:
        found = subroutines(item for routine in routines for item in routine.function.body)
        return [self.of(each).routine for each in found]

    def charged(self, routine: MachineRoutine) -> MachineRoutine:
        """With the cycles and the stack of its subroutines."""
        body = routine.function.body
        return replace(routine, cycles=routine.cycles + self.cycles(body), stack=routine.stack + self.stack(body))

    def cycles(self, block: Block) -> float:
        """What its subroutines add to a block."""
        total = 0.0
        for item in block:
            if isinstance(item, Step):
                total += self.of(item.routine).routine.cycles if item.routine else 0
            else:
                total += item.trips * self.cycles(item.body) if isinstance(item, Loop) else self.cycles(item.then)
        return total

    def stack(self, block: Block) -> int:
        return max((self.of(each).routine.stack for each in subroutines(block)), default=0)

    def _callee(self, function: Function, variant: str) -> Callee:
        if id(function) not in self._built:
            routine = replace(self._build(function, variant), function=function)
            self._built[id(function)] = Callee(routine, self.convention.opcode(function, written_by(routine.code)))
        return self._built[id(function)]


def written_by(code: Iterable[object]) -> set[int]:
    written = set[int]()
    for line in code:
        if isinstance(line, Instruction):
            written.update(line.opcode.clobbers)
            for unit, allowed in zip(line.defs, line.opcode.defs, strict=True):
                written.update(range(unit, unit + allowed.width))
    return written
