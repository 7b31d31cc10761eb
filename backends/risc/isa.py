"""What an instruction set gives the passes in this folder."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from lwcc.backends.risc.selection import RiscSelector
from lwcc.compiler.codegen.arguments import Arrival
from lwcc.compiler.codegen.blocks import BasicBlock
from lwcc.compiler.codegen.callees import Callees, Convention
from lwcc.compiler.codegen.outlining import Linkage
from lwcc.compiler.codegen.sharing import Sharer
from lwcc.compiler.codegen.style import Rates, Style
from lwcc.compiler.ir.limbs.form import Function, Step
from lwcc.compiler.ir.machine.form import Instruction, Line, Selected
from lwcc.compiler.ir.machine.timing import Timing
from lwcc.compiler.ir.mode.entry import Entry
from lwcc.compiler.target import Device, Price, Traits, Wiper


@dataclass(frozen=True)
class RiscRoutine(Sharer):
    alignment: int = 2  # its size is a multiple of this


class Abi(NamedTuple):
    title: str
    names: tuple[str, ...]  # of every unit
    arguments: tuple[int, ...]  # the first also holds the result
    scratch: tuple[int, ...]
    preserved: tuple[int, ...]
    link: int
    preamble: tuple[str, ...]  # directives that open a file
    code_bit: int = 0  # set in a return address


class Frame(NamedTuple):
    prologue: list[Line]
    epilogue: list[Instruction]
    stack: int


class Placed(NamedTuple):
    """A body on physical registers, with the labels that it had before."""

    code: list[Line]
    frame_bytes: int


class Isa(ABC):
    abi: ClassVar[Abi]
    timing: Timing
    linkage: ClassVar[Linkage]  # for repeated instructions, in the variant that leaves its `call`'s clobbers free
    # How many cycles to reckon for a mask in a register, beside the operation. Each is tried.
    mask_prices: ClassVar[tuple[float, ...]]
    joins_loads: ClassVar[bool] = False  # worth trying where registers are plenty

    device: Device
    reserved: frozenset[int]
    traits: Traits
    convention: Convention
    wiper: Wiper
    working_registers: int  # that any instruction can use
    holding_registers: int  # those, and any others that are quicker than memory

    @abstractmethod
    def price(self, step: Step) -> Price | None:
        """For a step on one limb, or a sum or product of several, whose accesses are aligned."""

    @abstractmethod
    def needs_register(self, mask: int) -> bool:
        """Whether an AND with this constant does."""

    @abstractmethod
    def selector(self, function: Function, callees: Callees[Any], style: Style) -> RiscSelector: ...

    def addressed(self, block: BasicBlock, aligned: Collection[int]) -> Iterator[Sequence[Instruction]]:
        """Ways to give every access an offset that the machine has. `aligned` are registers that point at words."""
        yield block.code

    @abstractmethod
    def allocate(self, selected: Selected, is_subroutine: bool, rates: Rates) -> Placed: ...

    @abstractmethod
    def frame(self, function: Function, saved: Collection[int], frame_bytes: int) -> Frame:
        """`saved` are preserved registers, and perhaps the link."""

    @abstractmethod
    def arrivals(self, function: Function) -> list[Arrival]: ...

    @abstractmethod
    def entry(self, entry: Entry) -> Placed:
        """The whole function, and all the stack that it takes itself."""

    @abstractmethod
    def lay_out(self, function: Function, code: Sequence[Line]) -> RiscRoutine:
        """Give each instruction its final form. The cycles and the stack are left at 0."""

    def is_encodable(self, instruction: Instruction) -> bool:
        """After its registers were renamed within their classes, and in no more bytes."""
        return True
