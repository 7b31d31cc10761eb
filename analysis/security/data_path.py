"""From a cipher's graph to its network of differences. Each use of a key bit counts as a new random bit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from operator import xor
from typing import NamedTuple

from lwcc.analysis.security.figure import Unmodelled
from lwcc.analysis.security.network import NONE, Gate, Kind, Network, Variable
from lwcc.analysis.security.sboxes import MOST_BITS, examined_bits
from lwcc.compiler.circuits.truth import set_bits
from lwcc.compiler.graph.builder import fold_gate
from lwcc.compiler.graph.stage import split_stages
from lwcc.compiler.ir.graph.form import BITWISE, ONE, ZERO, Bit, Graph, Node, Op, Table

_MOST_VARIABLES = 60_000  # memory grows with the square of this
_NAMES = {
    Op.MUL: "multiplication",
    Op.MULMOD: "`mul_mod`",
    Op.INVMOD: "the inverse of `mul_mod`",
    Op.ROTL: "a rotation by a secret amount",
    Op.ROTR: "a rotation by a secret amount",
}


class _Signal(NamedTuple):
    variable: Variable
    value: int  # a mask of the independent bits that it sums, of which bit 0 is the constant one
    depth: int = 0  # the most gates between the block and here

    @property
    def identity(self) -> int:
        """The same for a bit and its complement, and 0 for a constant."""
        return self.value >> 1


def differences(graph: Graph) -> Network:
    """Raises Unmodelled, naming the first operation that has no model."""
    nodes = split_stages(graph).data_nodes
    ones = sum(row.bit_count() for node in nodes for row in node.matrix)
    if len(graph.block) + sum(len(node.bits) for node in nodes) + ones // 4 > _MOST_VARIABLES:
        raise Unmodelled(f"the model would have more than {_MOST_VARIABLES:,} variables")
    return _Reader(graph).network


def _unmodelled(what: str, node: Node) -> Unmodelled:
    return Unmodelled(f"no trail model for {what}" + (f", on line {node.origin.span.line}" if node.origin else ""))


def _used_bits(graph: Graph) -> set[Bit]:
    """Those that reach the result. A trail would otherwise pay for the differences in bits that are thrown away."""
    used = set(graph.result)
    for node in reversed(split_stages(graph).data_nodes):
        places = [place for place, bit in enumerate(node.bits) if bit in used]
        if node.op in BITWISE:
            columns = [[operand[place] for operand in node.operands] for place in places]
            used.update(*(column for column in columns if fold_gate(node.op, *column) not in (ZERO, ONE)))
        elif node.op is Op.LINEAR:
            used.update(node.operands[0][i] for place in places for i in set_bits(node.matrix[place]))
        elif places:
            used.update(*(wires[: places[-1] + 1] if node.op in (Op.ADD, Op.SUB) else wires for wires in node.operands))
    return used


class _Reader:
    def __init__(self, graph: Graph) -> None:
        self.network = network = Network()
        self._independent_bits = 0
        self._factors: dict[int, _Signal] = {}  # by identity, as are the next two
        self._neighbours = defaultdict[int, list[int]](list)
        self._products: dict[frozenset[int], tuple[_Signal, Node]] = {}
        self._signals = dict(zip(graph.block, self._results(len(graph.block), ()), strict=True))
        network.inputs = tuple(self._signals[bit].variable for bit in graph.block)
        used = _used_bits(graph)
        for node in split_stages(graph).data_nodes:
            if places := [place for place, bit in enumerate(node.bits) if bit in used]:
                operands = [[self._signal(bit) for bit in operand] for operand in node.operands]
                results = self._apply(node, operands, places)
                self._signals.update(zip((node.bits[place] for place in places), results, strict=True))
        network.outputs = tuple(self._signal(bit).variable for bit in graph.result)
        network.gates += self._chains()
        network.gates.sort(key=lambda gate: min(gate.outputs))

    def _independent(self) -> int:
        self._independent_bits += 1
        return 1 << self._independent_bits

    def _signal(self, bit: Bit) -> _Signal:
        return self._signals.get(bit) or _Signal(NONE, bit if bit <= ONE else self._independent())

    def _results(self, count: int, inputs: Sequence[_Signal]) -> list[_Signal]:
        depth = max((signal.depth + 1 for signal in inputs), default=0)
        return [_Signal(variable, self._independent(), depth) for variable in self.network.fresh(count)]

    def _sum(self, terms: Sequence[_Signal], constant: int = 0) -> _Signal:
        variable = self.network.total(term.variable for term in terms)
        value = reduce(xor, (term.value for term in terms), constant)
        return _Signal(variable, value, max((term.depth for term in terms), default=0))

    def _gate(self, kind: Kind, inputs: Sequence[_Signal], width: int, table: Table | None = None) -> list[_Signal]:
        results = self._results(width, inputs)
        self.network.gates.append(Gate(kind, _variables(inputs), _variables(results), table))
        return results

    def _apply(self, node: Node, operands: list[list[_Signal]], places: list[int]) -> list[_Signal]:
        """The results in these places."""
        first, last = operands[0], operands[-1]
        match node.op:
            case Op.XOR:
                return [self._sum([first[i], last[i]]) for i in places]
            case Op.LINEAR:
                return [self._sum([first[j] for j in set_bits(node.matrix[i])]) for i in places]
            case Op.AND:
                return [self._and(first[i], last[i], node) for i in places]
            case Op.OR:
                return [self._sum([first[i], last[i], self._and(first[i], last[i], node)]) for i in places]
            case Op.ADD | Op.SUB:  # a - b is ~(~a + b), and trails do not see complements
                bits = first[: len(places)] + last[: len(places)]
                if places[-1] >= len(places):
                    raise _unmodelled("a sum whose lower bits are thrown away", node)
                if not all(bit.identity for bit in bits):
                    raise _unmodelled("a sum in which some bits are constant", node)
                if len({bit.identity for bit in bits}) < len(bits):
                    raise _unmodelled("a sum that reads one bit twice", node)
                return self._gate(Kind.ADDITION, bits, len(places))
            case Op.TABLE:
                return self._lookup(node, first, tuple(places))
        raise _unmodelled(_NAMES.get(node.op, f"`{node.op.value}`"), node)

    def _lookup(self, node: Node, index: list[_Signal], outputs: tuple[int, ...]) -> list[_Signal]:
        assert node.table
        distinct = {bit.identity: bit for bit in index if bit.identity}
        places = {identity: (place, bit.value) for place, (identity, bit) in enumerate(distinct.items())}
        wiring = tuple(
            (1 << places[bit.identity][0], bit.value ^ places[bit.identity][1]) if bit.identity else (0, bit.value)
            for bit in index
        )
        table, inputs = _rewired(node.table, len(distinct), wiring, outputs), list(distinct.values())
        if (rows := _affine_rows(table)) is not None:
            constants = [table.entries[0] >> i & 1 for i in range(table.outputs)]
            return [self._sum([inputs[i] for i in row], c) for row, c in zip(rows, constants, strict=True)]
        if examined_bits(table) > MOST_BITS:
            what = f"`{table.name}`, which has over {MOST_BITS // 2} bits in, or over {MOST_BITS} bits in and out"
            raise _unmodelled(what, node)
        return self._gate(Kind.TABLE, inputs, table.outputs, table)

    def _and(self, a: _Signal, b: _Signal, node: Node) -> _Signal:
        for known, other in ((a, b), (b, a)):
            if not known.identity:
                return other if known.value else known
        if a.identity == b.identity:
            return a if a.value == b.value else _Signal(NONE, 0)
        # With each factor in the polarity of its first use, (x + p)(y + q) = xy + qx + py + pq.
        x, y = self._factors.setdefault(a.identity, a), self._factors.setdefault(b.identity, b)
        p, q, pair = a.value ^ x.value, b.value ^ y.value, frozenset((a.identity, b.identity))
        if pair not in self._products:
            self._products[pair] = self._results(1, (x, y))[0], node
            for one, another in ((a.identity, b.identity), (b.identity, a.identity)):
                self._neighbours[one].append(another)
                if len(self._neighbours[one]) > 2:
                    raise _unmodelled("a bit that enters three ANDs or ORs (write the layer as an `sbox`)", node)
        return self._sum([self._products[pair][0], *[x] * q, *[y] * p], p & q)

    def _chains(self) -> Iterator[Gate]:
        """Products that share a factor are not independent, so each line or ring of them is one gate."""
        left = dict(self._neighbours)
        for start in [*(end for end, neighbours in left.items() if len(neighbours) == 1), *left]:
            chain: list[int] = []
            at: int | None = start
            while at in left:
                chain.append(at)
                at = next((neighbour for neighbour in left.pop(at) if neighbour in left), None)
            if chain:
                ring = chain[:1] if len(self._neighbours[start]) == 2 else []
                links = [self._products[frozenset(pair)] for pair in zip(chain, chain[1:] + ring, strict=False)]
                factors, products = [self._factors[identity] for identity in chain], [link[0] for link in links]
                if max(factor.depth for factor in factors) >= min(product.depth for product in products):
                    raise _unmodelled("ANDs or ORs that share a bit and follow one another", links[0][1])
                yield Gate(Kind.PRODUCTS, _variables(factors), _variables(products))


def _variables(signals: Iterable[_Signal]) -> tuple[Variable, ...]:
    return tuple(signal.variable for signal in signals)


@lru_cache(maxsize=64)
def _rewired(table: Table, inputs: int, wiring: tuple[tuple[int, int], ...], outputs: tuple[int, ...]) -> Table:
    """The table on its distinct inputs and these outputs. `wiring` gives each old input a new one, and a constant."""
    indices = (sum((bool(x & mask) ^ flip) << i for i, (mask, flip) in enumerate(wiring)) for x in range(1 << inputs))
    entries = (sum((table.entries[index] >> old & 1) << new for new, old in enumerate(outputs)) for index in indices)
    return Table(inputs, len(outputs), tuple(entries), table.name)


@lru_cache(maxsize=64)
def _affine_rows(table: Table) -> list[list[int]] | None:
    """The inputs that each output sums, if the table is affine."""
    entries = table.entries
    if any(entries[x] != entries[x & x - 1] ^ entries[x & -x] ^ entries[0] for x in range(1, len(entries))):
        return None
    return [[i for i in range(table.inputs) if (entries[1 << i] ^ entries[0]) >> j & 1] for j in range(table.outputs)]
