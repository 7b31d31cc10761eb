"""Many checks of an empty message's tag for the price of one: the code runs on symbols, and its gates on all at once.

The proof takes the computed tag as it comes. One that is wrong in a single bit would pass every other trial.
"""

from __future__ import annotations

import random
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from lwcc.compiler.circuits.truth import columns
from lwcc.compiler.ir.exports import KEY_SCHEDULE
from lwcc.compiler.ir.mode import entry
from lwcc.proof.call import STEPS_PER_BLOCK
from lwcc.proof.circuit import AND, INPUT, MESSAGE, TABLE, Circuit
from lwcc.proof.core import RETURNED, Core
from lwcc.proof.logic import Bit, Word, joined, split
from lwcc.proof.memory import Region
from lwcc.proof.modes.call import Arguments
from lwcc.proof.modes.cases import Case
from lwcc.proof.modes.lookups import KeyedMemory
from lwcc.proof.program import Program
from lwcc.proof.truth import composed

_SELECTORS = 5
LANES = 1 << _SELECTORS
_EVERY = (1 << LANES) - 1


def refused(program: Program, cases: Sequence[Case], primitives: Collection[int]) -> list[int]:
    """Which of LANES cases, of the same lengths, do not make it return 0."""
    lanes, arguments, keys = _Lanes(Circuit()), cases[0].arguments, entry.KEYS.name
    contents = {name: lanes.word([case.inputs[name] for case in cases]) for name in cases[0].inputs}
    if keys in arguments.sizes:
        core, buffers = lanes.run(program, Arguments(program, KEY_SCHEDULE.name, {}), contents, primitives)
        contents[keys] = core.memory.content(buffers[keys], 0, program.keys.size)
    core, _ = lanes.run(program, arguments, contents, primitives)
    return [lane for lane in range(LANES) if any(lanes.of(bit) >> lane & 1 for bit in core.argument(0))]


class _Lanes:
    def __init__(self, circuit: Circuit) -> None:
        self._circuit, self._dice, self._values = circuit, random.Random(0), {0: 0}

    def run(
        self, program: Program, arguments: Arguments, contents: Mapping[str, Word], primitives: Collection[int]
    ) -> tuple[Core, dict[str, Region]]:
        circuit, buffers = self._circuit, dict[str, Region]()
        for name, (_, size, _) in arguments.sizes.items():
            initial = partial(list.__getitem__, split(contents.get(name) or circuit.fresh(8 * size, MESSAGE)))
            buffers[name] = Region(name, arguments.alignment(name), size, initial, writable=arguments.is_writable(name))
        regions = list(buffers.values())
        core = program.start(program.numbers(circuit, regions, None), regions, KeyedMemory)
        arguments.enter(core, buffers)
        core.pauses = primitives
        while core.pc != RETURNED:
            circuit.forget_secrets()
            core.run(STEPS_PER_BLOCK)
            written = (word for region in regions for word in core.memory.written[region].values())
            self.evaluate(joined([*core.words(), *written]))
        return core, buffers

    def word(self, contents: Sequence[bytes]) -> Word:
        word = self._circuit.fresh(8 * len(contents[0]), MESSAGE)
        values = columns([int.from_bytes(content, "little") for content in contents], len(word))
        self._values.update((bit >> 1, value) for bit, value in zip(word, values, strict=True))
        return word

    def of(self, bit: Bit) -> int:
        return self._values[bit >> 1] ^ _EVERY * (bit & 1)

    def evaluate(self, word: Word) -> None:
        for number in self._circuit.cone(word, self._values):
            kind, *operands = self._circuit.gates[number]
            if kind == INPUT:
                value = self._dice.getrandbits(LANES)
            elif kind == TABLE:
                value = composed(operands[-1], tuple(map(self.of, operands[:-1])), _SELECTORS)
            else:
                a, b = map(self.of, operands)
                value = a & b if kind == AND else a ^ b
            self._values[number] = value
