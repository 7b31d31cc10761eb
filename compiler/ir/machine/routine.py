"""A finished routine, from its first instruction through its return. Every back end makes this one record."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

from lwcc.compiler.ir.limbs.form import Data, Function
from lwcc.compiler.ir.machine.form import Line, size


@dataclass(frozen=True)
class MachineRoutine:
    function: Function
    code: tuple[Line, ...]
    cycles: float = 0
    stack: int = 0
    register_map: tuple[str, ...] = ()  # comment lines
    _: KW_ONLY
    alignment: int = 2  # its size is a multiple of this
    spills: bool = False  # it puts more on the stack than return addresses and the registers that the ABI has it save
    calls_body: bool = False  # it is the wiping entry of a routine with the same symbol
    needs_zero: bool = True  # in the ABI's zero register, when it is called
    aligns_tables: bool = True  # as do its subroutines: see `Traits.page_bytes`
    table_alignments: Mapping[Data, int] = field(default_factory=dict)  # where its code assumes more than accesses need

    # For linking:
    draft: Any = None  # what its back end's `share` may take apart and arrange anew
    saving: int = 0  # the bytes that it is expected to lose then
    refined: Callable[[], MachineRoutine] | None = None  # makes it again with more effort than a candidate is worth

    @cached_property
    def size(self) -> int:
        return size(self.code) - self.saving
