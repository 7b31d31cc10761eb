"""The values of the language, their types, and the conversions between them.

A word is a tuple of the graph's wires, so one representation serves for constants and for secrets.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cache, cached_property
from typing import NamedTuple

from lwcc.compiler.ir.graph.form import Wires, constant, constant_value
from lwcc.dsl import limits
from lwcc.dsl.problems import Mistake, counted


class Kind(Enum):
    """The types that exist at compile time only."""

    INTEGER = "integer"
    FUNCTION = "function"
    MESSAGE = "message"
    LENGTH = "run-time length"

    def __str__(self) -> str:
        return self.value


class WordType(NamedTuple):
    bits: int

    def __str__(self) -> str:
        return f"u{self.bits}"


class ArrayType(NamedTuple):
    leaf: WordType | Kind
    shape: tuple[int, ...]  # outermost dimension first
    leaves: int

    @property
    def element(self) -> Type:
        return array_type(self.leaf, self.shape[1:]) if len(self.shape) > 1 else self.leaf

    def __str__(self) -> str:
        return str(self.leaf) + "".join(f"[{length}]" for length in self.shape)


Type = Kind | WordType | ArrayType


@dataclass(frozen=True, slots=True)
class Word:
    wires: Wires


@dataclass(frozen=True)
class Array:
    items: tuple[Value, ...]
    type: ArrayType

    @cached_property
    def numbers(self) -> tuple[int, ...] | None:
        """The bits of each element, unless some are secret. Kept, since a table is read many times."""
        numbers = tuple(number for item in self.items if (number := constant_value(flatten(item))) is not None)
        return numbers if len(numbers) == len(self.items) else None


class Applicable:
    """A value that can be called: a function, an S-box or a matrix."""

    name: str


class RunTime:
    """A value of an authenticated mode whose size is known only when the code runs."""

    name: str
    kind: Kind


Value = int | Word | Array | Applicable | RunTime


@cache
def word_type(bits: int) -> WordType:
    if bits < 1:
        raise Mistake(f"a word cannot have {show_integer(bits)} bits", "the least is 1")
    if bits > limits.WORD_BITS:
        raise Mistake(f"a word of {show_integer(bits)} bits is wider than the limit of {limits.WORD_BITS}")
    return WordType(bits)


@cache
def array_type(element: Type, shape: tuple[int, ...]) -> ArrayType:
    if isinstance(element, ArrayType):
        return array_type(element.leaf, shape + element.shape)
    if len(shape) > limits.NESTING:
        raise Mistake(f"this array has more dimensions than the limit of {limits.NESTING}")
    leaves = cells = 1
    for length in shape:
        if length < 0:
            raise Mistake(f"an array cannot have {show_integer(length)} elements")
        leaves, cells = leaves * length, cells * max(1, length)
    if cells > limits.ELEMENTS:
        raise Mistake(f"this array has more elements than the limit of {limits.ELEMENTS}")
    if isinstance(element, WordType) and leaves * element.bits > limits.ARRAY_BITS:
        raise Mistake(f"this array has more bits than the limit of {limits.ARRAY_BITS}")
    return ArrayType(element, shape, leaves)


def type_of(value: Value) -> Type:
    if isinstance(value, Word):
        return word_type(len(value.wires))
    if isinstance(value, Array):
        return value.type
    if isinstance(value, RunTime):
        return value.kind
    return Kind.INTEGER if isinstance(value, int) else Kind.FUNCTION


def leaf_of(type_: Type) -> WordType | Kind:
    return type_.leaf if isinstance(type_, ArrayType) else type_


def shape_of(type_: Type) -> tuple[int, ...]:
    return type_.shape if isinstance(type_, ArrayType) else ()


def bits_of(type_: Type) -> int:
    """0 for a type that is not made of words."""
    if isinstance(type_, ArrayType):
        return type_.leaves * bits_of(type_.leaf)
    return type_.bits if isinstance(type_, WordType) else 0


def describe(type_: Type) -> str:
    """The type with its article, for messages."""
    if isinstance(type_, ArrayType) and isinstance(type_.leaf, Kind) and len(type_.shape) == 1:
        return f"a list of {counted(type_.leaves, str(type_.leaf))}"
    return f"an {type_}" if leaf_of(type_) is Kind.INTEGER else f"a {type_}"


def described(value: Value) -> str:
    return describe(type_of(value))


def make_array(values: Iterable[Value]) -> Array:
    """An array of one type: integers among words become words."""
    items = tuple(values)
    types = list(dict.fromkeys(map(type_of, items))) or [Kind.INTEGER]
    element = max(types, key=lambda type_: bits_of(type_) > 0)
    for other in types:
        if not _becomes(other, element):
            message = f"this array mixes {describe(element)} with {describe(other)}"
            raise Mistake(message, "all elements have one type; `as` widens or regroups a word")
    if len(types) > 1:
        items = tuple(_convert(item, element) for item in items)
    return Array(items, array_type(element, (len(items),)))


def each(value: Value, function: Callable[[Value], Value]) -> Value:
    """Apply a function to a scalar, or to each scalar of an array in index order."""
    if isinstance(value, Array):
        return make_array([each(item, function) for item in value.items])
    return function(value)


def leaves(value: Value) -> Iterator[Value]:
    if isinstance(value, Array):
        for item in value.items:
            yield from leaves(item)
    else:
        yield value


def flatten(value: Value) -> Wires:
    """The wires of all words in a value, element 0 least significant."""
    return tuple(bit for leaf in leaves(value) if isinstance(leaf, Word) for bit in leaf.wires)


def regroup(wires: Wires, type_: Type) -> Value:
    """The inverse of `flatten`."""
    if not isinstance(type_, ArrayType):
        return Word(wires)
    element = type_.element
    size = bits_of(element)
    return Array(tuple(regroup(wires[i * size : (i + 1) * size], element) for i in range(type_.shape[0])), type_)


def fit(number: int, bits: int) -> Word:
    if number < 0 or number >> bits:
        hint = f"if it is meant to wrap, reduce it first with `% {1 << bits if bits <= 16 else f'(1 << {bits})'}`"
        raise Mistake(f"{show_integer(number)} does not fit in a u{bits}", hint)
    return Word(constant(number, bits))


def coerce(value: Value, wanted: Type, what: object) -> Value:
    """The value as the wanted type, if only integers must become words. `what` is the text that needs the type."""
    given = type_of(value)
    if given == wanted:
        return value
    if _becomes(given, wanted):
        return _convert(value, wanted)
    given_bits, wanted_bits = bits_of(given), bits_of(wanted)
    if given_bits and leaf_of(wanted) is Kind.INTEGER:
        words = array_type(leaf_of(given), shape_of(wanted)) if shape_of(wanted) else leaf_of(given)
        hint = f"a variable keeps its type: declare it with `: {words}`"
    elif given_bits and given_bits == wanted_bits:
        hint = f"regroup the bits with `as {wanted}`"
    elif isinstance(given, WordType) and isinstance(wanted, WordType):
        hint = (
            f"widen it with `as {wanted}`"
            if given_bits < wanted_bits
            else f"take its low bits with `[0..{wanted_bits}]`"
        )
    elif given_bits and wanted_bits:
        hint = f"that is {counted(given_bits, 'bit')} where {wanted_bits} are needed"
    else:
        hint = ""
    raise Mistake(f"`{what}` needs {describe(wanted)}, and this is {describe(given)}", hint)


def _becomes(given: Type, wanted: Type) -> bool:
    if given == wanted:
        return True
    return leaf_of(given) is Kind.INTEGER and bits_of(leaf_of(wanted)) > 0 and shape_of(given) == shape_of(wanted)


def _convert(value: Value, wanted: Type) -> Value:
    if isinstance(value, Array) and isinstance(wanted, ArrayType):
        element = wanted.element
        return Array(tuple(_convert(item, element) for item in value.items), wanted)
    return fit(value, bits_of(wanted)) if isinstance(value, int) else value


def cast(value: Value, wanted: Type, text: object) -> Value:
    """`value as wanted`."""
    given, size = type_of(value), bits_of(wanted)
    if isinstance(value, int):
        return regroup(fit(value, size).wires, wanted)
    if not bits_of(given):
        return coerce(value, wanted, f"as {wanted}")
    wires = flatten(value)
    if isinstance(given, WordType) and isinstance(wanted, WordType):
        if given.bits > size:
            raise Mistake(f"`as` cannot narrow a {given} to a {wanted}", f"take the low bits with `{text}[0..{size}]`")
        return Word(wires + constant(0, size - given.bits))
    if isinstance(given, ArrayType) and isinstance(wanted, ArrayType) and given.shape == wanted.shape:
        if len(wires) > size:
            hint = f"take the low bits with `[w[0..{bits_of(wanted.leaf)}] for w in ..]`"
            raise Mistake(f"`as` cannot narrow a {given} to a {wanted}", hint)
        return each(value, lambda word: cast(word, wanted.leaf, text))
    if len(wires) != size:
        message = f"`{text}` has {counted(len(wires), 'bit')}, and a {wanted} has {size}"
        raise Mistake(message, "`as` regroups the same bits, or widens a word or each element of an array")
    return regroup(wires, wanted)


def is_secret(value: Value) -> bool:
    return constant_value(flatten(value)) is None


def integer(value: Value, what: str) -> int:
    """The value where only an integer will do. `what` names the role, as in "a loop bound"."""
    if isinstance(value, int):
        return value
    if is_secret(value):
        hint = "it depends on the key or the block, and only public values may steer a cipher"
        raise Mistake(f"{what} must be a public integer, and this is a secret {type_of(value)}", hint)
    hint = "`int(..)` gives the value of a constant word" if isinstance(value, Word) else ""
    if type_of(value) is Kind.LENGTH:
        hint = "compare it with an integer in an `if` or a `while`, or make it a word with `as`"
    raise Mistake(f"{what} must be an integer, and this is {described(value)}", hint)


def show_integer(number: int) -> str:
    return str(number) if abs(number) < 1 << 64 else f"a {number.bit_length()}-bit number"


def show(value: Value) -> str:
    """Integers in decimal and constant words in hex."""
    if isinstance(value, Array):
        return f"[{', '.join(map(show, value.items))}]"
    if isinstance(value, Word):
        return f"{constant_value(value.wires):0{(len(value.wires) + 3) // 4}x}"
    return str(value) if isinstance(value, int) else value.name
