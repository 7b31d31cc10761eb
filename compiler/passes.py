"""Running a pass under its name, so that it can be timed, dumped and verified. `pipeline` lists the names.

With nobody observing, that costs one look-up. Observing changes neither the code nor the work that is counted.

The search runs a pass for many candidates, and a dump is wanted only for the winner. So a result carries the dumps of
the arguments that it was made from, and of the passes that ran inside its own.
"""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from typing import Generic, ParamSpec, TypeVar

from lwcc.compiler.errors import CheckError

P = ParamSpec("P")
T = TypeVar("T")
S = TypeVar("S", contravariant=True)


@dataclass(frozen=True)
class Form(Generic[S]):
    """What a pass returns: how to print it, and a verifier that raises if it is malformed."""

    show: Callable[[S], str]
    verify: Callable[[S], object] = lambda _: None


def is_debugging() -> bool:
    return os.environ.get("LWCC_DEBUG") == "1"


@dataclass
class Observer:
    """What to look at, and what was seen."""

    dump: str | None = None  # the name of a pass
    verifies: bool = field(default_factory=is_debugging)
    dumps: list[str] = field(default_factory=list)  # of every run, until `keep_dumps_of` has chosen
    runs: Counter[str] = field(default_factory=Counter)
    nanoseconds: Counter[str] = field(default_factory=Counter)  # of CPU time, without the passes inside
    _inside: int = 0  # the time of the passes that the current one has run
    _origins: dict[int, tuple[object, set[int]]] = field(default_factory=dict)  # by identity: the object, its dumps

    def run(self, name: str, form: Form[T] | None, compute: Callable[[], T], arguments: Iterable[object]) -> T:
        self.runs[name] += 1
        before, self._inside, start, first = self._inside, 0, time.process_time_ns(), len(self.dumps)
        try:
            result = compute()
        finally:
            elapsed = time.process_time_ns() - start
            self.nanoseconds[name] += elapsed - self._inside
            self._inside = before + elapsed
        # In an empty context no work is counted, and no pass observed.
        if form and self.verifies:
            try:
                Context().run(form.verify, result)
            except Exception as error:
                detail = str(error).removeprefix("error: ")
                problem = f"internal fault: the pass `{name}` left malformed code: {detail}"
                raise CheckError(problem, hint="this is a bug in lwcc; please report it") from error
        if form and name == self.dump and (text := Context().run(form.show, result)):
            self.dumps.append(text)
        if self.dumps:
            self.inherit(result, arguments, range(first, len(self.dumps)))
        return result

    def inherit(self, result: object, sources: Iterable[object], own: Iterable[int] = ()) -> None:
        if result is not None and (numbers := {*own, *self._numbers([result, *sources])}):
            self._origins[id(result)] = result, numbers

    def keep_dumps_of(self, results: Iterable[tuple[str, object]]) -> None:
        """Leaves only the dumps that led to these results, each under the title of the first."""
        titles: dict[int, str] = {}
        for title, result in results:
            titles = dict.fromkeys(self._numbers([result]), title) | titles
        first_titles = {self.dumps[number]: titles[number] for number in sorted(titles)}
        self.dumps = [f"--- {self.dump}: {title}\n{text.rstrip()}" for text, title in first_titles.items()]
        self._origins.clear()

    def _numbers(self, sources: Iterable[object]) -> set[int]:
        return {number for each in sources if id(each) in self._origins for number in self._origins[id(each)][1]}


_observer = ContextVar[Observer | None]("observer", default=None)


def observer() -> Observer | None:
    return _observer.get()


@contextmanager
def observed(by: Observer | None) -> Iterator[None]:
    token = _observer.set(by)
    try:
        yield
    finally:
        _observer.reset(token)


def run(name: str, form: Form[T] | None, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """`function(*args, **kwargs)`, as the pass of this name. Without a form it is only timed."""
    if (watching := _observer.get()) is None:
        return function(*args, **kwargs)
    return watching.run(name, form, lambda: function(*args, **kwargs), args)


def derived(result: T, *sources: object) -> T:
    """The result, which was made from these outside any pass, and so carries their dumps."""
    if (watching := _observer.get()) and watching.dumps:
        watching.inherit(result, sources)
    return result
