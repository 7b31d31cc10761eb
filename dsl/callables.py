"""The values that can be called."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.graph.invert import invert_table
from lwcc.compiler.ir.graph.form import Table
from lwcc.dsl import fields, syntax
from lwcc.dsl.budget import Budget
from lwcc.dsl.problems import Mistake, counted
from lwcc.dsl.program import Module
from lwcc.dsl.source import Extent
from lwcc.dsl.values import (
    Applicable,
    Array,
    Type,
    Value,
    Word,
    bits_of,
    coerce,
    each,
    flatten,
    make_array,
    regroup,
    shape_of,
    word_type,
)


@dataclass(frozen=True, slots=True)
class Site:
    """What a built-in function knows of its call."""

    builder: Builder
    budget: Budget
    texts: tuple[Extent, ...]  # of the arguments


@dataclass(frozen=True, eq=False)
class Builtin(Applicable):
    name: str
    usage: str
    counts: range  # of arguments
    implementation: Callable[..., Value]


@dataclass(frozen=True, eq=False)
class Function(Applicable):
    name: str
    definition: syntax.Function
    module: Module


@dataclass(frozen=True, eq=False)
class InverseFunction(Applicable):
    """The inverse in the first argument. It is derived at each call, where the types are known."""

    name: str
    function: Function


@dataclass(frozen=True, eq=False)
class Sbox(Applicable):
    name: str
    table: Table

    def apply(self, builder: Builder, operand: Value) -> Value:
        takes = word_type(self.table.inputs)
        return each(operand, lambda x: Word(builder.lookup(self.table, flatten(coerce(x, takes, self.name)))))

    def inverse(self) -> Sbox:
        table = self.table
        if not table.is_permutation:
            if table.inputs != table.outputs:
                hint = f"it maps {counted(table.inputs, 'bit')} to {table.outputs}"
            else:
                entry, count = Counter(table.entries).most_common(1)[0]
                hint = f"it gives {entry} for {count} inputs"
            raise Mistake(f"`{self.name}` is not a permutation, so it has no inverse", hint)
        return Sbox(f"inverse({self.name})", invert_table(table))


@dataclass(frozen=True, eq=False)
class Matrix(Applicable):
    """A linear map on the bits of a word, or on an array of field elements."""

    name: str
    rows: fields.Rows
    takes: Type
    gives: Type

    def apply(self, builder: Builder, operand: Value, text: object) -> Value:
        if isinstance(operand, Array) and len(operand.type.shape) > len(shape_of(self.takes)):
            return make_array([self.apply(builder, item, text) for item in operand.items])
        return regroup(builder.linear(self.rows, flatten(coerce(operand, self.takes, text))), self.gives)

    def inverse(self, text: object) -> Matrix:
        if bits_of(self.takes) != bits_of(self.gives):
            raise Mistake(f"`{text}` is not square, so it has no inverse", f"it maps a {self.takes} to a {self.gives}")
        rows = fields.invert(self.rows)
        if rows is None:
            raise Mistake(f"`{text}` is singular, so it has no inverse", "check its entries")
        return Matrix(self.name, rows, self.gives, self.takes)
