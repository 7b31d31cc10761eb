"""Finding from its table alone how a large S-box is built from small ones: in a Feistel, Misty or SP shape.

Each of these cuts the input in two, and adds a function of one part to a function of the other. Such a sum is a word
inside the S-box if it also depends on only part of the output. The outputs are then sums of functions of few words.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial, reduce
from itertools import chain, combinations, islice
from operator import xor

from lwcc.compiler import work
from lwcc.compiler.circuits.field import find_inversion
from lwcc.compiler.circuits.truth import LinearSpan, algebraic_form, all_rows, set_bits, variables
from lwcc.compiler.errors import InputError
from lwcc.compiler.graph.bit_level import transposed
from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.graph.invert import invert
from lwcc.compiler.graph.wide_tables import WIDEST_CIRCUIT
from lwcc.compiler.ir.graph.form import Graph, Op, Table, Wires
from lwcc.compiler.lifting.known_bits import fold_known_bits

_Word = tuple[int, ...]  # the truth table of each bit, as a function of the S-box's output
_BITS, _NARROWEST, _WIDEST = WIDEST_CIRCUIT, 3, 5  # of the S-box, and of those inside it
_ONES = all_rows(_BITS)
_WORK, _MOST_TABLES = 150_000, 6  # for one table; and more are scanned anyway
_MOST_WORDS, _MOST_ATTEMPTS, _MOST_FOUND = 6, 200, 8  # of one cut; and of formulas. A sparse table has many of each
_MOST_SPARE_BITS = 2  # beside a word, from a small box that has a linear output


def is_opaque(table: Table) -> bool:
    """Whether it is large, and nothing is known of how to compute it."""
    return table.inputs > _WIDEST + 1 and not (
        table.formula or (table.inputs <= _BITS and find_inversion(table.entries))
    )


def find_constructions(graph: Graph) -> Graph:
    tables = dict.fromkeys(node.table for node in graph.nodes if node.table and node.table.inputs == _BITS)
    unknown = [table for table in tables if table.is_permutation and is_opaque(table)][:_MOST_TABLES]
    work.spend(work.Stage.CIRCUITS, _WORK * len(unknown))
    with work.uncounted():
        known = {table: replace(table, formula=found) for table in unknown if (found := _construction(table.entries))}
    nodes = (replace(node, table=known[node.table]) if node.table in known else node for node in graph.nodes)
    return replace(graph, nodes=tuple(nodes)) if known else graph


@lru_cache(maxsize=16)
def _construction(entries: tuple[int, ...]) -> Graph | None:
    """The cheapest of the first few that are found. One that can be undone also serves decryption."""
    formulas = filter(None, islice(_attempts(entries), _MOST_ATTEMPTS))
    return min(islice(formulas, _MOST_FOUND), key=lambda each: (not _can_be_undone(each), _weight(each)), default=None)


def _attempts(entries: tuple[int, ...]) -> Iterator[Graph | None]:
    inputs = transposed(sorted(range(len(entries)), key=entries.__getitem__), _BITS)
    for size in range(_BITS // 2, _NARROWEST - 1, -1):
        for places in (each for each in combinations(range(_BITS), size) if 2 * size < _BITS or each[0] == 0):
            parts = places, tuple(at for at in range(_BITS) if at not in places)
            halves = [tuple(inputs[at] for at in part) for part in parts]
            words = list(dict.fromkeys(islice(_inner_words(halves, entries), _MOST_WORDS)))
            for inner in chain(combinations(words, 1), combinations(words, 2)):
                yield _formula(parts, halves, inner, variables(_BITS))


def _weight(formula: Graph) -> int:
    return sum(len(node.bits) << (node.table.inputs - 2 if node.table else 0) for node in formula.nodes)


def _can_be_undone(formula: Graph) -> bool:
    try:
        return bool(invert(formula))
    except InputError:
        return False


def _products(word: _Word) -> list[int]:
    """Of each set of its bits."""
    products = [_ONES]
    for bit in word:
        products += [each & bit for each in products]
    return products


def _inner_words(halves: Sequence[_Word], entries: Sequence[int]) -> Iterator[_Word]:
    """Sums of functions of the halves that ignore part of the output; or, as in a Feistel shape, only add it."""
    sums = tuple(product for half in halves for product in _products(half)[1:])
    span, directions = LinearSpan([_ONES, *sums]), [1 << at for at in range(_BITS)]
    linear = LinearSpan([_ONES, *variables(_BITS)])
    if sum(bit in span for bit in variables(_BITS)) == _BITS // 2:  # those outputs may be added to the others
        directions += [a | b for a, b in combinations(directions, 2)]

    def narrowed(word: _Word, rest: Sequence[int], taken: int, or_added: bool) -> Iterator[_Word]:
        width = taken if or_added else _BITS - taken
        fits = _NARROWEST <= width <= _WIDEST and width <= len(word) <= width + _MOST_SPARE_BITS
        if fits and not all(bit in linear for bit in word) and len(plain := _plainest(word, entries)) >= width:
            yield plain[:width]
        steady = {each: own for each in rest if len(own := _steady(word, each, or_added)) >= _NARROWEST}
        for direction, own in steady.items() if taken < _WIDEST else ():
            later = [each for each in steady if each > direction and not each & direction]
            yield from narrowed(own, later, taken + 1, or_added) if len(later) + taken >= _NARROWEST - 1 else ()

    directions = [each for each in directions if len(_steady(sums, each, or_added=True)) >= _NARROWEST]
    yield from chain(narrowed(sums, directions, 0, False), narrowed(sums, directions[:_BITS], 0, True))


def _steady(basis: Sequence[int], direction: int, or_added: bool) -> _Word:
    """A basis of the sums that a change of the output in this direction leaves alone, or else always complements."""
    span, found = LinearSpan([_ONES * or_added]), []
    for function in basis:
        moved = function
        for at in set_bits(direction):
            high, distance = variables(_BITS)[at], 1 << at
            moved = (moved & high) >> distance | (moved & ~high) << distance
        if (change := function ^ moved) in span:
            found.append(reduce(xor, (basis[at] for at in set_bits(span.coordinates(change) >> 1)), function))
        span.add(change)
    return tuple(found)


def _plainest(word: _Word, entries: Sequence[int]) -> _Word:
    """Its sums with the fewest terms in the S-box's inputs, as far as together they take all values equally often."""

    def terms(function: int) -> tuple[int, int]:
        of_inputs = sum((function >> entry & 1) << x for x, entry in enumerate(entries))
        return (algebraic_form(of_inputs, _BITS) >> 1).bit_count(), function

    sums = [0]
    for bit in word:
        sums += [each ^ bit for each in sums]
    found: _Word = ()
    for bit in sorted(sums, key=terms):
        if all(2 * (bit & product).bit_count() == product.bit_count() for product in _products(found)):
            found += (bit,)
    return found


def _formula(
    parts: Sequence[Sequence[int]], halves: Sequence[_Word], inner: Sequence[_Word], outputs: _Word
) -> Graph | None:
    builder = Builder(0, _BITS)
    known = [(half, tuple(builder.block[at] for at in part)) for half, part in zip(halves, parts, strict=True)]
    for word in inner:
        known += [(word, _summed(builder, known, word))]
    found: dict[int, int] = {}
    while len(found) < _BITS:
        span = LinearSpan(product for word, _ in known for product in _products(word))
        ready = tuple(bit for bit in outputs if bit not in found and bit in span)
        if not ready:
            return None
        for word in [ready] if len(ready) <= _WIDEST else [ready[: _BITS // 2], ready[_BITS // 2 :]]:
            known += [(word, _summed(builder, known, word))]
            found.update(zip(*known[-1], strict=True))
    return fold_known_bits(builder.finish(tuple(map(found.__getitem__, outputs))))


def _summed(builder: Builder, known: Sequence[tuple[_Word, Wires]], wanted: _Word) -> Wires:
    """The word as a sum of small boxes on known ones: of the least degree, and of the latest words."""
    terms = [(n, mask, product) for n, (word, _) in enumerate(known) for mask, product in enumerate(_products(word))]
    terms.sort(key=lambda term: (term[1].bit_count() > 1, -term[0], term[1].bit_count()))
    span, forms = LinearSpan(product for _, _, product in terms), [[0] * len(wanted) for _ in known]
    for at, bit in enumerate(wanted):
        for number, mask, _ in map(terms.__getitem__, set_bits(span.coordinates(bit))):
            forms[number][at] |= 1 << mask
    boxes = []
    for (_, wires), own in zip(known, forms, strict=True):
        if any(own):
            entries = transposed([algebraic_form(form, len(wires)) for form in own], 1 << len(wires))
            boxes.append(builder.lookup(Table(len(wires), len(wanted), tuple(entries), "part"), wires))
    return reduce(partial(builder.apply, Op.XOR), boxes)
