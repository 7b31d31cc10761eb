"""The place in which each subroutine takes and gives each limb. A target gives every place a register.

A limb that one call gives and the next takes needs no move if both have it in one place. Such ends are joined, the
busiest first, and each set of ends then gets the lowest place that is free in all its subroutines.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from lwcc.compiler import tuning
from lwcc.compiler.ir.limbs.form import Kind, Operand, Step
from lwcc.compiler.limbs.kernel import Kernel


class End(NamedTuple):
    subroutine: int
    is_result: bool
    number: int


def is_unfinished(step: Step) -> bool:
    """Whether it calls a subroutine that is still only a kernel, and has that kernel's number for a symbol."""
    return step.kind is Kind.INVOKE and step.routine is None


def choose_places(kernels: Sequence[Kernel], subroutines: range, most: int) -> dict[End, int]:
    ends = [
        End(subroutine, is_result, number)
        for subroutine in subroutines
        for is_result, limbs in ((False, kernels[subroutine].inputs), (True, kernels[subroutine].outputs))
        for number in range(len(limbs))
    ]
    votes = Counter[tuple[End, End]]()
    for number, kernel in enumerate(kernels):
        votes.update(_flows(kernel, number if number in subroutines else None))
    sets = {end: [end] for end in ends}
    for (source, user), _ in votes.most_common():
        if _sides(sets[source]).isdisjoint(_sides(sets[user])):
            joined = sets[source] + sets[user]
            sets.update(dict.fromkeys(joined, joined))
    places: dict[End, int] = {}
    for members in sorted(sets.values(), key=len, reverse=True):
        if members[0] not in places:
            for group in [members] if _lowest_free(members, places) < most else [[end] for end in members]:
                places.update(dict.fromkeys(group, _lowest_free(group, places)))
    return places


def _sides(ends: Sequence[End]) -> set[tuple[int, bool]]:
    return {(end.subroutine, end.is_result) for end in ends}


def _lowest_free(ends: Sequence[End], places: Mapping[End, int]) -> int:
    sides = _sides(ends)
    taken = {place for end, place in places.items() if (end.subroutine, end.is_result) in sides}
    return next(place for place in range(len(taken) + 1) if place not in taken)


def _flows(kernel: Kernel, own: int | None) -> dict[tuple[End, End], int]:
    """Each pair counts once, as it will in rolled code."""
    sources: dict[Operand | None, tuple[End, int]] = {}
    if own is not None:
        sources.update((value, (End(own, False, n), tuning.DIRECT_VOTES)) for n, value in enumerate(kernel.inputs))
    last_use = {arg: step for step in kernel.body if isinstance(step, Step) for arg in step.args}

    def into(subroutine: int, is_result: bool, limbs: Sequence[Operand]) -> Iterator[tuple[tuple[End, End], int]]:
        return (
            ((sources[v][0], End(subroutine, is_result, n)), sources[v][1]) for n, v in enumerate(limbs) if v in sources
        )

    flows: dict[tuple[End, End], int] = {}
    for step in kernel.body:
        assert isinstance(step, Step)
        if is_unfinished(step):
            flows.update(into(int(step.symbol), False, step.args))
            sources.update(
                (value, (End(int(step.symbol), True, n), tuning.DIRECT_VOTES)) for n, value in enumerate(step.results)
            )
            continue
        dying = (arg for arg in step.args if arg in sources and last_use[arg] is step and arg not in kernel.outputs)
        sources.update(
            (result, (sources[arg][0], tuning.INDIRECT_VOTES)) for result, arg in zip(step.results, dying, strict=False)
        )
    if own is not None:
        flows.update(
            (pair, 1 if votes == tuning.INDIRECT_VOTES else votes) for pair, votes in into(own, True, kernel.outputs)
        )
    return flows
