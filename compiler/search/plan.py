"""A plan: straight kernels for each direction and for the keys, and the layout of the keys."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from lwcc.compiler.encode.library import Library
from lwcc.compiler.ir.limbs.form import Data, Subroutine, subroutines, tables
from lwcc.compiler.job import DECRYPTING, Job
from lwcc.compiler.limbs.hoisting import hoist_moves
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.reroll import Roller, Rolling
from lwcc.compiler.search.key_table import KeyTable
from lwcc.compiler.search.strategy import Strategy

_PEELED_WORTH_MENDING = 0.7  # periods


@dataclass(frozen=True, eq=False)
class Plan:
    strategy: Strategy
    kernels: dict[str, list[Roller]]  # for encrypt, decrypt, key_schedule and invert_keys, as far as they are needed
    encryption_keys: KeyTable
    decryption_keys: KeyTable
    alignment: int
    expanded_bytes: int = 0  # after the round keys: what a tweak's schedule reads of the key's

    @cached_property
    def keys_bytes(self) -> int:
        size = max(1, self.encryption_keys.size, self.decryption_keys.size)
        return sum(each + -each % self.alignment for each in (size, self.expanded_bytes))

    @cached_property
    def tables(self) -> dict[Data, None]:
        """Those that the data paths and the subroutines read."""
        rollers = [roller for name in ("encrypt", "decrypt") for roller in self.kernels.get(name, [])]
        own = (step.data for roller in rollers for step in roller.steps if step.data)
        return dict.fromkeys([*own, *tables(each.function for each in self.subroutines)])

    @cached_property
    def rolled_bytes(self) -> float:
        """A rough figure for its least code, before loops are nested or subroutines shared."""
        least = (min(roller.estimate(Rolling(1)).size for roller in rollers) for rollers in self.kernels.values())
        return sum(least) + sum(len(table.content) for table in self.tables)

    @cached_property
    def subroutines(self) -> list[Subroutine]:
        return subroutines(step for rollers in self.kernels.values() for roller in rollers for step in roller.steps)


def roller_for(kernel: Kernel, library: Library) -> Roller:
    """For the kernel as it is, or with its moves raised if that leaves less outside the loops."""
    usual = Roller(kernel, library.prices, library.constants)
    if usual.peeled < _PEELED_WORTH_MENDING or (raised := hoist_moves(kernel)).body == kernel.body:
        return usual
    other = Roller(raised, library.prices, library.constants)
    return min(usual, other, key=lambda roller: roller.estimate(Rolling(1)).size)


def directions(job: Job) -> list[str]:
    """The data paths that the job's functions, or its round keys, are for."""
    encrypts = not job.decrypts or not set(job.symbols) <= {"key_schedule", *DECRYPTING}
    return ["encrypt"] * encrypts + ["decrypt"] * job.decrypts
