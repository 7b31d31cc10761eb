"""Declarations and statements as Python. A variable that is read before it is set is an unbound local there too."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from lwcc.backends.c.executor.expressions import Declaration, Expressions, Qualified
from lwcc.backends.c.executor.memory import Region
from lwcc.backends.c.executor.operators import Place, Value, assignment, cast, converted, in_memory, integer_of, number
from lwcc.backends.c.executor.stack import Frame
from lwcc.backends.c.executor.tokens import END, Tokens
from lwcc.backends.c.executor.types import VOID, Array, Function, Integer, Machine, Qualifiers, Type, Union
from lwcc.compiler.ir.limbs.calls import Fault

_COMPOUND = frozenset(f"{sign}=" for sign in ("+", "-", "*", "/", "%", "^", "&", "|", "<<", ">>"))
_EXACT_WIDTH = re.compile(r"uint\d+_t")


def global_name(name: str) -> str:
    return f"c_{name}"


class Translation(Expressions):
    def __init__(self, tokens: Tokens, machine: Machine) -> None:
        super().__init__(tokens, machine)
        self.code: list[str] = []
        self.origins: list[str] = []  # the line of C for each line of Python
        self.objects: dict[str, object] = {}  # what the code names: tables and frames
        self.exported: dict[str, tuple[Type, list[Declaration]]] = {}  # the result and the parameters of each
        self._linkage: dict[str, Qualifiers] = {}  # all that a function's declarations say of it
        self._defined: set[str] = set()
        self._own: set[str] = set()  # the names that the innermost scope declares
        self._depth = self._variables = 0
        self._result: Type = VOID
        self._frame: Frame | None = None  # an inline function has none
        try:
            while tokens.next is not END:
                self._declaration()
        except Fault as fault:
            raise Fault(f"{fault}, in `{tokens.line}`") from None

    def _emit(self, code: str) -> None:
        self.code.append(" " * self._depth + code)
        self.origins.append(self.tokens.line)

    @contextmanager
    def _scope(self, depth: int = 1) -> Iterator[None]:
        outer = self.names, self._own
        self.names, self._own, self._depth = dict(self.names), set(), self._depth + depth
        yield
        (self.names, self._own), self._depth = outer, self._depth - depth

    def _declare(self, name: str, meaning: Value | Qualified) -> None:
        if name in self._own and self.names[name] != meaning:
            raise Fault(f"{name} is declared twice")
        self._own.add(name)
        self.names[name] = meaning

    def _define(self, name: str) -> None:
        if name in self._defined:
            raise Fault(f"{name} is defined twice")
        self._defined.add(name)

    def _declaration(self) -> None:
        tokens, is_data = self.tokens, bool(_EXACT_WIDTH.fullmatch(self.tokens.next))
        base = self.specifiers()
        while True:
            declared = self.declarator(base)
            if "typedef" in declared.qualifiers:
                self._declare(declared.name, Qualified(declared.type, declared.qualifiers - {"typedef"}))
            elif self._depth:
                self._local(declared, is_data)
            elif tokens.skip("("):
                self._function(declared)
                return
            else:
                self._table(declared)
            if not tokens.skip(","):
                break
        tokens.expect(";")

    def _table(self, declared: Declaration) -> None:
        name, kind, qualifiers = declared
        if not isinstance(kind, Array | Union) or "const" not in qualifiers:
            raise Fault(f"{name} is not a constant table, so the code may not be reentrant")
        self._declare(name, in_memory(kind, Place(frozenset({"const"}), global_name(name))))
        if "extern" not in qualifiers:
            self._define(name)
            self.tokens.expect("=")
            content = bytearray(self._initializer(kind).ljust(kind.size, b"\0"))
            region = _region(declared, content)
            region.writable, region.in_flash = False, self.machine.is_avr and "progmem" in qualifiers
            self.objects[global_name(name)] = region, 0

    def _initializer(self, kind: Integer | Array | Union) -> bytes:
        if isinstance(kind, Integer):
            return (self.constant() & kind.most).to_bytes(kind.size, self.machine.byte_order)
        if not kind.size:
            raise Fault("the type is incomplete")
        self.tokens.expect("{")
        parts = []
        while not self.tokens.skip("}"):
            parts.append(self._initializer(kind.element if isinstance(kind, Array) else kind.members[0][1]))
            self.tokens.expect(*[","] * (self.tokens.next != "}"))
        if len(parts) > (kind.count if isinstance(kind, Array) else 1):
            raise Fault("there are too many elements")
        return b"".join(parts)

    def _function(self, declared: Declaration) -> None:
        tokens, (name, result, qualifiers) = self.tokens, declared
        parameters: list[Declaration] = []
        while not tokens.skip(")"):
            if parameters:
                tokens.expect(",")
            base = self.specifiers()
            if base.type is not VOID or tokens.next != ")":
                parameters.append(self.declarator(base))
        self._declare(name, Value(global_name(name), Function(result, tuple(each.type for each in parameters))))
        qualifiers = self._linkage[name] = qualifiers.union(self._linkage.get(name, ()))
        if tokens.skip(";"):
            return
        self._define(name)
        if "static" not in qualifiers:
            self.exported[name] = result, parameters
        self._result, self._variables = result, 0
        self._frame = None if "inline" in qualifiers else Frame(name, "noinline" in qualifiers)
        with self._scope(depth=0):
            self._emit(f"def {global_name(name)}({', '.join(self._variable(each).code for each in parameters)}):")
            self._depth += 1
            if self._frame:
                self.objects[f"frame_{name}"] = self._frame
                self._emit(f"enter(frame_{name})")
            tokens.expect("{")
            while not tokens.skip("}"):
                self._statement()
            if result is VOID:
                self._return("None")
            else:
                self._emit("raise Fault('a function ends without its result')")
            self._depth -= 1

    def _variable(self, declared: Declaration) -> Value:
        """Its number keeps it apart from a namesake in another scope."""
        self._variables += 1
        name = f"v{self._variables}_{declared.name}"
        if isinstance(declared.type, Array | Union):
            variable = in_memory(declared.type, Place(declared.qualifiers, name))
        else:
            variable = Value(name, declared.type, None, Place(declared.qualifiers))
        self._declare(declared.name, variable)
        return variable

    def _local(self, declared: Declaration, is_data: bool) -> None:
        kind, variable, frame = declared.type, self._variable(declared), self._frame
        assert variable.place is not None
        if "static" in declared.qualifiers:
            raise Fault(f"{declared.name} is static, so the code is not reentrant")
        if isinstance(kind, Array | Union):
            name, region = variable.place.pointer, _region(declared, bytearray())
            arguments = f"{region.name!r}, [None] * {kind.size}, {region.element_bytes}, {region.misalignment}"
            self._emit(f"{name} = Region({arguments}), 0")
            if frame:
                frame.size += kind.size
                frame.arrays.append(name)
            return
        if frame and is_data and isinstance(kind, Integer):
            frame.size += kind.size
            frame.scalars[variable.code] = frame.size
        if self.tokens.skip("="):
            self._emit(f"{variable.code} = {converted(self.expression(), kind).code}")

    def _statement(self) -> None:
        tokens = self.tokens
        match tokens.next:
            case "if":
                tokens.take()
                self._emit(f"if {self._condition('(', ')')}:")
                self._body()
                if tokens.skip("else"):
                    self._emit("else:")
                    self._body()
            case "while":
                tokens.take()
                self._loop(self._condition("(", ")"), "pass")
            case "do":
                self._do()
            case "for":
                tokens.expect("for", "(")
                with self._scope(depth=0):
                    self._statement()
                    condition, step = self._condition(None, ";"), self._simple()
                    tokens.expect(")")
                    self._loop(condition, step)
            case "return":
                tokens.take()
                self._return("None" if self._result is VOID else converted(self.expression(), self._result).code)
                tokens.expect(";")
            case "__asm__":
                self._empty_asm()
            case _ if self.at_type():
                self._declaration()
            case _:
                self._emit(self._simple())
                tokens.expect(";")

    def _return(self, code: str) -> None:
        self._emit(f"return leave({code}, locals())" if self._frame else f"return {code}")

    def _condition(self, opening: str | None, closing: str) -> str:
        self.tokens.expect(*[opening] if opening else ())
        value = self.expression()
        integer_of(value)
        self.tokens.expect(closing)
        return value.code

    def _body(self) -> None:
        with self._scope():
            self._emit("pass")
            if not self.tokens.skip("{"):
                self._statement()
                return
            while not self.tokens.skip("}"):
                self._statement()

    def _loop(self, condition: str, step: str) -> None:
        self._emit(f"while {condition}:")
        start = len(self.code)
        self._body()
        self._emit(f" {step}; spend({len(self.code) - start})")

    def _do(self) -> None:
        self.tokens.expect("do")
        self._loop("True", "pass")
        self.tokens.expect("while")
        self._emit(f" if not {self._condition('(', ')')}: break")
        self.tokens.expect(";")

    def _simple(self) -> str:
        """An assignment, or an expression whose value is dropped."""
        tokens, target = self.tokens, self.expression()
        if tokens.skip("="):
            return assignment(target, self.expression())
        if tokens.next in _COMPOUND:
            return assignment(target, self.operators.binary(tokens.take()[:-1], target, self.expression()))
        if tokens.next in ("++", "--"):
            return assignment(target, self.operators.binary(tokens.take()[0], target, number(1, self.operators.int)))
        return cast(target, VOID).code

    def _empty_asm(self) -> None:
        """It reads a variable and leaves it as it is."""
        self.tokens.expect("__asm__", "(", '""', ":")
        if "__GNUC__" not in self.machine.macros or not self.tokens.take().startswith('"+'):
            raise Fault("this `__asm__` is not known here")
        self.tokens.expect("(")
        variable = self.expression()
        self._emit(assignment(variable, variable))
        self.tokens.expect(")", ")", ";")


def _region(declared: Declaration, content: bytearray) -> Region:
    """It is no better aligned than its declaration makes sure of."""
    kind = declared.type
    assert isinstance(kind, Array | Union)
    members = [kind] if isinstance(kind, Array) else [member for _, member in kind.members]
    alignments = [(each.element if isinstance(each, Array) else each).size for each in members]
    alignments += [int(found[1]) for word in declared.qualifiers if (found := re.fullmatch(r"aligned\((\d+)\)", word))]
    return Region(
        declared.name, content, kind.element.size if isinstance(kind, Array) else 0, max(alignments, default=1)
    )
