"""Elaborating `aead`. Control on a message's length is recorded, and both of its ways are followed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.ir.graph.form import ZERO, Bit, Graph, Wires
from lwcc.compiler.ir.mode.form import LARGEST_BOUND, LARGEST_TAG, Choice, Item, Message, Mode, Primitive, Repeat, Test
from lwcc.dsl import syntax as s
from lwcc.dsl.callables import Builtin, Function, Site
from lwcc.dsl.elaborate import Elaborator
from lwcc.dsl.interpreter import Frame, Variable
from lwcc.dsl.library import BUILTINS
from lwcc.dsl.messages import Length, Recorder, Stream
from lwcc.dsl.problems import AlreadyReported, Mistake
from lwcc.dsl.program import Module
from lwcc.dsl.settings import Setting
from lwcc.dsl.source import Extent
from lwcc.dsl.values import (
    ArrayType,
    RunTime,
    Type,
    Value,
    WordType,
    array_type,
    bits_of,
    described,
    flatten,
    integer,
    is_secret,
    leaf_of,
    regroup,
    type_of,
)

_Way = Callable[[], None]
_BYTE = WordType(8)
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_LARGEST_BLOCK = LARGEST_BOUND - 1
_MOST_BITS_IN_LINE = 2048  # computed by a function; a larger one is compiled once, and called


class ModeElaborator(Elaborator):
    def __init__(self, module: Module, instance: str, settings: Mapping[str, Setting]) -> None:
        super().__init__(module, instance, settings)
        self.recorder = Recorder(Builder(0, 0))
        self._primitives: dict[object, tuple[Primitive, Type]] = {}
        self._cipher: Graph | None = None
        self._builtins = {
            "len": replace(BUILTINS["len"], implementation=self._len),
            "take": Builtin("take", "take(message, n, mark, size)", range(2, 5), self._take),
            "present": Builtin("present", "present(message)", range(1, 2), self._present),
        }
        if module.cipher:
            names = module.cipher.entries["encrypt"].names
            usage = f"encrypt({', '.join(names)})"
            self._builtins["encrypt"] = Builtin("encrypt", usage, range(len(names), len(names) + 1), self._encrypt)

    def mode(self, entry: s.Entry, cipher: Graph | None) -> Mode | None:
        """None after a fault. `cipher` is the graph of the `encrypt` that it may call."""
        function, self._cipher = entry.function, cipher
        with self.reporting(function.name.at):
            key, nonce, tag = self.layouts(entry)
            if tag.bits > 8 * LARGEST_TAG:
                raise Mistake(f"a tag has at most {LARGEST_TAG} bytes", at=entry.types[2].at)
            with self._building(key.bits, nonce.bits) as builder:
                self.recorder = Recorder(builder)
                streams = [Stream(a.name.text, m) for a, m in zip(function.arguments[2:], Message, strict=True)]
                arguments = [key.read(builder.key), nonce.read(builder.block), *streams]
                result = self.call(Function("aead", function, self.module), arguments)
            for stream in streams:
                if self.recorder.left[stream.message].most != 0:
                    hint = f"end with a `take` that is sure to get the rest, as after `while len({stream.name}) > n`"
                    raise Mistake(f"`aead` may return before it has taken all of `{stream.name}`", hint)
            return Mode(builder.key, builder.block, tag.write(result), self.recorder.finish(), builder.bit_count)
        return None

    @property
    def _is_recording(self) -> bool:
        """Not so inside a primitive, or while an S-box is tabulated."""
        return self.builder is self.recorder.builder

    # Messages

    def _name(self, node: s.Name) -> Value:
        hidden = node.text in self.frame.variables or node.text in self.frame.module.values
        return super()._name(node) if hidden or node.text not in self._builtins else self._builtins[node.text]

    def _len(self, at: Site, value: Value) -> Value:
        if isinstance(value, Stream):
            return Length(f"len({value.name})", value.message, self.recorder.left[value.message].moment)
        return BUILTINS["len"].implementation(at, value)

    def _take(self, at: Site, stream: Value, count: Value, mark: Value = 0, size: Value | None = None) -> Value:
        message, count, mark = self._message(stream, at), integer(count, "a block's size"), integer(mark, "the mark")
        size = count if size is None else integer(size, "the padded size")
        if not 0 < count <= size <= _LARGEST_BLOCK:
            raise Mistake(f"a block has from 1 to {_LARGEST_BLOCK} bytes, and padding makes it no smaller")
        if not 0 <= mark <= 0xFF:
            raise Mistake("the mark is the one byte that follows the data", "zeros follow it", at.texts[2])
        return regroup(self.recorder.take(message, count, mark, size), array_type(_BYTE, (size,)))

    def _present(self, at: Site, stream: Value) -> Value:
        wires = self.recorder.left[self._message(stream, at)].present
        if wires is None:
            raise Mistake(f"no one `take` of `{at.texts[0]}` comes before this", "use it next to the `take`")
        return regroup(wires, array_type(_BYTE, (len(wires) // 8,)))

    def _message(self, value: Value, at: Site) -> Message:
        if not isinstance(value, Stream):
            hint = "the messages are the last two arguments of `aead`"
            raise Mistake(f"a message is needed here, and `{at.texts[0]}` is {described(value)}", hint, at.texts[0])
        self._need_recording()
        return value.message

    def _need_recording(self) -> None:
        if not self._is_recording:
            raise Mistake("a message cannot be used here", "pass it as an argument of its own, and not to `inverse`")

    def _current(self, length: Length) -> Message:
        self._need_recording()
        if length.moment is not self.recorder.left[length.message].moment:
            hint = f"to keep it, make it a word first, as in `{length.name} as u64`"
            raise Mistake(f"`{length.name}` has changed since this value was read", hint)
        return length.message

    def _cast(self, value: Value, wanted: Type, text: Extent) -> Value:
        if isinstance(value, Length):
            return regroup(self.recorder.measure(self._current(value), bits_of(wanted)), wanted)
        return super()._cast(value, wanted, text)

    def _operate(self, at: Extent, symbol: str, a: Value, b: Value, left: s.Expression, right: s.Expression) -> Value:
        if found := next((value for value in (a, b) if isinstance(value, RunTime)), None):
            hint = "`take` reads a message; its `len` is compared in an `if` or a `while`, or made a word with `as`"
            raise Mistake(f"`{found.name}` is {described(found)}, and `{symbol}` cannot use it here", hint, at)
        return super()._operate(at, symbol, a, b, left, right)

    # Primitives

    def _encrypt(self, at: Site, *arguments: Value) -> Value:
        module = self.module.cipher
        assert module is not None
        if not self._is_recording:
            raise Mistake("`encrypt` can be called only by `aead` and its functions")
        entry = module.entries["encrypt"]
        with self.entering(Frame(module, "encrypt")):
            layouts = self.layouts(entry)
        block, key, *tweak = (
            layout.write(self.budget.coerce(value, layout.type, name))
            for layout, value, name in zip(layouts, arguments, entry.names, strict=True)
        )
        if module not in self._primitives:
            if self._cipher is None:
                raise AlreadyReported
            primitive = Primitive("cipher", self._cipher, 0, sum(map(len, tweak)))
            self._primitives[module] = primitive, layouts[0].type
        return layouts[0].read(self.recorder.apply(self._primitives[module][0], block, key, *tweak))

    def call(self, function: Function, arguments: Sequence[Value], site: s.Call | None = None) -> Value:
        definition = function.definition
        if not self._is_recording or any(isinstance(value, RunTime) for value in arguments):
            return super().call(function, arguments, site)
        if not definition.is_permutation and (not any(map(is_secret, arguments)) or self._calls_primitives(function)):
            return super().call(function, arguments, site)
        if definition.is_permutation:
            assert definition.result is not None
            if any(map(is_secret, arguments[1:])):
                raise Mistake(f"`{function.name}` is keyless: only its state may be secret", "declare it with `fn`")
            with self.entering(Frame(function.module, function.name)):
                state = self.resolve(definition.result)
            arguments = [self.budget.coerce(arguments[0], state, definition.arguments[0].name.text), *arguments[1:]]
        varying = [is_secret(value) or (definition.is_permutation and not at) for at, value in enumerate(arguments)]
        inputs = tuple(
            bit for value, varies in zip(arguments, varying, strict=True) if varies for bit in flatten(value)
        )
        identity = id(definition), *(type_of(v) if varies else v for v, varies in zip(arguments, varying, strict=True))
        if identity not in self._primitives:
            with self._building(0, len(inputs)) as builder:
                result = super().call(function, _stand_ins(arguments, varying, builder.block), site)
                graph = builder.finish(flatten(result))
            if not definition.is_permutation and sum(len(node.bits) for node in graph.nodes) <= _MOST_BITS_IN_LINE:
                return super().call(function, arguments, site)
            name = "_".join(
                [function.name, *(str(value) for value in arguments if isinstance(value, int) and value >= 0)]
            )
            word_bits = bits_of(leaf_of(type_of(arguments[0]))) * definition.is_permutation
            primitive = Primitive(
                name, _in_place(graph), word_bits, is_declared=definition.is_permutation, family=function.name
            )
            self._primitives[identity] = primitive, type_of(result)
        primitive, gives = self._primitives[identity]
        block = inputs + (ZERO,) * (len(primitive.graph.block) - len(inputs))
        return regroup(self.recorder.apply(primitive, block)[: bits_of(gives)], gives)

    def _calls_primitives(self, function: Function) -> bool:
        """By what its text names, and the texts that that names."""
        pending, seen = [(function.definition, function.module)], set[int]()
        while pending:
            definition, module = pending.pop()
            for name in s.names(definition.body):
                if name == "encrypt" and name not in module.values:
                    return True
                for item in module.values.get(name, []):
                    if isinstance(item.definition, s.Function) and id(item) not in seen:
                        if item.definition.is_permutation:
                            return True
                        seen.add(id(item))
                        pending.append((item.definition, item.module))
        return False

    # Control

    def _execute(self, node: s.Statement) -> Value | None:
        if self._is_recording and isinstance(node, s.While):
            self._while(node)
        elif self._is_recording and isinstance(node, s.Branch):
            return self._branch(node)
        elif isinstance(node, s.Yield) and self.running[-1] is self.module.entries["aead"].function:
            value = self.evaluate(node.value)
            if not isinstance(kind := type_of(value), ArrayType) or kind.element != _BYTE:
                hint = "`split(x, n)` gives a word's bytes in big-endian order, and `x as u8[n]` in little-endian"
                self.recorder.forget_take()
                raise Mistake(f"ciphertext is an array of bytes, and this is {described(value)}", hint, node.value.at)
            self.recorder.answer(flatten(value))
        else:
            return super()._execute(node)
        return None

    def _branch(self, node: s.Branch) -> Value | None:
        results, depth = list[Value](), self.recorder.items

        def way(body: s.Block) -> None:
            if (result := self._block(body)) is not None:
                if self.recorder.items is not depth:
                    hint = "assign to a variable in each branch, and return that afterwards"
                    raise Mistake("a `return` cannot depend on a message's length", hint, node.condition.at)
                results.append(result)

        self._decide(node.condition, partial(way, node.then), partial(way, node.otherwise))
        return results[0] if results else None

    def _decide(self, condition: s.Expression, then: _Way, otherwise: _Way) -> None:
        if isinstance(condition, s.Group):
            return self._decide(condition.inner, then, otherwise)
        if isinstance(condition, s.Binary) and condition.operator in ("and", "or"):
            second = partial(self._decide, condition.right, then, otherwise)
            return self._decide(
                condition.left, *((second, otherwise) if condition.operator == "and" else (then, second))
            )
        found = self._comparison(condition)
        if isinstance(found, int):
            return then() if found else otherwise()
        message, operator, number = found
        at_least, above = Test(message, number), Test(message, number + 1)
        if operator in ("<", "<=", "!="):
            then, otherwise = otherwise, then
        if operator in ("==", "!="):
            return self._fork(at_least, partial(self._fork, above, otherwise, then), otherwise)
        return self._fork(at_least if operator in ("<", ">=") else above, then, otherwise)

    def _comparison(self, node: s.Expression) -> tuple[Message, str, int] | int:
        """A comparison of a length with an integer; or else the value of a condition that is known now."""
        if not isinstance(node, s.Binary) or node.operator not in _MIRRORED:
            return self._integer(node, "a condition")
        a, b, operator = self.evaluate(node.left), self.evaluate(node.right), node.operator
        if isinstance(b, Length):
            a, b, operator = b, a, _MIRRORED[operator]
        if not isinstance(a, Length):
            return integer(self._operate(node.at, operator, a, b, node.left, node.right), "a condition")
        if not isinstance(b, int) or b > _LARGEST_BLOCK:
            raise Mistake(f"a length is compared with an integer of at most {_LARGEST_BLOCK}", at=node.at)
        return self._current(a), operator, b

    def _fork(self, test: Test, then: _Way, otherwise: _Way) -> None:
        recorder = self.recorder
        if (known := recorder.decided(test)) is not None:
            return then() if known else otherwise()
        variables = list(self.frame.variables.values())
        before, left = [variable.value for variable in variables], recorder.left
        branches, values, lefts = [], [], []
        with recorder.construct():
            for holds, way in ((True, then), (False, otherwise)):
                recorder.left = left | {test.message: left[test.message].given(test.bound, holds)}
                with self._nested() as items:
                    way()
                branches.append(tuple(items))
                lefts.append(recorder.left)
                values.append([variable.value for variable in variables])
                for variable, value in zip(variables, before, strict=True):
                    variable.value = value
        recorder.left = {message: lefts[0][message].either(lefts[1][message]) for message in Message}
        merged: list[tuple[Bit, Bit, Bit]] = []
        for variable, first, second in zip(variables, *values, strict=True):
            if first != second:
                pairs = zip(_wires(variable, first), _wires(variable, second), strict=True)
                triples = [(a if a == b else self.builder.fresh(1)[0], a, b) for a, b in pairs]
                merged += [triple for triple in triples if triple[1] != triple[2]]
                assert first is not None
                first = regroup(tuple(bit for bit, _, _ in triples), type_of(first))
            variable.value = first
        new, firsts, seconds = (tuple(triple[at] for triple in merged) for at in range(3))
        recorder.items.append(Choice(test, branches[0], branches[1], new, firsts, seconds))
        return None

    def _while(self, node: s.While) -> None:
        recorder, found = self.recorder, self._comparison(node.condition)
        if isinstance(found, int) or found[1] not in (">", ">=") or found[2] + (found[1] == ">") < 1:
            hint = "write `while len(message) >= n` or `while len(message) > n`"
            raise Mistake("a `while` runs for as long as enough of a message is left", hint, node.condition.at)
        test = Test(found[0], found[2] + (found[1] == ">"))
        if recorder.decided(test) is False:
            return
        assigned = s.assigned(node.body)
        carried = [variable for name, variable in self.frame.variables.items() if name in assigned]
        first = tuple(bit for variable in carried for bit in _wires(variable, variable.value))
        before, faults = recorder.left, self.frame.faults
        with recorder.construct(), self._fresh_values(carried) as variables:
            # The body may take from either message, so nothing is known to be left of them on a later trip.
            head = {m: left._replace(least=0, moment=object(), present=None) for m, left in before.items()}
            recorder.left = head | {test.message: head[test.message].given(test.bound, True)}
            with self._nested() as body:
                if self._block(node.body) is not None:
                    raise Mistake("a `return` cannot depend on a message's length", "put it after the `while`")
            second = tuple(bit for variable in carried for bit in _wires(variable, variable.value))
        trip = recorder.left
        recorder.left = {m: before[m] if trip[m].moment is head[m].moment else head[m] for m in Message}
        recorder.left[test.message] = head[test.message].given(test.bound, False)
        if trip[test.message].takes == before[test.message].takes and self.frame.faults == faults:
            raise Mistake("this loop may never end", "`take` from the message on every trip", node.condition.at)
        recorder.items.append(Repeat(test, tuple(body), variables, first, second))

    @contextmanager
    def _nested(self) -> Iterator[list[Item]]:
        yielded = len(self.frame.yielded)
        with self.recorder.nested() as items:
            yield items
        if len(self.frame.yielded) > yielded:
            raise Mistake(
                "what this function yields would depend on a message's length", "only `aead` yields ciphertext"
            )

    @contextmanager
    def _fresh_values(self, carried: Sequence[Variable]) -> Iterator[Wires]:
        """The variables have new bits from the start of a loop's body, and the same ones again after the loop."""
        types = [type_of(variable.value or 0) for variable in carried]
        values = [regroup(self.builder.fresh(bits_of(kind)), kind) for kind in types]
        for variable, value in zip(carried, values, strict=True):
            variable.value = value
        yield tuple(bit for value in values for bit in flatten(value))
        for variable, value in zip(carried, values, strict=True):
            variable.value = value


def _wires(variable: Variable, value: Value | None) -> Wires:
    if value is None:
        raise AlreadyReported
    if not bits_of(type_of(value)):
        name = variable.name.text
        message = f"`{name}` is {described(value)}, and its value would depend on a message's length"
        raise Mistake(message, f"only words can: give it a type, as in `let {name}: u8 = ..`", variable.name.at)
    return flatten(value)


def _stand_ins(arguments: Sequence[Value], varying: Sequence[bool], wires: Wires) -> list[Value]:
    found = []
    for value, varies in zip(arguments, varying, strict=True):
        size = bits_of(type_of(value)) * varies
        found.append(regroup(wires[:size], type_of(value)) if varies else value)
        wires = wires[size:]
    return found


def _in_place(graph: Graph) -> Graph:
    """With its block and its result padded to the same whole bytes. What the result does not cover stays as it was."""
    size = max(len(graph.block), len(graph.result))
    builder = Builder(0, size + -size % 8)
    result = builder.splice(graph, (), builder.block[: len(graph.block)])
    return builder.finish(result + builder.block[len(result) :])
