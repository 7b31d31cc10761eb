"""Groups: chains that would share a register, so that the moves between them at the edges of regions vanish."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from lwcc.compiler.codegen.regalloc.survey import Copy, Survey


@dataclass(slots=True, eq=False)
class Group:
    chains: list[int]
    span: int  # a bit for each position at which one of them is live
    arrival: int = 0  # the unit, as a mask, in which one of them arrives as an argument
    wants: list[int] = field(default_factory=list)
    edges: list[Copy] = field(default_factory=list)  # those that joined them


def gather(survey: Survey, chains: Iterable[int], edges: Iterable[Copy]) -> dict[int, Group]:
    """Each chain's group. The heaviest edges join first, wherever their ends are never live together."""
    groups = {
        chain: Group([chain], survey.span(chain), survey.arrivals.get(chain, 0), [*survey.wants.get(chain, ())])
        for chain in chains
    }
    # A move within a block was put there as the best place for one, so of equals it is the last to be joined.
    for edge in sorted(edges, key=lambda e: (-e.weight, not e.at_edge, e.source not in survey.idle)):
        kept, added = groups[edge.source], groups[edge.target]
        if kept is added:
            kept.edges.append(edge)
        elif not kept.span & added.span and not _must_move(kept, added) and not _must_move(added, kept):
            kept.chains += added.chains
            kept.span |= added.span
            kept.arrival |= added.arrival
            kept.wants = [*dict.fromkeys(kept.wants + added.wants)]
            kept.edges += [*added.edges, edge]
            groups.update(dict.fromkeys(added.chains, kept))
    return groups


def _must_move(argument: Group, user: Group) -> bool:
    """An argument that cannot be used where it arrives may as well wait there, and move at this edge."""
    return bool(argument.arrival) and any(not mask & argument.arrival for mask in user.wants)


def split(survey: Survey, group: Group) -> dict[int, Group]:
    """The groups that are left without its lightest edges."""
    lightest = min(edge.weight for edge in group.edges)
    return gather(survey, group.chains, [edge for edge in group.edges if edge.weight > lightest])
