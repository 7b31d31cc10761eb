"""C statements on values that are assigned once, and the two passes that tidy them before they get names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from lwcc.compiler.ir.limbs.form import Cursor, Imm, LoopPhi, Value

_MOST_OPERATORS = 5  # in one statement
Variable = Value | Cursor


class Expression(NamedTuple):
    """Its value always lies in the range of the type that it is for, whatever the width of `int`."""

    template: str  # for str.format, with each operand in one place
    operands: tuple[Term, ...] = ()
    operator: str = ""  # the binary operator at its root; without one it needs no parentheses as an operand


Term = Expression | Variable | Imm


class Statement(NamedTuple):
    result: Variable | None  # None for one that changes memory
    expression: Term
    note: str = ""


@dataclass(frozen=True)
class Repeat:
    carried: tuple[LoopPhi, ...]
    body: Block
    trips: int
    condition: Expression | None  # None if it counts its trips
    name: str


@dataclass(frozen=True)
class Choice:
    condition: Expression
    then: Block
    otherwise: Block


Item = Statement | Repeat | Choice
Block = tuple[Item, ...]


def variables(*terms: Term | None) -> Iterator[Variable]:
    for term in terms:
        if isinstance(term, Expression):
            yield from variables(*term.operands)
        elif term is not None and not isinstance(term, Imm):
            yield term


def reads(item: Item) -> Iterator[Variable]:
    """What an item reads itself, leaving out the blocks in it."""
    if isinstance(item, Repeat):
        return variables(item.condition, *(term for carry in item.carried for term in (carry.initial, carry.next)))
    return variables(item.condition if isinstance(item, Choice) else item.expression)


def walk(block: Iterable[Item]) -> Iterator[Item]:
    for item in block:
        yield item
        if isinstance(item, Repeat):
            yield from walk(item.body)
        elif isinstance(item, Choice):
            yield from walk(item.then + item.otherwise)


def without_unread(block: Block) -> Block:
    """Drop what has no effect, of which compilers would warn."""
    feeds: dict[Variable | None, list[Variable]] = {None: []}
    for item in walk(block):
        if isinstance(item, Statement):
            feeds.setdefault(item.result, []).extend(reads(item))
            continue
        feeds[None] += variables(item.condition)
        for carry in item.carried if isinstance(item, Repeat) else ():
            feeds[carry.variable] = list(variables(carry.initial, carry.next))
            feeds[carry.final] = [carry.variable]
    needed: set[Variable | None] = {None}
    waiting = feeds[None]
    while waiting:
        if (variable := waiting.pop()) not in needed:
            needed.add(variable)
            waiting += feeds.get(variable, ())

    def kept(items: Block) -> Iterator[Item]:
        for item in items:
            if isinstance(item, Repeat):
                carried = tuple(carry for carry in item.carried if carry.variable in needed)
                yield replace(item, carried=carried, body=tuple(kept(item.body)))
            elif isinstance(item, Choice):
                yield replace(item, then=tuple(kept(item.then)), otherwise=tuple(kept(item.otherwise)))
            elif item.result in needed:
                yield item

    return tuple(kept(block))


def nested(block: Block) -> Block:
    """Put a value that has one reader into that reader's expression, if nothing else happens between the two."""
    readers = Counter(variable for item in walk(block) for variable in reads(item))

    def joined(last: Statement, statement: Statement) -> Statement | None:
        if not isinstance(last.result, int) or readers[last.result] != 1 or last.result not in reads(statement):
            return None
        # Each step of the cipher keeps its own statements, but an operand from memory goes with its reader.
        if last.note != statement.note and any(isinstance(variable, int) for variable in reads(last)):
            return None
        expression = _substituted(statement.expression, last.result, last.expression)
        return statement._replace(expression=expression) if _operators(expression) <= _MOST_OPERATORS else None

    def merged(items: Block) -> Block:
        done: list[Item] = []
        for item in items:
            if isinstance(item, Repeat):
                item = replace(item, body=merged(item.body))
            elif isinstance(item, Choice):
                item = replace(item, then=merged(item.then), otherwise=merged(item.otherwise))
            else:
                while done and isinstance(last := done[-1], Statement) and (both := joined(last, item)):
                    item = both
                    done.pop()
            done.append(item)
        return tuple(done)

    return merged(block)


def _substituted(term: Term, value: Value, replacement: Term) -> Term:
    if isinstance(term, Expression):
        return term._replace(operands=tuple(_substituted(operand, value, replacement) for operand in term.operands))
    return replacement if term == value else term


def _operators(term: Term) -> int:
    if not isinstance(term, Expression) or not term.operands:
        return 0
    return (len(term.operands) > 1) + sum(map(_operators, term.operands))
