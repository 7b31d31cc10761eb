"""Loops over the register file, for small code.

The registers are the first 32 bytes of the data space, so a pointer can walk them. A series of like groups of
instructions, each of which takes at most one byte of the state and gives at most one, becomes a loop over r2 upwards.
The loop is a single instruction with pinned operands, and the allocator brings the state there.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

from lwcc.backends.avr import opcodes as op
from lwcc.backends.avr import tuning
from lwcc.backends.avr.part import Part
from lwcc.backends.avr.registers import ANY, BASE, ONLY, ONLY_PAIR, POINTER, X, Z
from lwcc.compiler.codegen.blocks import map_blocks, read_counts
from lwcc.compiler.codegen.liveness import live_flags
from lwcc.compiler.ir.machine.executor import Cpu
from lwcc.compiler.ir.machine.form import Instruction, Opcode, Register, RegisterClass, Selected, Symbol, size

_LANES = range(2, 18)
_UNIFORM_SCRATCH = (0, 19)


class _Operation(NamedTuple):
    """An instruction of a group. Operands number the group's scratch registers, or below zero the shared ones."""

    opcode: Opcode
    defs: tuple[int, ...]
    uses: tuple[int, ...]


class _Pattern(NamedTuple):
    operations: tuple[_Operation, ...]
    takes: int | None  # the scratch register that receives a lane
    gives: int | None  # and the one that is written to it


class _Lane(NamedTuple):
    pattern: _Pattern
    immediates: tuple[int | Symbol, ...]
    shared: tuple[Register, ...]
    taken: Register | None
    given: Register | None


def with_register_loops(selected: Selected, byte_cycles: float, least_gain: int, uniform: bool, part: Part) -> Selected:
    """Roll each series that saves `least_gain` bytes, if those are worth its cycles. A byte is worth `byte_cycles`.

    In `uniform` loops the pointers and scratch registers are pinned too, so that like loops come out the same.
    """
    roller = _Roller(selected, byte_cycles, least_gain, uniform, part)
    body = map_blocks(selected.body, roller.roll)
    return replace(selected, body=body, classes=tuple(roller.classes))


class _Roller:
    def __init__(self, selected: Selected, byte_cycles: float, least_gain: int, uniform: bool, part: Part) -> None:
        self.byte_cycles, self.least_gain, self.uniform = byte_cycles, least_gain, uniform
        runs = (_LANES[start:stop] for start, stop in combinations(range(len(_LANES) + 1), 2))
        self.lanes = max((run for run in runs if part.may_loop_over(run[0], run[-1])), key=len)
        self.classes = list(selected.classes)
        self.reads = read_counts(selected.body)

    def roll(self, code: Sequence[Instruction], frequency: int) -> Iterator[Instruction]:
        live, opcodes, at = live_flags(code), [instruction.opcode for instruction in code], 0
        while at < len(code):
            best_gain, best, end = 0.0, code[at], at + 1
            for period in range(1, tuning.LONGEST_GROUP + 1):
                last = at + (tuning.FEWEST_LANES - 1) * period
                if live[at] or opcodes[at:last] != opcodes[at + period : last + period]:
                    continue
                groups = self._like_groups(code, live, at, period)
                if len(groups) >= tuning.FEWEST_LANES:
                    gain = self._gain(groups, code[at : at + period * len(groups)], frequency)
                    if gain > best_gain:
                        best_gain, best, end = gain, self._loop(groups, code[at].note), at + period * len(groups)
            yield best
            at = end

    def _gain(self, groups: Sequence[_Lane], code: Sequence[Instruction], frequency: int) -> float:
        opcode = _loop_opcode(groups[0].pattern, self.lanes.start, len(groups), self.uniform)
        if opcode is None:
            return 0
        read_here = Counter(use for instruction in code for use in instruction.uses)
        copies = sum(
            self.reads[g.taken] > read_here[g.taken] for g in groups if g.taken is not None and g.given is not None
        )
        saved = size(code) - opcode.size - copies
        lost = opcode.cycles - sum(instruction.opcode.cycles for instruction in code)
        return saved * self.byte_cycles - lost * frequency if saved >= self.least_gain else 0

    def _like_groups(
        self, code: Sequence[Instruction], live: Sequence[frozenset[str]], start: int, period: int
    ) -> list[_Lane]:
        first, second = (
            {register for instruction in code[at : at + period] for register in instruction.uses}
            for at in (start, start + period)
        )
        groups: list[_Lane] = []
        lanes: set[Register | None] = set()
        for at in range(start, min(len(code) - period + 1, start + len(self.lanes) * period), period):
            group = None if live[at + period] else self._group(code[at : at + period], first & second)
            if group is None or (groups and group[:3] != groups[0][:3]) or group.taken in lanes:
                break
            groups.append(group)
            lanes |= {group.taken, group.given} - {None}
        return groups

    def _group(self, code: Sequence[Instruction], shared: set[Register]) -> _Lane | None:
        """The instructions on scratch registers, if they suit a loop. A tied result stays in its operand's."""
        read_here = [use for instruction in code for use in instruction.uses]
        unread, operations, scratch = list(read_here), [], 0
        names: dict[Register, int] = {}
        taken: list[Register] = []
        given: list[Register] = []
        for opcode, defs, uses, _, _ in code:
            if opcode.clobbers or opcode.early or opcode.reach or opcode.is_copy or not opcode.size:
                return None
            for use in uses:
                if use in shared:
                    names.setdefault(use, -1 - sum(name < 0 for name in names.values()))
                elif use not in names:
                    names[use], scratch = scratch, scratch + 1
                    taken.append(use)
            del unread[: len(uses)]
            if opcode.commutes:
                uses = tuple(sorted(uses, key=lambda use: (use in shared or use in unread, use not in taken)))
            for at, result in enumerate(defs):
                tied = [uses[use] for def_, use in opcode.ties if def_ == at]
                if result in shared and tied == [result]:
                    continue
                if result in shared or self.classes[result] is not ANY or any(t in shared or t in unread for t in tied):
                    return None
                names[result], scratch = (names[tied[0]], scratch) if tied else (scratch, scratch + 1)
                if self.reads[result] > read_here.count(result):
                    given.append(result)
                if tied and tied[0] in given:
                    return None
            operations.append(_Operation(opcode, tuple(names[d] for d in defs), tuple(names[u] for u in uses)))
        if len(taken) > 1 or len(given) > 1 or not (taken or given) or any(self.classes[t] is not ANY for t in taken):
            return None
        takes, gives = (names[lane[0]] if lane else None for lane in (taken, given))
        return _Lane(
            _Pattern(tuple(operations), takes, gives),
            tuple(immediate for each in code for immediate in each.immediates[: _immediate_count(each.opcode)]),
            tuple(register for register, name in names.items() if name < 0),
            taken[0] if taken else None,
            given[0] if given else None,
        )

    def _loop(self, groups: Sequence[_Lane], note: str) -> Instruction:
        pattern, immediates, shared, _, _ = groups[0]
        opcode = _loop_opcode(pattern, self.lanes.start, len(groups), self.uniform)
        assert opcode is not None
        defs = [group.given for group in groups if group.given is not None]
        defs += [shared[-1 - name] for name in _stepped(pattern)]
        for allowed in opcode.defs[len(defs) :]:
            defs.append(len(self.classes))
            self.classes.append(allowed)
        uses = (*(group.taken for group in groups if group.taken is not None), *shared)
        return Instruction(opcode, tuple(defs), uses, immediates, note)


def _stepped(pattern: _Pattern) -> list[int]:
    """The shared registers that the group changes, which are cursors."""
    return sorted({name for operation in pattern.operations for name in operation.defs if name < 0})


def _operand_classes(pattern: _Pattern) -> dict[int, RegisterClass] | None:
    """What each register of the group must be; None unless a pointer is left for the loop even beside a frame."""
    classes: dict[int, RegisterClass] = {}
    for opcode, defs, uses in pattern.operations:
        for name, allowed in zip(defs + uses, opcode.defs + opcode.uses, strict=True):
            narrow, wide = sorted((classes.get(name, allowed), allowed), key=lambda each: len(each.units))
            if not set(narrow.units) <= set(wide.units):
                return None
            classes[name] = narrow
    pinned = [each.units[0] for each in classes.values() if len(each.units) == 1]
    pointers = sum(each.width == 2 or each.units[0] in POINTER.units for each in classes.values())
    return classes if pointers <= 1 and len(set(pinned)) == len(pinned) and min(pinned, default=Z) > 1 else None


def _pinned(classes: dict[int, RegisterClass]) -> tuple[dict[int, RegisterClass], RegisterClass]:
    """The classes, narrowed to one register each where possible; and that of the pointer to the lanes."""
    scratch = [name for name in sorted(classes) if name >= 0 and classes[name] is ANY]
    pinned = {name: ONLY_PAIR[X] if each is POINTER else each for name, each in classes.items()}
    pinned |= {name: ONLY[unit] for name, unit in zip(scratch, _UNIFORM_SCRATCH, strict=False)}
    if any(each is BASE for each in pinned.values()):
        return pinned, ONLY_PAIR[X]
    return pinned, ONLY_PAIR[X if any(each.units == (Z,) for each in pinned.values()) else Z]


@cache
def _loop_opcode(pattern: _Pattern, first: int, lanes: int, uniform: bool) -> Opcode | None:
    """Its uses are the lanes taken and the shared registers; its defs the lanes given, cursors, scratch and pointer."""
    classes = _operand_classes(pattern)
    if classes is None:
        return None
    classes, walker = _pinned(classes) if uniform else (classes, POINTER)
    operations, takes, gives = pattern
    # Lanes go the way that the cursor does, so that a byte of memory has the same register in either direction.
    falls = any(operation.opcode in (op.LD[-1], op.ST[-1]) for operation in operations)
    start, stop = (first, first + lanes)[:: -1 if falls else 1]
    pinned = ONLY[first : first + lanes][:: -1 if falls else 1]
    ins, outs = (() if takes is None else pinned), (() if gives is None else pinned)
    shared, stepped = sorted((name for name in classes if name < 0), reverse=True), _stepped(pattern)
    written = [*stepped, *sorted(name for name in classes if name >= 0)]
    fields = {name: f"u[{len(ins) + at}]" for at, name in enumerate(shared)}
    fields |= {name: f"d[{len(outs) + at}]" for at, name in enumerate(written)}
    pointer = f"d[{len(outs) + len(written)}]"
    staying = f"{{{pointer}:p}}"
    stepping = f"-{staying}" if falls else f"{staying}+"

    text, spans = [f"ldi {{{pointer}}}, {start}", f"clr {{{pointer}:h}}", "1:"], [slice(0, 0)]
    if takes is not None:
        text.append(f"ld {{{fields[takes]}}}, {stepping if falls or gives is None else staying}")
    for operation in operations:
        text.append(_renumbered(operation, fields, spans[-1].stop))
        spans.append(slice(spans[-1].stop, spans[-1].stop + _immediate_count(operation.opcode)))
    if gives is not None:
        text.append(f"st {staying if falls and takes is not None else stepping}, {{{fields[gives]}}}")
    text += [f"cpi {{{pointer}}}, {stop}", "brne 1b"]

    def meaning(cpu: Cpu, *operands: int) -> tuple[int, ...]:
        values, results = dict(zip(shared, operands[len(ins) :], strict=False)), []
        for lane in range(lanes):
            if takes is not None:
                values[takes] = operands[lane]
            for (opcode, defs, uses), span in zip(operations, spans[1:], strict=True):
                made: Any = opcode.meaning(cpu, *map(values.get, uses), *operands[len(ins) + len(shared) :][span])
                for name, value in zip(defs, made if len(defs) > 1 else [made], strict=False):
                    values[name] = value % (1 << 8 * classes[name].width)
            if gives is not None:
                results.append(values[gives])
        return (*results, *(values[name] for name in written), stop)

    accesses = bool(ins) + bool(outs)
    ties = [(lane, lane) for lane in range(lanes if ins and outs else 0)]
    ties += [(len(outs) + at, len(ins) + shared.index(name)) for at, name in enumerate(stepped)]
    return Opcode(
        "\n".join(text),
        meaning,
        size=8 + 2 * accesses + sum(operation.opcode.size for operation in operations),
        cycles=1 + lanes * (3 + 2 * accesses + sum(operation.opcode.cycles for operation in operations)),
        defs=(*outs, *(classes[name] for name in written), walker),
        uses=(*ins, *(classes[name] for name in shared)),
        ties=tuple(ties),
        early=True,
        writes_flags="CZT",
    )


_FIELD = re.compile(r"([dui])\[(\d+)\]")


@cache
def _immediate_count(opcode: Opcode) -> int:
    return len({number for letter, number in _FIELD.findall(opcode.syntax) if letter == "i"})


def _renumbered(operation: _Operation, fields: dict[int, str], first_immediate: int) -> str:
    def field(match: re.Match[str]) -> str:
        letter, number = match[1], int(match[2])
        if letter == "i":
            return f"i[{first_immediate + number}]"
        return fields[(operation.defs if letter == "d" else operation.uses)[number]]

    return _FIELD.sub(field, operation.opcode.syntax)
