"""One piece of work, and running it wherever it has arrived."""

from __future__ import annotations

import os
import pickle
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Protocol

from lwcc import output
from lwcc.compiler.cache import ALL_SOURCES, source_digest
from lwcc.compiler.errors import CheckError, InputError, LwccError
from lwcc.compiler.job import Progress
from lwcc.harness.results.records import Figures, Result, Topic

_HARNESS = Path(__file__).resolve().parent.parent
_PACKAGE = Path(output.__file__).resolve().parents[1]
_ROUND_THE_COMPILER = (_HARNESS, _HARNESS.with_name("analysis"), _PACKAGE / "api", _PACKAGE / "output")
_SOURCE_SUFFIXES = (".py", ".lark", ".j2", ".toml", ".c", ".cpp", ".h", ".S")


class Task(Protocol):
    """It is pickled, and so holds all its inputs: a worker may not see this machine's files."""

    @property
    def topic(self) -> Topic: ...

    def tools(self) -> Mapping[str, str]:
        """The versions of the outside tools that it would use on this machine."""

    def run(self, progress: Progress) -> Figures: ...


@dataclass(frozen=True)
class Outcome:
    answer: Figures | LwccError
    tools: Mapping[str, str]
    seconds: float = 0.0


Finished = Callable[[int, Outcome], None]  # takes the task's position


@dataclass(frozen=True)
class Rechecked:
    """A task with a stored result, which holds if the worker that gets it has the same tools."""

    task: Task
    stored: Result

    @property
    def topic(self) -> Topic:
        return self.task.topic

    def tools(self) -> Mapping[str, str]:
        return self.task.tools()

    def run(self, progress: Progress) -> Figures:
        if _tools_of(self.task) == self.stored.tools:
            return self.stored.figures or {}
        return self.task.run(progress)


def code_digest() -> str:
    """Differs between any two copies of lwcc that could give different figures."""
    paths = (path for folder in _ROUND_THE_COMPILER for path in sorted(folder.rglob("*")))
    support = (path for path in paths if path.is_file() and "__pycache__" not in path.parts)
    return source_digest((*ALL_SOURCES, *support))


def package_version(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:
        return "unknown"


def _tools_of(task: Task) -> dict[str, str]:
    return {"lwcc": package_version("lwcc"), **task.tools()}


def perform(task: Task, progress: Progress = lambda _step: None) -> Outcome:
    """No fault of one task may end the others, so each comes back as its answer."""
    start, tools = time.thread_time(), {"lwcc": package_version("lwcc")}
    answer: Figures | LwccError
    try:
        tools = _tools_of(task)
        answer = task.run(progress)
    except LwccError as error:
        answer = error
    except Exception as fault:
        debugging = os.environ.get("LWCC_DEBUG") == "1"
        detail = traceback.format_exc() if debugging else f"{type(fault).__name__}: {str(fault)[:200]}"
        hint = "this is a bug in lwcc; run it again with LWCC_DEBUG=1 for the details to report"
        answer = CheckError(f"internal fault ({detail})", hint=hint)
    return Outcome(answer, tools, round(time.thread_time() - start, 3))


def portable_digest() -> str:
    """Without the compiled parts, which differ between machines."""
    files = (file for folder in (*ALL_SOURCES, *_ROUND_THE_COMPILER) for file in sorted(folder.rglob("*")))
    return source_digest(tuple(file for file in files if file.suffix in _SOURCE_SUFFIXES))


def perform_remotely(pickled: bytes, digest: str) -> Outcome:
    if digest != portable_digest():
        return Outcome(InputError("a worker has another version of lwcc", hint="install this one on every worker"), {})
    return perform(pickle.loads(pickled))


def lost(attempts: int) -> Outcome:
    hint = "it may have run out of memory; try fewer --jobs"
    return Outcome(CheckError(f"its worker died {attempts} times", hint=hint), {})
