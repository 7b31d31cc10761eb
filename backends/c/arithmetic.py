"""The steps that touch no memory, as C expressions.

No expression relies on the width of `int`: a limb is shifted by less than its width, which a signed `int` of twice
that width survives, products are widened first, and whatever may leave a limb's range is cast back.
"""

from __future__ import annotations

from collections.abc import Sequence

from lwcc.backends.c.dialects import Dialect
from lwcc.backends.c.shifts import Way, choose
from lwcc.backends.c.statements import Expression, Item, Statement, Term
from lwcc.compiler.ir.limbs.evaluate import compute
from lwcc.compiler.ir.limbs.form import Cursor, Imm, Kind, Operand, Step, Value

_ZERO = Imm(0)
_OPERATORS = {Kind.XOR: "^", Kind.AND: "&", Kind.OR: "|", Kind.ANDN: "&", Kind.ORN: "|"}


def call(function: str, *operands: Term) -> Expression:
    return Expression(f"{function}({', '.join(['{}'] * len(operands))})", operands)


def bitwise(operator: str, a: Term, b: Term) -> Term:
    if a == b:
        return _ZERO if operator == "^" else a
    if _ZERO in (a, b):
        return _ZERO if operator == "&" else b if a == _ZERO else a
    return Expression(f"{{}} {operator} {{}}", (b, a) if isinstance(a, Imm) else (a, b), operator)


class Arithmetic:
    """Emits statements into `code`, numbering its own values from `first_value`."""

    def __init__(self, dialect: Dialect, first_value: Value) -> None:
        self.dialect, self.bits = dialect, dialect.bits
        self.limb = f"uint{dialect.bits}_t"
        self.code: list[Item] = []
        self.note = ""
        self.wide: dict[Value, int] = {}  # the bits of each value that is wider than a limb
        self._next_value = first_value

    def let(self, term: Term, bits: int = 0) -> Operand:
        if not isinstance(term, Expression):
            assert not isinstance(term, Cursor)
            return term
        value, self._next_value = self._next_value, self._next_value + 1
        if bits > self.bits:
            self.wide[value] = bits
        self.code.append(Statement(value, term, self.note))
        return value

    def computed(self, step: Step, args: Sequence[Operand]) -> Sequence[Term]:
        limb, mask = self.limb, (1 << self.bits) - 1
        if step.kind is Kind.JUNK:
            return [_ZERO]
        constants = [argument.value for argument in args if isinstance(argument, Imm)]
        if len(constants) == len(args):
            return [Imm(value & mask) for value in compute(step, constants, self.bits)]
        match step.kind:
            case Kind.COPY:
                return args
            case Kind.XOR | Kind.AND | Kind.OR:
                return [bitwise(_OPERATORS[step.kind], *args)]
            case Kind.ANDN | Kind.ORN:
                return [bitwise(_OPERATORS[step.kind], args[0], self._inverted(args[1]))]
            case Kind.NOT:
                return [self._inverted(args[0])]
            case Kind.ADD | Kind.SUB:
                count = len(step.results)
                return self._sum("+" if step.kind is Kind.ADD else "-", args[:count], args[count:])
            case Kind.ROTL | Kind.SHL | Kind.SHR:
                return self._moved(step, list(args))
            case Kind.SPREAD:
                return [Expression(f"({limb})(0u - {{}})", (self._field(args[0], step.amount, 1),))]
            case Kind.EXTRACT:
                return [self._field(args[0], step.amount, step.size)]
            case Kind.MUL:
                return [Expression(f"({limb})((uint{max(16, self.bits)}_t){{}} * {{}})", tuple(args))]
            case Kind.MUL_WIDE:
                word = f"uint{2 * self.bits}_t"
                return self._split(
                    self.let(Expression(f"({word})(({word}){{}} * {{}})", tuple(args)), 2 * self.bits), 2
                )
            case Kind.ROTR_BY:
                return [call(f"rotr{self.bits}", *args)]
            case Kind.SWAP_BYTES:
                return [call(f"swap_bytes{self.bits}", *args)]
        raise ValueError(f"the traits of C do not list {step.kind.name}")

    def _inverted(self, a: Operand) -> Term:
        if isinstance(a, Imm):
            return Imm(a.value ^ (1 << self.bits) - 1)
        return Expression(self._cast("~{}"), (a,))

    def _cast(self, template: str) -> str:
        """A limb of 32 bits is never promoted, so it needs none."""
        return template if self.bits == 32 else f"({self.limb}){template}"

    def _binary(self, operator: str, a: Term, b: Term) -> Expression:
        if self.bits == 32:
            return Expression(f"{{}} {operator} {{}}", (a, b), operator)
        return Expression(self._cast(f"({{}} {operator} {{}})"), (a, b))

    def _shifted(self, a: Operand, left: int) -> Term:
        """To the right if `left` is negative."""
        if isinstance(a, Imm):
            return Imm((a.value << left if left > 0 else a.value >> -left) & (1 << self.bits) - 1)
        return self._binary("<<" if left > 0 else ">>", a, Expression(str(abs(left)))) if left else a

    def _field(self, a: Operand, start: int, size: int) -> Term:
        moved = self._shifted(a, -start)
        return moved if start + size >= self.bits else bitwise("&", moved, Imm((1 << size) - 1))

    def joined(self, limbs: Sequence[Term], count: int) -> Expression:
        return call(f"join{count * self.bits}", *limbs, *[_ZERO] * (count - len(limbs)))

    def _split(self, word: Operand, count: int) -> list[Term]:
        if self.dialect.is_avr and isinstance(word, int):
            return [call(f"byte_of{self.wide[word]}", word, Expression(str(i))) for i in range(count)]
        parts = (f"({{}} >> {self.bits * i})" if i else "{}" for i in range(count))
        return [Expression(f"({self.limb}){part}", (word,)) for part in parts]

    def _sum(self, operator: str, a: Sequence[Operand], b: Sequence[Operand]) -> list[Term]:
        """In the widest type that will do. A longer sum goes in pieces, each with a limb to spare for its carry."""
        if len(a) == 1:
            return [self._binary(operator, a[0], b[0])]
        span = 2 if len(a) == 2 else max(2, self.dialect.widest // self.bits)
        bits, results = span * self.bits, list[Term]()
        carry: tuple[Term, ...] = ()
        while a:
            count = len(a) if len(a) <= span else span - 1
            operands = (self.joined(a[:count], span), self.joined(b[:count], span), *carry)
            template = f" {operator} ".join(["{}"] * len(operands))
            parts = self._split(self.let(Expression(f"(uint{bits}_t)({template})", operands), bits), span)
            results += parts[:count]
            a, b, carry = a[count:], b[count:], (bitwise("&", parts[-1], Imm(1)),)
        return results

    def _moved(self, step: Step, word: list[Operand]) -> Sequence[Term]:
        """Result `i` is the upper half of `row[i + 1] : row[i]`, shifted left by `amount`."""
        kind, count = step.kind, len(word)
        amount = self.bits - step.amount if kind is Kind.SHR else step.amount
        row = [*word, _ZERO] if kind is Kind.SHR else [word[-1] if kind is Kind.ROTL else _ZERO, *word]
        match choose(self.dialect, kind, step.amount, count, sum(result is not None for result in step.results))[0]:
            case Way.ROTATE:
                return [call(f"rotl{self.bits}", word[0], Expression(str(amount)))]
            case Way.STEP:
                return self._stepped(kind.name.lower(), word, step.amount)
            case Way.STEP_BACK:
                return self._stepped("rotr", row[:-1], self.bits - amount)
            case Way.NIBBLES:
                low, high = (self.let(call("rotl8", limb, Expression("4"))) for limb in word)
                difference = self.let(bitwise("&", bitwise("^", low, high), Imm(0x0F)))
                swapped = [bitwise("^", limb, difference) for limb in (low, high)]
                return self._stepped("rotl", swapped, amount - 4)
            case Way.MULTIPLY:
                halves = {limb: self._halves(limb, amount) for limb in dict.fromkeys(row)}
                return [bitwise("|", halves[row[i + 1]][0], halves[row[i]][1]) for i in range(count)]
        lower, upper = amount - self.bits, amount
        return [bitwise("|", self._shifted(row[i + 1], upper), self._shifted(row[i], lower)) for i in range(count)]

    def _halves(self, limb: Operand, amount: int) -> Sequence[Term]:
        if isinstance(limb, Imm):
            return [self._shifted(limb, amount), self._shifted(limb, amount - self.bits)]
        return self._split(self.let(call("scale16", limb, Expression(str(1 << amount))), 16), 2)

    def _stepped(self, family: str, limbs: Sequence[Term], steps: int) -> Sequence[Term]:
        if not steps:
            return limbs
        span = 2 if len(limbs) == 2 else 4
        word = self.let(self.joined(limbs, span), span * self.bits)
        for _ in range(steps):
            word = self.let(call(f"{family}{span * self.bits}_once", word), span * self.bits)
        return self._split(word, len(limbs))
