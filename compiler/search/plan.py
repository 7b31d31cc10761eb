"""A plan: a file's choices, lowered to straight kernels for each direction and for the keys."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from lwcc.compiler import forms, passes, tuning
from lwcc.compiler.encode.library import Library
from lwcc.compiler.ir.exports import DECRYPT, ENCRYPT
from lwcc.compiler.ir.graph.form import Graph
from lwcc.compiler.ir.limbs.form import Data, Subroutine, subroutines, tables
from lwcc.compiler.limbs.hoisting import hoist_moves
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.reroll import Roller, Rolling
from lwcc.compiler.search.choices import FileChoices
from lwcc.compiler.search.graphs import Graphs
from lwcc.compiler.search.key_table import KeyTable


@dataclass(frozen=True, eq=False)
class Plan:
    choices: FileChoices
    kernels: dict[str, list[Roller]]  # by `Export.kernel`, as far as they are needed
    encryption_keys: KeyTable
    decryption_keys: KeyTable
    alignment: int

    @cached_property
    def keys_bytes(self) -> int:
        size = max(1, self.encryption_keys.size, self.decryption_keys.size)
        return size + -size % self.alignment

    @cached_property
    def data_paths(self) -> list[Roller]:
        return [roller for export in (ENCRYPT, DECRYPT) for roller in self.kernels.get(export.kernel, [])]

    @cached_property
    def tables(self) -> dict[Data, None]:
        """Those that the data paths and the subroutines read."""
        own = (step.data for roller in self.data_paths for step in roller.steps if step.data)
        return dict.fromkeys([*own, *tables(each.function for each in self.subroutines)])

    @cached_property
    def table_bytes(self) -> int:
        return sum(len(table.content) for table in self.tables)

    @cached_property
    def rolled_bytes(self) -> float:
        """A rough figure for its least code, before loops are nested or subroutines shared."""
        return sum(min(map(rolled_size, rollers)) for rollers in self.kernels.values()) + self.table_bytes

    @cached_property
    def subroutines(self) -> list[Subroutine]:
        return subroutines(step for rollers in self.kernels.values() for roller in rollers for step in roller.steps)


def rolled_size(roller: Roller) -> float:
    return roller.estimate(Rolling(1)).size


def roller_for(kernel: Kernel, library: Library) -> Roller:
    """For the kernel as it is, or with its moves raised if that leaves less outside the loops."""

    def with_loops(kernel: Kernel) -> Roller:
        usual = Roller(kernel, library.prices, library.constants)
        if usual.peeled < tuning.PEELED_WORTH_MENDING:
            return usual
        raised = passes.run("hoist-moves", forms.kernel(library.prices.bits), hoist_moves, kernel)
        return usual if raised.body == kernel.body else min(usual, usual.of(raised), key=rolled_size)

    def find() -> Roller:
        return passes.run("find-loops", forms.roller(library.prices.bits), with_loops, kernel)

    # Trials of a schedule, and plans that differ only in their keys, often come to the same kernel.
    return passes.derived(library.remembered((kernel.inputs, kernel.body, kernel.outputs), find), kernel)


def directions(graphs: Graphs, choices: FileChoices) -> Iterator[tuple[str, Graph]]:
    """The data paths that the job's functions, or its round keys, are for."""
    job = graphs.job
    if not job.decrypts or any(not each.decrypts and not each.writes_keys for each in job.exports):
        yield ENCRYPT.kernel, graphs.encryption(choices)
    if job.decrypts:
        yield DECRYPT.kernel, graphs.decryption(choices)
