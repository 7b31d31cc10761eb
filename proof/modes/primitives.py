"""Holding the subroutine of a permutation or a cipher to the spec.

It works in place, and may keep the bits of its block in any order, such as an interleaved one. The order is found by
running it, and the proof is then for that order.
"""

from __future__ import annotations

import random
import re
from collections.abc import Mapping, Sequence
from functools import cache, partial

from lwcc.compiler.ir.graph.evaluate import Evaluation
from lwcc.compiler.ir.mode.form import Primitive
from lwcc.proof.algebra import Algebra
from lwcc.proof.call import STEPS_PER_BLOCK
from lwcc.proof.circuit import KEY, MESSAGE, UNKNOWN, Circuit, Sample
from lwcc.proof.core import RETURNED
from lwcc.proof.failures import Breach, OutOfReach
from lwcc.proof.forms import Reading, spec_forms
from lwcc.proof.logic import Word, fixed, split, value_of
from lwcc.proof.memory import Region
from lwcc.proof.program import Program

_MOST_RUNS = 64  # to tell the bits apart

Bytes = Mapping[int, Word]  # by offset; the others may hold anything


def subroutines(program: Program, primitive: Primitive) -> list[str]:
    """Those that may be its own. Primitives of one name have a number each."""
    pattern = re.compile(re.escape(f"{program.job.prefix}_{primitive.name}") + r"(_\d+)?")
    return sorted(filter(pattern.fullmatch, program.listing.labels), key=len)


def prove_primitive(program: Program, primitive: Primitive) -> str:
    """The symbol of the subroutine that computes it."""
    symbols = subroutines(program, primitive)
    if not symbols:
        raise OutOfReach(f"the file has no subroutine `{program.job.prefix}_{primitive.name}`")
    failures = []
    for symbol in symbols:
        try:
            _prove(program, primitive, symbol, _bit_order(program, primitive, symbol))
            return symbol
        except Breach as failure:
            failures.append(failure)
    raise failures[0]


def _prove(program: Program, primitive: Primitive, symbol: str, order: Sequence[int]) -> None:
    graph, algebra, circuit = primitive.graph, Algebra(), Circuit()
    key, block = circuit.fresh(len(graph.key), KEY), circuit.fresh(len(graph.block), MESSAGE)
    result = _Subroutine(program, primitive, symbol, circuit, key).applied(tuple(block[at] for at in order))
    reading, atoms = Reading(circuit, algebra), algebra.atoms(len(key + block))
    reading.suppose(key + block, atoms)
    forms = spec_forms(algebra, graph, atoms[: len(key)], atoms[len(key) :])
    for place, (at, form) in enumerate(zip(order, reading.forms(result), strict=True)):
        if form != forms[graph.result[at]]:
            raise Breach(f"byte {place // 8} of its result is not shown to be what the spec gives")


def _bit_order(program: Program, primitive: Primitive, symbol: str) -> Sequence[int]:
    """The spec's bit at each place.

    All zeros and all ones are the same in every order. From either, the code and the spec are each applied again and
    again, and a bit is known by the values that it takes.
    """
    graph, dice, width = primitive.graph, random.Random(0), len(primitive.graph.block)
    key, block = dice.getrandbits(len(graph.key)), dice.getrandbits(width)
    code = _Subroutine(program, primitive, symbol, Sample(0), fixed(key, len(graph.key))).applied

    def spec(word: Word) -> Word:
        return fixed(Evaluation(graph, key, value_of(word)).read(graph.result), width)

    histories: list[list[Word]] = [[], []]
    for run in range(_MOST_RUNS):
        for history, apply in zip(histories, (spec, code), strict=True):
            history.append(apply(history[-2] if run > 1 else (run,) * width))
        if run == 1 and histories[0] == histories[1] and code(fixed(block, width)) == spec(fixed(block, width)):
            return range(width)
        wanted, found = (sorted(zip(zip(*history, strict=True), range(width), strict=True)) for history in histories)
        if [values for values, _ in wanted] != [values for values, _ in found]:
            raise Breach("its result is not what the spec gives, in any order of the bits")
        if run and len(dict(wanted)) == width:
            break
    return [at for _, at in sorted((place, at) for (_, place), (_, at) in zip(found, wanted, strict=True))]


class _Subroutine:
    """With its round keys made."""

    def __init__(self, program: Program, primitive: Primitive, symbol: str, circuit: Circuit, key: Word) -> None:
        self._program, self._symbol, self._circuit, self._is_keyed = program, symbol, circuit, bool(key)
        self._keys: Bytes = {}
        if primitive.key_bits:
            self._keys = self._schedule("key", key[: primitive.key_bits])
        if tweak := key[primitive.key_bits :]:
            # It must be right after any earlier tweak, so it cannot count on a byte that it overwrites.
            spoilt = self._schedule("tweak", tweak)
            self._keys = {at: byte for at, byte in self._keys.items() if at not in spoilt}
            self._keys = {**self._keys, **self._schedule("tweak", tweak)}

    def applied(self, block: Word) -> Word:
        region = self._buffer("block", block, writable=True)
        written = self._call(self._symbol, [region, *([self._round_keys(writable=False)] if self._is_keyed else [])])
        return tuple(bit for at in range(region.size) for bit in written.get(at) or region.initial(at))[: len(block)]

    def _schedule(self, name: str, word: Word) -> Bytes:
        buffers = [self._round_keys(writable=True), self._buffer(name, word, writable=False)]
        return self._call(f"{self._symbol}_{name}_schedule", buffers)

    def _call(self, symbol: str, buffers: Sequence[Region]) -> Bytes:
        """What it writes to the first buffer."""
        program = self._program
        if symbol not in program.listing.labels:
            raise OutOfReach(f"the file has no subroutine `{symbol}`")
        core = program.start(program.numbers(self._circuit, buffers, None), buffers)
        for place, region in enumerate(buffers):
            core.pass_argument(place, core.numbers.word(region.start))
        core.call(program.listing.labels[symbol], RETURNED)
        core.run(STEPS_PER_BLOCK)
        return core.memory.written[buffers[0]]

    def _buffer(self, name: str, word: Word, writable: bool) -> Region:
        """Of whole registers."""
        padded = word + self._circuit.fresh(-len(word) % (8 * self._program.word_bytes), UNKNOWN)
        return self._region(name, dict(enumerate(split(padded))), len(padded) // 8, writable)

    def _round_keys(self, writable: bool) -> Region:
        return self._region("keys", self._keys, self._program.device.ram_bytes, writable)

    def _region(self, name: str, content: Bytes, size: int, writable: bool) -> Region:
        initial = cache(partial(_byte, self._circuit, content))
        return Region(name, self._program.word_bytes, size, initial, writable=writable)


def _byte(circuit: Circuit, content: Bytes, offset: int) -> Word:
    return content.get(offset) or circuit.fresh(8, UNKNOWN)
