"""Finding the state that a key schedule ends in, when all that is left of it is a flat list of nodes.

The state is what would be live if the schedule went on. A value's last use in the list may have overwritten it, or
may only have read it; the earlier rounds tell which, since there a read is followed by another use. Everything here
is a guess, which the caller confirms by running the schedule backwards.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence

from lwcc.compiler.graph.solve import Plan
from lwcc.compiler.ir.graph.form import ONE, ZERO, Bit, Node, Wires

Kinds = Mapping[Node, Hashable]  # equal for the nodes that do the same job in different rounds


def candidate_states(key: Wires, schedule: Sequence[Node]) -> Iterator[Wires]:
    """Sets of as many bits as the key has, the likeliest first."""
    tried: list[Wires] = []
    for state in _guesses(key, schedule):
        if len(state) == len(key) and state not in tried:
            tried.append(state)
            if _is_late(state, key, schedule):
                yield state


def in_words(state: Wires, plan: Plan, round_keys: Sequence[Wires]) -> Wires:
    """The state with each of its words together and in order.

    Each earlier value is traced to the state bit that took its place. Bits that are neighbours in any round are then
    neighbours in the state, and a word that is rotated closes into a ring.
    """
    heir = {bit: bit for bit in state}
    for step in plan.steps:
        for operand in () if step.repeats else step.node.operands:
            pairs = zip(operand, step.node.bits, strict=False)
            heir.update((old, heir[new]) for old, new in pairs if new in heir and plan.step_for.get(old) is step)
    own_words = [word for node in reversed(plan.nodes) for word in (node.bits, *node.operands)]
    following: dict[Bit, Bit] = {}
    followers: set[Bit] = set()
    for word in [*sorted(own_words, key=len, reverse=True), *round_keys]:
        for low, high in zip(map(heir.get, word), map(heir.get, word[1:]), strict=False):
            if low and high and low != high and low not in following and high not in followers:
                following[low] = high
                followers.add(high)
    unplaced, words = set(state), []
    heads = [bit for bit in state if bit not in followers]
    for start in [*heads, *(word[0] for word in (*round_keys, *own_words)), *state]:
        word, bit = (), start
        while bit in unplaced:
            unplaced.remove(bit)
            word, bit = (*word, bit), following.get(bit, bit)
        words += [word] if word else []
    return tuple(bit for word in sorted(words, key=max) for bit in word)


def _guesses(key: Wires, schedule: Sequence[Node]) -> Iterator[Wires]:
    too_wide = []
    for kinds in _kinds(schedule):
        if updates := _updates(schedule, kinds):
            for share_of_reads in (0.0, 0.5):
                state = _never_overwritten(key, updates, kinds, share_of_reads)
                yield state
                too_wide += [(state, updates)] if len(state) > len(key) else []
    for state, updates in too_wide:
        yield _without_temporaries(state, updates)


def _kinds(schedule: Sequence[Node]) -> Iterator[Kinds]:
    """By the spec's expressions; then, for a spec that writes its rounds out, by ever more of the nodes' ancestry."""
    shape = {node: (node.op, len(node.bits), node.table, *(max(w) > ONE for w in node.operands)) for node in schedule}
    yield {node: (node.origin, shape[node]) for node in schedule}
    producer = {bit: node for node in schedule for bit in node.bits}
    kinds: Kinds = shape
    for _ in range(3):
        yield kinds
        numbers: dict[Hashable, int] = {}
        parents = {n: tuple(kinds[producer[w[0]]] if w[0] in producer else None for w in n.operands) for n in schedule}
        kinds = {node: numbers.setdefault((shape[node], parents[node]), len(numbers)) for node in schedule}


def _updates(schedule: Sequence[Node], kinds: Kinds) -> list[Node]:
    """The schedule without the kinds of node that only draw round keys from the state."""
    producer = {bit: node for node in schedule for bit in node.bits}
    feeders: dict[Hashable, set[Hashable]] = {kinds[node]: set() for node in schedule}
    for node in schedule:
        feeders[kinds[node]].update(kinds[producer[bit]] for word in node.operands for bit in word if bit in producer)
    consumers = Counter(kind for group in feeders.values() for kind in group)
    unread = [kind for kind in feeders if not consumers[kind]]
    while unread:
        for kind in feeders.pop(unread.pop()):
            consumers[kind] -= 1
            unread += [] if consumers[kind] else [kind]
    return [node for node in schedule if kinds[node] in feeders]


def _never_overwritten(key: Wires, updates: Sequence[Node], kinds: Kinds, share_of_reads: float) -> Wires:
    """A last use counts as a read if more than the given share of the uses like it are known to be reads."""
    last_user = {bit: node for node in updates for word in node.operands for bit in word}
    uses = [
        (bit, (kinds[node], side, position), last_user[bit] is node)
        for node in updates
        for side, word in enumerate(node.operands)
        for position, bit in enumerate(word)
        if bit > ONE
    ]
    total = Counter(use for _, use, _ in uses)
    reads = Counter(use for _, use, is_last in uses if not is_last)
    overwritten = {bit for bit, use, is_last in uses if is_last and reads[use] <= share_of_reads * total[use]}
    return tuple(sorted(set(key).union(*(node.bits for node in updates)) - overwritten))


def _without_temporaries(state: Wires, updates: Sequence[Node]) -> Wires:
    """A temporary is left over if its last reader went with the unused part of the last round."""
    known, derived = {ZERO, ONE, *state}, set[Bit]()
    for node in updates:
        if all(map(known.issuperset, node.operands)):
            known.update(node.bits)
            derived.update(node.bits)
    return tuple(bit for bit in state if bit not in derived)


def _is_late(state: Wires, key: Wires, schedule: Sequence[Node]) -> bool:
    """Whether the chain of nodes up to the state is longer than any that follows from it.

    A schedule that grows wider than its key has only early states, and nothing is gained by starting from one.
    """

    def depths(start: Wires) -> dict[Bit, int]:
        depth = dict.fromkeys((ZERO, ONE, *start), 0)
        for node in schedule:
            if all(bit in depth for word in node.operands for bit in word):
                depth |= dict.fromkeys(node.bits, 1 + max(depth[bit] for word in node.operands for bit in word))
        return depth

    return max(map(depths(key).__getitem__, state)) > max(depths(state).values())
