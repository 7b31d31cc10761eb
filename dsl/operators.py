"""The unary and binary operators, on integers, words and arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable

from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.form import Op, constant
from lwcc.dsl import limits
from lwcc.dsl.problems import Mistake
from lwcc.dsl.values import (
    Array,
    Value,
    Word,
    described,
    each,
    fit,
    integer,
    is_secret,
    make_array,
    show_integer,
)

# The source text of the two operands, for messages.
Sides = tuple[object, object]

_WORD_OPS = {"^": Op.XOR, "&": Op.AND, "|": Op.OR, "+": Op.ADD, "-": Op.SUB, "*": Op.MUL}
_ROTATIONS = {"<<<": Op.ROTL, ">>>": Op.ROTR}
_INTEGER_OPS: dict[str, Callable[[int, int], int]] = {
    "^": operator.xor,
    "&": operator.and_,
    "|": operator.or_,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "<<": lambda a, b: a << min(b, limits.WORD_BITS + 1),  # enough to be refused, without filling the memory
    ">>": operator.rshift,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def unary(builder: Builder, symbol: str, operand: Value) -> Value:
    def on_scalar(value: Value) -> Value:
        if isinstance(value, int):
            return ~value if symbol == "~" else -value
        if not isinstance(value, Word):
            raise Mistake(f"`{symbol}` does not apply to a function", "call it first")
        if symbol == "~":
            return Word(builder.invert(value.wires))
        return Word(builder.apply(Op.SUB, constant(0, len(value.wires)), value.wires))

    return each(operand, on_scalar)


def binary(builder: Builder, symbol: str, left: Value, right: Value, sides: Sides) -> Value:
    if isinstance(left, int) and isinstance(right, int):
        return _on_integers(symbol, left, right, sides)
    if isinstance(left, Array) or isinstance(right, Array):
        return pairwise(left, right, sides, lambda a, b: binary(builder, symbol, a, b, sides))
    if not isinstance(left, int | Word) or not isinstance(right, int | Word):
        raise Mistake(f"`{symbol}` does not apply to a function", "call it first")
    if symbol in _WORD_OPS:
        a, b = same_width(left, right, sides)
        return Word(builder.apply(_WORD_OPS[symbol], a.wires, b.wires))
    if symbol in ("<<", ">>"):
        amount = integer(right, "a shift's amount")
        assert isinstance(left, Word)
        return _shift(symbol, left, amount)
    if symbol in _ROTATIONS:
        if isinstance(left, int):
            raise _rotated_integer(sides)
        width = len(left.wires)
        by = right.wires if isinstance(right, Word) else constant(right % width, width.bit_length())
        return Word(builder.apply(_ROTATIONS[symbol], left.wires, by))
    word, text = (left, sides[0]) if isinstance(left, Word) else (right, sides[1])
    if not is_secret(word):
        hint = f"write `int({text})`"
    elif symbol in ("/", "%"):
        hint = f"for a power of two, take bits with `{text}[i..j]`"
    else:
        hint = f"`{text}` depends on the key or the block, and a cipher cannot branch on a secret"
    raise Mistake(f"`{symbol}` takes integers only, and `{text}` is {described(word)}", hint)


def pairwise(left: Value, right: Value, sides: Sides, function: Callable[[Value, Value], Value]) -> Value:
    """Apply a function to matching scalars of two arrays, in index order. A lone scalar matches all."""
    if not isinstance(left, Array):
        return each(right, lambda item: function(left, item))
    if not isinstance(right, Array):
        return each(left, lambda item: function(item, right))
    if left.type.shape != right.type.shape:
        message = f"`{sides[0]}` is {described(left)}, and `{sides[1]}` is {described(right)}"
        raise Mistake(message, "two arrays need the same lengths; slice one, or regroup it with `as`")
    return make_array([pairwise(a, b, sides, function) for a, b in zip(left.items, right.items, strict=True)])


def same_width(left: Value, right: Value, sides: Sides) -> tuple[Word, Word]:
    """Two operands, of which one at least is a word, as words of one width."""
    if isinstance(left, Word) and isinstance(right, int):
        return left, fit(right, len(left.wires))
    if isinstance(left, int) and isinstance(right, Word):
        return fit(left, len(right.wires)), right
    if not isinstance(left, Word) or not isinstance(right, Word):
        raise Mistake(f"`{sides[0]}` or `{sides[1]}` must be a word", "give one a width with `as`")
    if len(left.wires) != len(right.wires):
        narrow, wide = sides if len(left.wires) < len(right.wires) else sides[::-1]
        low, high = sorted((len(left.wires), len(right.wires)))
        message = f"`{sides[0]}` is {described(left)}, and `{sides[1]}` is {described(right)}"
        raise Mistake(
            message, f"both sides need one width: write `{_atom(narrow)} as u{high}` or `{_atom(wide)}[0..{low}]`"
        )
    return left, right


def _atom(side: object) -> str:
    text = str(side)
    return (
        f"({text})" if " " in text and not (text.startswith("(") and text.count("(") == 1 and text[-1] == ")") else text
    )


def _rotated_integer(sides: Sides) -> Mistake:
    hint = f"give it one, as in `{_atom(sides[0])} as u32`"
    return Mistake(f"`{sides[0]}` is an integer, which has no width to rotate in", hint)


def _on_integers(symbol: str, left: int, right: int, sides: Sides) -> int:
    if symbol in _ROTATIONS:
        raise _rotated_integer(sides)
    if right == 0 and symbol in ("/", "%"):
        raise Mistake("division by zero", f"`{sides[1]}` is 0 here")
    if right < 0 and symbol in ("<<", ">>"):
        raise _negative_shift(right)
    result = int(_INTEGER_OPS[symbol](left, right))
    if result.bit_length() > limits.WORD_BITS:
        raise Mistake(f"this integer is wider than the limit of {limits.WORD_BITS} bits")
    return result


def _negative_shift(amount: int) -> Mistake:
    return Mistake(f"cannot shift by a negative amount, {show_integer(amount)}", "shift the other way")


def _shift(symbol: str, word: Word, amount: int) -> Word:
    if amount < 0:
        raise _negative_shift(amount)
    width = len(word.wires)
    zeros = constant(0, min(amount, width))
    return Word((zeros + word.wires)[:width] if symbol == "<<" else word.wires[len(zeros) :] + zeros)
