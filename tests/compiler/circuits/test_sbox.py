import random
from dataclasses import replace

import pytest

from lwcc.compiler.circuits.circuit import GateModel, cost, registers_needed, simulate
from lwcc.compiler.circuits.engine import Problem
from lwcc.compiler.circuits.field import find_inversion
from lwcc.compiler.circuits.formula import from_formula
from lwcc.compiler.circuits.sbox import synthesise_sbox
from lwcc.compiler.circuits.search import search_sbox
from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.evaluate import Evaluation
from lwcc.compiler.ir.graph.form import Op, Table, constant

AVR = GateModel(True, registers=6)
AVR_TWO_SLICES = GateModel(True, slices=2, registers=6)
MSP430 = GateModel(True, and_not=True, registers=6)
ARM = GateModel(False, and_not=True, or_not=True)


def nibbles(digits):
    return Table(4, 4, tuple(int(digit, 16) for digit in digits))


RECTANGLE, PRESENT = nibbles("65ca1e79b03d8f42"), nibbles("c56b90ad3ef84712")


def entries_of(circuit):
    def run(x):
        nodes = simulate(circuit, [(x ^ circuit.input_flips) >> i & 1 for i in range(circuit.inputs)], 1)
        return sum(nodes[node] << i for i, node in enumerate(circuit.outputs)) ^ circuit.output_flips

    return tuple(map(run, range(1 << circuit.inputs)))


def random_table(inputs, outputs):
    generator = random.Random(inputs)
    return Table(inputs, outputs, tuple(generator.getrandbits(outputs) for _ in range(1 << inputs)))


def random_affine_map(bits, generator):
    images = [generator.getrandbits(bits)]
    while len(images) < 1 << bits:
        step = images[0] ^ generator.choice(sorted(set(range(1 << bits)) - set(images)))
        images += [image ^ step for image in images]
    return images


def disguised_inversion(polynomial):
    bits = polynomial.bit_length() - 1

    def product(a, b):
        total = 0
        for i in range(bits):
            total ^= a * (b >> i & 1)
            a = min(a << 1, a << 1 ^ polynomial)
        return total

    inverses = [next((y for y in range(1 << bits) if product(x, y) == 1), 0) for x in range(1 << bits)]
    generator = random.Random(polynomial)
    before, after = random_affine_map(bits, generator), random_affine_map(bits, generator)
    return Table(bits, bits, tuple(after[inverses[x]] for x in before))


def tabulated(builder, result):
    graph = builder.finish(result)
    entries = tuple(Evaluation(graph, 0, x).read(result) for x in range(1 << len(graph.block)))
    return Table(len(graph.block), len(result), entries, formula=graph)


@pytest.mark.parametrize(
    ("table", "model", "ceiling"),
    [(RECTANGLE, AVR, 14), (RECTANGLE, AVR_TWO_SLICES, 26), (RECTANGLE, MSP430, 13), (PRESENT, ARM, 13)],
)
def test_known_boxes_reach_their_best_counts(table, model, ceiling):
    circuits = search_sbox(table, model, 0.3)
    costs = [cost(circuit, model) for circuit in circuits]
    assert costs[0] <= ceiling
    assert costs == sorted(costs)
    assert len(set(circuits)) == len(circuits) > 1
    assert all(registers_needed(circuit, model) <= (model.registers or 99) for circuit in circuits)


@pytest.mark.parametrize(
    "table",
    [
        Table(1, 1, (0, 1)),
        Table(1, 2, (1, 2)),
        Table(2, 3, (5, 5, 5, 5)),
        Table(3, 6, tuple(x * 9 for x in range(8))),
        Table(5, 8, tuple(x & 3 | (x & x >> 1 & 1) * 12 | 32 for x in range(32))),
        *(random_table(*shape) for shape in [(2, 5), (3, 3), (4, 1), (4, 200), (5, 5), (6, 4), (7, 2), (8, 8), (9, 2)]),
    ],
    ids=lambda table: f"{table.inputs}-to-{table.outputs}",
)
@pytest.mark.parametrize(("model", "polarity"), [(AVR, True), (MSP430, False), (ARM, True)])
def test_any_table_gets_a_circuit(table, model, polarity):
    circuits = search_sbox(table, model, 0.005, polarity)
    assert {entries_of(circuit) for circuit in circuits} == {table.entries}
    assert polarity or not any(circuit.input_flips or circuit.output_flips for circuit in circuits)


def test_no_effort_still_gives_a_circuit():
    assert entries_of(search_sbox(PRESENT, AVR, 0)[0]) == PRESENT.entries


def test_polarity_removes_complements_with_the_fewest_flips():
    table = Table(3, 3, tuple(x ^ (x & x >> 1 & 1) << 2 ^ 4 for x in range(8)))
    circuit = search_sbox(table, ARM, 0.05, polarity=True)[0]
    assert cost(circuit, ARM) == 2
    plain = search_sbox(table, AVR, 0.05, polarity=True)[0]
    assert (cost(plain, AVR), plain.input_flips.bit_count() + plain.output_flips.bit_count()) == (3, 1)


def test_too_few_registers_are_relaxed_no_more_than_needed():
    model = replace(AVR, registers=2)
    assert registers_needed(search_sbox(RECTANGLE, model, 0.1)[0], model) == 5


def test_the_search_is_repeatable():
    runs = [synthesise_sbox(PRESENT, Problem(MSP430, polarity=True), 0.02) for _ in range(2)]
    assert runs[0] == runs[1]


def test_the_cache_changes_nothing():
    table = random_table(5, 3)
    assert search_sbox(table, AVR, 0.01) == search_sbox(table, AVR, 0.01)


def test_tables_with_permuted_bits_share_one_search(empty_cache):
    def turn(x):
        return (x << 1 | x >> 3) & 15

    turned = Table(4, 4, tuple(turn(turn(PRESENT.entries[turn(x)])) for x in range(16)))
    for table in (PRESENT, turned):
        assert entries_of(search_sbox(table, AVR, 0.011, polarity=True)[0]) == table.entries
    assert len(list((empty_cache / "circuits").iterdir())) == 1


@pytest.mark.parametrize(("polynomial", "ceiling"), [(0x11B, 150), (0x1F5, 150), (0x43, 80)])
def test_a_field_inversion_gets_a_tower_circuit(polynomial, ceiling):
    assert cost(search_sbox(disguised_inversion(polynomial), ARM, 0.05)[0], ARM) <= ceiling


def test_a_table_close_to_an_inversion_is_not_taken_for_one():
    entries = list(disguised_inversion(0x11D).entries)
    assert find_inversion(entries)
    entries[3], entries[200] = entries[200], entries[3]
    assert find_inversion(entries) is None


def test_a_random_byte_table_keeps_few_values_live():
    circuit = search_sbox(random_table(8, 8), ARM, 0.05)[0]
    assert cost(circuit, ARM) <= 760
    assert registers_needed(circuit, ARM) <= 48


def test_a_formula_is_the_start_and_part_of_the_cache_key():
    builder = Builder(0, 8)
    left, right = builder.block[:4], builder.block[4:]
    for _ in range(3):
        left, right = right, builder.apply(Op.XOR, left, builder.lookup(RECTANGLE, right))
    table = tabulated(builder, left + right)
    without = cost(search_sbox(replace(table, formula=None), ARM, 0.05)[0], ARM)
    assert cost(search_sbox(table, ARM, 0.05)[0], ARM) <= 54 < without


@pytest.mark.parametrize("op", [Op.XOR, Op.AND, Op.OR, Op.ADD, Op.SUB, Op.MUL, Op.ROTL, Op.ROTR])
def test_every_operation_of_a_formula_becomes_gates(op):
    builder = Builder(0, 6)
    mixed = builder.linear((0b011, 0, 0b111), builder.apply(op, builder.block[:3], constant(5, 3)))
    table = tabulated(builder, builder.apply(op, builder.block[3:], builder.block[:3]) + mixed)
    assert entries_of(from_formula(table, pytest.fail)) == table.entries


def test_a_formula_that_disagrees_with_its_table_is_ignored():
    builder = Builder(0, 5)
    table = replace(random_table(5, 5), formula=builder.finish(builder.invert(builder.block)))
    assert entries_of(search_sbox(table, ARM, 0.005)[0]) == table.entries
