"""Running a pass under its name, so that it can be timed, dumped and verified. `pipeline` lists the names.

With nobody observing, that costs one look-up. Observing changes neither the code nor the work that is counted.
"""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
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
    verify: Callable[[S], object] | None = None


@dataclass
class Observer:
    """What to look at, and what was seen."""

    dump: str | None = None  # the name of a pass
    verifies: bool = field(default_factory=lambda: os.environ.get("LWCC_DEBUG") == "1")
    dumps: list[str] = field(default_factory=list)
    runs: Counter[str] = field(default_factory=Counter)  # in the order in which they first began
    nanoseconds: Counter[str] = field(default_factory=Counter)  # of CPU time, without the passes inside
    _inside: int = 0  # the time of the passes that the current one has run

    def run(self, name: str, form: Form[T] | None, compute: Callable[[], T]) -> T:
        self.runs[name] += 1
        before, self._inside, start = self._inside, 0, time.process_time_ns()
        try:
            result = compute()
        finally:
            elapsed = time.process_time_ns() - start
            self.nanoseconds[name] += elapsed - self._inside
            self._inside = before + elapsed
        # In an empty context no work is counted, and no pass observed.
        if form and form.verify and self.verifies:
            try:
                Context().run(form.verify, result)
            except Exception as error:
                problem = f"internal error: the pass `{name}` left malformed code: {error}"
                raise CheckError(problem, hint="this is a bug in lwcc; please report it") from error
        if form and name == self.dump:
            self.dumps.append(Context().run(form.show, result))
        return result


_observer = ContextVar[Observer | None]("observer", default=None)


@contextmanager
def observed(observer: Observer | None) -> Iterator[None]:
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


def run(name: str, form: Form[T] | None, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """`function(*args, **kwargs)`, as the pass of this name. Without a form it is only timed."""
    if (observer := _observer.get()) is None:
        return function(*args, **kwargs)
    return observer.run(name, form, lambda: function(*args, **kwargs))
