"""The analyses and passes that all back ends share, on a toy machine."""

from __future__ import annotations

import random
from dataclasses import replace

import pytest

from lwcc.compiler.codegen.addressing import Choice, Way, cheapest_ways
from lwcc.compiler.codegen.blocks import BasicBlock, frequencies, pressures, rewrite_blocks, without_dead_code
from lwcc.compiler.codegen.hoisting import hoist_loads, invariant_loads
from lwcc.compiler.codegen.liveness import line_liveness, live_units, mask_of
from lwcc.compiler.codegen.matching import Piece, match
from lwcc.compiler.codegen.scheduling import Policy, dependence_graph, list_schedule
from lwcc.compiler.codegen.webs import find_webs
from lwcc.compiler.ir.machine.form import If, Instruction, Label, Loop, Opcode, RegisterClass, Symbol, lines

ANY = RegisterClass("any", tuple(range(8)))
ADD = Opcode("add", print, 2, 1, (ANY,), (ANY, ANY))
LOAD = Opcode("load", print, 2, 1, (ANY,), (ANY,), region=1)
STORE = Opcode("store", print, 2, 1, (), (ANY, ANY), region=1, stores=True)
BRANCH = Opcode("branch", print, 2, 1, (), (ANY,), reach=range(-99, 99))


def add(to, a, b):
    return Instruction(ADD, (to,), (a, b))


def load(to, offset, opcode=LOAD):
    return Instruction(opcode, (to,), (0,), (offset,))


def store(value, offset):
    return Instruction(STORE, (), (0, value), (offset,))


def loop(*body, name="", trips=5):
    top = Label(f"top{name}")
    return Loop((), (), body, (Instruction(BRANCH, (), (7,), (Symbol(top.name),)),), top, Label(f"end{name}"), trips)


def memory_after(code):
    registers, memory = {}, {offset: f"m{offset}" for offset in range(4)}
    for opcode, defs, uses, immediates, _ in code:
        if opcode is STORE:
            memory[immediates[0]] = registers[uses[1]]
        else:
            registers[defs[0]] = memory[immediates[0]] if opcode is LOAD else hash(tuple(map(registers.get, uses)))
    return memory


def test_what_a_later_trip_reads_is_live_round_the_loop():
    body = (add(1, 2, 2), loop(add(3, 1, 4), add(4, 3, 3), add(5, 3, 3)), add(6, 4, 4))
    assert live_units(body, 1 << 6) == [mask_of(each) for each in ((2, 4, 7), (1, 4, 7), (4,), (6,))]
    code = list(lines(body))
    assert line_liveness(code, 1 << 6).live_out[code.index(add(5, 3, 3))] == mask_of((1, 4, 7))
    assert rewrite_blocks(body, [6], without_dead_code)[1].body == (add(3, 1, 4), add(4, 3, 3))


def test_frequencies_multiply_in_loops_and_are_zero_off_the_expected_path():
    choice = If((), (add(2, 0, 0),), (), (add(3, 0, 0),), Label("middle"), Label("join"))
    body = (loop(loop(add(1, 0, 0), name="1", trips=3), choice, add(4, 0, 0)), add(5, 0, 0))
    counted = dict(zip(lines(body), frequencies(lines(body), body), strict=True))
    assert [counted[add(to, 0, 0)] for to in range(1, 6)] == [15, 5, 0, 5, 1]


def test_a_web_joins_the_definitions_that_reach_one_use():
    code = list(lines((add(1, 0, 0), loop(add(2, 1, 0), add(1, 2, 2)), add(1, 0, 0))))
    webs, operands = find_webs(code, departures=[1])
    first, again, last = (operands[at][0] for at in (0, 3, 6))
    assert first == again == operands[2][1] != last
    assert (webs[first].is_pinned, webs[last].is_pinned) == (False, True)


def test_only_a_load_from_a_region_that_the_loop_leaves_alone_is_hoisted():
    key = load(1, 0, replace(LOAD, region=2))
    rest = (load(2, 0), add(3, 1, 2), store(3, 0))
    hoisted = hoist_loads((loop(key, *rest),), lambda each: invariant_loads(each, lambda line: bool(line.immediates)))
    assert hoisted == (key, loop(*rest))
    assert not invariant_loads(loop(key, add(0, 0, 1)), lambda line: line is key)


def test_scheduling_delays_loads_until_they_are_wanted():
    code = (*(load(1 + at, at) for at in range(4)), add(5, 1, 2), add(6, 5, 3), add(7, 6, 4))
    block = BasicBlock(code, frozenset({0, 7}), 1)
    scheduled = list_schedule(block, dependence_graph(code), Policy(lambda node: len(node.uses) > 1))
    assert (max(pressures(block)), max(pressures(scheduled))) == (5, 3)


@pytest.mark.parametrize("may_alias", [None, lambda a, b: a.immediates == b.immediates])
@pytest.mark.parametrize("oldest_first", [False, True])
def test_scheduling_keeps_the_meaning(may_alias, oldest_first):
    dice, code = random.Random(1), [load(to, to % 4) for to in range(1, 9)]
    for _ in range(400):
        to, a, b = (dice.randrange(1, 9) for _ in range(3))
        code.append(dice.choice([add(to, a, b), add(to, a, b), load(to, a % 4), store(a, b % 4)]))
    policy = Policy(lambda node: not node.defs, oldest_first=oldest_first)
    graph = dependence_graph(code, may_alias=may_alias)
    scheduled = list_schedule(BasicBlock(tuple(code), frozenset(), 1), graph, policy).code
    assert scheduled != tuple(code) and len(scheduled) == len(code)
    assert memory_after(scheduled) == memory_after(code)


def test_a_dearer_way_is_taken_if_it_leaves_the_base_where_it_is_wanted():
    choices = [Choice(lambda at: [Way(at, at, 1), Way(0, 4, 1.5)], ())]
    assert cheapest_ways(choices, bool, None, beam=2) == [Way(0, 0, 1)]
    assert cheapest_ways(choices, bool, 4, beam=2) == [Way(0, 4, 1.5)]


def test_matching_makes_like_sequences_the_same_unless_the_machine_forbids_it():
    def sequence(a, b):
        return [load(a, 0), load(b, 1), add(a, a, b), add(b, a, b), store(a, 2), store(b, 3)]

    pieces = [Piece(sequence(1, 2), range(8), ()), Piece(sequence(4, 3), range(8), ())]
    first, second = match(pieces, lambda instruction: True)
    assert first == second and memory_after(first) == memory_after(pieces[0].code)
    assert match(pieces, lambda instruction: False) == [piece.code for piece in pieces]
