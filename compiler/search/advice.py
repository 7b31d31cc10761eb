"""Telling the user when a limit is missed only for want of tables."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from lwcc.compiler import work
from lwcc.compiler.errors import LimitError
from lwcc.compiler.ir.graph.form import Op
from lwcc.compiler.job import Job
from lwcc.compiler.target import Device

T = TypeVar("T")


def advising_tables(search: Callable[[Job], T], job: Job, device: Device) -> T:
    try:
        return search(job)
    except LimitError as error:
        if job.tables or not _could_use_tables(job) or not _fits(search, replace(job, tables=True)):
            raise
        (problem,) = error.diagnostics
        advice = (
            f"--tables is not possible, since the {device.name} has a data cache"
            if device.has_data_cache
            else "if your part has no data cache, allow them with --tables"
        )
        message = f"{problem.message}. With tables at secret addresses it would fit"
        raise LimitError(message, least=error.least, hint=f"{advice}; otherwise {problem.hint}") from None


def _could_use_tables(job: Job) -> bool:
    """A mode's own steps may have tables that its primitive lacks."""
    graphs = [graph for graph in (job.graph, job.decryption) if graph]
    return job.mode is not None or any(node.op in (Op.TABLE, Op.LINEAR) for graph in graphs for node in graph.nodes)


def _fits(search: Callable[[Job], object], job: Job) -> bool:
    try:
        search(job)
    except (LimitError, work.TooMuchWork):
        return False
    return True
