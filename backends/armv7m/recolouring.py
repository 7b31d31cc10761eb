"""Renaming registers after allocation, for 16-bit encodings, ascending lists, and fewer moves and pushes.

To give a web another register, the two registers are exchanged over its Kempe chain: the web, those of the other
register that overlap it, those that overlap them, and so on. That always leaves a valid allocation, so the search need
only count. It descends from the instructions that could be cheaper, and anneals short code if asked to be thorough.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from math import exp

from lwcc.backends.armv7m.frame import saving_cost
from lwcc.backends.armv7m.narrowing import narrow
from lwcc.backends.armv7m.webs import Web, find_webs
from lwcc.backends.thumb import opcodes as op
from lwcc.backends.thumb.opcodes import ANY, Form, Thumb, thumb
from lwcc.compiler.codegen.blocks import frequencies, map_blocks
from lwcc.compiler.codegen.style import Rates
from lwcc.compiler.ir.machine.form import Block, Instruction, Symbol, lines

_FREE = -1
_LONGEST_CHAIN, _WIDEST_CHAIN = 40, 1500  # in webs, and in points
_QUICK_TRIES, _THOROUGH_TRIES = 300, 15_000
_ANNEALING_MOVES_PER_LINE, _LONGEST_ANNEALED = 200, 300
_EPSILON = 1e-6

_Cost = Callable[[Sequence[int]], float]  # of one instruction, from the registers of its defs and uses


def recolour(
    body: Block, departures: Sequence[int], rates: Rates, thorough: bool, is_subroutine: bool, reserved: Collection[int]
) -> Block:
    search = _Search(body, departures, rates, is_subroutine, reserved)
    search.descend(_THOROUGH_TRIES if thorough else _QUICK_TRIES if rates.favours_size else 0)
    if thorough and rates.favours_size and len(search.code) <= _LONGEST_ANNEALED:
        search.anneal(min(_THOROUGH_TRIES, _ANNEALING_MOVES_PER_LINE * len(search.code)))
        search.descend(_QUICK_TRIES)
    renamed = iter(search.renamed())
    return map_blocks(body, lambda code, _: filter(None, [next(renamed) for _ in code]), branches=True)


@lru_cache(maxsize=4096)
def _short_forms(opcode: Thumb, immediates: tuple[int | Symbol, ...]) -> tuple[bool, ...]:
    """Whether it has a 16-bit form on any low registers, in place on a low one, and in place on a high one."""
    if opcode.form is Form.LITERAL:
        return True, True, False
    defs, uses = len(opcode.defs), len(opcode.uses)
    trials = ((0,) * defs, (1, 2)[:uses]), ((1,) * defs, (1, 2)[:uses]), ((8,) * defs, (8, 2)[:uses])
    return tuple(narrow(Instruction(opcode, *registers, immediates)).opcode.size < opcode.size for registers in trials)


def _cost_of(instruction: Instruction, times: int, byte: float) -> _Cost | None:
    """None where the registers make no difference."""
    opcode, wide = thumb(instruction), 2 * byte
    if opcode.is_copy:
        return lambda units: 0 if units[0] == units[1] else times + wide
    if opcode.form is Form.LIST:
        return _list_cost(opcode, times, byte)
    if opcode.size != 4 or len(opcode.defs) > 1 or len(opcode.uses) > 2:
        return None
    low, low_in_place, high_in_place = _short_forms(opcode, instruction.immediates)
    sources = slice(1, 3 if opcode.commutes else 2)
    if high_in_place:
        return lambda units: 0 if max(units) < 8 or units[0] in units[sources] else wide
    if low:
        return lambda units: 0 if max(units) < 8 else wide
    if low_in_place:
        return lambda units: 0 if max(units) < 8 and units[0] in units[sources] else wide
    return None


def _listed(opcode: Thumb) -> slice:
    return slice(opcode.writeback + 1, None) if opcode.stores else slice(len(opcode.defs) - opcode.writeback)


def _list_cost(opcode: Thumb, times: int, byte: float) -> _Cost:
    listed, can_be_short = _listed(opcode), not opcode.name.endswith("db")

    def cost(units: Sequence[int]) -> float:
        count, low = len(units[listed]), max(units) < 8
        inversions = sum(a >= b for a, b in combinations(units[listed], 2))
        if not inversions:
            return 0 if low or not can_be_short else 2 * byte
        if count == 2:
            return 2 * byte * can_be_short
        return opcode.writeback * (times + 2 * byte) + (3 * count - 2 + inversions / 2) * byte

    return cost


class _Search:
    def __init__(
        self, body: Block, departures: Sequence[int], rates: Rates, is_subroutine: bool, reserved: Collection[int]
    ) -> None:
        self.is_subroutine, self.reserved = is_subroutine, reserved
        self.code = list(lines(body))
        times = frequencies(self.code, body)
        self.webs = webs = find_webs(self.code, departures)
        self.rates, self.units = rates, dict(webs.units)
        self.owners = {unit: [_FREE] * (2 * len(self.code) + 1) for unit in ANY.units}
        self.populations = dict.fromkeys(ANY.units, 0)
        for web in webs.units:
            self._occupy(web, web)
        self.cost_of: dict[int, _Cost] = {}
        self.mentions: dict[Web, list[int]] = {web: [] for web in webs.units}
        for at, line in enumerate(self.code):
            if isinstance(line, Instruction) and (cost := _cost_of(line, times[at], rates.code_byte)):
                self.cost_of[at] = cost
                for web in webs.operands[at]:
                    self.mentions[web].append(at)
        self.costs = {at: self._cost(at) for at in self.cost_of}

    def renamed(self) -> Iterator[Instruction | None]:
        for line, webs in zip(self.code, self.webs.operands, strict=True):
            if isinstance(line, Instruction):
                units = tuple(self.units[web] for web in webs)
                idle = line.opcode.is_copy and units[0] == units[1]
                yield None if idle else line._replace(defs=units[: len(line.defs)], uses=units[len(line.defs) :])

    def _cost(self, at: int) -> float:
        return self.cost_of[at]([self.units[web] for web in self.webs.operands[at]])

    def _occupy(self, web: Web, owner: Web) -> None:
        unit = self.units[web]
        self.populations[unit] += -1 if owner == _FREE else 1
        for first, end in self.webs.stretches[web]:
            self.owners[unit][first:end] = [owner] * (end - first)

    def _chain(self, web: Web, both: int) -> list[Web] | None:
        """`both` is the sum of the two registers."""
        chain, seen, points = [web], {web, _FREE}, 0
        for member in chain:
            points += sum(end - first for first, end in self.webs.stretches[member])
            if member in self.webs.pinned or len(chain) > _LONGEST_CHAIN or points > _WIDEST_CHAIN:
                return None
            others = self.owners[both - self.units[member]]
            for first, end in self.webs.stretches[member]:
                met = set(others[first:end]) - seen
                seen |= met
                chain += met
        return chain

    def _try(self, web: Web, unit: int, tolerance: float) -> float | None:
        """Move the web if that adds less than the tolerance, and return what it added."""
        units, old = self.units, self.units[web]
        if unit in self.reserved or (unit == op.LR and self.rates.size_first):
            return None
        both = old + unit
        chain = self._chain(web, both) if old != unit else None
        if chain is None:
            return None
        leaving = 0
        for member in chain:
            leaving += 1 if units[member] == old else -1
            units[member] = both - units[member]
        costs = {at: self._cost(at) for at in {at for member in chain for at in self.mentions[member]}}
        change = sum(cost - self.costs[at] for at, cost in costs.items())
        if not self.populations[unit] or self.populations[old] == leaving or self.populations[unit] == -leaving:
            after = self.populations | {old: self.populations[old] - leaving, unit: self.populations[unit] + leaving}
            change += self._saving(after) - self._saving(self.populations)
        for member in chain:
            units[member] = both - units[member]
        if change >= tolerance:
            return None
        self.costs.update(costs)
        for member in chain:
            self._occupy(member, _FREE)
        for member in chain:
            units[member] = both - units[member]
            self._occupy(member, member)
        return change

    def _saving(self, populations: dict[int, int]) -> float:
        if self.is_subroutine:  # each register that it takes is one less for its callers
            return self.rates.code_byte * sum(count > 0 for count in populations.values())
        return saving_cost([unit for unit, count in populations.items() if count], self.rates)

    def _remedies(self, at: int) -> Iterator[tuple[Web, int]]:
        line, webs, units = self.code[at], self.webs.operands[at], self.units
        assert isinstance(line, Instruction)
        if thumb(line).form is Form.LIST:
            for a, b in combinations(webs[_listed(thumb(line))], 2):
                if units[a] > units[b]:
                    yield a, units[b]
        elif line.defs and thumb(line).role is op.Role.COMPUTE:
            for source in webs[1:]:
                yield from ((webs[0], units[source]), (source, units[webs[0]]))
        if self.rates.favours_size:
            yield from ((web, unit) for web in webs for unit in op.LOW.units if units[web] >= 8)

    def descend(self, tries: int) -> None:
        """Lists and moves are always mended; other instructions only until the tries run out."""
        improved = True
        while improved:
            improved = False
            for at in self.cost_of:
                if self.costs[at] and (tries > 0 or self._matters(at)):
                    for web, unit in self._remedies(at):
                        tries -= 1
                        improved |= self._try(web, unit, -_EPSILON) is not None
                        if not self.costs[at]:
                            break

    def _matters(self, at: int) -> bool:
        line = self.code[at]
        assert isinstance(line, Instruction)
        return line.opcode.is_copy or (thumb(line).form is Form.LIST and self.costs[at] > 2 * self.rates.code_byte)

    def anneal(self, moves: int) -> None:
        dice, movable = random.Random(0), [web for web in self.units if web not in self.webs.pinned]
        total, least, best = 0.0, 0.0, dict(self.units)
        for done in range(moves if movable else 0):
            temperature = self.rates.code_byte * 1.2 * exp(-2 * done / moves)
            change = self._try(dice.choice(movable), dice.choice(ANY.units), temperature * dice.expovariate(1))
            total += change or 0
            if total < least - _EPSILON:
                least, best = total, dict(self.units)
        for web in movable:
            self._occupy(web, _FREE)
        self.units = best
        for web in movable:
            self._occupy(web, web)
        self.costs = {at: self._cost(at) for at in self.cost_of}
