"""Elaborating a mode. Control on a message's length is recorded, and both of its ways are followed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from functools import partial

from lwcc.compiler.errors import InputError
from lwcc.compiler.ir.graph.form import Bit, Graph, Wires
from lwcc.compiler.ir.mode.form import (
    LARGEST_BLOCK,
    LARGEST_BOUND,
    LARGEST_TAG,
    Apply,
    Choice,
    Item,
    Items,
    Message,
    Mode,
    ModeKind,
    Repeat,
    Test,
    gives,
    walk,
)
from lwcc.compiler.modes.messages.opening import with_blocks_undone, with_passes_swapped
from lwcc.dsl import syntax as s
from lwcc.dsl.callables import Builtin, Function, Site
from lwcc.dsl.interpreter import Frame, Variable
from lwcc.dsl.kinds import MESSAGES
from lwcc.dsl.layout import Layout
from lwcc.dsl.library import BUILTINS
from lwcc.dsl.messages import Length, Recorder, Stream
from lwcc.dsl.primitives import PrimitiveElaborator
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
    regroup,
    type_of,
)

_Way = Callable[[], None]
_BYTE = WordType(8)
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_FEWEST_TRIPS, _MOST_TRIPS = 3, 255  # of a `for` that stays a loop
_COUNTERS = tuple(map(WordType, (8, 16, 32, 64)))


class ModeElaborator(PrimitiveElaborator):
    def __init__(self, module: Module, instance: str, settings: Mapping[str, Setting]) -> None:
        super().__init__(module, instance, settings)
        assert module.mode is not None
        self.entry, self.kind = module.mode, ModeKind(module.kind)
        self._has_output = False  # whether the first of two passes yielded
        self._builtins |= {
            "len": replace(BUILTINS["len"], implementation=self._len),
            "take": Builtin("take", "take(message, n, mark, size)", range(2, 5), self._take),
            "present": Builtin("present", "present(message)", range(1, 2), self._present),
            "again": Builtin("again", "again(plain)", range(1, 2), partial(self._second_pass, False)),
            "ciphertext": Builtin("ciphertext", "ciphertext(plain)", range(1, 2), partial(self._second_pass, True)),
        }

    def mode(self, cipher: Graph | None) -> Mode | None:
        """None after a fault. `cipher` is the graph of the `encrypt` that it may call."""
        self._cipher = cipher
        budget, mode = copy(self.budget), self._recorded()
        if mode and not self.problems and self._share_primitives():
            budget, self.budget = self.budget, budget  # the limits are for one recording
            # That fails where a function needs its constant to be one, as an index must be.
            with suppress(InputError), self.entering(Frame(self.module, "")):
                mode = self._recorded() or mode
            self.budget, self.problems = budget, {}
        return mode

    def _recorded(self) -> Mode | None:
        entry, function, self._has_output = self.entry, self.entry.function, False
        with self.reporting(function.name.at):
            layouts, limits = self._layouts(), tuple(map(self._limit, entry.limits))
            with self._building(0, 0) as builder:
                self.recorder = Recorder(builder, {test.message: test.bound - 1 for test in limits})
                wires = {role: builder.fresh(layouts[role].bits) for role in entry.roles if role in layouts}
                arguments = [
                    layouts[role].read(wires[role]) if role in wires else Stream(argument.name.text, Message(role))
                    for role, argument in zip(entry.roles, function.arguments, strict=True)
                ]
                result = self.call(Function(function.name.text, function, self.module), arguments)
            streams = [each for each in arguments if isinstance(each, Stream)]
            for stream in streams:
                self._need_used_up(stream)
            body, tag = self.recorder.finish(), layouts["tag"].write(result) if "tag" in layouts else ()
            if self.kind in (ModeKind.AEAD, ModeKind.STREAM) and not gives(body):
                raise Mistake("the plaintext that is taken has no ciphertext yet", "follow each `take` with a `yield`")
            key, nonce, counter = (wires.get(role, ()) for role in ("key", "nonce", "counter"))
            opening, given = self._opening(body, tag)
            messages = tuple(stream.message for stream in streams)
            return Mode(self.kind, messages, key, nonce, counter, tag, body, builder.bit_count, limits, opening, given)
        return None

    def _layouts(self) -> dict[str, Layout]:
        roles = [*(role for role in self.entry.roles if role not in MESSAGES), "tag"]
        layouts = dict(zip(roles, self.layouts(self.entry), strict=False))
        types = dict(zip(roles, self.entry.types, strict=False))
        most = LARGEST_TAG if self.kind is ModeKind.AEAD else LARGEST_BLOCK
        if "tag" in layouts and layouts["tag"].bits > 8 * most:
            raise Mistake(f"a {self.entry.names[-1]} has at most {most} bytes", at=types["tag"].at)
        if "counter" in layouts and layouts["counter"].type not in _COUNTERS:
            raise Mistake("a counter is a u8, a u16, a u32 or a u64", at=types["counter"].at)
        return layouts

    def _limit(self, limit: tuple[str, s.Expression]) -> Test:
        if (bound := self._integer(limit[1], "a limit")) < 2:
            raise Mistake("this limit leaves no room for a message", "a message is shorter than its limit", limit[1].at)
        return Test(Message(limit[0]), min(bound, 1 << 64))

    def _need_used_up(self, stream: Stream) -> None:
        if self.recorder.left[stream.message].most != 0:
            step, done = ("yield", "given") if stream.message is Message.OUTPUT else ("take", "taken")
            hint = f"end with a `{step}` that is sure to get the rest, as after `while len({stream.name}) > n`"
            raise Mistake(f"`{self.kind.value}` may go on before it has {done} all of `{stream.name}`", hint)

    def _opening(self, body: Items, tag: Wires) -> tuple[Items | None, Wires]:
        recorder = self.recorder
        undone = with_blocks_undone(body, recorder.answers.undoing) if recorder.answers.undoing else None
        if undone and self.kind is ModeKind.STREAM:
            raise Mistake("a stream's ciphertext must be its plaintext XOR a keystream", "one function does both ways")
        if not recorder.is_second_pass:
            return undone, ()
        given = () if self._has_output else recorder.builder.fresh(len(tag))
        if (swapped := with_passes_swapped(undone or body, tag, given or tag)) is None:
            usable = "nothing" if self._has_output else "only the tag"
            hint = f"decryption makes them in the other order, so the second may use {usable} of the first"
            raise Mistake("no decryption can be derived, since the second pass depends on the first", hint)
        return swapped, given

    # Messages

    def _len(self, at: Site, value: Value) -> Value:
        if isinstance(value, Stream):
            message = self._message(value, at)
            return Length(f"len({value.name})", message, self.recorder.left[message].moment)
        return BUILTINS["len"].implementation(at, value)

    def _take(self, at: Site, stream: Value, count: Value, mark: Value = 0, size: Value | None = None) -> Value:
        message, count, mark = self._message(stream, at), integer(count, "a block's size"), integer(mark, "the mark")
        size = count if size is None else integer(size, "the padded size")
        if message is Message.OUTPUT:
            raise Mistake(f"`{at.texts[0]}` is the output, and has nothing to take", "`yield` gives its next bytes")
        if not 0 < count <= size <= LARGEST_BLOCK:
            raise Mistake(f"a block has from 1 to {LARGEST_BLOCK} bytes, and padding makes it no smaller")
        if not 0 <= mark <= 0xFF:
            raise Mistake("the mark is the one byte that follows the data", "zeros follow it", at.texts[2])
        return regroup(self.recorder.take(message, count, mark, size), array_type(_BYTE, (size,)))

    def _present(self, at: Site, stream: Value) -> Value:
        wires = self.recorder.left[self._message(stream, at)].present
        if wires is None:
            raise Mistake(f"no one `take` of `{at.texts[0]}` comes before this", "use it next to the `take`")
        return regroup(wires, array_type(_BYTE, (len(wires) // 8,)))

    def _second_pass(self, is_cipher: bool, at: Site, stream: Value) -> Value:
        recorder, name = self.recorder, "ciphertext" if is_cipher else "again"
        if self._message(stream, at) is not Message.TEXT or self.kind is not ModeKind.AEAD:
            raise Mistake(f"`{name}` is only for the plaintext of an `aead`")
        if recorder.is_second_pass or recorder.is_nested:
            raise Mistake("a mode has at most one second pass, whatever the lengths", "start it outside any branch")
        assert isinstance(stream, Stream)
        self._need_used_up(stream)
        if recorder.has_yielded and not is_cipher:
            raise Mistake("the ciphertext may have overwritten the plaintext", "yield only in the second pass")
        if is_cipher and not recorder.has_yielded:
            raise Mistake("no ciphertext has been yielded yet", f"`again({stream.name})` reads the plaintext once more")
        self._has_output = is_cipher
        recorder.restart()
        return Stream(f"{name}({stream.name})", Message.TEXT, is_second=True)

    def _message(self, value: Value, at: Site) -> Message:
        if not isinstance(value, Stream):
            hint = f"the messages are the arguments of `{self.kind.value}` that have no type"
            raise Mistake(f"a message is needed here, and `{at.texts[0]}` is {described(value)}", hint, at.texts[0])
        self._need_recording()
        if value.message is Message.TEXT and value.is_second != self.recorder.is_second_pass:
            raise Mistake(f"`{at.texts[0]}` is used up", "read what `again` or `ciphertext` gave", at.texts[0])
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

    # Control

    def _execute(self, node: s.Statement) -> Value | None:
        if self._is_recording and isinstance(node, s.While):
            self._while(node)
        elif self._is_recording and isinstance(node, s.Branch):
            return self._branch(node)
        elif isinstance(node, s.Yield) and self.running[-1] is self.entry.function:
            self._yield(node)
        elif not (self._is_recording and isinstance(node, s.Loop) and self._counted(node)):
            return super()._execute(node)
        return None

    def _yield(self, node: s.Yield) -> None:
        value, recorder = self.evaluate(node.value), self.recorder
        if self.kind in (ModeKind.HASH, ModeKind.MAC) or self._has_output:
            what = "the ciphertext is whole already" if self._has_output else f"`{self.kind.value}` returns its result"
            raise Mistake(f"there is nothing to yield here: {what}")
        if not isinstance(kind := type_of(value), ArrayType) or kind.element != _BYTE:
            hint = "`split(x, n)` gives a word's bytes in big-endian order, and `x as u8[n]` in little-endian"
            recorder.forget_take()
            raise Mistake(
                f"what a mode yields is an array of bytes, and this is {described(value)}", hint, node.value.at
            )
        if self.kind is not ModeKind.XOF:
            recorder.answer(flatten(value))
        elif not 0 < kind.leaves <= LARGEST_BLOCK:
            raise Mistake(f"a block has from 1 to {LARGEST_BLOCK} bytes", at=node.value.at)
        elif any(recorder.left[each].most != 0 for each in Message if each.value in self.entry.roles[:-1]):
            raise Mistake("some input may still be left here", "take all of it first: the output may overwrite it")
        else:
            recorder.output(flatten(value))

    def _counted(self, node: s.Loop) -> bool:
        """Whether a `for` stays a loop. It does if it calls a primitive, and reads neither its index nor a message."""
        recorder, variables, named = self.recorder, self.frame.variables, set(s.names(node.body))
        assigned = s.assigned(node.body)
        carried = [variable for name, variable in variables.items() if name in assigned]
        if (
            not isinstance(node.domain, s.Range)
            or node.variable.text in named
            or any(isinstance(each, s.Yield | s.Return) for each in s.statements(node.body))
            or any(isinstance(variable.value, RunTime) for name, variable in variables.items() if name in named)
            or not all(each.value is not None and bits_of(type_of(each.value)) for each in carried)
            or not _FEWEST_TRIPS <= (trips := len(self._domain(node.domain))) <= _MOST_TRIPS
        ):
            return False
        recorder.cut()
        before, faults, problems = [each.value for each in carried], self.frame.faults, dict(self.problems)
        with suppress(AlreadyReported), self._fresh_values(carried) as bits:
            with recorder.nested() as body:
                self._block(node.body)
            second = tuple(bit for variable in carried for bit in _wires(variable, variable.value))
        if self.frame.faults == faults and any(isinstance(item, Apply) for item in walk(body)):
            first = tuple(bit for each, value in zip(carried, before, strict=True) for bit in _wires(each, value))
            recorder.items.append(Repeat(None, tuple(body), bits, first, second, trips))
            return True
        # It is unrolled, and may then be right though it seemed not to be: more of its words are constant.
        self.frame.faults, self.problems = faults, problems
        for variable, value in zip(carried, before, strict=True):
            variable.value = value
        return False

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
        if not isinstance(b, int) or b > LARGEST_BOUND:
            raise Mistake("a length is compared with an integer of at most 2^60", at=node.at)
        return self._current(a), operator, b

    def _fork(self, test: Test, then: _Way, otherwise: _Way) -> None:
        recorder = self.recorder
        if (known := recorder.decided(test)) is not None:
            return then() if known else otherwise()
        variables = list(self.frame.variables.values())
        before, left = [variable.value for variable in variables], recorder.left
        branches, values, lefts = [], [], []
        recorder.settle()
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
        if test.bound > LARGEST_BLOCK + 1:
            raise Mistake(f"a `while` compares a length with at most {LARGEST_BLOCK}", at=node.condition.at)
        if recorder.decided(test) is False:
            return
        assigned = s.assigned(node.body)
        carried = [variable for name, variable in self.frame.variables.items() if name in assigned]
        first = tuple(bit for variable in carried for bit in _wires(variable, variable.value))
        before, faults = recorder.left, self.frame.faults
        recorder.settle()
        with self._fresh_values(carried) as variables:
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
            hint = f"only `{self.kind.value}` itself yields there"
            raise Mistake("what this function yields would depend on a message's length", hint)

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
