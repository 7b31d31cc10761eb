"""Trails cell by cell, for S-boxes too wide to write as clauses: only whether each is active.

Every trail has a pattern, but a pattern may have no trail, so the fewest active S-boxes is a lower bound. The linear
layers are not written down either. The solver proposes a pattern; if its inactive cells force an active one to zero,
that becomes a clause. So a matrix's branch number is found and not declared, however the spec writes the matrix.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from lwcc.analysis.security.formula import TRUE, Formula, Literal
from lwcc.analysis.security.network import Network
from lwcc.analysis.security.search import Problem
from lwcc.compiler.circuits.truth import LinearSpan, set_bits


class _Cell(NamedTuple):
    active: Literal
    forms: tuple[int, ...]


def pattern_problem(network: Network) -> Problem:
    """To minimise the number of active S-boxes."""
    problem = Problem()
    formula, cells = problem.formula, [_Cell(TRUE, network.forms_of(network.inputs))]
    for gate in network.gates:
        cause, effect = (gate.outputs, gate.inputs) if network.of_masks else (gate.inputs, gate.outputs)
        active = formula.fresh()
        follows = active if gate.table and gate.table.is_permutation else formula.fresh()
        formula.add(active, -follows)
        cells += [_Cell(active, network.forms_of(cause)), _Cell(follows, network.forms_of(effect))]
        problem.costs.append([active] if gate.table else [])
    problem.accepts = partial(_accepts, formula, cells)
    return problem


def _accepts(formula: Formula, cells: Sequence[_Cell], holds: Callable[[Literal], bool]) -> bool:
    quiet = [cell for cell in cells if not holds(cell.active)]
    zeros, owners = _span(quiet), [cell for cell in quiet for _ in cell.forms]
    accepted = True
    for cell in cells:
        if holds(cell.active) and (used := _combination(zeros, cell)) is not None:
            causes = list(dict.fromkeys(owners[i] for i in set_bits(used)))
            for cause in list(causes):
                others = [other for other in causes if other is not cause]
                if _combination(_span(others), cell) is not None:
                    causes = others
            formula.add(-cell.active, *(cause.active for cause in causes))
            accepted = False
    return accepted


def _span(cells: Sequence[_Cell]) -> LinearSpan:
    return LinearSpan(form for cell in cells for form in cell.forms)


def _combination(span: LinearSpan, cell: _Cell) -> int | None:
    """A mask of the vectors that it takes to sum to each bit of the cell, if they can."""
    used = 0
    try:
        for form in cell.forms:
            used |= span.coordinates(form)
    except ValueError:
        return None
    return used
