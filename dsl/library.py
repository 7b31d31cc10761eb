"""The built-in functions."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, reduce

from lwcc.compiler.ir.graph.form import Op, Table, constant_value
from lwcc.dsl import fields, limits
from lwcc.dsl.callables import Builtin, Function, InverseFunction, Matrix, Sbox, Site
from lwcc.dsl.indexing import gather, length, part
from lwcc.dsl.operators import pairwise, same_width
from lwcc.dsl.problems import Mistake, counted
from lwcc.dsl.values import (
    Array,
    Value,
    Word,
    array_type,
    bits_of,
    coerce,
    described,
    each,
    fit,
    flatten,
    integer,
    is_secret,
    make_array,
    show_integer,
    type_of,
    word_type,
)

BUILTINS: dict[str, Builtin] = {}

_Implementation = Callable[..., Value]
_PRIME_WIDTHS = (1, 2, 4, 8, 16)  # those for which 2^width + 1 is prime


def _builtin(usage: str, least: int, most: int | None = None) -> Callable[[_Implementation], _Implementation]:
    def register(implementation: _Implementation) -> _Implementation:
        name = usage.partition("(")[0]
        BUILTINS[name] = Builtin(name, usage, range(least, (most or least) + 1), implementation)
        return implementation

    return register


def _array(value: Value, at: Site, argument: int = 0, hint: str = "") -> Array:
    if not isinstance(value, Array):
        text = at.texts[argument]
        raise Mistake(f"an array is needed here, and `{text}` is {described(value)}", hint, text)
    return value


def _sequence(value: Value, at: Site) -> tuple[Word | Array, int]:
    size = length(value, at.texts[0])
    assert isinstance(value, Word | Array)
    return value, size


def _public(value: Value, what: str) -> int:
    """An integer, or the value of a constant word."""
    number = constant_value(value.wires) if isinstance(value, Word) else None
    return integer(value, what) if number is None else number


@_builtin("len(array)", 1)
def _len(at: Site, value: Value) -> Value:
    return length(value, at.texts[0])


@_builtin("int(word)", 1)
def _int(at: Site, value: Value) -> Value:
    return each(value, lambda item: _public(item, "the argument of `int`"))


@_builtin("reverse(x)", 1)
def _reverse(at: Site, value: Value) -> Value:
    sequence, size = _sequence(value, at)
    return gather(sequence, range(size)[::-1])


@_builtin("rotate(array, n)", 2)
def _rotate(at: Site, value: Value, amount: Value) -> Value:
    array, by = _array(value, at, hint="rotate a word with `<<<`"), integer(amount, "the amount")
    return gather(array, [(i + by) % len(array.items) for i in range(len(array.items))])


@_builtin("concat(a, b, ..)", 1, limits.ELEMENTS)
def _concat(at: Site, *parts: Value) -> Value:
    for value, text in zip(parts, at.texts, strict=True):
        if not isinstance(value, Word | Array):
            raise Mistake(
                f"`{text}` is {described(value)}, which has no width", f"write `{text} as u8` or `[{text}]`", text
            )
        if isinstance(value, Word) != isinstance(parts[0], Word):
            hint = "`concat` joins words or arrays, not both; put the word in `[ ]`"
            raise Mistake(f"`{at.texts[0]}` is {described(parts[0])}, and `{text}` is {described(value)}", hint, text)
    return _joined(at, parts)


@_builtin("join(array)", 1)
def _join(at: Site, value: Value) -> Value:
    array = _array(value, at)
    if not array.items or not isinstance(array.items[0], Word | Array):
        raise Mistake(f"`join` takes an array of words or of arrays, and `{at.texts[0]}` is {described(array)}")
    return _joined(at, array.items)


def _joined(at: Site, parts: tuple[Value, ...]) -> Value:
    size = sum(length(value, "") for value in parts)
    at.budget.spend(size // 8)
    if isinstance(parts[0], Word):
        word_type(size)
        return Word(tuple(bit for word in reversed(parts) for bit in flatten(word)))
    return make_array(item for value in parts if isinstance(value, Array) for item in value.items)


@_builtin("split(x, n)", 2)
def _split(at: Site, value: Value, pieces: Value) -> Value:
    (sequence, size), count = _sequence(value, at), integer(pieces, "the number of pieces")
    if not 0 < count <= size or size % count:
        hint = f"it has {counted(size, 'bit' if isinstance(value, Word) else 'element')}"
        raise Mistake(f"`{at.texts[0]}` does not split into {show_integer(count)} equal pieces", hint)
    step = size // count
    result = [gather(sequence, range(start, start + step)) for start in range(0, size, step)]
    return make_array(reversed(result) if isinstance(value, Word) else result)


@_builtin("transpose(array)", 1)
def _transpose(at: Site, value: Value) -> Value:
    rows = _array(value, at, hint="regroup a word into rows with `as`").items
    if not rows or not isinstance(rows[0], Word | Array):
        raise Mistake(f"`transpose` takes an array of words or of arrays, and `{at.texts[0]}` is {described(value)}")
    if isinstance(rows[0], Word):
        return make_array(map(Word, zip(*map(flatten, rows), strict=True)))
    return make_array(map(make_array, zip(*(_array(row, at).items for row in rows), strict=True)))


def _positions(at: Site, sequence: Value, table: Value) -> list[int]:
    positions = [_public(item, "a position") for item in _array(table, at, 1).items]
    for position in (min(positions, default=0), max(positions, default=0)):
        part(sequence, position, at.texts[0])
    return positions


@_builtin("permute(x, P)", 2)
def _permute(at: Site, value: Value, table: Value) -> Value:
    (sequence, size), positions = _sequence(value, at), _positions(at, value, table)
    hint = f"to repeat or drop some, write `select({at.texts[0]}, ..)`"
    if len(positions) != size:
        message = f"`{at.texts[1]}` has {counted(len(positions), 'position')}, and `{at.texts[0]}` has {size}"
        raise Mistake(message, hint, at.texts[1])
    if missing := set(range(size)).difference(positions):
        raise Mistake(f"`{at.texts[1]}` is not a permutation: nothing moves to {min(missing)}", hint, at.texts[1])
    return gather(sequence, sorted(range(size), key=positions.__getitem__))


@_builtin("select(x, P)", 2)
def _select(at: Site, value: Value, table: Value) -> Value:
    result = gather(_sequence(value, at)[0], _positions(at, value, table))
    type_of(result)  # refuses a word that is empty or too wide
    return result


@_builtin("mul_mod(a, b)", 2)
def _mul_mod(at: Site, left: Value, right: Value) -> Value:
    sides = at.texts[0], at.texts[1]

    def product(a: Value, b: Value) -> Value:
        x, y = same_width(a, b, sides)
        if len(x.wires) not in _PRIME_WIDTHS:
            message = f"`mul_mod` needs a prime modulus, and 2^{len(x.wires)} + 1 is not prime"
            raise Mistake(message, "it takes words of 1, 2, 4, 8 or 16 bits")
        return Word(at.builder.apply(Op.MULMOD, x.wires, y.wires))

    return pairwise(left, right, sides, product)


def _modulus(value: Value) -> int:
    modulus = integer(value, "a field's modulus")
    if modulus < 2 or fields.degree(modulus) > limits.FIELD_DEGREE:
        hint = "write the whole polynomial, one bit for each coefficient: x^3 + x + 1 is 0b1011"
        raise Mistake(f"a field's modulus has a degree from 1 to {limits.FIELD_DEGREE}", hint)
    return modulus


def _element(value: Value, modulus: int) -> Word:
    bits = fields.degree(modulus)
    if isinstance(value, int):
        return fit(value, bits)
    if not isinstance(value, Word) or len(value.wires) != bits:
        message = f"the field with modulus {modulus:#x} holds u{bits} words, and this is {described(value)}"
        raise Mistake(message, "the modulus includes its leading term: x^3 + x + 1 is 0b1011")
    return value


@_builtin("gf_mul(a, b, modulus)", 3)
def _gf_mul(at: Site, left: Value, right: Value, polynomial: Value) -> Value:
    modulus, builder = _modulus(polynomial), at.builder
    bits = fields.degree(modulus)

    def product(x: Value, y: Value) -> Value:
        a, b = _element(x, modulus).wires, _element(y, modulus).wires
        at.budget.spend(bits * bits // 4)
        for word, other in ((a, b), (b, a)):
            if (factor := constant_value(other)) is not None:
                return Word(builder.linear(fields.product_rows(factor, modulus), word))
        at.budget.spend(4 * bits * bits)
        terms = []
        for bit in b:
            terms.append(builder.apply(Op.AND, a, (bit,) * bits))
            a = builder.linear(fields.product_rows(fields.multiply(1, 2, modulus), modulus), a)
        return Word(reduce(lambda total, term: builder.apply(Op.XOR, total, term), terms))

    return pairwise(left, right, (at.texts[0], at.texts[1]), product)


@_builtin("gf_pow(a, n, modulus)", 3)
def _gf_pow(at: Site, base: Value, power: Value, polynomial: Value) -> Value:
    modulus, exponent = _modulus(polynomial), integer(power, "an exponent")
    bits = fields.degree(modulus)
    steps = bits * (bits + exponent.bit_length()) // 4
    if is_secret(base):
        if bits > limits.TABLE_INPUT_BITS:
            message = f"a power of a secret is a table, and a table has at most {limits.TABLE_INPUT_BITS} input bits"
            raise Mistake(message, "write it with `gf_mul`")
        at.budget.spend(steps << bits >> 3)

    def raised(value: Value) -> Value:
        wires = _element(value, modulus).wires
        if (number := constant_value(wires)) is None:
            return Word(at.builder.lookup(_power_table(exponent, modulus), wires))
        at.budget.spend(steps)
        return fit(_power(number, exponent, modulus), bits)

    return each(base, raised)


def _power(base: int, exponent: int, modulus: int) -> int:
    result = fields.power(base, exponent, modulus)
    if result is None:
        raise Mistake(f"{base:#x} has no inverse modulo {modulus:#x}", "that polynomial is not irreducible")
    return result


@lru_cache(maxsize=16)
def _power_table(exponent: int, modulus: int) -> Table:
    bits = fields.degree(modulus)
    return Table(bits, bits, tuple(_power(x, exponent, modulus) for x in range(1 << bits)), "gf_pow")


@_builtin("matrix(rows) or matrix(rows, modulus)", 1, 2)
def _matrix(at: Site, value: Value, polynomial: Value | None = None) -> Value:
    rows = _array(value, at)
    if polynomial is None and len(rows.type.shape) == 1 and bits_of(rows.type):
        rows = make_array(make_array(Word((bit,)) for bit in flatten(row)) for row in rows.items)
    if len(rows.type.shape) != 2 or not rows.type.leaves:
        raise Mistake(
            f"a matrix is a list of rows, and `{at.texts[0]}` is {described(rows)}", "write `[[1, 0], [1, 1]]`"
        )
    modulus = 0b10 if polynomial is None else _modulus(polynomial)
    bits, (height, width) = fields.degree(modulus), rows.type.shape
    if max(height, width) * bits > limits.MATRIX_BITS:
        raise Mistake(f"this matrix acts on more bits than the limit of {limits.MATRIX_BITS}")
    at.budget.spend(height * width * bits)
    entries = [[_public(entry, "a matrix entry") for entry in _array(row, at).items] for row in rows.items]
    for entry in (min(map(min, entries)), max(map(max, entries))):
        if polynomial is None and entry not in (0, 1):
            hint = f"for a matrix over a field, give the modulus: `matrix({at.texts[0]}, modulus)`"
            raise Mistake(f"a binary matrix holds 0 and 1, not {show_integer(entry)}", hint)
        coerce(entry, word_type(bits), "matrix")
    expanded = fields.expand(entries, modulus)
    if polynomial is None:
        return Matrix("matrix", expanded, word_type(width), word_type(height))
    return Matrix("matrix", expanded, array_type(word_type(bits), (width,)), array_type(word_type(bits), (height,)))


@_builtin("inverse(f)", 1)
def _inverse(at: Site, value: Value) -> Value:
    if isinstance(value, Sbox):
        at.budget.spend(len(value.table.entries) // 8)
        return value.inverse()
    if isinstance(value, Matrix):
        at.budget.spend(len(value.rows) ** 2 // 8)
        return value.inverse(at.texts[0])
    if isinstance(value, Function):
        return InverseFunction(f"inverse({value.name})", value)
    if isinstance(value, InverseFunction):
        return value.function
    hint = "write `inverse(f)(x)`; the inverse in a field is `gf_pow(x, -1, modulus)`"
    raise Mistake(f"`inverse` takes an S-box, a matrix or a `fn`, and `{at.texts[0]}` is none of them", hint)
