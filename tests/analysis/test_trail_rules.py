"""Each rule for an addition or a chain of ANDs, against the operation's whole table."""

from itertools import product

import pytest
from pysat.solvers import Cadical195

from lwcc.analysis.security import arithmetic
from lwcc.analysis.security.formula import Formula
from lwcc.analysis.security.sboxes import difference_weights, mask_weights
from lwcc.compiler.ir.graph.form import Table


def admitted(rule, table):
    formula = Formula()
    ports = [formula.fresh() for _ in range(table.inputs + table.outputs)]
    costs = rule(formula, ports[: table.inputs], ports[table.inputs :])
    weights = {}
    with Cadical195(bootstrap_with=formula.clauses) as solver:
        for before, after in product(range(1 << table.inputs), range(1 << table.outputs)):
            bits = before | after << table.inputs
            if solver.solve([port if bits >> i & 1 else -port for i, port in enumerate(ports)]):
                weights[before, after] = sum(map(set(solver.get_model()).__contains__, costs))
    return weights


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("bits", [1, 2, 4])
def test_addition_and_subtraction(bits, sign):
    table = Table(2 * bits, bits, tuple((x + sign * (x >> bits)) % (1 << bits) for x in range(1 << 2 * bits)))
    assert admitted(arithmetic.addition_differences, table) == difference_weights(table)
    assert admitted(arithmetic.addition_masks, table) == mask_weights(table)


@pytest.mark.parametrize(("inputs", "outputs"), [(2, 1), (3, 2), (6, 5), (3, 3), (4, 4), (5, 5), (6, 6)])
def test_lines_and_rings_of_products(inputs, outputs):
    entries = tuple(x & (x >> 1 | x << inputs - 1) & (1 << outputs) - 1 for x in range(1 << inputs))
    table = Table(inputs, outputs, entries)
    assert admitted(arithmetic.product_differences, table) == difference_weights(table)
    assert admitted(arithmetic.product_masks, table) == mask_weights(table)
