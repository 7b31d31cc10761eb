"""Renaming registers after allocation, for 16-bit encodings, ascending lists, and fewer moves and pushes.

To give a web another register, the two registers are exchanged over its Kempe chain: the web, those of the other
register that overlap it, those that overlap them, and so on. That always leaves a valid allocation, so the search need
only count. It descends from the instructions that could be cheaper, and anneals short code if asked to be thorough.
This file prices the instructions, and `native/src/recolour.rs` searches.
"""

from __future__ import annotations

import random
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import islice, product
from math import exp, inf
from typing import NamedTuple

from lwcc.backends.armv7m import tuning
from lwcc.backends.armv7m.frame import saving_cost
from lwcc.backends.armv7m.narrowing import narrow
from lwcc.backends.thumb.opcodes import ANY, CALLEE_SAVED, LR, PC, Form, Role, Thumb, thumb
from lwcc.compiler import _native
from lwcc.compiler.codegen.blocks import frequencies, map_blocks
from lwcc.compiler.codegen.style import Rates
from lwcc.compiler.codegen.webs import Web, find_webs, with_units
from lwcc.compiler.ir.machine.form import Block, Instruction, Symbol, lines


class _Rule(NamedTuple):
    """How the cost of an instruction depends on its registers."""

    price: float  # unless it is free
    tolerated: float = inf  # a cost above this is worked on even when the tries have run out
    computes: bool = False  # so its result might take an operand's register
    when_low: bool = False  # it is free on any low registers
    sources: int = 0  # it is free on low ones if its result replaces one of so many uses
    when_high: bool = False  # and then on any
    listed: tuple[int, int] = (0, 0)  # the range of operands that should ascend
    disorder: tuple[float, float] = (0, 0)  # its cost if they do not, and more for each inversion


class _Terms(NamedTuple):
    barred: list[int]
    weights: list[int]  # by unit
    savings: list[float]  # what it costs to write units, by the sum of their weights
    seeks_low: bool
    longest_chain: tuple[int, int] = tuning.LONGEST_CHAIN


def recolour(
    body: Block, departures: Sequence[int], rates: Rates, thorough: bool, is_subroutine: bool, reserved: Collection[int]
) -> Block:
    code = list(lines(body))
    webs, operands = find_webs(code, departures, is_jump=lambda opcode: not opcode.reads_flags)
    sites = []
    for line, named, frequency in zip(code, operands, frequencies(code, body), strict=True):
        if isinstance(line, Instruction):
            if line.opcode.clobbers:
                for web in named if thumb(line).role is Role.BRANCH else named[len(line.defs) :]:
                    webs[web].is_pinned = True
            if rule := _rule(line, frequency, rates.code_byte):
                sites.append((named, rule))
    barred = [*reserved, LR] if rates.size_first else [*reserved]
    terms = _Terms(barred, *_savings(rates, is_subroutine), seeks_low=rates.favours_size)
    tries = tuning.THOROUGH_TRIES if thorough else tuning.QUICK_TRIES if rates.favours_size else 0
    stages: list[tuple[list[tuple[int, int, float]], int]] = [([], tries)]
    if thorough and rates.favours_size and len(code) <= tuning.LONGEST_ANNEALED:
        count = min(tuning.THOROUGH_TRIES, tuning.ANNEALING_MOVES_PER_LINE * len(code))
        stages.append((_random_moves(webs, count, rates.code_byte), tuning.QUICK_TRIES))
    units = _native.recolour(webs, sites, terms, stages)
    renamed = (with_units(line, [units[web] for web in named]) for line, named in zip(code, operands, strict=True))
    stream = (line for line in renamed if isinstance(line, Instruction))

    def take(old: Sequence[Instruction], _: int) -> list[Instruction]:
        return [new for new in islice(stream, len(old)) if not (new.opcode.is_copy and new.defs == new.uses)]

    return map_blocks(body, take, branches=True)


def _random_moves(webs: Sequence[Web], count: int, byte: float) -> list[tuple[int, int, float]]:
    """Each is a web, a unit for it, and the cost that the move may add."""
    dice, movable = random.Random(0), [number for number, web in enumerate(webs) if not web.is_pinned]
    hot = byte * tuning.ANNEALING_TEMPERATURE
    temperatures = (hot * exp(-tuning.ANNEALING_COOLING * done / count) for done in range(count if movable else 0))
    return [(dice.choice(movable), dice.choice(ANY.units), each * dice.expovariate(1)) for each in temperatures]


def _savings(rates: Rates, is_subroutine: bool) -> tuple[list[int], list[float]]:
    if is_subroutine:  # each register that it takes is one less for its callers
        return [int(unit in ANY.units) for unit in range(PC)], [rates.code_byte * count for count in range(PC)]
    low, high = CALLEE_SAVED[:4], CALLEE_SAVED[4:]
    weights = dict.fromkeys(low, 1) | dict.fromkeys(high, 5) | {LR: 25}
    choices = product(((), (LR,)), range(5), range(5))
    savings = [saving_cost((*low[:lows], *high[:highs], *link), rates) for link, highs, lows in choices]
    return [weights.get(unit, 0) for unit in range(PC)], savings


def _rule(instruction: Instruction, frequency: int, byte: float) -> _Rule | None:
    """None where the registers make no difference."""
    opcode, wide = thumb(instruction), 2 * byte
    if opcode.is_copy:
        return _Rule(frequency + wide, tolerated=0, computes=True, sources=1, when_high=True)
    if opcode.form is not Form.LIST:
        return _narrowing_rule(opcode, instruction.immediates, wide) if opcode.size == 4 else None
    defs, uses = len(opcode.defs), len(opcode.uses)
    first, end = (opcode.writeback + 1, defs + uses) if opcode.stores else (0, defs - opcode.writeback)
    count = end - first
    price = 0 if opcode.name.endswith("db") else wide
    apart = opcode.writeback * (frequency + wide) + (3 * count - 2) * byte
    disorder = (price, 0) if count == 2 else (apart, byte / 2)
    return _Rule(price, tolerated=wide, when_low=True, listed=(first, end), disorder=disorder)


@lru_cache(maxsize=1024)
def _narrowing_rule(opcode: Thumb, immediates: tuple[int | Symbol, ...], wide: float) -> _Rule | None:
    low, low_in_place, high_in_place = _short_forms(opcode, immediates)
    computes, sources = bool(opcode.defs) and opcode.role is Role.COMPUTE, 2 if opcode.commutes else 1
    if not (low or low_in_place or high_in_place):
        return None
    return _Rule(wide, inf, computes, low or high_in_place, sources, high_in_place)


@lru_cache(maxsize=4096)
def _short_forms(opcode: Thumb, immediates: tuple[int | Symbol, ...]) -> tuple[bool, ...]:
    """Whether it has a 16-bit form on any low registers, in place on a low one, and in place on a high one."""
    defs, uses = len(opcode.defs), len(opcode.uses)
    if defs > 1 or uses > 2:
        return False, False, False
    if opcode.form is Form.LITERAL:
        return True, True, False
    trials = ((0,) * defs, (1, 2)[:uses]), ((1,) * defs, (1, 2)[:uses]), ((8,) * defs, (8, 2)[:uses])
    return tuple(narrow(Instruction(opcode, *registers, immediates)).opcode.size < opcode.size for registers in trials)
