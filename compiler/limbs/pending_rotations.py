"""Pending rotations, for machines whose operations can rotate one operand for nothing.

A value is kept as a register and a pending amount: it is the register rotated left by that amount. A rotation then only
adds to the amount. A bitwise operation takes on the amount of either operand, and rotates the other to match. A sum
needs one operand with nothing pending; most other steps need that of all. Where that fails, a real rotation is paid.

So the freedom is in which operand each bitwise operation follows. In each block, one sweep forward finds the amounts
that each value could have, one backward narrows them to what its users want, and a third rewrites the steps. Sets of
amounts are bit masks. Loops are solved from the inside out, by trying amounts for what they phi.

Needs: rotations of one limb, and a target that has EXTRACT. Guarantees: the same results, with each rotation that is
meant to be free standing just before its only user.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

from lwcc.compiler import tuning
from lwcc.compiler.ir.limbs.form import (
    Block,
    If,
    Imm,
    Item,
    Kind,
    Loop,
    LoopPhi,
    Operand,
    Site,
    Step,
    Value,
    next_value,
    steps,
    walk,
)

# Whether one instruction does AND, OR or XOR with this constant.
HoldsConstant = Callable[[Kind, int], bool]

_COMMUTING = (Kind.XOR, Kind.AND, Kind.OR)
_BITWISE = (*_COMMUTING, Kind.ANDN, Kind.ORN)
_RENAMING, _SHIFTS, _SUMS = (Kind.ROTL, Kind.COPY), (Kind.SHL, Kind.SHR), (Kind.ADD, Kind.SUB)
_NOTHING_PENDING = 1


def count_uses(block: Block) -> Counter[Value]:
    operands: list[Operand] = []
    for item in walk(block):
        if isinstance(item, Step):
            operands += item.args
        elif isinstance(item, Loop):
            operands += (operand for phi in item.carried for operand in (phi.initial, phi.next))
    return Counter(operand for operand in operands if not isinstance(operand, Imm))


def leave_rotations_pending(block: Block, bits: int, holds_constant: HoldsConstant, for_size: bool = False) -> Block:
    """For size, rotations stay inside loops if that makes fewer in all."""
    if not any(step.kind is Kind.ROTL for step in steps(block)):
        return block
    context = _Context(bits, holds_constant, False, count_uses(block), count(next_value(block)), {})
    best = _Rewriter(context, _solve_nested(context, block), {})
    if for_size and best.all_real_rotations and any(isinstance(item, Loop) for item in block):
        context = replace(context, for_size=True)
        best = min(best, _Rewriter(context, _solve_nested(context, block), {}), key=_Rewriter.bulk)
    return tuple(best.code)


@dataclass(frozen=True)
class _Context:
    bits: int
    holds_constant: HoldsConstant
    for_size: bool
    uses: Counter[Value]
    fresh: Iterator[Value]
    held_amounts: dict[tuple[Kind, int], int]

    @cached_property
    def every_amount(self) -> int:
        return (1 << self.bits) - 1

    def rotate(self, word: int, amount: int) -> int:
        return (word << self.bits | word) >> -amount % self.bits & self.every_amount

    def amounts_holding(self, kind: Kind, constant: int) -> int:
        """The pending amounts at which one instruction can apply the constant."""
        if kind not in _COMMUTING:
            kind, constant = Kind.AND if kind is Kind.ANDN else Kind.OR, constant ^ self.every_amount
        if (kind, constant) not in self.held_amounts:
            held = (self.holds_constant(kind, self.rotate(constant, -amount)) for amount in range(self.bits))
            self.held_amounts[kind, constant] = sum(holds << amount for amount, holds in enumerate(held))
        return self.held_amounts[kind, constant]

    def amounts_keeping_whole(self, start: int, width: int) -> int:
        """The pending amounts at which a field does not wrap round the register's end."""
        return self.every_amount ^ self.rotate((1 << width - 1) - 1, start + 1)


@dataclass(frozen=True)
class _Nested:
    """A loop or branch, already rewritten. It reads outer values by their own names, with nothing pending."""

    item: Loop | If
    reads: tuple[Value, ...]
    real_rotations: int
    amounts: tuple[int, ...] = ()  # of what it carries


_Items = Sequence[Step | _Nested]


def _solve_nested(context: _Context, block: Block) -> _Items:
    return [
        item
        if isinstance(item, Step)
        else _solve_loop(context, item)
        if isinstance(item, Loop)
        else _solve_if(context, item)
        for item in block
    ]


def _solve_if(context: _Context, choice: If) -> _Nested:
    then, otherwise = (_Rewriter(context, _solve_nested(context, b), {}) for b in (choice.then, choice.otherwise))
    solved = If(choice.condition, tuple(then.code), tuple(otherwise.code))
    return _Nested(solved, tuple(count_uses((choice,))), then.all_real_rotations + otherwise.all_real_rotations)


def _solve_loop(context: _Context, loop: Loop) -> _Nested:
    items = _solve_nested(context, loop.body)
    tried: dict[tuple[int, ...], _Rewriter] = {}

    def cost(amounts: tuple[int, ...]) -> tuple[int, int]:
        if amounts not in tried:
            tried[amounts] = _Rewriter(context, items, dict(zip(loop.carried, amounts, strict=True)))
        pending = len(amounts) - amounts.count(0)  # each may cost a rotation before the loop, and one after
        inside = tried[amounts].real_rotations
        return (inside + 2 * pending if context.for_size else inside * loop.trips + pending), inside

    best = (0,) * len(loop.carried)
    if cost(best)[0]:
        best = min(best, _anchored_amounts(context, items, loop.carried), key=cost)
    while len(tried) * len(items) < tuning.ROTATION_STEPS_TRIED and tried[best].real_rotations:
        untried = [amounts for amounts in _neighbours(best, tried[best].offered) if amounts not in tried]
        if not untried:
            break
        best = min(best, untried[0], key=cost)
    solved = replace(loop, carried=tuple(tried[best].carried), body=tuple(tried[best].code))
    reads = (*count_uses(loop.body), *(phi.next for phi in loop.carried if not isinstance(phi.next, Imm)))
    return _Nested(solved, reads, tried[best].all_real_rotations, best)


def _neighbours(amounts: tuple[int, ...], offered: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """The amounts with one changed to another that the body can leave."""
    for i, choices in enumerate(offered):
        for amount in range(choices.bit_length()):
            if choices >> amount & 1:
                yield (*amounts[:i], amount, *amounts[i + 1 :])


def _anchored_amounts(context: _Context, items: _Items, carried: Sequence[LoopPhi]) -> tuple[int, ...]:
    """Amounts that the body can reproduce: each comes from a load or a sum, or from an amount chosen before it."""
    chosen: dict[LoopPhi, int] = {}
    while undecided := [phi for phi in carried if phi not in chosen]:
        choices = _Choices(context, items, {c.variable: 1 << chosen[c] if c in chosen else 0 for c in carried})
        reached = {phi: _lowest(amounts) for phi in undecided if (amounts := choices.of(phi.next))}
        chosen.update(reached or {undecided[0]: 0})
    return tuple(chosen[phi] for phi in carried)


def _lowest(amounts: int) -> int:
    return (amounts & -amounts).bit_length() - 1


def _is_renaming(step: Step) -> bool:
    return step.kind in _RENAMING and len(step.args) == 1 and not isinstance(step.args[0], Imm)


def _with_constant(step: Step) -> tuple[Value, int] | None:
    """The value and the constant of a bitwise step that has one of each, the constant where an instruction takes it."""
    a, b = step.args
    if isinstance(a, Imm) and step.kind in _COMMUTING:
        a, b = b, a
    return (a, b.value) if isinstance(b, Imm) and not isinstance(a, Imm) else None


class _Choices:
    """The amounts that each value of a block may have."""

    def __init__(self, context: _Context, items: _Items, given: Mapping[Value, int]) -> None:
        self.context = context
        self.origins: dict[Value, tuple[Value, int]] = {}  # of a rotation: the value that it rotates, and how far
        self.possible = dict(given)
        self.shifts: set[Value] = set()  # these take their user's shifter
        for item in items:
            if isinstance(item, Step):
                self._find_possible(item)
            elif isinstance(item.item, Loop):
                self.possible.update((c.final, 1 << n) for c, n in zip(item.item.carried, item.amounts, strict=True))
        self.allowed = dict(self.possible)
        self.wanted: set[Value] = set()  # those whose amount matters to a user

    def origin(self, value: Value) -> tuple[Value, int]:
        return self.origins.get(value) or (value, 0)

    def of(self, operand: Operand, table: Mapping[Value, int] | None = None) -> int:
        if isinstance(operand, Imm):
            return self.context.every_amount
        root, amount = self.origin(operand)
        return self.context.rotate((self.possible if table is None else table).get(root, _NOTHING_PENDING), amount)

    def _find_possible(self, step: Step) -> None:
        result = step.results[0] if step.results else None
        if result is None:
            return
        if _is_renaming(step):
            assert not isinstance(step.args[0], Imm)
            root, amount = self.origin(step.args[0])
            self.origins[result] = root, (amount + step.amount) % self.context.bits
        elif step.kind in _SHIFTS:
            self.shifts.add(result)
        elif followed := self._followed(step):
            self.possible[result] = 0
            for operand in followed:
                self.possible[result] |= self.of(operand)

    def _followed(self, step: Step) -> Sequence[Operand]:
        """The operands whose amount the result may take on. A constant stands for any amount."""
        if step.kind in _BITWISE:
            if masked := _with_constant(step):
                return masked[:1] if self.context.amounts_holding(step.kind, masked[1]) else [Imm(0)]
            if not self.shifts.isdisjoint(step.args):
                return ()
            return step.args if step.kind in _COMMUTING else step.args[:1]
        if step.kind is Kind.NOT:
            return [Imm(0)]
        return step.args[:1] if step.kind in (Kind.ROTR_BY, Kind.INSERT) else ()

    def want(self, operand: Operand, amounts: int) -> None:
        """Narrow the operand to these amounts, unless that leaves it none."""
        if not isinstance(operand, Imm):
            root, amount = self.origin(operand)
            if narrowed := self.allowed.get(root, 0) & self.context.rotate(amounts, -amount):
                self.allowed[root] = narrowed
                self.wanted.add(root)

    def _want_of_one(self, operands: Sequence[Operand], amounts: int) -> None:
        """Narrow whichever operand it troubles least."""
        able = []
        for operand in operands:
            allowed = self.of(operand, self.allowed)
            if isinstance(operand, Imm) or not allowed & ~amounts:
                return
            if allowed & amounts:
                able.append(operand)
        if able:
            self.want(min(able, key=self.context.uses.__getitem__), amounts)

    def narrow(self, items: _Items) -> None:
        """Needs that leave no choice come first; then the rest, from users back to what they use."""
        for item in items:
            for operand, amounts in self._needs(item):
                self.want(operand, amounts)
        for item in reversed(items):
            if not isinstance(item, Step) or not item.results:
                continue
            if item.kind in _SUMS:
                for pair in zip(item.args, item.args[len(item.results) :], strict=False):
                    self._want_of_one(pair, _NOTHING_PENDING)
            elif (result := item.results[0]) in self.allowed and self.allowed[result] != self.possible[result]:
                self._want_of_one(self._followed(item), self.allowed[result])

    def _needs(self, item: Step | _Nested) -> Sequence[tuple[Operand, int]]:
        context = self.context
        if isinstance(item, _Nested):
            carried = item.item.carried if isinstance(item.item, Loop) else ()
            entering = [(phi.initial, 1 << n) for phi, n in zip(carried, item.amounts, strict=True)]
            return [*entering, *((value, _NOTHING_PENDING) for value in item.reads)]
        kind, args = item.kind, item.args
        if kind in _BITWISE and (masked := _with_constant(item)):
            return [(masked[0], context.amounts_holding(kind, masked[1]))]
        if kind in _BITWISE or kind in _SUMS:
            if Imm not in map(type, args) and self.shifts.isdisjoint(args):
                return ()
        elif kind is Kind.EXTRACT:
            return [(args[0], context.amounts_keeping_whole(item.amount, item.size))]
        elif kind is Kind.INSERT:
            return [(args[0], context.amounts_keeping_whole(item.offset, item.size)), (args[1], 1 << item.amount)]
        elif kind is Kind.ROTR_BY:
            args = args[1:]
        elif kind in (Kind.NOT, Kind.SPREAD) or _is_renaming(item):
            return ()
        return [(arg, _NOTHING_PENDING) for arg in args]


class _Rewriter:
    """One block rewritten, given the amounts of what is carried round it."""

    def __init__(self, context: _Context, items: _Items, amounts: Mapping[LoopPhi, int]) -> None:
        self.context = context
        self.choices = choices = _Choices(context, items, {phi.variable: 1 << n for phi, n in amounts.items()})
        self.offered = [choices.of(phi.next) for phi in amounts]
        for phi, amount in amounts.items():
            choices.want(phi.next, 1 << amount)
        choices.narrow(items)
        self.code: list[Item] = []
        self.real_rotations = 0
        self.site = Site()
        # The registers that hold each value, by amount. It keeps its own number only where nothing is pending.
        self.held: dict[Value, dict[int, Value]] = {}
        self.riding: dict[tuple[Value, int], Value] = {}  # the latest rotation of each register by each distance
        self.named: set[Value] = set()
        variables = [self._define(phi.variable, amount) for phi, amount in amounts.items()]
        for item in items:
            if isinstance(item, _Nested):
                self._nested(item)
            elif not _is_renaming(item):
                self.site = item.site
                self._step(item)
        self.carried = [
            phi._replace(variable=variable, next=self._really_at(phi.next, amount))
            for (phi, amount), variable in zip(amounts.items(), variables, strict=True)
        ]
        nested = (item.real_rotations for item in items if isinstance(item, _Nested))
        self.all_real_rotations = self.real_rotations + sum(nested)

    def bulk(self) -> int:
        """A rotation lengthens the instruction that it rides on, and a real one twice as much."""
        return sum(step.kind is Kind.ROTL for step in steps(self.code)) + self.all_real_rotations

    def _define(self, value: Value, amount: int) -> Value:
        register = next(self.context.fresh) if amount else value
        self.held[value] = {amount: register}
        return register

    def _forms(self, value: Value) -> Mapping[int, Value]:
        root, rotation = self.choices.origin(value)
        held = self.held.get(root) or {0: root}
        if not rotation:
            return held
        return {(amount + rotation) % self.context.bits: register for amount, register in held.items()}

    def _amounts(self, operand: Operand) -> int:
        if isinstance(operand, Imm):
            return self.context.every_amount
        return sum([1 << amount for amount in self._forms(operand)])

    def _at(self, operand: Operand, amount: int) -> Operand:
        """The operand with this amount pending, by a rotation that is left to its user."""
        if isinstance(operand, Imm):
            return Imm(self.context.rotate(operand.value, -amount))
        forms = self._forms(operand)
        if amount in forms:
            return forms[amount]
        (have, register), result = next(iter(forms.items())), next(self.context.fresh)
        distance = (have - amount) % self.context.bits
        self.code.append(Step(Kind.ROTL, (result,), (register,), distance, site=self.site))
        self.riding[register, distance] = result
        return result

    def _really_at(self, operand: Operand, amount: int) -> Operand:
        """The same, for a user that cannot rotate it."""
        if isinstance(operand, Imm) or amount in self._forms(operand):
            return self._at(operand, amount)
        have, register = next(iter(self._forms(operand).items()))
        rotation = register, (have - amount) % self.context.bits
        if not (self.context.for_size and rotation in self.riding):  # otherwise its earlier user gets shorter too
            self._at(operand, amount)
        root, offset = self.choices.origin(operand)
        self.held.setdefault(root, {0: root})[(amount - offset) % self.context.bits] = self.riding[rotation]
        self.real_rotations += 1
        return self.riding[rotation]

    def _pick(self, result: Value, free: int, paid: int = _NOTHING_PENDING) -> int:
        """One of the `free` amounts, or failing those of the `paid`; if it can, one that the result's users want."""
        amounts = free or paid
        return _lowest(amounts & self.choices.allowed.get(result, _NOTHING_PENDING) or amounts)

    def _emit(self, step: Step, result: Value, amount: int, args: Sequence[Operand]) -> None:
        self.code.append(step.wired((self._define(result, amount),), tuple(args)))

    def _step(self, step: Step) -> None:
        kind, args, context = step.kind, step.args, self.context
        result = step.results[0] if len(step.results) == 1 else None
        if kind in _SUMS:
            self._sum(step)
        elif result is None or not args:
            self.code.append(
                step.wired(step.results, tuple([self._really_at(arg, 0) for arg in args])) if args else step
            )
        elif kind in _BITWISE:
            self._bitwise(step, result)
        elif kind is Kind.NOT:
            wanted = self.choices.allowed[result]
            amount = self._pick(result, self._amounts(args[0]) & wanted, wanted)
            self._emit(step, result, amount, [self._at(args[0], amount)])
        elif kind is Kind.ROTR_BY:
            amount = self._pick(result, self._amounts(args[0]))
            self._emit(step, result, amount, [self._at(args[0], amount), self._really_at(args[1], 0)])
        elif kind is Kind.INSERT:
            whole = context.amounts_keeping_whole(step.offset, step.size)
            amount = self._pick(result, self._amounts(args[0]) & whole, whole)
            placed = [self._really_at(args[0], amount), self._really_at(args[1], step.amount)]
            self._emit(step._replace(amount=0, offset=(step.offset - amount) % context.bits), result, amount, placed)
        elif kind in (Kind.EXTRACT, Kind.SPREAD, Kind.SHR):
            self._field(step, result)
        else:
            self._emit(step, result, 0, [self._really_at(arg, 0) for arg in args])

    def _field(self, step: Step, result: Value) -> None:
        bits = self.context.bits
        width = {Kind.EXTRACT: step.size, Kind.SPREAD: 1}.get(step.kind, bits - step.amount)
        whole = self.context.amounts_keeping_whole(step.amount, width)
        amount = _lowest(self._amounts(step.args[0]) & whole or _NOTHING_PENDING)
        if amount and step.kind is Kind.SHR:
            step = step._replace(kind=Kind.EXTRACT, size=width)
        field = step._replace(amount=(step.amount - amount) % bits)
        self._emit(field, result, 0, [self._really_at(step.args[0], amount)])

    def _bitwise(self, step: Step, result: Value) -> None:
        a, b = step.args
        if masked := _with_constant(step):
            value, constant = masked
            holding, have = self.context.amounts_holding(step.kind, constant), self._amounts(value)
            if holding & have:
                amount = self._pick(result, holding & have)
            elif step.kind is Kind.AND and self._as_field(step, result, value, constant):
                return
            else:  # the constant takes a register, which leaves the shifter for the value
                wanted = self.choices.allowed[result]
                amount = self._pick(result, have & wanted, wanted)
                self.real_rotations += bool(holding)
        else:
            first, second = self._amounts(a), self._amounts(b)
            free = first | second if step.kind in _COMMUTING else first
            amount = self._pick(result, first & second & self.choices.allowed.get(result, 0) or free)
            self.real_rotations += not self.choices.shifts.isdisjoint(step.args) and not first & second & 1
        self._emit(step, result, amount, [self._at(a, amount), self._at(b, amount)])

    def _as_field(self, step: Step, result: Value, value: Value, mask: int) -> bool:
        """A mask with one run of ones is an EXTRACT, with the way back to its place left pending."""
        context = self.context
        starts, width = mask & ~context.rotate(mask, 1), mask.bit_count()
        if starts.bit_count() != 1:
            return False
        start = _lowest(starts)
        whole = self._amounts(value) & context.amounts_keeping_whole(start, width)
        is_unwelcome = result in self.choices.wanted and not self.choices.allowed[result] >> start & 1
        if not whole or (is_unwelcome and self._amounts(value) & self.choices.allowed[result]):
            return False
        amount = _lowest(whole)
        field = step._replace(kind=Kind.EXTRACT, amount=(start - amount) % context.bits, size=width)
        self._emit(field, result, start, [self._at(value, amount)])
        return True

    def _sum(self, step: Step) -> None:
        limbs = len(step.results)
        args = list(step.args)
        for i in range(limbs):
            pair = [arg for arg in (args[i], args[limbs + i]) if not isinstance(arg, Imm)]
            if pair and not any(self._amounts(arg) & _NOTHING_PENDING for arg in pair):
                self._really_at(max(pair, key=self.context.uses.__getitem__), 0)
        self.code.append(step.wired(step.results, tuple([self._at(arg, 0) for arg in args])))

    def _nested(self, nested: _Nested) -> None:
        for value in nested.reads:
            if (value in self.choices.origins or value in self.held) and value not in self.named:
                self.named.add(value)
                register = self._really_at(value, 0)
                if register != value:
                    self.code.append(Step(Kind.COPY, (value,), (register,)))
        item = nested.item
        if isinstance(item, Loop):
            carried = [
                phi._replace(initial=self._really_at(phi.initial, amount), final=self._define(phi.final, amount))
                for phi, amount in zip(item.carried, nested.amounts, strict=True)
            ]
            item = replace(item, carried=tuple(carried))
        self.code.append(item)
