import random

import pytest

from lwcc.compiler.circuits.check import check_linear, check_sbox
from lwcc.compiler.circuits.circuit import (
    Circuit,
    Gate,
    GateModel,
    GateOp,
    cost,
    output_registers,
    program,
    registers_needed,
    simulate,
)
from lwcc.compiler.errors import CheckError
from lwcc.compiler.ir.graph.form import Table

MODELS = [GateModel(True, True, True), GateModel(True, True, True, slices=2), GateModel(False, True, True)]
ONES = (1 << 64) - 1


def random_circuit(generator):
    gates = []
    for node in range(4, 4 + generator.randrange(20)):
        op, a, b = generator.choice(list(GateOp)), generator.randrange(node), generator.randrange(node)
        gates.append(Gate(op, a, a if op is GateOp.NOT else b))
    return Circuit(4, tuple(gates), tuple(generator.choices(range(4 + len(gates)), k=4)))


def execute(lines, registers, two_operand):
    for line in lines:
        mnemonic, *names = line.replace(",", "").split()
        if mnemonic == "movw":
            registers |= {f"{names[0]}.{i}": registers[f"{names[1]}.{i}"] for i in range(2)}
        elif mnemonic == "mov":
            registers[names[0]] = registers[names[1]]
        else:
            a, b = names[0 if two_operand else 1], names[-1]
            registers[names[0]] = GateOp(mnemonic).apply(registers[a], registers[b], ONES)


@pytest.mark.parametrize("model", MODELS)
def test_the_listing_computes_the_circuit_at_its_cost(model):
    generator = random.Random(0)
    for _ in range(300):
        circuit = random_circuit(generator)
        suffixes = [".0", ".1"] if model.slices == 2 else [""]
        slices = {suffix: [generator.getrandbits(64) for _ in range(4)] for suffix in suffixes}
        registers = {f"r{i}{suffix}": word for suffix, words in slices.items() for i, word in enumerate(words)}
        lines = program(circuit, model)
        execute(lines, registers, model.two_operand)
        assert len(lines) == cost(circuit, model)
        assert len(registers) <= model.slices * max(4, registers_needed(circuit, model))
        for suffix, words in slices.items():
            nodes = simulate(circuit, words, ONES)
            results = [registers[f"r{register}{suffix}"] for register in output_registers(circuit, model)]
            assert results == [nodes[node] for node in circuit.outputs]


@pytest.mark.parametrize(("op", "outputs", "moves"), [("and", (0, 2), 0), ("andn", (0, 2), 1), ("and", (0, 1, 2), 1)])
def test_a_gate_takes_a_move_unless_it_can_overwrite_an_operand(op, outputs, moves):
    circuit = Circuit(2, (Gate(GateOp(op), 0, 1),), outputs)
    assert [cost(circuit, model) for model in MODELS] == [1 + moves, 2 + moves, 1]
    assert registers_needed(circuit, MODELS[0]) == 2 + moves


@pytest.mark.parametrize(
    "wrong",
    [
        Circuit(2, (Gate(GateOp.OR, 0, 1),), (2,)),
        Circuit(2, (Gate(GateOp.AND, 0, 1),), (2,), output_flips=1),
        Circuit(2, (Gate(GateOp.AND, 0, 2),), (2,)),
        Circuit(2, (Gate(GateOp.ANDN, 0, 1),), (2,), input_flips=2),  # right, but not for this machine
    ],
)
def test_the_checks_refuse_a_wrong_circuit(wrong):
    with pytest.raises(CheckError):
        check_sbox(wrong, Table(2, 1, (0, 0, 0, 1)), GateModel(True))
    with pytest.raises(CheckError):
        check_linear(wrong, (0b11,), 2)
