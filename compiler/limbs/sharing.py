"""Subroutines for what the kernels of one file have in common, such as a round function that both directions use.

They are cut out of straight code, the most valuable first, and what is left is rolled afresh. So a last round that
lacks a step costs only a call, and a subroutine's own body may be rolled, or share a part with another.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from lwcc.compiler import work
from lwcc.compiler.ir.limbs.form import Block, Function, Imm, Kind, Loop, Operand, Step, Subroutine
from lwcc.compiler.limbs.addressing import choose_addressing
from lwcc.compiler.limbs.common import Find, Stretch, Text, common_stretches
from lwcc.compiler.limbs.emitter import Emitter, renamed
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.places import End, choose_places, is_unfinished
from lwcc.compiler.limbs.reroll import Roller, Rolling

_MOST_SUBROUTINES = 12
_MOST_WEIGHED = 40
_MOST_REFUSALS = 3  # of stretches in a row that spoil a loop

T = TypeVar("T")
Namer = Callable[[Kernel], str]
_Operand = tuple[int, int]  # a position in a stretch, and the number of an argument or a result there


class Sharing:
    """The kernels of one file, each with how often it runs; and after them the subroutines cut out so far."""

    def __init__(self, rollers: Sequence[Roller], runs: Sequence[float]) -> None:
        self._numbers: dict[object, int] = {}
        self._texts = [Text(roller, self._numbers) for roller in rollers]
        self._runs, self._kernels, self._prices = list(runs), len(rollers), rollers[0].prices
        self._cycles = sum(times * each.estimate(Rolling(1)).cycles for times, each in zip(runs, rollers, strict=True))

    def cut(self, exponent: float | None = None) -> bool:
        """Cut out what saves bytes, or only what lowers cycles * size ** exponent. Whether anything did."""
        most_limbs, at_first = self._prices.traits.limbs_in_a_call, len(self._texts)
        while len(texts := self._texts) < self._kernels + _MOST_SUBROUTINES and not work.is_short():
            before = _size(self._rollers)
            finds = common_stretches(texts, most_limbs)
            if exponent is not None:
                byte_cycles = exponent * self._cycles / before
                finds = [find for find in finds[:_MOST_WEIGHED] if self._call_cycles(find) < byte_cycles * find.gain]
            trials = ((find, _cut_out(find.stretch, texts, most_limbs)) for find in finds[:_MOST_REFUSALS])
            if (better := next((pair for pair in trials if pair[1] and _size(pair[1]) < before), None)) is None:
                break
            kept = {text.roller: text for text in texts}
            self._runs.append(self._calls(better[0]))
            self._texts = [kept.get(roller) or Text(roller, self._numbers) for roller in better[1]]
        return len(self._texts) > at_first

    def finished(self, variant: str, nested: bool, name: Namer) -> list[Roller]:
        """The kernels, with their subroutines built in this variant."""
        rollers = [each if each.thrifty else each.of(each.kernel, thrifty=True) for each in self._rollers]
        finisher = _Finisher(rollers, range(self._kernels, len(rollers)), variant, nested, name)
        return [finisher.linked(number) for number in range(self._kernels)]

    @property
    def _rollers(self) -> list[Roller]:
        return [text.roller for text in self._texts]

    def _calls(self, find: Find) -> float:
        return sum(runs * len(find.stretch.places_in(text)) for runs, text in zip(self._runs, self._texts, strict=True))

    def _call_cycles(self, find: Find) -> float:
        limbs = (0,) * find.arguments
        return self._calls(find) * self._prices.price(Step(Kind.INVOKE, limbs, limbs)).cycles


def _size(rollers: Sequence[Roller]) -> float:
    return sum(roller.estimate(Rolling(1)).size for roller in rollers)


def _cut_out(stretch: Stretch, texts: Sequence[Text], most_limbs: int) -> list[Roller]:
    """The subroutine comes last, unless it would have too many limbs and there is nothing.

    Until it is finished, its number stands for its symbol.
    """
    work.spend(work.Stage.LOOPS, sum(len(text.steps) for text in texts))
    places = [Stretch(text, start, stretch.length) for text in texts for start in stretch.places_in(text)]
    bodies, model = [place.steps for place in places], stretch.steps
    arguments, results = _arguments(model, bodies), _results(places)
    if len(arguments) > most_limbs or len(results) > most_limbs:
        return []
    cursor = next((step.cursor for step in model if step.cursor), None)

    def lowest_offset(body: Sequence[Step]) -> int:
        return min((step.offset for step in body if step.cursor), default=0)

    def call(body: Sequence[Step]) -> Step:
        made = tuple(body[i].results[n] for i, n in results)
        passed = tuple(body[i].args[n] for (i, n), *_ in arguments)
        site = max(body, key=lambda step: stretch.text.roller.prices.unaddressed(step).size * (not step.amount)).site
        symbol = str(len(texts))
        return Step(Kind.INVOKE, made, passed, offset=lowest_offset(body), cursor=cursor, symbol=symbol, site=site)

    rollers = []
    for text in texts:
        steps = list(text.steps)
        for place, body in zip(reversed(places), reversed(bodies), strict=True):
            if place.text is text:
                steps[place.start : place.start + place.length] = [call(body)]
        changed = steps != text.steps
        rollers.append(text.roller.of(replace(text.roller.kernel, body=tuple(steps))) if changed else text.roller)
    based = [step._replace(offset=step.offset - lowest_offset(model)) if step.cursor else step for step in model]
    return [*rollers, rollers[0].of(_kernel(based, arguments, results))]


def _arguments(model: Sequence[Step], bodies: Sequence[Sequence[Step]]) -> list[list[_Operand]]:
    """For each, the operands that it is."""
    made = {result for step in model for result in step.results}
    values: dict[int, list[_Operand]] = {}
    constants: dict[tuple[Operand, ...], list[_Operand]] = {}
    for i, step in enumerate(model):
        for n, arg in enumerate(step.args):
            if not isinstance(arg, Imm):
                if arg not in made:
                    values.setdefault(arg, []).append((i, n))
            elif len(set(column := tuple(body[i].args[n] for body in bodies))) > 1:
                constants.setdefault(column, []).append((i, n))
    return [*(values[value] for value in sorted(values)), *constants.values()]


def _results(places: Sequence[Stretch]) -> list[_Operand]:
    return sorted(
        {
            (i, n)
            for place in places
            for i, step in enumerate(place.steps)
            for n, result in enumerate(step.results)
            if result is not None and place.text.last_use.get(result, -1) >= place.start + place.length
        }
    )


def _kernel(model: Sequence[Step], arguments: Sequence[Sequence[_Operand]], results: Sequence[_Operand]) -> Kernel:
    """With its values numbered from 0, so that equal subroutines compare equal."""
    emitter, steps = Emitter(0), list(model)
    inputs = emitter.fresh(len(arguments))
    for value, operands in zip(inputs, arguments, strict=True):
        for i, n in operands:
            steps[i] = steps[i]._replace(args=(*steps[i].args[:n], ~value, *steps[i].args[n + 1 :]))
    names: dict[int, Operand] = {~value: value for value in inputs}
    emitter.inline(tuple(steps), names)
    outputs = [result for i, n in results if (result := model[i].results[n]) is not None]
    return Kernel(inputs, emitter.take(0), renamed(outputs, names))


class _Finisher:
    def __init__(self, rollers: Sequence[Roller], subroutines: range, variant: str, nested: bool, name: Namer) -> None:
        self.rollers, self.variant, self.nested, self.name = rollers, variant, nested, name
        self.places = choose_places(
            [roller.kernel for roller in rollers], subroutines, rollers[0].prices.traits.limbs_in_a_call
        )
        self._finished: dict[int, Subroutine] = {}

    def linked(self, number: int) -> Roller:
        def link(step: Step) -> Step:
            callee = int(step.symbol)
            routine = self._subroutine(callee)
            args, results = self._placed(callee, False, step.args)[0], self._placed(callee, True, step.results)[0]
            return step._replace(args=args, results=results, symbol=routine.name, routine=routine)

        roller = self.rollers[number]
        if not any(is_unfinished(step) for step in roller.steps):
            return roller
        body = tuple(link(step) if is_unfinished(step) else step for step in roller.steps)
        return roller.of(replace(roller.kernel, body=body))

    def _placed(self, subroutine: int, is_result: bool, limbs: Sequence[T]) -> tuple[tuple[T, ...], int]:
        """The limbs in the order of their places, and the mask of those."""
        by_place = {self.places[End(subroutine, is_result, number)]: limb for number, limb in enumerate(limbs)}
        return tuple(by_place[place] for place in sorted(by_place)), sum(1 << place for place in by_place)

    def _subroutine(self, number: int) -> Subroutine:
        if number not in self._finished:
            roller = self.linked(number)
            rollings = [Rolling(0), Rolling(1), *[Rolling(1, nested=True)] * self.nested]
            rolling = min(rollings, key=lambda rolling: roller.estimate(rolling).size)
            kernel, symbol = roller.finished(rolling), self.name(roller.kernel)
            parameters = tuple(dict.fromkeys(step.cursor for step in roller.steps if step.cursor))
            body = choose_addressing(kernel.body, roller.prices)
            (inputs, taken), (outputs, given) = (
                self._placed(number, False, kernel.inputs),
                self._placed(number, True, kernel.outputs),
            )
            whole = Step(Kind.ENTER, inputs, amount=taken), *body, Step(Kind.LEAVE, args=outputs, amount=given)
            function = Function(symbol, symbol, parameters, whole, exported=False)
            travel = sum(_travel(body, cursor) for cursor in parameters)
            self._finished[number] = Subroutine(function, self.variant, travel, roller.estimate(rolling).cycles)
        return self._finished[number]


def _travel(block: Block, cursor: object) -> int:
    total = 0
    for item in block:
        if isinstance(item, Loop):
            total += item.trips * _travel(item.body, cursor)
        elif isinstance(item, Step) and item.cursor == cursor:
            total += item.offset if item.kind is Kind.ADVANCE else item.stride
    return total
