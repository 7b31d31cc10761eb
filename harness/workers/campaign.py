"""A command's tasks, from start to end: stored results are reused, and new ones are stored as they arrive."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta
from functools import partial

from lwcc.compiler.errors import LwccError
from lwcc.compiler.job import Progress
from lwcc.harness.results.records import Figures, Result
from lwcc.harness.results.store import Store, now
from lwcc.harness.workers.cluster import run_on_cluster
from lwcc.harness.workers.local import run_in_processes
from lwcc.harness.workers.task import Outcome, Rechecked, Task, code_digest, perform


@dataclass(frozen=True, kw_only=True)
class Workforce:
    jobs: int = 1
    scheduler: str | None = None  # a Dask scheduler's address, in place of this machine
    fresh: bool = False  # whether stored results are ignored


@dataclass(frozen=True)
class Harvest:
    answers: list[Figures | LwccError]  # in the order of the tasks
    reused: int


Arrived = Callable[[int, Figures | LwccError], None]  # takes the task's position


def unheeded(_position: int, _answer: Figures | LwccError) -> None:
    pass


def carry_out(
    tasks: Sequence[Task], workforce: Workforce, store: Store, run: int, progress: Progress, arrived: Arrived = unheeded
) -> Harvest:
    digest = code_digest()
    fingerprints = [_fingerprint(task, digest, workforce.scheduler) for task in tasks]
    # No fingerprint covers a board, which may have been swapped or unplugged since.
    reusable = [i for i, task in enumerate(tasks) if task.topic.is_reusable and not task.topic.board]
    stored = {i: found for i in reusable if not workforce.fresh and (found := store.find(fingerprints[i]))}
    doubtful = {i: stored.pop(i) for i in list(stored) if workforce.scheduler and set(stored[i].tools) != {"lwcc"}}
    store.add(run, [(i, fingerprints[i], result) for i, result in stored.items()])
    answers: dict[int, Figures | LwccError] = {i: result.figures or {} for i, result in stored.items()}
    pending = {i: task for i, task in enumerate(tasks) if i not in answers}
    pending |= {i: Rechecked(tasks[i], result) for i, result in doubtful.items()}
    for position, answer in answers.items():
        arrived(position, answer)
    started = time.monotonic()

    def show(step: str, task: Task | None = None) -> None:
        done, estimate = len(answers) + len(pending) - len(tasks), ""
        if done:
            seconds = (time.monotonic() - started) * (len(pending) - done) / done
            estimate = f", {timedelta(seconds=round(seconds))} left"
        progress(f"[{len(answers)}/{len(tasks)}{estimate}] {f'{_name(task)}: ' if task else ''}{step}")

    def finished(position: int, outcome: Outcome) -> None:
        result = _result(tasks[position], outcome)
        if position in doubtful and result.figures and result.tools == doubtful[position].tools:
            result = stored[position] = doubtful[position]
        store.add(run, [(position, fingerprints[position], result)])
        answers[position] = outcome.answer if isinstance(outcome.answer, LwccError) else result.figures or {}
        arrived(position, answers[position])
        show("done", tasks[position])

    if pending and workforce.scheduler:
        show(f"waiting for the workers of {workforce.scheduler}")
        run_on_cluster(pending, workforce.scheduler, finished)
    elif (count := min(workforce.jobs, len(pending))) > 1:
        show(f"starting {count} workers")
        run_in_processes(pending, count, finished)
    else:
        for position, task in pending.items():
            finished(position, perform(task, partial(show, task=task)))
    store.finish_run(run)
    return Harvest([answers[i] for i in range(len(tasks))], len(stored))


def _fingerprint(task: Task, digest: str, scheduler: str | None) -> str:
    """A cluster's tools cannot be seen from here, so its address stands for them until a worker has looked."""
    tools: Mapping[str, str] | str = scheduler or task.tools()
    return hashlib.sha256(json.dumps([asdict(task.topic), tools, digest], sort_keys=True).encode()).hexdigest()


def _result(task: Task, outcome: Outcome) -> Result:
    answer, figures, error = outcome.answer, None, None
    if isinstance(answer, LwccError):
        error = {"error": answer.kind, "message": str(answer).removeprefix("error: ")}
    else:
        figures = json.loads(json.dumps(answer))  # as a later run will read them
    return Result(
        topic=task.topic, tools=outcome.tools, time=now(), seconds=outcome.seconds, figures=figures, error=error
    )


def _name(task: Task) -> str:
    topic = task.topic
    settings = [f"{name}={value}" for name, value in topic.settings.items()]
    return " ".join(filter(None, [topic.instance, *settings, topic.board or topic.arch or topic.kind, topic.scenario]))
