"""The basic blocks of structured machine code, and their frequencies: how often each runs on the expected path."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby
from typing import NamedTuple, cast

from lwcc.compiler.codegen.liveness import live_between_trips, live_in
from lwcc.compiler.ir.machine.form import Block, If, Instruction, Item, Label, Line, Loop, Opcode, Register, lines


class BasicBlock(NamedTuple):
    """Without the test and the branch that end it. It is hashable, so a pass can remember what it made of one."""

    code: tuple[Instruction, ...]
    live_out: frozenset[Register]
    frequency: int

    def with_code(self, code: Iterable[Instruction]) -> BasicBlock:
        return BasicBlock(tuple(code), self.live_out, self.frequency)


def _parts(block: Block) -> Iterator[Loop | If | tuple[Instruction, ...]]:
    for kind, items in groupby(block, type):
        if kind is Instruction:
            yield cast(tuple[Instruction, ...], tuple(items))
        else:
            yield from cast(Iterator[Loop | If], items)


def rewrite_blocks(
    body: Block, live_out: Iterable[Register], rewrite: Callable[[BasicBlock], Sequence[Instruction]]
) -> Block:
    """The last first, so that each sees what is live once the later ones are rewritten. Both arms of an `If` count."""

    def walk(block: Block, live: set[Register], frequency: int) -> Block:
        parts, backwards = list(_parts(block)), list[Item]()
        new: Sequence[Item] = ()
        for part in reversed(parts):
            live = live_in(new, live)
            if isinstance(part, Loop):
                inner = live_in(part.repeat, live_between_trips(part, live)) | {phi.next for phi in part.carried}
                new = [replace(part, body=walk(part.body, inner, frequency * part.trips))]
            elif isinstance(part, If):
                then, otherwise = (walk(arm, live, frequency) for arm in arms(part))
                new = [replace(part, then=then, otherwise=otherwise)]
            else:
                new = rewrite(BasicBlock(part, frozenset(live), frequency))
            backwards += reversed(new)
        return tuple(reversed(backwards))

    return walk(body, set(live_out), 1)


def map_blocks(
    body: Block, change: Callable[[Sequence[Instruction], int], Iterable[Instruction]], branches: bool = False
) -> Block:
    """`change` takes code and its frequency, in the order of memory; with `branches`, also each test and branch."""

    def control(code: tuple[Instruction, ...], frequency: int) -> tuple[Instruction, ...]:
        return tuple(change(code, frequency)) if branches else code

    def walk(block: Block, frequency: int) -> Block:
        items: list[Item] = []
        for part in _parts(block):
            if isinstance(part, Loop):
                inside = frequency * part.trips
                enter, inner = control(part.enter, frequency), walk(part.body, inside)
                items.append(replace(part, enter=enter, body=inner, repeat=control(part.repeat, inside)))
            elif isinstance(part, If):
                test, then = control(part.test, frequency), walk(part.then, frequency)
                leave = control(part.leave, frequency)
                items.append(If(test, then, leave, walk(part.otherwise, 0), part.middle, part.end))
            else:
                items += change(part, frequency)
        return tuple(items)

    return walk(body, 1)


def without_dead_code(block: BasicBlock) -> list[Instruction]:
    live, kept, flags_wanted = set(block.live_out), [], False
    for instruction in reversed(block.code):
        opcode, defs, uses, _, _ = instruction
        if not defs or opcode.clobbers or not live.isdisjoint(defs) or (flags_wanted and opcode.writes_flags):
            live.difference_update(defs)
            live.update(uses)
            flags_wanted = bool(opcode.reads_flags) or (flags_wanted and not opcode.writes_flags)
            kept.append(instruction)
    return kept[::-1]


def pressures(block: BasicBlock) -> list[int]:
    """How many registers are live before each instruction, and after the last."""
    live = set(block.live_out)
    counts = [len(live)]
    for _, defs, uses, _, _ in reversed(block.code):
        live.difference_update(defs)
        live.update(uses)
        counts.append(len(live))
    return counts[::-1]


def arms(item: Loop | If) -> tuple[Block, ...]:
    return (item.body,) if isinstance(item, Loop) else (item.then, item.otherwise)


def instructions(block: Iterable[Item]) -> list[Instruction]:
    return [line for line in lines(block) if isinstance(line, Instruction)]


def nested(block: Block, frequency: int = 1) -> Iterator[tuple[Loop | If, int]]:
    """Each loop and branch, outermost first, with the frequency at which it is entered."""
    for item in block:
        if isinstance(item, Loop):
            yield item, frequency
            yield from nested(item.body, frequency * item.trips)
        elif isinstance(item, If):
            yield item, frequency
            yield from nested(item.then, frequency)
            yield from nested(item.otherwise, 0)


def loops(block: Block) -> Iterator[Loop]:
    return (item for item, _ in nested(block) if isinstance(item, Loop))


def frequencies(code: Iterable[Line], body: Block) -> list[int]:
    """For each line of the code that was made from `body`. They change only at its labels, which every pass keeps."""
    at_labels: dict[Label, int] = {}
    for item, frequency in nested(body):
        at_labels |= {item.top: frequency * item.trips} if isinstance(item, Loop) else {item.middle: 0}
        at_labels[item.end] = frequency
    found, now = [], 1
    for line in code:
        if isinstance(line, Label):
            now = at_labels.get(line, now)
        found.append(now)
    return found


def taken_branches(body: Block) -> int:
    return sum(frequency * max(0, item.trips - 1) for item, frequency in nested(body) if isinstance(item, Loop))


def most_pushes(block: Block, push: Opcode, pop: Opcode) -> int:
    """The most values that it has on the stack at once."""
    return max(accumulate(((each.opcode is push) - (each.opcode is pop) for each in instructions(block)), initial=0))


def read_counts(block: Block) -> Counter[Register]:
    """How many times each virtual register is named as an operand, or is carried round a loop."""
    reads = Counter(use for instruction in instructions(block) for use in instruction.uses)
    reads.update(value for loop in loops(block) for phi in loop.carried for value in (phi.initial, phi.next))
    return reads
