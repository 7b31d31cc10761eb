"""The classical measures of an S-box's strength."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import reduce
from operator import or_

from lwcc.compiler.circuits.truth import algebraic_form, columns, set_bits, variables
from lwcc.compiler.ir.graph.form import Table


@dataclass(frozen=True, slots=True)
class Properties:
    permutation: bool
    differential_uniformity: int  # the most inputs that take one nonzero difference to one output difference
    linearity: int  # the largest Walsh coefficient, in magnitude, of a nonzero sum of outputs
    degree: int  # the highest algebraic degree of an output
    differential_branch_number: int  # the fewest active bits, in and out, of a possible differential
    linear_branch_number: int  # the same for a biased approximation with a nonzero output mask
    fixed_points: int


def properties(table: Table) -> Properties:
    """Takes time in proportion to 2^inputs * (2^inputs + 2^outputs)."""
    entries = table.entries
    uniformity, differential_branch = 0, table.inputs + table.outputs
    for difference in range(1, len(entries)):
        counts = Counter(entry ^ entries[x ^ difference] for x, entry in enumerate(entries))
        uniformity = max(uniformity, *counts.values())
        differential_branch = min(differential_branch, difference.bit_count() + min(map(int.bit_count, counts)))

    linearity, linear_branch = 0, table.inputs + table.outputs
    input_sums = _sums(variables(table.inputs))
    for output_mask, component in enumerate(_sums(columns(entries, table.outputs))[1:], 1):
        for input_mask, approximation in enumerate(input_sums):
            if walsh := len(entries) - 2 * (component ^ approximation).bit_count():
                linearity = max(linearity, abs(walsh))
                linear_branch = min(linear_branch, input_mask.bit_count() + output_mask.bit_count())

    return Properties(
        permutation=table.is_permutation,
        differential_uniformity=uniformity,
        linearity=linearity,
        degree=_degree(table),
        differential_branch_number=differential_branch,
        linear_branch_number=linear_branch,
        fixed_points=sum(entry == x for x, entry in enumerate(entries)),
    )


def _sums(functions: tuple[int, ...]) -> list[int]:
    """Per mask, the sum of the functions that it selects."""
    sums = [0]
    for function in functions:
        sums += [earlier ^ function for earlier in sums]
    return sums


def _degree(table: Table) -> int:
    forms = (algebraic_form(column, table.inputs) for column in columns(table.entries, table.outputs))
    return max((monomial.bit_count() for monomial in set_bits(reduce(or_, forms))), default=0)
