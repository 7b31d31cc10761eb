"""Circuits for a field inversion, by way of the subfield F of half as many bits.

With q the size of F, 1/x = x^q / N, where the norm N = x^(q+1) lies in F. Given two coordinates u and v of x over F,
N is a multiple of uv plus terms that are linear over GF(2), and 1/x is linear in u/N and v/N. That makes three products
in F and one inversion there. Only the ANDs and that inversion are written down here: every linear layer between them,
with the table's own affine maps merged in, is solved for on the truth tables.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement
from random import Random

from lwcc.compiler.circuits.circuit import Circuit, GateOp
from lwcc.compiler.circuits.field import Inversion
from lwcc.compiler.circuits.formula import apply_matrix
from lwcc.compiler.circuits.netlist import Netlist
from lwcc.compiler.circuits.truth import LinearSpan, columns
from lwcc.compiler.ir.graph.form import Table


class Tower:
    def __init__(self, table: Table, inversion: Inversion, circuit_for: Callable[[Table], Circuit]) -> None:
        self._inputs = table.inputs
        self._outputs = columns(table.entries, table.outputs)
        self._offset = inversion.offset
        self._field = field = inversion.field
        self._half = half = table.inputs // 2
        self._step = step = (1 << half) + 1  # the generator to this power generates F
        self._logarithms = [field.logarithms[element] if element else None for element in inversion.elements]
        self._forms: dict[tuple[int, int], int] = {}
        self._traces = [self._trace(exponent, table.inputs) for exponent in range(len(field.powers))]
        self._subfield_traces = [self._trace(step * exponent, half) for exponent in range(step - 2)]

        def coordinates(exponent: int) -> int:
            return sum(self._subfield_traces[(exponent + i) % (step - 2)] << i for i in range(half))

        inverses = {0: 0} | {coordinates(e): coordinates(-e) for e in range(step - 2)}
        self._inverter = circuit_for(Table(half, half, tuple(inverses[x] for x in range(1 << half))))

    def circuit(self, seed: int) -> Circuit:
        """One of many: the seed picks the coordinates, which decide how dear the linear layers are."""
        random, step = Random(seed), self._step
        first, second = (step * int(random.random() * (step - 2)) for _ in range(2))
        line = int(random.random() * step)
        first, second = first + line, second + (line + 1 + int(random.random() * (step - 1))) % step
        scale, turn = (int(random.random() * (step - 2)) for _ in range(2))

        netlist = Netlist(self._inputs)
        x = [netlist.complement(v) if self._offset >> i & 1 else v for i, v in enumerate(netlist.variables)]
        factors = self._factor_exponents()
        wanted = [self._form(start + step * factor, 1) for start in (first, second) for factor in factors]
        self._solve(netlist, x, wanted, seed)
        u, v = wanted[: len(factors)], wanted[len(factors) :]

        norm = [self._form(scale + i, step) for i in range(self._half)]
        self._solve(netlist, [*_multiply(netlist, u, v), *_shuffled(wanted, random), *x], norm, seed)
        inverse = netlist.embed(self._inverter, norm)
        w = [self._form(turn + factor, -step) for factor in factors]
        self._solve(netlist, inverse, w, seed)

        products = [*_multiply(netlist, w, u), *_multiply(netlist, w, v)]
        self._solve(netlist, [*_shuffled(products, random), netlist.ones], self._outputs, seed)
        return netlist.finish(self._outputs)

    def _factor_exponents(self) -> list[int]:
        """Linear forms on F whose products, form by form, span the bits of a product in F (Karatsuba's method)."""
        field, step = self._field, self._step

        def karatsuba(degree: int) -> list[int]:
            basis = [field.power(step * i) for i in range(degree)]
            return [field.logarithms[a ^ b or a] // step for a, b in combinations_with_replacement(basis, 2)]

        if self._half == 4:  # twice over, through GF(4), whose units are the fifth powers: 9 products instead of 10
            return [outer + inner for outer in karatsuba(2) for inner in (0, 5, 10)]
        return karatsuba(self._half)

    def _trace(self, exponent: int, bits: int) -> int:
        total = 0
        for i in range(bits):
            total ^= self._field.power(exponent << i)
        return total

    def _form(self, coefficient: int, power: int) -> int:
        """The truth table of the trace of g^coefficient * x^power: for x itself, or within F for N and 1/N."""
        if (coefficient, power) not in self._forms:
            traces, factor = (self._traces, 1) if power == 1 else (self._subfield_traces, power // self._step)
            rows = [0 if e is None else traces[(coefficient + factor * e) % len(traces)] for e in self._logarithms]
            self._forms[coefficient, power] = columns(rows, 1)[0]
        return self._forms[coefficient, power]

    @staticmethod
    def _solve(netlist: Netlist, given: Sequence[int], wanted: Sequence[int], seed: int) -> None:
        """Make the wanted signals as sums of the given ones."""
        span = LinearSpan(given)
        apply_matrix(netlist, [span.coordinates(signal) for signal in wanted], given, seed)


def _multiply(netlist: Netlist, a: Sequence[int], b: Sequence[int]) -> list[int]:
    return [netlist.gate(GateOp.AND, x, y) for x, y in zip(a, b, strict=True)]


def _shuffled(signals: Sequence[int], random: Random) -> list[int]:
    return sorted(signals, key=lambda _: random.random())
