"""Inversion where no local rule applies: GF(2) elimination over a few XOR and LINEAR nodes.

Whatever those nodes read and nobody knows is an atom, so the outputs of nonlinear nodes may cancel. Elimination says
which bits are sums of known bits. It is used as little as possible, since the spec's own steps, undone one by one, are
cheaper than any matrix: one word that is a sum of a few known words is recovered, and the local rules take over
again. Only when there is no such word is the whole map undone at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import chain, zip_longest
from operator import xor

from lwcc.compiler import tuning, work
from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.graph.undo import Read, Step, left_inverse, reduced_rows
from lwcc.compiler.ir.graph.form import ONE, ZERO, Bit, Node, Op, Wires

AFFINE = (Op.XOR, Op.LINEAR)

Place = tuple[int, int]  # a word's number, and a position in it
Build = Callable[[Builder, Read], Wires]


@dataclass(frozen=True, slots=True)
class Sum:
    """One bit as a sum of known bits."""

    data: Wires
    key: Wires
    constants: Wires  # zeros too: they may be ones in the next round


def gates(node: Node) -> Iterator[tuple[Bit, Wires]]:
    """Each result bit of an affine node, with the bits that it sums."""
    if node.op is Op.XOR:
        return zip(node.bits, zip(*node.operands, strict=True), strict=True)
    word = node.operands[0]
    terms = (tuple(word[i] for i in _ones(row) if word[i] != ZERO) for row in node.matrix)
    return zip(node.bits, terms, strict=True)


class Elimination:
    """All that follows linearly from the known bits around some affine nodes. `fixed` bits do not depend on data."""

    def __init__(
        self, nodes: Sequence[Node], known: set[Bit], fixed: frozenset[Bit], word_of: Mapping[Bit, Wires]
    ) -> None:
        self._nodes, self._known, self._word_of = nodes, known, word_of
        work.spend(work.Stage.INVERSION, sum(6 * len(n.bits) + sum(map(int.bit_count, n.matrix)) for n in nodes))
        self._gates = [g for node in nodes for g in gates(node) if not (g[0] in known and known.issuperset(g[1]))]
        self._columns: list[Bit] = []  # an atom or a known bit; each constant has a column of its own
        self._atoms = self._data = 0
        sums: dict[Bit, int] = {}

        def column(bit: Bit) -> int:
            mask = 1 << len(self._columns)
            self._columns.append(bit)
            if bit not in known:
                self._atoms |= mask
            elif bit not in fixed:
                self._data |= mask
            if bit > ONE:
                sums[bit] = mask
            return mask

        rows = []
        for out, inputs in self._gates:
            total = 0
            for bit in inputs:
                total ^= sums[bit] if bit in sums else column(bit)
            if out in known:
                rows.append(total ^ column(out))
            else:
                sums[out] = total
        work.spend(work.Stage.INVERSION, len(rows) * min(len(rows), self._atoms.bit_count()) // 8)
        basis, relations = reduced_rows(rows, self._atoms)
        self._relations = [(row, row & self._data, (row & self._data).bit_count() // 2) for row in relations]
        work.spend(work.Stage.INVERSION, len(sums) * len(relations) // 8)
        pivots = sum(basis)
        self.determined: dict[Bit, int] = {}
        for bit, total in sums.items():
            if bit not in known:
                while hit := total & pivots:
                    total ^= basis[hit & -hit]
                if not total & self._atoms:
                    self.determined[bit] = self._shortened(total)

    def sum_for(self, bit: Bit) -> Sum:
        total = self.determined[bit]
        work.spend(work.Stage.INVERSION, 3 + total.bit_count() * (0.4 + total.bit_length() / 20_000))
        data = sorted(self._columns[i] for i in _ones(total & self._data))
        rest = sorted(self._columns[i] for i in _ones(total & ~self._data))
        return Sum(tuple(data), tuple(b for b in rest if b > ONE), tuple(b for b in rest if b <= ONE))

    @cached_property
    def words(self) -> list[tuple[Node, Wires]]:
        """The words, less their known bits, that are determined in full: fewest terms first, then latest."""
        found: dict[frozenset[Bit], tuple[Node, Wires]] = {}
        for node in self._nodes:
            for word in (*node.operands, node.bits):
                missing = tuple(dict.fromkeys(bit for bit in word if bit not in self._known))
                if missing and all(bit in self.determined for bit in missing):
                    found.setdefault(frozenset(missing), (node, missing))

        def terms_per_bit(word: Wires) -> float:
            return sum((self.determined[bit] & self._data).bit_count() for bit in word) / len(word)

        latest_first = list(found.values())[::-1]
        return sorted(latest_first, key=lambda entry: (terms_per_bit(entry[1]), -len(entry[1])))

    def cheap_step(self) -> Step | None:
        """The cheapest word, if a few word-wide XORs give it."""
        # Masks and shifts leave XORs of uneven widths, whose operands are no words but scraps of several.
        uneven, narrowest = len({len(node.bits) for node in self._nodes if node.op is Op.XOR}) > 1, 1
        if uneven:
            narrowest = min(len(self._word_of.get(self._columns[i], ())) or 8 for i in _ones(self._atoms))
        for node, word in [entry for entry in self.words if len(entry[1]) >= narrowest][: tuning.MOST_WORDS_IN_A_SUM]:
            sums = [self.sum_for(bit) for bit in word]
            if data := self._word_sums([s.data for s in sums], gaps=uneven or not self._relations):
                return self._step(node, word, sums, data)
        return None

    def dense_steps(self, sum_for: Callable[[Bit], Sum]) -> list[Step]:
        """Everything that is determined, by one matrix for each independent block."""
        sums = {bit: sum_for(bit) for bit in self._roots()}
        readers = _grouped(sums, lambda bit: sums[bit].data)
        blocks = _merged([*readers, *([bit] for bit in sums)])
        # A map that treats each position in the words alike would otherwise fall apart into one block per position.
        block_of = {bit: block for block in blocks for bit in block}
        words = _grouped(sums, lambda bit: self._word_of.get(bit, ())[:1])
        blocks = _merged([*blocks, *(word for word in words if len({block_of[bit] for bit in word}) == len(word))])
        steps = []
        for block in reversed(blocks):
            rows = [sums[bit].data for bit in block]
            is_one_word = len({self._word_of.get(bit) for bit in block}) == 1
            data = self._word_sums(rows, gaps=is_one_word) or _matrix(rows)
            steps.append(self._step(self._nodes[-1], block, [sums[bit] for bit in block], data))
        return steps

    def _roots(self) -> list[Bit]:
        """The determined bits from which the local rules reach all the others."""
        known, roots = self._known, set(self.determined)
        readers: dict[Bit, list[tuple[Bit, Wires]]] = {}
        for out, inputs in self._gates:
            if all(bit in known or bit in self.determined for bit in inputs):
                roots.discard(out)
            for bit in inputs:
                readers.setdefault(bit, []).append((out, inputs))
        xor_results = {bit for node in self._nodes if node.op is Op.XOR for bit in node.bits}

        def after_key_additions(root: Bit) -> Bit:
            while len(readers.get(root, ())) == 1:
                out, inputs = readers[root][0]
                if out in known or out not in xor_results or known.isdisjoint(inputs):
                    break
                root = out
            return root

        return sorted(map(after_key_additions, roots)) or sorted(self.determined)

    def _shortened(self, total: int) -> int:
        """Known bits that depend on one another leave a choice of sums."""
        for relation, data, half in self._relations:
            if (total & data).bit_count() > half:
                total ^= relation
        return total

    @cached_property
    def _places(self) -> dict[Bit, Place]:
        words = [node.bits for node in self._nodes] + [word for node in self._nodes for word in node.operands]
        return {bit: (n, i) for n, word in reversed(list(enumerate(words))) for i, bit in enumerate(word)}

    def _layers(self, rows: Sequence[Wires]) -> list[Wires]:
        """Words whose sum has these terms in each bit: rotations and shifts of the spec's words, if few will do."""
        work.spend(work.Stage.INVERSION, sum(map(len, rows)))
        width = len(rows)
        diagonals: dict[tuple[int, int, int], list[Bit]] = {}
        for i, row in enumerate(rows):
            for bit in row:
                word, position = self._places.get(bit, (-1, bit))
                diagonals.setdefault((word, position // width, (position - i) % width), [ZERO] * width)[i] = bit
        longest = max(map(len, rows))
        if longest <= 2 and len(diagonals) > 2 * longest:
            return list(zip_longest(*rows, fillvalue=ZERO))
        return [tuple(diagonals[key]) for key in sorted(diagonals)]

    def _word_sums(self, rows: Sequence[Wires], gaps: bool) -> Build | None:
        """These sums by a few word-wide XORs, if that can be done. With `gaps`, a term may miss some bits."""
        longest, terms = max(map(len, rows)), sum(map(len, rows))
        work.spend(work.Stage.INVERSION, terms // 4)
        layers = cache(lambda: self._layers(rows))  # at least as many as the longest row has terms, and slow to find
        source = tuple(sorted(set(chain(*rows)), key=lambda bit: self._places.get(bit, (-1, bit))))
        factors = _circulant_factors(rows, source) if longest > 3 or len(layers()) > 3 else None
        xors = sum(len(factor) - 1 for factor in factors or ())
        if factors and (xors < longest - 1 or xors < len(layers()) - 1):

            def build(builder: Builder, read: Read) -> Wires:
                word = read(source)
                for factor in factors:
                    word = _xor_all(builder, [word[amount:] + word[:amount] for amount in factor])
                return word

            return build
        if longest > tuning.MOST_WORDS_IN_A_SUM:
            return None
        words = layers()
        room = len(words) * len(rows)
        if 0 < len(words) <= tuning.MOST_WORDS_IN_A_SUM and (
            room == terms or (gaps and (room <= 2 * terms or len(words) <= 2))
        ):
            return lambda builder, read: _xor_all(builder, list(map(read, words)))
        return None

    def _step(self, node: Node, word: Wires, sums: Sequence[Sum], data: Build) -> Step:
        keys = [s.key for s in sums]
        key = (self._word_sums(keys, gaps=True) or _matrix(keys)) if any(keys) else None
        offset = [tuple(sum(s.constants) % 2 for s in sums)] if any(s.constants for s in sums) else []

        def build(builder: Builder, read: Read) -> Wires:
            fixed = ([key(builder, read)] if key else []) + offset
            return _xor_all(builder, [data(builder, read), *([_xor_all(builder, fixed)] if fixed else [])])

        return Step(node, tuple(chain(*(s.data + s.key for s in sums))), word, build)


def _grouped(bits: Iterable[Bit], labels: Callable[[Bit], Wires]) -> list[list[Bit]]:
    """For each label, the bits that have it."""
    groups: dict[Bit, list[Bit]] = {}
    for bit in bits:
        for label in labels(bit):
            groups.setdefault(label, []).append(bit)
    return list(groups.values())


def _merged(groups: Iterable[Sequence[Bit]]) -> list[Wires]:
    """The unions of the groups that overlap, in ascending order."""
    unions: list[set[Bit]] = []
    for group in groups:
        work.spend(work.Stage.INVERSION, len(unions) // 4)
        union = set(group).union(*(other for other in unions if not other.isdisjoint(group)))
        unions = [*(other for other in unions if other.isdisjoint(union)), union]
    return sorted(tuple(sorted(union)) for union in unions)


def _matrix(rows: Sequence[Wires]) -> Build:
    source = tuple(sorted(set(chain(*rows))))
    masks = {bit: 1 << i for i, bit in enumerate(source)}
    matrix = tuple(sum(masks[bit] for bit in row) for row in rows)
    return lambda builder, read: builder.linear(matrix, read(source))


def _circulant_factors(rows: Sequence[Wires], source: Wires) -> list[list[int]] | None:
    """If the rows undo a sum of rotations of one word: sums of right rotations that do the same, one after another.

    Squaring a sum of rotations doubles its amounts. On a width that is a power of two this ends at 1, so that
    1 / L = L * L^2 * L^4 .., and no factor is longer than L.
    """
    width = len(rows)
    if len(source) != width or width & (width - 1):
        return None
    position = {bit: i for i, bit in enumerate(source)}
    amounts = {position[bit] for bit in rows[0]}
    if any({(position[bit] - i) % width for bit in row} != amounts for i, row in enumerate(rows)):
        return None
    forward = left_inverse(tuple(sum(1 << position[bit] for bit in row) for row in rows), width)
    if forward is None:
        return None
    factors, power = [], forward[0]
    while power != 1:
        factors.append(list(_ones(power)))
        power = reduce(xor, (1 << 2 * amount % width for amount in factors[-1]))
    return factors


def _xor_all(builder: Builder, words: Sequence[Wires]) -> Wires:
    return reduce(lambda a, b: builder.apply(Op.XOR, a, b), words)


def _ones(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1
