"""Running the printed code on constants, against the interpreter: a mode's test, and its counterexamples."""

from __future__ import annotations

import random
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from lwcc.compiler.ir.exports import (
    EXPORTS,
)
from lwcc.compiler.ir.mode.evaluate import seal
from lwcc.compiler.modes.messages.lengths import covering_lengths
from lwcc.proof.modes.call import LENGTH_BYTES, Arguments, tag_bytes
from lwcc.proof.modes.comparison import Comparison
from lwcc.proof.modes.lanes import LANES, refused
from lwcc.proof.call import STEPS_PER_BLOCK, check_restored
from lwcc.proof.circuit import MESSAGE, TAG, Circuit, Sample
from lwcc.proof.core import Core
from lwcc.proof.counterexample import Inputs, Observed, difference, observed, placement
from lwcc.proof.failures import Breach, OutOfReach, Unproved
from lwcc.proof.logic import Word, bytes_of, fixed, inverted, split, word_of
from lwcc.proof.memory import Region
from lwcc.proof.numbers import Number
from lwcc.proof.program import STACK, Program
from lwcc.proof.report import Counterexample

_LONGEST = 1024  # bytes of a message
_FORGED_LENGTHS = 1, 5


class _Case(NamedTuple):
    inputs: Inputs
    outputs: Inputs
    result: int = 0


def try_mode(program: Program, function: str, primitives: Collection[int]) -> Counterexample | None:
    """Try each path through the mode, and the right tags of many keys."""
    assert program.job.mode is not None
    dice = random.Random(0)
    cases = [_case(program, function, *pair, dice) for pair in covering_lengths(program.job.mode)]
    if EXPORTS[function].decrypts:
        empty = [_case(program, function, 0, 0, dice) for _ in range(LANES)]
        cases += [empty[lane] for lane in refused(program, [case.inputs for case in empty], primitives)]
    return _first_fault(program, function, ([case] for case in cases))


def refute(program: Program, function: str, likely: Sequence[int]) -> Counterexample | None:
    """After a failed proof. Two runs of each path also show what differs with the secrets."""
    assert program.job.mode is not None
    dice, lengths = random.Random(0), [(likely[0], likely[1])] if likely and max(likely) <= _LONGEST else []
    pairs = lengths + covering_lengths(program.job.mode)
    paths = ([_case(program, function, *pair, dice) for _ in range(2)] for pair in pairs)
    forgeries = _forgeries(program, [*lengths, _FORGED_LENGTHS], dice) if EXPORTS[function].decrypts else ()
    return _first_fault(program, function, chain(paths, forgeries))


def _first_fault(program: Program, function: str, groups: Iterable[Sequence[_Case]]) -> Counterexample | None:
    for seed, cases in enumerate(groups):
        trial, traces = _Trial(program, function, cases[0], seed), list[Observed]()
        for case in cases:
            try:
                traces.append(trial.check(case))
            except Breach as breach:
                return Counterexample(inputs=(case.inputs,), addresses=trial.addresses, outcome=breach.placed)
        if outcome := difference(traces):
            inputs = tuple(case.inputs for case in cases)
            return Counterexample(inputs=inputs, addresses=trial.addresses, outcome=outcome)
    return None


def _case(program: Program, function: str, ad_bytes: int, text_bytes: int, dice: random.Random) -> _Case:
    mode = program.job.mode
    assert mode is not None
    key, nonce, ad, plain = map(dice.randbytes, (len(mode.key) // 8, len(mode.nonce) // 8, ad_bytes, text_bytes))
    texts = {"m": plain, "c": seal(mode, key, nonce, ad, plain)}
    given, made = "cm" if EXPORTS[function].decrypts else "mc"
    outputs = {made: texts[made], f"{made}len": len(texts[made]).to_bytes(LENGTH_BYTES, "little")}
    return _Case({"k": key, "npub": nonce, "ad": ad, given: texts[given]}, outputs)


def _forgeries(program: Program, lengths: Sequence[tuple[int, int]], dice: random.Random) -> Iterator[list[_Case]]:
    """Less than a tag; a wrong first or last bit; random tags; and any other wrong tag that gets through."""
    tag = tag_bytes(program.job)
    for pair in lengths:
        case = _case(program, "aead_decrypt", *pair, dice)
        yield [_Case(case.inputs | {"c": bytes(min(tag - 1, pair[1]))}, {}, -1)]
        yield [_forged(case, tag, 1 << bit) for bit in (0, 8 * tag - 1)]
        yield from ([_forged(case, tag, dice.randrange(1, 1 << 8 * tag))] for _ in range(2))
        try:
            error = _Trial(program, "aead_decrypt", case, 0).unnoticed_error(case)
        except Unproved:  # as for a branch on the tag, which the proof has reported
            continue
        if error:
            yield [_forged(case, tag, error)]


def _forged(case: _Case, tag: int, error: int) -> _Case:
    sealed = case.inputs["c"]
    wrong = (int.from_bytes(sealed[-tag:], "little") ^ error).to_bytes(tag, "little")
    return _Case(case.inputs | {"c": sealed[:-tag] + wrong}, case.outputs | {"m": bytes(len(sealed) - tag)}, -1)


class _Trial:
    """For the lengths of one case. With an odd seed, it works in place."""

    def __init__(self, program: Program, function: str, case: _Case, seed: int) -> None:
        self._program, self._seed = program, seed
        sizes = (len((case.inputs | case.outputs).get(name, b"")) for name in ("ad", "m", "c"))
        arguments = self._arguments = Arguments(program, function, *(Number(constant=size) for size in sizes))
        self._sizes = {name: size.constant for name, size in arguments.sizes.items()}
        self._homes = {name: name for name in self._sizes} | ({"m": "c"} if seed % 2 else {})
        wanted = [(name, size, arguments.alignment(name)) for name, size in self._sizes.items()]
        self.addresses = placement(program, wanted, random.Random(seed))
        self.addresses["m"] = self.addresses[self._homes["m"]]
        if self.addresses[STACK] >> program.core.convention.address_bits:
            raise OutOfReach("its buffers and tables leave no room to run it")

    def check(self, case: _Case) -> Observed:
        core, buffers = self._run(Sample(self._seed), {name: word_of(data) for name, data in case.inputs.items()})
        if core.argument(0) != fixed(case.result, core.numbers.width):
            raise Breach(f"it does not return {case.result}")
        for name, expected in case.outputs.items():
            if (word := core.memory.content(buffers[name], 0, len(expected))) != word_of(expected):
                raise Breach(f"{name} becomes {bytes_of(word).hex()}, and should be {expected.hex()}")
        return observed(self._program.job, core)

    def unnoticed_error(self, case: _Case) -> int:
        """Bits of the tag that can be changed and not be refused, or 0. One run, on a symbolic tag, tries them all."""
        circuit, contents = Sample(self._seed), {name: word_of(data) for name, data in case.inputs.items()}
        width = 8 * tag_bytes(self._program.job)
        errors = Circuit.fresh(circuit, width, MESSAGE | TAG)
        contents["c"] = contents["c"][:-width] + circuit.xor_words(contents["c"][-width:], errors)
        core, buffers = self._run(circuit, contents)
        comparison = Comparison(circuit, errors)
        # Bits that meet in one place of a register are neighbours in the order, which keeps a sum of words small.
        order = sorted(range(width), key=lambda at: at % core.convention.register_bits)
        diagrams, variables = comparison.diagrams, {comparison.diagram(errors[at]): at for at in order}
        is_forged = diagrams.any_of(tuple(variables))
        for bit in inverted(core.argument(0)) + core.memory.content(buffers["m"], 0, self._sizes["m"]):
            if gets_through := diagrams.and_(is_forged, comparison.diagram(bit)):
                return sum(1 << variables[each] for each in diagrams.solution(gets_through) if each in variables)
        return 0

    def _run(self, circuit: Circuit, contents: Mapping[str, Word]) -> tuple[Core, dict[str, Region]]:
        program, arguments, regions = self._program, self._arguments, dict[str, Region]()
        for home in dict.fromkeys(self._homes.values()):
            names = [name for name in self._homes if self._homes[name] == home]
            size, writable = max(map(self._sizes.__getitem__, names)), any(map(arguments.is_writable, names))
            content = next((contents[name] for name in names if name in contents), ())
            initial = partial(list.__getitem__, split(content + circuit.fresh(8 * size - len(content), MESSAGE)))
            regions[home] = Region(home, arguments.alignment(home), size, initial, writable=writable)
        placed, buffers = list(regions.values()), {name: regions[home] for name, home in self._homes.items()}
        core = program.start(program.numbers(circuit, placed, self.addresses), placed)
        arguments.enter(core, buffers)
        core.observed, before = [], core.preserved()
        core.run(STEPS_PER_BLOCK * (4 + (self._sizes["ad"] + self._sizes["m"]) // 8))
        check_restored(core, before)
        return core, buffers
