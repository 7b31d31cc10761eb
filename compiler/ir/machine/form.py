"""The third form: machine instructions, first on virtual registers and then on real ones.

An opcode is described once. The allocator, the printer, the size and the built-in executor all read that record.

Before allocation a register is a number of the function's own. Most are written once. A cursor or a counter may be
written again, and then has one live range from its first write. After allocation a register is the number of its
lowest unit in the machine's register file.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

Register = int


@dataclass(frozen=True, eq=False)
class RegisterClass:
    """Where an operand may be. One of width 2 takes the listed unit and the next."""

    name: str
    units: tuple[int, ...]
    width: int = 1


class Symbol(NamedTuple):
    """The address of a label, a function or a table, plus an offset."""

    name: str
    offset: int = 0

    def __format__(self, spec: str) -> str:
        return f"{self.name}{self.offset:+}" if self.offset else self.name


@dataclass(frozen=True, eq=False)
class Opcode:
    # For str.format, with the lists d (defs), u (uses) and i (immediates), as in "adc {d[0]}, {u[1]}".
    # A register's format spec goes to the back end's speller. Several lines make one indivisible instruction.
    syntax: str
    # meaning(cpu, *values of uses, *immediates) gives the def's value, a tuple for several, or None for none.
    # The executor cuts each to its register's width, and has already turned symbols into addresses.
    meaning: Callable[..., Any]
    size: int
    cycles: int  # the usual figure; a core's timing may add to it
    defs: tuple[RegisterClass, ...] = ()
    uses: tuple[RegisterClass, ...] = ()
    ties: tuple[tuple[int, int], ...] = ()  # (def, use) pairs that share a register
    commutes: bool = False  # its first two uses may trade places
    early: bool = False  # an untied def may share a register with no use
    clobbers: tuple[int, ...] = ()  # units that it destroys
    reads_flags: str = ""  # a letter for each flag
    writes_flags: str = ""
    is_copy: bool = False  # one def, one use, and nothing else
    is_constant: bool = False  # one def, no use, no flag: it can be repeated in place of a spill
    reach: range | None = None  # of a branch to its first immediate: the distances in bytes from its own address
    is_undefined: bool = False  # made by `undefined`
    # For a target that reorders accesses: those to different regions never overlap, and 0 is constant data or none.
    region: int = 0
    stores: bool = False


def _nothing(cpu: object) -> int:
    return 0xA5A5A5A5


def undefined(register_class: RegisterClass) -> Opcode:
    """An opcode that starts a live range and is never printed."""
    return Opcode("", _nothing, size=0, cycles=0, defs=(register_class,), is_undefined=True)


class Instruction(NamedTuple):
    opcode: Opcode
    defs: tuple[Register, ...] = ()
    uses: tuple[Register, ...] = ()
    immediates: tuple[int | Symbol, ...] = ()
    note: str = ""


class Label(NamedTuple):
    name: str


class LoopPhi(NamedTuple):
    """A value that a loop carries: `variable` at its top is `initial` or `next`, and after it is `final`."""

    variable: Register
    initial: Register
    next: Register
    final: Register


@dataclass(frozen=True, slots=True)
class Loop:
    """Laid out as: moves into the carried variables, `enter`, `top`, body, moves, `repeat`, `end`."""

    carried: tuple[LoopPhi, ...]  # empty after allocation
    enter: tuple[Instruction, ...]  # may branch to `end`
    body: Block
    repeat: tuple[Instruction, ...]  # may branch to `top`; reads no carried value
    top: Label
    end: Label
    trips: int


@dataclass(frozen=True, slots=True)
class If:
    """Laid out as: `test`, then, `leave`, `middle`, otherwise, `end`. Costs assume the first branch."""

    test: tuple[Instruction, ...]  # may branch to `middle`
    then: Block
    leave: tuple[Instruction, ...]  # a jump to `end`, or nothing if there is nothing to jump over
    otherwise: Block
    middle: Label
    end: Label


Item = Instruction | Loop | If
Block = tuple[Item, ...]
Line = Instruction | Label


@dataclass(frozen=True)
class Selected:
    """A function's body on virtual registers."""

    body: Block
    classes: tuple[RegisterClass, ...]  # by register, for its width; it is the operands that limit where it can be
    arrivals: dict[Register, int]  # the units in which the caller passes these
    departures: dict[Register, int] = field(default_factory=dict)  # the units in which the caller expects these


class Wipe(NamedTuple):
    """What a function overwrites before it returns."""

    depth: int  # the most stack that its calls use
    registers: bool  # the scratch registers and the flags too
    loop: str | None  # the symbol of a shared loop that does it; None for straight code

    def deeper(self, by: int) -> Wipe:
        return self._replace(depth=self.depth + by)


def lines(block: Iterable[Item | Label]) -> Iterator[Line]:
    """The block as it lies in memory."""
    for item in block:
        if isinstance(item, (Instruction, Label)):
            yield item
        elif isinstance(item, Loop):
            yield from (*item.enter, item.top, *lines(item.body), *item.repeat, item.end)
        else:
            yield from (*item.test, *lines(item.then), *item.leave, item.middle, *lines(item.otherwise), item.end)


def noted(code: Iterable[Instruction], note: str) -> list[Instruction]:
    return [instruction._replace(note=note) for instruction in code]


def jump(opcode: Opcode, goal: Label | str, note: str = "") -> Instruction:
    """A branch or a call that has no other operand."""
    return Instruction(opcode, (), (), (Symbol(goal.name if isinstance(goal, Label) else goal),), note)


def size(code: Iterable[Line]) -> int:
    return sum(line.opcode.size for line in code if isinstance(line, Instruction))


def expected_cycles(
    block: Iterable[Item], taken_branch: int, cycles: Callable[[Instruction], int] = attrgetter("opcode.cycles")
) -> int:
    """Along the expected path, with `taken_branch` more for each trip round a loop."""
    total = 0
    for item in block:
        if isinstance(item, Instruction):
            total += cycles(item)
        elif isinstance(item, Loop):
            trip = expected_cycles(item.body + item.repeat, taken_branch, cycles) + taken_branch
            total += expected_cycles(item.enter, taken_branch, cycles) + max(0, item.trips * trip - taken_branch)
        else:
            total += expected_cycles(item.test + item.then + item.leave, taken_branch, cycles)
    return total
