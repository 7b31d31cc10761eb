"""Meeting --max-code and --max-ram, or else finding the least limit that could be met.

The search is steered by its limits, so what it finds under one is no promise for another. When it finds nothing, a
descent that does not depend on the broken limit has the last word: the search for the least, repeated under ever
tighter limits. The same descent is run again if the user asks for the figure that it reported, which therefore fits.
That holds unless the limit on work cuts a descent short.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from lwcc.compiler import work
from lwcc.compiler.errors import LimitError
from lwcc.compiler.job import Goal, Job, Progress
from lwcc.compiler.search.objective import Objective, Totals
from lwcc.compiler.search.search import Result, Search
from lwcc.compiler.target import Device, Target


def search_within_limits(job: Job, target: Target, progress: Progress) -> Result:
    found: list[Totals] = []

    def search(job: Job) -> Result:
        objective = objective_for(job, target)
        results = [Search(job, target, objective, progress).run()]
        if results[0].tables_overflowed and not work.is_short():
            results.append(Search(replace(job, ram_tables=False), target, objective, progress).run())
        best = min(results, key=lambda result: objective.score(result.totals))
        found.append(best.totals)
        return best

    if objective_for(job, target).allows((result := search(job)).totals):
        return result
    try:
        return _after_descents(job, target, search)
    except work.TooMuchWork:
        raise unfinished(found, job, target) from None


def _after_descents(job: Job, target: Target, search: Callable[[Job], Result]) -> Result:
    def descent(start: Job, goal: Goal) -> Iterator[Result]:
        result = search(replace(start, goal=goal))
        while True:
            yield result
            code, ram = round(result.totals.flash) - 1, round(result.totals.ram) - 1
            tighter = replace(start, max_code=code) if goal is Goal.SIZE else replace(start, max_ram=ram)
            if not objective_for(tighter, target).allows((result := search(tighter)).totals):
                return

    limits, device = objective_for(job, target), target.device
    least = None
    for result in descent(replace(job, max_code=None), Goal.SIZE):
        if limits.allows(result.totals):
            return result
        if result.totals.ram > limits.max_ram:
            break
        least = round(result.totals.flash)
    if least is not None:
        raise refusal("code", limits.max_code, least, device)
    for result in descent(replace(job, max_code=None, max_ram=None), Goal.RAM):
        if limits.allows(result.totals):
            return result
        if result.totals.ram <= limits.max_ram:
            raise refusal("code", limits.max_code, round(result.totals.flash), device)
    raise refusal("RAM", limits.max_ram, round(result.totals.ram), device)


def objective_for(job: Job, target: Target) -> Objective:
    flash, ram = target.device.flash_bytes, target.device.ram_bytes
    max_code = flash if job.max_code is None else min(flash, job.max_code)
    return Objective(job.goal, max_code, ram if job.max_ram is None else min(ram, job.max_ram))


def refusal(what: str, limit: int, least: int, device: Device) -> LimitError:
    capacity = device.flash_bytes if what == "code" else device.ram_bytes
    advice = f"raise --max-{what.lower()} to {least}" if least <= capacity else f"the {device.name} has only {capacity}"
    message = f"no code fits in {limit} bytes of {what}; the least that would do is {least}"
    return LimitError(message, least=least, hint=f"{advice}, or ask for fewer functions with --emit")


def unfinished(found: Sequence[Totals], job: Job, target: Target) -> LimitError:
    """For when the work allowed ran out before the least code was known."""
    limits = objective_for(job, target)
    if roomy := [totals.flash for totals in found if totals.ram <= limits.max_ram]:
        what, limit, least = "code", limits.max_code, round(min(roomy))
    else:
        what, limit, least = "RAM", limits.max_ram, round(min(totals.ram for totals in found))
    message = f"no code fits in {limit} bytes of {what}; the least found within the limit on work takes {least}"
    return LimitError(message, least=least, hint="raise --effort, or ask for fewer functions with --emit")
