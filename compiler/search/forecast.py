"""Hopeful predictions for what is not built yet, from its estimate and from what its relatives really cost."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from lwcc.compiler import tuning
from lwcc.compiler.limbs.reroll import Rolling
from lwcc.compiler.policy import SMALL
from lwcc.compiler.search.candidates import FunctionCandidate
from lwcc.compiler.search.functions import FunctionSearch


class Forecast:
    def __init__(self) -> None:
        self._seen: dict[str, object] = {}

    def update(self, searches: Iterable[FunctionSearch]) -> None:
        """Relatives are versions of one function, so a build changes the predictions for no other."""
        by_name: dict[str, dict[FunctionSearch, int]] = {}
        for search in searches:
            by_name.setdefault(search.export.name, {})[search] = search.changes
        for name, state in by_name.items():
            if self._seen.get(name) != state:
                self._seen[name] = state
                _predict_all([(search, each) for search in state for each in search.candidates])


def _predict_all(candidates: Sequence[tuple[FunctionSearch, FunctionCandidate]]) -> None:
    built: dict[Hashable, list[FunctionCandidate]] = {}
    for search, each in candidates:
        if each.build:
            for kin in _kinships(search, each):
                built.setdefault(kin, []).append(each)
    for search, each in candidates:
        if not each.build:
            siblings, cousins, strangers = map(built.get, _kinships(search, each))
            _predict(search, each, siblings or cousins or strangers or [], is_close=bool(siblings or cousins))


def _kinships(search: FunctionSearch, candidate: FunctionCandidate) -> tuple[Hashable, Hashable, Hashable]:
    choices = candidate.choices
    in_any_variant = search, choices.kernel, choices.lanes, choices.rolling.nested, choices.rolling.tails
    return (search, candidate.family), in_any_variant, (choices.calls, choices.lanes)


def _predict(
    search: FunctionSearch, candidate: FunctionCandidate, relatives: Sequence[FunctionCandidate], is_close: bool
) -> None:
    (cycles, size), rolling, slowdowns, excesses = candidate.estimate, candidate.choices.rolling, [], []
    for other in relatives:
        slower, larger = _factors(search, other)
        slowdowns.append(other.cycles / slower / other.estimate.cycles)
        # A larger stranger's excess is partly its loops and spills, which a small function would not have.
        share = 1 if is_close else min(1, (1 + size) / (1 + other.estimate.size))
        excesses.append(share * (other.size / larger - other.estimate.size))
    slowdown, stack = min(slowdowns, default=1), min((each.stack for each in relatives), default=0)
    if not is_close:
        slowdown, stack = min(slowdown, tuning.MOST_INHERITED), int(stack * tuning.HOPE_FOR_STACK)
    hope = tuning.HOPE_FOR_SIBLING if is_close else tuning.HOPE_FOR_STRANGER
    slower, larger = _factors(search, candidate)
    candidate.cycles = hope * slower * cycles * slowdown
    candidate.size = hope * larger * max(1, size + min(excesses, default=0))
    least_ram = search.policy.least_ram
    if least_ram and rolling == Rolling(1) and all(each.choices.rolling.nested for each in relatives):
        stack -= 1  # it needs fewer counters
    if rolling.unroll == 0 and size < tuning.SHORT_CODE:
        # It needs no loop counter, nor the moves and saved registers that a loop brings, and is quick to try.
        stack, candidate.cycles = stack - 1, tuning.HOPE_FOR_SHORT_CODE * candidate.cycles
    elif rolling.unroll == 0 and least_ram and size < tuning.LONGEST_FOR_RAM:
        stack -= 1  # nor a pointer to constants
    candidate.stack = stack


def _factors(search: FunctionSearch, candidate: FunctionCandidate) -> tuple[float, float]:
    """On the cycles and the size of the fastest variant."""
    if not search.policy.has_budget or candidate.choices.variant == search.variant:
        return 1, 1
    return tuning.AS_SMALL if candidate.choices.variant == SMALL else tuning.AS_THRIFTIER
