"""The instructions for each limb operation that touches no memory. Selection and prices both come from here."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

from lwcc.backends.avr import opcodes as op
from lwcc.backends.avr.draft import ALL, NONE, Draft, Recipe, Style, cheapest
from lwcc.backends.avr.shifts import Byte, funnel, rotate
from lwcc.compiler.ir.limbs.evaluate import compute
from lwcc.compiler.ir.limbs.form import Imm, Kind, Operand, Step

Way = Callable[[Draft, Step], Sequence[Byte]]

_LONGEST_IMMEDIATE_WORD = 4  # a longer one would crowd the registers that take immediates


def recipe_for(step: Step, arguments: Sequence[Operand], style: Style) -> tuple[Recipe, list[int]]:
    """The recipe for a step on these registers and constants, and the registers that are its inputs."""
    inputs = list(dict.fromkeys(argument for argument in arguments if isinstance(argument, int)))
    numbered = tuple(inputs.index(argument) if isinstance(argument, int) else argument for argument in arguments)
    results = tuple(None if result is None else 0 for result in step.results)
    return _recipe(Step(step.kind, results, numbered, step.amount, step.offset, step.size, step.clean), style), inputs


@lru_cache(maxsize=1 << 14)
def _recipe(shape: Step, style: Style) -> Recipe:
    constants = [argument.value for argument in shape.args if isinstance(argument, Imm)]
    if shape.args and len(constants) == len(shape.args):
        return Draft(0).finish([Imm(value & 0xFF) for value in compute(shape, constants, 8)])
    inputs = len({argument for argument in shape.args if isinstance(argument, int)})
    recipes = []
    for way in _ways(shape, style):
        draft = Draft(inputs)
        outputs = zip(shape.results, way(draft, shape), strict=True)
        recipes.append(draft.finish([None if result is None else output for result, output in outputs]))
    return cheapest(recipes, style)


def _ways(shape: Step, style: Style) -> Iterator[Way]:
    match shape.kind:
        case Kind.ROTL | Kind.SHL | Kind.SHR:
            yield partial(_shift, style)
        case Kind.INSERT:
            yield _insert_bits
            yield partial(_insert_masked, style)
        case _:
            yield _WAYS[shape.kind]


def _shift(style: Style, draft: Draft, step: Step) -> Sequence[Byte]:
    wanted, fill = [result is not None for result in step.results], NONE if step.clean else None
    if step.kind is Kind.ROTL:
        return rotate(draft, step.args, wanted, step.amount, style)
    if step.kind is Kind.SHL:
        return funnel(draft, [fill, *step.args], wanted, step.amount, style)
    return funnel(draft, [*step.args, fill], wanted, 8 - step.amount, style)


def _words(step: Step) -> tuple[list[Operand], list[Operand]]:
    """Both operands of a sum or a difference, up to the highest result that is read."""
    count = len(step.results)
    length = max((at + 1 for at, result in enumerate(step.results) if result is not None), default=0)
    return list(step.args[:length]), list(step.args[count : count + length])


def _padded(results: Sequence[Byte], step: Step) -> list[Byte]:
    return [*results, *[None] * (len(step.results) - len(results))]


def _add(draft: Draft, step: Step) -> Sequence[Byte]:
    pairs = [(b, a) if isinstance(a, Imm) else (a, b) for a, b in zip(*_words(step), strict=True)]
    results: list[Byte] = []
    while pairs and NONE in pairs[0]:
        a, b = pairs.pop(0)
        results.append(a if b == NONE else b)
    constant = [b.value for _, b in pairs if isinstance(b, Imm)]
    if pairs and len(constant) == len(pairs) and (len(pairs) <= _LONGEST_IMMEDIATE_WORD or any(constant[1:])):
        negated = (-int.from_bytes(constant, "little") % (1 << 8 * len(pairs))).to_bytes(len(pairs), "little")
        results += _difference(draft, [a for a, _ in pairs], list(map(Imm, negated)), step.results[len(results) :])
    else:
        results += [draft.compute(op.ADC if at else op.ADD, a, b) for at, (a, b) in enumerate(pairs)]
    return _padded(results, step)


def _subtract(draft: Draft, step: Step) -> Sequence[Byte]:
    return _padded(_difference(draft, *_words(step), step.results), step)


def _difference(draft: Draft, a: Sequence[Operand], b: Sequence[Operand], read: Sequence[int | None]) -> list[Byte]:
    start = next((at for at, byte in enumerate(b) if byte != NONE), len(b))
    results: list[Byte] = list(a[:start])
    for at in range(start, len(a)):
        left, right, first = a[at], b[at], at == start
        if first and at == len(a) - 1 and right in (Imm(1), ALL):
            results.append(draft.compute(op.INC if right == ALL else op.DEC, left))
        elif read[at] is None and not (isinstance(right, Imm) and right != NONE):
            draft.emit(op.CP if first else op.CPC, (left, right))
            results.append(None)
        elif isinstance(right, Imm) and right != NONE:
            results.append(draft.with_immediate(op.SUBI if first else op.SBCI, left, right.value))
        elif left == NONE and first:
            results.append(draft.compute(op.NEG, right))
        elif left == right and not first:
            results.append(draft.compute(op.SPREAD_CARRY))
        else:
            results.append(draft.compute(op.SUB if first else op.SBC, left, right))
    return results


def _spread(draft: Draft, step: Step) -> Sequence[Byte]:
    if step.amount in (0, 7):
        draft.compute(op.LSL if step.amount else op.LSR, step.args[0])
        return [draft.compute(op.SPREAD_CARRY)]
    return draft.emit(op.guarded(op.COM, True), (NONE, step.args[0]), step.amount)


def _multiply(draft: Draft, step: Step) -> Sequence[Byte]:
    a, b = sorted(step.args, key=lambda argument: isinstance(argument, Imm))
    if b in (NONE, Imm(1)):
        return [b if b == NONE else a, NONE][: len(step.results)]
    draft.moves += 1
    return draft.emit(op.MUL, (a, b))[: len(step.results)]


def _select(draft: Draft, step: Step) -> Sequence[Byte]:
    count, flags = len(step.results), step.args[0]
    if isinstance(flags, Imm):
        return step.args[1 + count :] if flags.value >> step.amount & 1 else step.args[1 : 1 + count]
    results: list[Byte] = []
    for clear, set_ in zip(step.args[1 : 1 + count], step.args[1 + count :], strict=True):
        if_set = isinstance(set_, Imm) or not isinstance(clear, Imm)
        old, new = (clear, set_) if if_set else (set_, clear)
        if old == new:
            results.append(old)
        elif isinstance(new, Imm):
            results += draft.emit(
                op.guarded(op.LDI if new.value else op.CLR, if_set), (old, flags), step.amount, new.value
            )
        else:
            results += draft.emit(op.guarded(op.MOV, if_set), (old, flags, new), step.amount)
    return results


def _insert_bits(draft: Draft, step: Step) -> Sequence[Byte]:
    target, source = step.args
    for bit in range(step.size):
        draft.emit(op.BST, (source,), step.amount + bit)
        target = draft.with_immediate(op.BLD, target, step.offset + bit)
    return [target]


def _insert_masked(style: Style, draft: Draft, step: Step) -> Sequence[Byte]:
    target, field = step.args
    mask, distance = (1 << step.size) - 1 << step.offset, step.offset - step.amount
    if distance:
        (moved,) = funnel(draft, [None, field] if distance > 0 else [field, None], [True], distance % 8, style)
        assert moved is not None
        field = moved
    if isinstance(field, Imm):
        ones = field.value & mask
        return [draft.or_(draft.and_(target, Imm(0xFF ^ mask | ones) if ones != mask else ALL), Imm(ones))]
    return [draft.or_(draft.and_(target, Imm(0xFF ^ mask)), draft.and_(field, Imm(mask)))]


_WAYS: dict[Kind, Way] = {
    Kind.COPY: lambda draft, step: step.args,
    Kind.JUNK: lambda draft, step: [draft.compute(op.JUNK)],
    Kind.NOT: lambda draft, step: [draft.xor(step.args[0], ALL)],
    Kind.XOR: lambda draft, step: [draft.xor(*step.args)],
    Kind.AND: lambda draft, step: [draft.and_(*step.args)],
    Kind.OR: lambda draft, step: [draft.or_(*step.args)],
    Kind.ADD: _add,
    Kind.SUB: _subtract,
    Kind.SPREAD: _spread,
    Kind.MUL: _multiply,
    Kind.MUL_WIDE: _multiply,
    Kind.SELECT: _select,
}
