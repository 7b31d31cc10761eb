"""Forked workers that compute ahead of the main process, on the other cores.

The main process runs as it would alone. It says what it will probably need, and takes an answer if a worker has one.
A worker that fails or dies only leaves it to compute that answer itself, and so to raise any error itself.
"""

from __future__ import annotations

import gc
import os
import pickle
import select
import signal
import sys
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, Generic, NoReturn, Self, TypeVar

from lwcc.compiler import passes, tuning, work
from lwcc.compiler.errors import InputError

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_LENGTH_BYTES = 4


def usable_cores() -> int:
    """As many as LWCC_JOBS allows."""
    given = os.environ.get("LWCC_JOBS", "")
    if given and not (given.isascii() and given.isdigit() and len(given) < 10 and int(given) > 0):
        raise InputError(f"LWCC_JOBS is {given!r}, which is no number of cores", hint="give 1 or more, or unset it")
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, int(given)) if given else cores


def _may_fork() -> bool:
    """Another thread could hold a lock for ever in the child, and macOS's own libraries start threads."""
    observer = passes.observer()
    return sys.platform == "linux" and threading.active_count() == 1 and not (observer and observer.dump)


@dataclass
class _Worker:
    pid: int
    orders: int  # the two pipes
    answers: int
    busy_with: Hashable = None


class Workers(Generic[K, V]):
    """Keys and answers are pickled. The workers start when something is first expected, and see the state of then."""

    def __init__(self, compute: Callable[[K], V]) -> None:
        self._compute, self._unstarted = compute, min(usable_cores(), tuning.MOST_CORES) - 1
        self._workers: list[_Worker] = []
        self._answers: dict[Hashable, V] = {}
        self._begun: set[Hashable] = set()  # here or by a worker

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in list(self._workers):
            self._end(worker)

    def expect(self, keys: Iterable[K], spared: int = 0) -> None:
        """Replaces what the workers have yet to begin. The first few may be left for this process."""
        wanted = [key for key in keys if key not in self._begun][spared:]
        while self._unstarted and len(self._workers) < len(wanted) and work.spent() >= tuning.WORK_WORTH_A_WORKER:
            self._unstarted -= 1
            if _may_fork():
                with suppress(OSError):  # no memory or no processes left
                    self._start()
        for number, worker in enumerate(self._workers):
            with suppress(BrokenPipeError):
                _send(worker.orders, wanted[number :: len(self._workers)])

    def take(self, key: K, later: Iterable[K]) -> V | None:
        """Its answer, if a worker has begun it. Otherwise the caller is to compute it, while they go on to `later`."""
        self._listen(0)
        self._begun.add(key)
        # If it has to wait now, a worker that went on to the very next key would make it wait again.
        self.expect(later, spared=1 if self._is_busy_with(key) else 0)
        while self._is_busy_with(key):
            self._listen(None)
        return self._answers.pop(key, None)

    def _is_busy_with(self, key: K) -> bool:
        return any(worker.busy_with == key for worker in self._workers)

    def _listen(self, timeout: int | None) -> None:
        while self._workers:
            poll, workers = select.poll(), {worker.answers: worker for worker in self._workers}
            for pipe in workers:
                poll.register(pipe, select.POLLIN)
            if not (ready := poll.poll(timeout)):
                return
            timeout = 0
            for pipe, _ in ready:
                self._hear(workers[pipe])

    def _hear(self, worker: _Worker) -> None:
        """A worker sends a key as it begins, and then the answer."""
        try:
            message = _receive(worker.answers)
        except EOFError:
            self._end(worker)
            return
        if worker.busy_with is None:
            worker.busy_with = message
            self._begun.add(message)
            return
        self._answers[worker.busy_with], runs, nanoseconds = message
        worker.busy_with = None
        if observer := passes.observer():
            observer.runs.update(runs)
            observer.nanoseconds.update(nanoseconds)

    def _start(self) -> None:
        (orders, to_worker), (from_worker, answers) = os.pipe(), os.pipe()
        # Ctrl-C waits until the worker is on the list of those to end. In the worker it stays blocked.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        unused = [orders, answers, to_worker, from_worker]
        try:
            if (pid := os.fork()) == 0:
                theirs = (pipe for each in self._workers for pipe in (each.orders, each.answers))
                self._serve(orders, answers, [to_worker, from_worker, *theirs])
            self._workers.append(_Worker(pid, to_worker, from_worker))
            unused = [orders, answers]
        finally:
            for pipe in unused:
                os.close(pipe)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _end(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        os.close(worker.orders)
        os.close(worker.answers)
        with suppress(ProcessLookupError, ChildProcessError):  # where SIGCHLD is ignored, it is gone already
            if os.waitpid(worker.pid, os.WNOHANG)[0] == 0:
                os.kill(worker.pid, signal.SIGKILL)
                os.waitpid(worker.pid, 0)

    def _serve(self, orders: int, answers: int, unused: Iterable[int]) -> NoReturn:
        try:
            for pipe in unused:
                os.close(pipe)
            gc.freeze()  # a collection would write to, and so copy, every page that the parent has
            lists, wanted, done = SimpleQueue[list[K]](), list[K](), set[K]()
            threading.Thread(target=_forward, args=(orders, lists), daemon=True).start()
            while True:
                while not wanted or not lists.empty():
                    wanted = [key for key in lists.get() if key not in done]
                done.add(key := wanted.pop(0))
                _send(answers, key)
                own = passes.Observer(verifies=bool((parents := passes.observer()) and parents.verifies))
                with passes.observed(own if parents else None):
                    _send(answers, (self._compute(key), own.runs, own.nanoseconds))
        finally:
            os._exit(1)


def gathered(compute: Callable[[K], V], keys: Sequence[K]) -> dict[K, V]:
    """Each answer must depend on its key alone, and not be None. The caller has counted the work."""

    def uncounted(key: K) -> V:
        with work.uncounted():
            return compute(key)

    with Workers(uncounted) as workers:
        answers = ((key, workers.take(key, reversed(keys))) for key in keys)
        return {key: uncounted(key) if answer is None else answer for key, answer in answers}


def _forward(orders: int, lists: SimpleQueue[Any]) -> NoReturn:
    """The pipe closes however the parent ends, and the worker then ends at once."""
    try:
        while True:
            lists.put(_receive(orders))
    finally:
        os._exit(0)


def _send(pipe: int, message: object) -> None:
    content = pickle.dumps(message)
    left = memoryview(len(content).to_bytes(_LENGTH_BYTES) + content)
    while left:
        left = left[os.write(pipe, left) :]


def _receive(pipe: int) -> Any:
    def read(count: int) -> bytes:
        content = b""
        while len(content) < count:
            if not (more := os.read(pipe, count - len(content))):
                raise EOFError
            content += more
        return content

    return pickle.loads(read(int.from_bytes(read(_LENGTH_BYTES))))
