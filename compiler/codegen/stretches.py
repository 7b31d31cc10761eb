"""Walking the straight stretches of structured machine code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby

from lwcc.compiler.ir.machine.form import Block, If, Instruction, Item, Line, Loop, Opcode, Register, lines

Change = Callable[[Sequence[Instruction], int], Iterable[Instruction]]  # of a stretch that runs so many times


def rewritten(block: Block, change: Change, times: int = 1) -> Block:
    items: list[Item] = []
    for is_straight, group in groupby(block, lambda item: isinstance(item, Instruction)):
        stretch = list(group)
        if is_straight:
            items += change([item for item in stretch if isinstance(item, Instruction)], times)
        for item in stretch:
            if isinstance(item, Loop):
                inside = times * item.trips
                enter, repeat = tuple(change(item.enter, times)), tuple(change(item.repeat, inside))
                items.append(replace(item, enter=enter, body=rewritten(item.body, change, inside), repeat=repeat))
            elif isinstance(item, If):
                then, otherwise = rewritten(item.then, change, times), rewritten(item.otherwise, change, 0)
                test, leave = tuple(change(item.test, times)), tuple(change(item.leave, times))
                items.append(replace(item, test=test, then=then, leave=leave, otherwise=otherwise))
    return tuple(items)


def loops(block: Block) -> Iterator[Loop]:
    for item in block:
        if isinstance(item, Loop):
            yield from (item, *loops(item.body))
        elif isinstance(item, If):
            yield from loops(item.then + item.otherwise)


def counted_lines(block: Block, times: int = 1) -> Iterator[tuple[Line, int]]:
    """The block as it lies in memory, with how often each line runs on the expected path."""
    for item in block:
        if isinstance(item, Instruction):
            yield item, times
        elif isinstance(item, Loop):
            yield from (*counted_lines(item.enter, times), (item.top, times))
            yield from (*counted_lines(item.body + item.repeat, times * item.trips), (item.end, times))
        else:
            yield from (*counted_lines(item.test + item.then + item.leave, times), (item.middle, 0))
            yield from (*counted_lines(item.otherwise, 0), (item.end, times))


def most_pushes(block: Block, push: Opcode, pop: Opcode) -> int:
    """The most values that it has on the stack at once."""
    opcodes = (line.opcode for line in lines(block) if isinstance(line, Instruction))
    return max(accumulate(((opcode is push) - (opcode is pop) for opcode in opcodes), initial=0))


def read_counts(block: Block) -> Counter[Register]:
    """How many times each virtual register is named as an operand, or is carried round a loop."""
    reads = Counter(use for line in lines(block) if isinstance(line, Instruction) for use in line.uses)
    reads.update(value for loop in loops(block) for carry in loop.carried for value in (carry.initial, carry.next))
    return reads
