"""The allocator's working form, which its passes rewrite in place.

Every operand is one unit wide. Every block is closed: all that a loop or a branch takes from outside, or leaves
behind, passes through one of its entries. So each pass sees only straight lines, in which a region is one more
operation, that reads its entries' initial values and defines their final ones.

Operands are values, each defined once, until `chains` renames them to chains.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lwcc.compiler.codegen.regalloc.shapes import Shape, Shapes
from lwcc.compiler.ir.machine.form import If, Instruction, Loop, Register

NONE = -1  # in place of a value, a slot or a unit


class Stuck(Exception):
    """An instruction's operands do not fit beside the values that outlive it."""


class Half(NamedTuple):
    """One unit of a virtual register."""

    register: Register
    high: bool = False


@dataclass(slots=True, eq=False)
class Op:
    shape: Shape
    defs: list[int]
    uses: list[int]
    source: Instruction | None = None
    dying: Sequence[int] = ()  # uses that nothing reads later, each once
    unused: Sequence[int] = ()  # likewise defs
    reads: int = NONE  # a slot of the frame
    writes: int = NONE
    folded_use: int = NONE  # which of the source's uses the slot that it reads stands for


@dataclass(slots=True, eq=False)
class Entry:
    """Something that has one place at every edge of a region: its start, and the start and end of each arm."""

    initial: int
    variables: list[int]  # for each arm
    nexts: list[int]  # for each arm
    final: int
    half: Half | None
    changes: bool  # otherwise the initial value is also the variable, the next and the final
    allowed: int = 0  # the units that the region's own tests can take it in, or 0 if they do not touch it
    live_at_top: bool = True


@dataclass(slots=True, eq=False)
class Region:
    """A loop, which has one arm, or a branch, which has one or two."""

    source: Loop | If
    entries: list[Entry]
    arms: list[list[Node]]
    first_value: int  # those below it come from outside
    tested: dict[Half, Entry]  # the operands of its own tests
    pressure: int = 0  # the most units that it needs, besides those of the values that merely outlive it
    outlived_by: frozenset[int] = frozenset()  # those values
    read_by: list[set[int]] = field(default_factory=list)  # the variables that are live at the start of each arm
    in_frame: list[tuple[Entry, int]] = field(default_factory=list)  # entries that are kept in slots, and the slots

    @property
    def is_loop(self) -> bool:
        return isinstance(self.source, Loop)

    @property
    def skippable(self) -> bool:
        """Whether control can pass from its start to its end through no arm."""
        return bool(self.source.enter) if isinstance(self.source, Loop) else not self.source.otherwise

    @property
    def trips(self) -> int:
        return max(2, self.source.trips) if isinstance(self.source, Loop) else 1


Node = Op | Region


@dataclass
class Code:
    shapes: Shapes
    body: list[Node] = field(default_factory=list)
    value_count: int = 0
    constants: dict[int, Op] = field(default_factory=dict)  # how to make a value again
    # The register for which a value was made, complemented for a high half.
    registers: dict[int, Register] = field(default_factory=dict)

    def half_of(self, value: int) -> Half | None:
        register = self.registers.get(value)
        return None if register is None else Half(max(register, ~register), register < 0)

    def new_value(self) -> int:
        self.value_count += 1
        return self.value_count - 1


def present(values: Iterable[int]) -> list[int]:
    return [value for value in values if value != NONE]
