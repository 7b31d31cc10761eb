"""From a program to graphs: its globals, its S-boxes, inverses of its functions, and `encrypt` and `decrypt`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TypeVar

from lwcc.compiler.errors import InputError
from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.evaluate import Evaluation
from lwcc.compiler.ir.graph.form import Graph, Table, Wires, constant_value
from lwcc.compiler.lifting.forms import derive_inverse
from lwcc.dsl import limits
from lwcc.dsl import syntax as s
from lwcc.dsl.callables import Function, Matrix, Sbox
from lwcc.dsl.interpreter import Frame, Interpreter
from lwcc.dsl.layout import Layout
from lwcc.dsl.problems import AlreadyReported, Mistake, counted
from lwcc.dsl.program import Global, Module
from lwcc.dsl.settings import Setting, param_setting, sbox_setting
from lwcc.dsl.source import Extent
from lwcc.dsl.values import (
    Array,
    Kind,
    Type,
    Value,
    Word,
    WordType,
    array_type,
    bits_of,
    described,
    flatten,
    is_secret,
    leaf_of,
    regroup,
    show,
    type_of,
)

_T = TypeVar("_T")


class Elaborator(Interpreter):
    """Globals are evaluated when first needed, so they may stand in any order."""

    def __init__(self, module: Module, instance: str, settings: Mapping[str, Setting]) -> None:
        super().__init__(module)
        self.module = module
        self.changed: dict[str, str] = {}
        replaceable = module.replaceable()
        fields = module.instances[instance].fields if module.instances else []
        self._overrides = {replaceable[name.text]: value for name, value in fields if not isinstance(value, s.String)}
        self._settings = {replaceable[name]: setting for name, setting in settings.items()}
        self._values: dict[Global, Value] = {}
        self._types: dict[Global, Type] = {}
        self._pending: list[Global] = []
        self._faulty: set[Global] = set()

    @contextmanager
    def reporting(self, at: Extent) -> Iterator[None]:
        """Record a fault and go on."""
        try:
            yield
        except Mistake as mistake:
            self.report(mistake, at)
        except RecursionError:
            self.report(Mistake("this definition nests too deeply", "give its parts names"), at)
        except AlreadyReported:
            pass

    def check_globals(self) -> None:
        for item in [*self.module.own(), *self._settings]:
            with suppress(AlreadyReported):
                (self.global_type if isinstance(item.definition, s.Alias) else self.global_value)(item)

    def global_value(self, item: Global) -> Value:
        if item not in self._values:
            self._values[item] = self._define(item, lambda: self._value(item))
        return self._values[item]

    def global_type(self, item: Global) -> Type:
        if item not in self._types:
            alias = item.definition
            assert isinstance(alias, s.Alias)
            self._types[item] = self._define(item, lambda: self.resolve(alias.type))
        return self._types[item]

    def _define(self, item: Global, compute: Callable[[], _T]) -> _T:
        name = item.definition.name
        if item in self._faulty:
            raise AlreadyReported
        if item in self._pending:
            cycle = [*self._pending[self._pending.index(item) :], item]
            hint = " needs ".join(f"`{link.definition.name.text}`" for link in cycle)
            raise Mistake(f"`{name.text}` is defined in terms of itself", hint)
        running, self.running = self.running, []
        self._pending.append(item)
        try:
            with self.entering(Frame(item.module, name.text)), self.reporting(name.at):
                return compute()
        finally:
            self._pending.pop()
            self.running = running
        self._faulty.add(item)
        raise AlreadyReported

    def _value(self, item: Global) -> Value:
        definition, name = item.definition, item.definition.name.text
        if isinstance(definition, s.Function):
            return Function(name, definition, item.module)
        if isinstance(definition, s.Param):
            return self._param(item, definition)
        if isinstance(definition, s.Sbox):
            return Sbox(name, self._table(item, definition))
        assert isinstance(definition, s.Const)
        value = self.evaluate(definition.value)
        if definition.type:
            return self.budget.coerce(value, self.resolve(definition.type), name)
        return replace(value, name=name) if isinstance(value, Matrix) else value

    def _given(self, item: Global, default: s.Expression) -> Value:
        """The instance's value, or else the declaration's."""
        if item not in self._overrides:
            return self.evaluate(default)
        with self.entering(Frame(self.module, self.frame.name)):
            return self.evaluate(self._overrides[item])

    def _unless_faulty(self, compute: Callable[[], _T]) -> _T | None:
        """What a setting replaces. Other settings may have made that invalid, which is no fault."""
        problems, faulty = dict(self.problems), set(self._faulty)
        try:
            return compute()
        except (Mistake, AlreadyReported):
            self.problems, self._faulty = problems, faulty
            return None

    def _param(self, item: Global, definition: s.Param) -> Value:
        name = definition.name.text
        if item in self._settings:
            usual = self._unless_faulty(lambda: self._given(item, definition.value))
            value = param_setting(name, self._settings[item], usual)
            if value != usual:
                self.changed[name] = show(value).replace(" ", "")
            return value
        value = self._given(item, definition.value)
        if leaf_of(type_of(value)) is not Kind.INTEGER:
            message = f"a param is an integer or a list of them, and this is {described(value)}"
            raise Mistake(message, f"declare `{name}` with `const`", self._overrides.get(item, definition.value).at)
        return value

    def _table(self, item: Global, sbox: s.Sbox) -> Table:
        name, inputs, outputs = sbox.name.text, self._sbox_width(sbox.input), self._sbox_width(sbox.output)
        if inputs > limits.TABLE_INPUT_BITS:
            message = f"`{name}` has {inputs} input bits, and the limit is {limits.TABLE_INPUT_BITS}"
            raise Mistake(message, "write it as a `fn`", sbox.input.at)

        def listed(value: Value) -> Table:
            if not isinstance(value, Array) or len(value.items) != 1 << inputs:
                message = f"`{name}` needs {1 << inputs} entries, and this is {described(value)}"
                raise Mistake(message, f"it has one for each value of a u{inputs}")
            words = self.budget.coerce(value, array_type(WordType(outputs), (1 << inputs,)), name)
            assert isinstance(words, Array)
            self.budget.spend(2 << inputs)
            return Table(inputs, outputs, tuple(constant_value(flatten(word)) or 0 for word in words.items), name)

        def as_written() -> Table:
            given = self._overrides.get(item, sbox.definition)
            if isinstance(given, s.Function):
                return self._tabulate(Function(name, given, item.module), inputs, outputs)
            try:
                return listed(self._given(item, given))
            except Mistake as mistake:
                mistake.at = mistake.at or given.at
                raise

        if item not in self._settings:
            return as_written()
        table, usual = (
            listed(sbox_setting(name, self._settings[item], inputs, outputs)),
            self._unless_faulty(as_written),
        )
        if usual is not None and table == usual:
            return usual
        self.changed[name] = f"[{','.join(map(str, table.entries))}]"
        return table

    def _sbox_width(self, node: s.TypeName) -> int:
        type_ = self.resolve(node)
        if not isinstance(type_, WordType):
            raise Mistake("an S-box maps a word to a word", f"write `u{bits_of(type_)}`", node.at)
        return type_.bits

    @contextmanager
    def _building(self, key_bits: int, block_bits: int) -> Iterator[Builder]:
        outer, self.builder = self.builder, Builder(key_bits, block_bits)
        try:
            yield self.builder
        finally:
            self.builder = outer

    def _tabulate(self, function: Function, inputs: int, outputs: int) -> Table:
        with self._building(0, inputs) as builder:
            formula = builder.finish(flatten(self.call(function, [Word(builder.block)])))
        self.budget.spend(3 + 2 * len(formula.nodes) << inputs)
        entries = tuple(Evaluation(formula, 0, x).read(formula.result) for x in range(1 << inputs))
        return Table(inputs, outputs, entries, function.name, formula)

    def call_inverse(self, function: Function, arguments: list[Value], call: s.Call) -> Value:
        name, definition = function.name, function.definition
        if not arguments:
            raise Mistake(f"`{name}` has no argument, so it has no inverse")
        image, *others = arguments
        with self.entering(Frame(function.module, name)):
            declared = definition.arguments[0].type or definition.result
            takes = self.resolve(declared) if declared else type_of(image)
        if not bits_of(takes):
            raise Mistake(f"only a function of words has an inverse, and this is {described(image)}", "use `as`")
        # The other arguments play the key's part.
        key = tuple(bit for other in others if is_secret(other) for bit in flatten(other))
        with self._building(len(key), bits_of(takes)) as builder:
            stand_ins, used = [regroup(builder.block, takes)], 0
            for other in others:
                size = bits_of(type_of(other)) if is_secret(other) else 0
                stand_ins.append(regroup(builder.key[used : used + size], type_of(other)) if size else other)
                used += size
            result = self.call(function, stand_ins, call)
            forward = builder.finish(flatten(result))
        if len(forward.result) != len(forward.block):
            message = (
                f"`{name}` maps {counted(len(forward.block), 'bit')} to {len(forward.result)}, so it has no inverse"
            )
            raise Mistake(message, "`inverse` undoes a function in its first argument")
        wires = flatten(self.budget.coerce(image, type_of(result), f"inverse({name})"))
        self.budget.spend(forward.bit_count + len(forward.block) ** 2 // 16)  # elimination is quadratic at least
        try:
            backward = derive_inverse(forward)
        except InputError as error:
            cause = error.diagnostics[0]
            where = f"line {cause.span.line}: " if cause.span else ""
            raise Mistake(f"no inverse of `{name}` can be derived", where + cause.message.rpartition(": ")[2]) from None
        return regroup(self.builder.splice(backward, key, wires), takes)

    def layouts(self, entry: s.Entry) -> list[Layout]:
        layouts = []
        for name, node, big_endian in zip(entry.names, entry.types, entry.big_endian, strict=True):
            with self.reporting(node.at):
                layout = Layout(self.resolve(node), big_endian)
                if not layout.bits or layout.bits % 8:
                    message = f"`{name}` has {counted(layout.bits, 'bit')}, and must fill whole bytes"
                    raise Mistake(message, "choose a size that is a positive multiple of 8")
                layouts.append(layout)
        if len(layouts) < len(entry.types):
            raise AlreadyReported
        return layouts

    def run(self, entry: s.Entry, key: Wires, block: Wires) -> Wires:
        """`encrypt` or `decrypt`, on wires in memory order. A tweak follows the key."""
        block_layout, key_layout, *tweak = self.layouts(entry)
        function = Function(entry.function.name.text, entry.function, self.frame.module)
        arguments = [block_layout.read(block), key_layout.read(key[: key_layout.bits])]
        return block_layout.write(
            self.call(function, arguments + [each.read(key[key_layout.bits :]) for each in tweak])
        )

    def graph(self, entry: s.Entry, module: Module | None = None) -> Graph | None:
        """None after a fault. `module` is the entry's file, if that is not the main one."""
        with self.entering(Frame(module or self.module, "")), self.reporting(entry.function.name.at):
            block, *keys = self.layouts(entry)
            with self._building(sum(key.bits for key in keys), block.bits) as builder:
                return builder.finish(self.run(entry, builder.key, builder.block))
        return None
