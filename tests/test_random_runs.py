"""The quick part of `make random-specs` and `make fuzz`, and that each notices a fault."""

from dataclasses import replace

import fuzzing
import pytest
from platforms import installed
from random_runs import check_seed
from random_specs import BACK_ENDS, loaded, random_job

import lwcc
from lwcc.dsl import library
from lwcc.output.options import GOALS


def first_seed(arch, lang, goal):
    """Of a job with a short block, which is quick."""
    for seed in range(10_000):
        spec, options = random_job(seed)
        if (options.arch, options.lang, options.opt) == (arch, lang, goal) and spec.block_bits <= 32:
            return seed
    raise AssertionError("the generator never chooses that")


@pytest.mark.parametrize("number", range(len(BACK_ENDS)))
def test_a_random_spec_runs_on_an_independent_simulator(number):
    arch, lang = BACK_ENDS[number]
    compiled = check_seed(first_seed(arch, lang, GOALS[number % len(GOALS)]), installed).compiled
    assert (compiled.arch, compiled.lang) == (arch, lang)


def test_a_miscompile_that_the_compiler_misses_is_noticed(monkeypatch):
    def misprinted(cipher, options, real=lwcc.compile):
        compiled = real(cipher, options)
        return replace(compiled, files={name: text.replace("eor ", "or ") for name, text in compiled.files.items()})

    monkeypatch.setattr(lwcc, "compile", misprinted)
    with pytest.raises(AssertionError, match="disagrees with the interpreter"):
        check_seed(first_seed("avr", "asm", GOALS[0]), installed)


def outcomes(seeds, folder):
    return {fuzzing.check_text(fuzzing.random_text(seed), folder / "fuzzed.lwc") for seed in seeds}


def test_fuzzed_text_loads_or_is_refused_with_a_place(tmp_path):
    assert outcomes(range(200), tmp_path) >= {"refused", "checked"}


def test_the_fuzzer_notices_a_missing_type_check(tmp_path, monkeypatch):
    monkeypatch.setattr(library, "_array", lambda value, *_, **__: value)
    with pytest.raises(AttributeError):
        outcomes(range(200), tmp_path)


def test_invert_keys_assumes_nothing_of_the_gaps_in_the_round_keys():
    spec, options = random_job(1001, respelt=True)
    made = lwcc.compile(lwcc.Cipher(loaded(spec.text)), replace(options, effort=0.3))
    assert made.functions["invert_keys"].cycles > 0  # and it has passed its check
