"""The one driver of the assembly back ends. docs/porting.md says what a back end declares.

A `Pipeline` takes one function through its back end's list of passes. An `AssemblyTarget` builds subroutines before
their callers, and links routines into a `Module`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any, ClassVar, Self, TypeVar

from lwcc.compiler import passes, work
from lwcc.compiler.codegen.abi import Abi
from lwcc.compiler.codegen.callees import Callees, Convention
from lwcc.compiler.codegen.module import Module
from lwcc.compiler.codegen.regalloc.allocate import allocate
from lwcc.compiler.codegen.regalloc.interface import Allocation, Machine
from lwcc.compiler.codegen.thunks import Thunks
from lwcc.compiler.codegen.wiping import behind_entries
from lwcc.compiler.ir.limbs import printer, verifier
from lwcc.compiler.ir.limbs.form import Function, Step, subroutines
from lwcc.compiler.ir.machine.form import Line, Selected, lines
from lwcc.compiler.ir.machine.listing import dump
from lwcc.compiler.ir.machine.routine import MachineRoutine
from lwcc.compiler.ir.machine.timing import Timing
from lwcc.compiler.ir.machine.verifier import verify_allocated, verify_laid_out, verify_selected
from lwcc.compiler.ir.mode.entry import Entry
from lwcc.compiler.target import UNALIGNED, Device, Price, Routine, Traits

T = TypeVar("T")
# A method of a pipeline. It takes what the pass before gave: a limb `Function`, a `Selected`, allocated items or lines,
# or a `MachineRoutine`; or else a list of functions or selections to choose among.
Pass = Callable[[Any, Any], Any]


def _name(each: Pass) -> str:
    return each.__name__.replace("_", "-")


class Pipeline:
    """One function on its way from limb operations to a routine. Passes leave what later ones need as attributes."""

    passes: ClassVar[tuple[Pass, ...]]

    def __init__(self, target: AssemblyTarget, function: Function, variant: str, aligns_tables: bool) -> None:
        self.target, self.function, self.variant, self.aligns_tables = target, function, variant, aligns_tables
        self.callees, self.timing = target.callees[aligns_tables], target.timing
        self.convention = target.convention if function.is_subroutine else None  # None where it follows the ABI

    def build(self) -> MachineRoutine:
        """A back end that tries several ways overrides this, and runs the passes on a `fork` for each."""
        routine: MachineRoutine = self.run(self.function)
        return routine

    def run(self, code: object, first: Pass | None = None, last: Pass | None = None) -> Any:
        start, stop = self.passes.index(first or self.passes[0]), self.passes.index(last or self.passes[-1])
        for each in self.passes[start : stop + 1]:
            code = passes.run(_name(each), self.target.form, each, self, code)
        return code

    def fork(self) -> Self:
        return copy(self)

    def allocation(self, selected: Selected, machine: Machine) -> Allocation:
        """Variants often select the same instructions, and then share the dearest part of the work."""
        return self.shared((machine.units, machine.prices, selected), partial(allocate, selected, machine))

    def shared(self, key: object, compute: Callable[[], T]) -> T:
        """What the function's variants have in common is computed once. `key` tells it from all else of theirs.

        Its work counts every time, so that no build depends on which came before it.
        """
        known = self.target.stages(self.function, self.aligns_tables)
        for other, units, result in known:
            if other == key and not work.is_short(units):
                work.spend(work.Stage.CODE, units)
                found: T = result
                return found
        before, made = work.spent(), compute()
        if not work.is_short():  # which may have made it settle for less
            known.append((key, work.spent() - before, made))
        return made


class AssemblyTarget(ABC):
    """The `Target` of every assembly back end. A subclass declares these, and its prices, layout and sharing."""

    language = "asm"
    variants: tuple[str, ...]
    abi: Abi
    traits: Traits
    convention: Convention  # of subroutines
    pipeline: type[Pipeline]
    thunks: type[Thunks]
    module: type[Module]

    def __init__(self, device: Device, timing: Timing, reserved: frozenset[int]) -> None:
        self.device, self.timing, self.reserved = device, timing, reserved
        self.form = passes.Form[Any](self._show, self._verify)
        self._latest: tuple[Function, bool] | None = None
        self._stages: list[tuple[object, int, Any]] = []

    @abstractmethod
    def price(self, step: Step) -> Price | None: ...

    def lay_out(self, function: Function, code: Sequence[Line]) -> MachineRoutine:
        """Give each instruction its final form. The cycles and the stack are left at 0."""
        return MachineRoutine(function, tuple(code))

    @abstractmethod
    def share(self, routines: Sequence[MachineRoutine]) -> list[MachineRoutine]:
        """The routines of one file in their final form, and after them any code that they now have in common."""

    @property
    def passes(self) -> tuple[str, ...]:
        return (*map(_name, self.pipeline.passes), "entry", "share")

    @cached_property
    def wiper(self) -> Thunks:
        return self.thunks(self.abi, self.reserved, self.lay_out)

    @cached_property
    def callees(self) -> dict[bool, Callees]:
        """By whether they align their tables."""
        return {aligns: Callees(self.convention, partial(self._build, aligns)) for aligns in (True, False)}

    def build(self, function: Function, variant: str) -> MachineRoutine:
        return self.callees[not variant.startswith(UNALIGNED)].build(function, variant.removeprefix(UNALIGNED))

    def entry(self, entry: Entry) -> MachineRoutine:
        routine: MachineRoutine = passes.run("entry", self.form, self.wiper.receive, entry)
        return routine

    def link(self, routines: Sequence[Routine]) -> Module:
        own = [routine for routine in routines if isinstance(routine, MachineRoutine)]
        assert len(own) == len(routines), "a routine was built for another target"
        invoked = [
            subroutine
            for aligns, callees in self.callees.items()
            for subroutine in callees.invoked_by(each for each in own if each.aligns_tables == aligns)
        ]
        shared = passes.run("share", self.form, self.share, [*own, *invoked])
        return self.module(self.device, self.abi, self.timing, self.reserved, behind_entries(shared))

    def stages(self, function: Function, aligns_tables: bool) -> list[tuple[object, int, Any]]:
        """What `Pipeline.shared` knows. A function's variants are built in a row, so only the latest's is kept."""
        if self._latest != (function, aligns_tables):
            self._stages = []
        self._latest = function, aligns_tables
        return self._stages

    def _build(self, aligns_tables: bool, function: Function, variant: str) -> MachineRoutine:
        for each in subroutines(function.body):  # first, so that their work is no part of a shared stage
            self.callees[aligns_tables].of(each)
        return self.pipeline(self, function, variant, aligns_tables).build()

    def _show(self, code: Any) -> str:
        if _are_several(code):
            return "\n\n".join(map(self._show, code))
        if isinstance(code, Function):
            return printer.show_function(code)
        if isinstance(code, Selected):
            return "\n".join(dump(code.body, lambda register, _: f"v{register}"))
        spell = partial(self.module.spell, self.abi)
        if isinstance(code, MachineRoutine):
            title = f"{code.function.symbol}: {code.cycles:g} cycles, {code.size} bytes, {code.stack} of stack"
            return "\n".join([title, *dump(code.code, spell)])
        return "\n".join(dump(code, spell))

    def _verify(self, code: Any) -> None:
        if _are_several(code):
            for each in code:
                self._verify(each)
        elif isinstance(code, Function):
            verifier.verify(code.body, self.traits.limb_bits)
        elif isinstance(code, Selected):
            verify_selected(code)
        elif isinstance(code, MachineRoutine):
            verify_laid_out(code.code, self.reserved)
        else:
            verify_allocated(list(lines(code)), self.reserved)


def _are_several(code: object) -> bool:
    return isinstance(code, list) and any(isinstance(each, (Function, Selected, MachineRoutine)) for each in code)
