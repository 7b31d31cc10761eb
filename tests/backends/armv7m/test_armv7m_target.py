"""Whole functions, against the interpreter of limb operations and against the real toolchain."""

from __future__ import annotations

import random

import pytest
from random_limbs import check_target, lengths, random_case

from lwcc.compiler.ir.limbs.form import Cursor, Function, Space, steps


@pytest.mark.parametrize("seed", range(28))
def test_random_functions_agree_with_the_interpreter(target, seed):
    check_target(target, seed, [target.variants[seed % len(target.variants)]])


@pytest.mark.parametrize("seed", range(100, 108))
def test_random_functions_agree_with_gcc_and_unicorn(target, seed, compare_with_simulators):
    case = random_case(target, seed)
    variant = target.variants[seed % len(target.variants)]
    reached = {"random_main", *(step.symbol for step in steps(case.functions[0].body))}
    unit = target.link([target.build(function, variant) for function in case.functions if function.symbol in reached])
    compare_with_simulators(unit, case.functions[0].symbol, case.arguments(random.Random(seed), lengths(case)[-1]))


@pytest.mark.parametrize("block_bytes", [1, 3, 6, 8, 12, 14, 255, 256, 512])
def test_only_whole_blocks_are_accepted(target, block_bytes):
    function = Function("f", "f", (Cursor("bytes", Space.NONE),), (), length_unit=block_bytes)
    unit = target.link([target.build(function, "fast")])
    for length in (*range(2 * block_bytes + 2), 2**32 - 1, 2**32 - 2**32 % block_bytes - block_bytes):
        assert unit.call("f", [length]).result == (-1 if length % block_bytes else 0)
