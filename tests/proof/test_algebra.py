"""Equal forms must be equal functions, and the ways in which code differs from its spec must give equal forms."""

import random
from functools import reduce

import pytest

from lwcc.compiler.circuits.truth import all_rows, columns, variables
from lwcc.proof.algebra import Algebra
from lwcc.proof.circuit import KEY, Circuit
from lwcc.proof.forms import Reading
from lwcc.proof.logic import fixed, inverted

INPUTS = 7


def by_rows(table, arguments):
    rows = (sum((a >> x & 1) << i for i, a in enumerate(arguments)) for x in range(1 << INPUTS))
    return sum((table >> row & 1) << x for x, row in enumerate(rows))


@pytest.mark.parametrize("seed", range(30))
def test_random_gates_with_equal_forms_have_equal_truth_tables(seed):
    dice, circuit, algebra = random.Random(seed), Circuit(), Algebra()
    inputs, atoms, reading = circuit.fresh(INPUTS, KEY), algebra.atoms(INPUTS), Reading(circuit, algebra)
    reading.suppose(inputs, atoms)
    algebra.open_cell(*((atoms[:2], atoms[2:]), (atoms[:5],), (atoms[:3],))[seed % 3])
    gates = [(0, 0), *zip(inputs, variables(INPUTS), strict=True)]
    for _ in range(300):
        picked = [dice.choice(gates[: dice.choice((12, 30, 999))]) for _ in range(3)]
        flips = [dice.random() < 0.3 for _ in picked]
        bits = tuple(bit ^ flip for (bit, _), flip in zip(picked, flips, strict=True))
        tables = [table ^ all_rows(INPUTS) * flip for (_, table), flip in zip(picked, flips, strict=True)]
        table = dice.getrandbits(8)
        gates.append(
            dice.choice(
                [
                    (circuit.xor(*bits[:2]), tables[0] ^ tables[1]),
                    (circuit.and_(*bits[:2]), tables[0] & tables[1]),
                    (circuit.majority(*bits), by_rows(0b11101000, tables)),
                    (circuit.look_up(table, bits), by_rows(table, tables)),
                ]
            )
        )
    # Every linear relation among the forms must hold for the functions too.
    span, relations = {1: (1, all_rows(INPUTS))}, 0
    for form, (_, table) in zip(reading.forms(tuple(bit for bit, _ in gates)), gates, strict=True):
        while form.bit_length() in span:
            form, table = (a ^ b for a, b in zip((form, table), span[form.bit_length()], strict=True))
        if form:
            span[form.bit_length()] = form, table
        else:
            relations += 1
            assert table == 0
    assert relations > 50


def test_a_difference_undoes_a_sum():
    algebra = Algebra()
    a, b = algebra.atoms(32), algebra.atoms(32)
    total = algebra.add(a, b)[0]
    assert algebra.add(b, a)[0] == total
    assert algebra.add(total, inverted(b), 1)[0] == a
    assert algebra.add(algebra.add(a, fixed(-1, 32))[0], fixed(0, 32), 1)[0] == a


def test_a_table_its_polynomial_and_its_inverse_meet():
    algebra, entries = Algebra(), random.Random(1).sample(range(16), 16)
    x = algebra.xor_words(algebra.atoms(4), algebra.atoms(4))
    y = tuple(algebra.look_up(column, x) for column in columns(entries, 4))
    minterms = [reduce(algebra.and_, (bit ^ 1 ^ row >> i & 1 for i, bit in enumerate(x))) for row in range(16)]
    assert y[2] == reduce(algebra.or_, (minterm for row, minterm in enumerate(minterms) if entries[row] & 4))
    inverse = sorted(range(16), key=entries.__getitem__)
    assert tuple(algebra.look_up(column, y) for column in columns(inverse, 4)) == x


def test_boxes_that_share_inputs_name_their_common_functions_once():
    algebra = Algebra()
    a, b, c, d = algebra.atoms(4)
    first, second = (algebra.look_up(0b01111000, (a, b, other)) for other in (c, d))  # a & b ^ other
    algebra.look_up(0b10000000, (a, b, c))
    wide = [algebra.look_up(table, (a, b, d)) for table in (0b10000000, 0b10001000)]
    assert first ^ c == second ^ d == wide[1] == algebra.and_(a, b)
