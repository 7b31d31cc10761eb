"""Moving many bits at once: shifts of whole words, byte swaps, and networks of swap-moves.

Each function emits a first stage, and returns the patterns restated in terms of its results, or None where it does not
apply. Whatever is still out of place is then gathered limb by limb.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from lwcc.compiler.encode.gather import Draft, Pattern, Place
from lwcc.compiler.ir.limbs.form import Imm, Kind, Operand, Step, Value

_Funnel = tuple[Value | None, Value | None]  # the limbs that supply the high and the low part of a shifted limb
_Cargo = dict[int, tuple[int, int]]  # by position in a limb: the pattern and the position that the bit is bound for
_WORTH_SPREADING = 3


def swap_bytes(draft: Draft, patterns: Sequence[Pattern]) -> list[Pattern] | None:
    if not draft.prices.has(Kind.SWAP_BYTES):
        return None

    def swapped(place: Place) -> Place:
        return draft.once(Step(Kind.SWAP_BYTES, args=(place[0],))), place[1] ^ (draft.bits - 8)

    return [pattern._replace(bits=tuple((at, swapped(place)) for at, place in pattern.bits)) for pattern in patterns]


def turn_bytes(draft: Draft, patterns: Sequence[Pattern]) -> list[Pattern] | None:
    """A byte whose bits wrap round is first rotated alone."""
    if not draft.prices.has(Kind.ROTL_BYTE):
        return None

    def turned(value: Value, byte: int, turn: int) -> Value:
        low = draft.move(value, -8 * byte % draft.bits, 0xFF)
        result = draft.once(Step(Kind.ROTL_BYTE, args=(low,), amount=turn))
        draft.zeros[result] = draft.ones & ~0xFF
        return result

    def restate(pattern: Pattern) -> Pattern:
        moves = {at: (value, source // 8, (at - source) % 8) for at, (value, source) in pattern.bits}
        wraps = Counter(move for move, _ in {(move, at % 8 < move[2]) for at, move in moves.items()})
        bits = ((at, (turned(*moves[at]), at % 8) if wraps[moves[at]] == 2 else place) for at, place in pattern.bits)
        return pattern._replace(bits=tuple(bits))

    restated = list(map(restate, patterns))
    return restated if draft.items else None


def doubled(draft: Draft, patterns: Sequence[Pattern]) -> list[Pattern] | None:
    """A narrow word that is followed by a copy of itself has all its rotations among its shifts."""
    sources = {place for pattern in patterns for _, place in pattern.bits}
    value, width = min(sources)[0], len(sources)
    if not draft.prices.has(Kind.INSERT) or 2 * width > draft.bits or sources != {(value, i) for i in range(width)}:
        return None
    twice = draft.once(Step(Kind.INSERT, args=(value, value), offset=width, size=width))

    def restate(pattern: Pattern) -> Pattern:
        turn = pattern.bits[0][1][1]
        return pattern._replace(bits=tuple((at, (twice, i + width * (i < turn))) for at, (_, i) in pattern.bits))

    return list(map(restate, patterns))


def spread(draft: Draft, patterns: Sequence[Pattern]) -> list[Pattern] | None:
    """A bit that one limb wants in several places is first copied to all."""

    def restate(pattern: Pattern) -> Pattern:
        uses = Counter(place for _, place in pattern.bits)
        masks = {
            place: draft.once(Step(Kind.SPREAD, args=(place[0],), amount=place[1]))
            for place, count in uses.items()
            if count >= _WORTH_SPREADING
        }
        return pattern._replace(bits=tuple((at, (masks[p], at) if p in masks else p) for at, p in pattern.bits))

    restated = list(map(restate, patterns))
    return restated if draft.items else None


def shift_words(draft: Draft, patterns: Sequence[Pattern]) -> list[Pattern] | None:
    """Find the shift that supplies most of each limb, and chain limbs with one shift into words."""
    main_shifts = [_main_shift(pattern, draft.bits) for pattern in patterns]
    results: dict[tuple[int, _Funnel], Value] = {}
    for turn in dict.fromkeys(turn for turn, _ in main_shifts if turn):
        for chain in _chains(list(dict.fromkeys(funnel for t, funnel in main_shifts if t == turn))):
            if len(chain) > 1 or (None not in chain[0] and chain[0][0] != chain[0][1]):
                vacant = [p.zeros for p, (t, funnel) in zip(patterns, main_shifts, strict=True) if t == turn]
                shifted = _shift_word(draft, chain, turn, clean=any(vacant))
                results.update(zip([(turn, funnel) for funnel in chain], shifted, strict=True))
    if not results:
        return None

    def restate(pattern: Pattern, turn: int, funnel: _Funnel) -> Pattern:
        if (turn, funnel) not in results:
            return pattern
        supplied = [(funnel[at < turn], (at - turn) % draft.bits) for at in range(draft.bits)]
        bits = ((at, (results[turn, funnel], at) if place == supplied[at] else place) for at, place in pattern.bits)
        return pattern._replace(bits=tuple(bits))

    return [restate(pattern, *shift) for pattern, shift in zip(patterns, main_shifts, strict=True)]


def _main_shift(pattern: Pattern, bits: int) -> tuple[int, _Funnel]:
    ((turn, _),) = Counter((at - source) % bits for at, (_, source) in pattern.bits).most_common(1)
    high, low = (
        Counter(value for at, (value, source) in pattern.bits if at - source == distance).most_common(1)
        for distance in (turn, turn - bits)
    )
    return turn, (high[0][0] if high else None, low[0][0] if low else None)


def _chains(funnels: list[_Funnel]) -> Iterator[list[_Funnel]]:
    """Runs in which each limb's low part comes from the source of the high part of the one before."""
    while funnels:
        highs = {high for high, _ in funnels if high is not None}
        chain = [next((funnel for funnel in funnels if funnel[1] not in highs), funnels[0])]
        funnels.remove(chain[0])
        while chain[-1][0] is not None and (after := [funnel for funnel in funnels if funnel[1] == chain[-1][0]]):
            chain.append(after[0])
            funnels.remove(after[0])
        yield chain


def _shift_word(draft: Draft, chain: Sequence[_Funnel], turn: int, clean: bool) -> Sequence[Value]:
    count, bottom, top = len(chain), chain[0][1], chain[-1][0]
    highs: list[Operand] = [Imm(0) if high is None else high for high, _ in chain]
    lows: list[Operand] = [Imm(0) if low is None else low for _, low in chain]
    results = draft.fresh(count)
    left = Step(Kind.SHL, results, tuple(highs), turn, clean=clean)
    right = Step(Kind.SHR, results, tuple(lows), draft.bits - turn, clean=clean)
    if bottom is not None:
        left = left._replace(results=(None, *results), args=(bottom, *highs), clean=False)
    elif clean:
        draft.zeros[results[0]] = (1 << turn) - 1
    if top is not None:
        right = right._replace(results=(*results, None), args=(*lows, top), clean=False)
    elif clean:
        draft.zeros[results[-1]] = draft.ones >> turn << turn
    ways = [left, right]
    if bottom is not None and bottom == top:
        ways.insert(0, Step(Kind.ROTL, results, tuple(highs), turn))
    draft.items.append(min(ways, key=draft.prices.weight))
    return results


def swap_moves(draft: Draft, patterns: Sequence[Pattern]) -> list[Pattern] | None:
    """Sort the bits by one bit of their destination at a time, where the move permutes the bits of their index.

    Transposes are of this kind, and so are many ciphers' bit permutations.
    """
    limbs: dict[Value, _Cargo] = {}
    for number, pattern in enumerate(patterns):
        for at, (value, source) in pattern.bits:
            if limbs.setdefault(value, {}).setdefault(source, (number, at)) != (number, at):
                return None
    spans = [1 << i for i in range(draft.bits.bit_length() - 1)]
    for _ in spans:
        unsorted = [s for s in spans if any((at ^ to) & s for c in limbs.values() for at, (_, to) in c.items())]
        if not any(_exchange_between(draft, limbs, span, unsorted) for span in unsorted) and not any(
            _exchange_within(draft, limbs, span, other) for span in unsorted for other in unsorted if other != span
        ):
            break
    if not draft.items:
        return None
    places = {goal: (value, at) for value, cargo in limbs.items() for at, goal in cargo.items()}
    return [p._replace(bits=tuple((at, places[n, at]) for at, _ in p.bits)) for n, p in enumerate(patterns)]


def _exchange_between(draft: Draft, limbs: dict[Value, _Cargo], span: int, unsorted: Sequence[int]) -> bool:
    """Where each limb is bound wholly for one side of `span`, pair the sides and trade halves."""

    def side(cargo: _Cargo, span: int) -> int | None:
        sides = {to & span for _, to in cargo.values()}
        return sides.pop() if len(sides) == 1 else None

    groups: dict[object, tuple[list[Value], list[Value]]] = {}
    for value, cargo in limbs.items():
        if (own := side(cargo, span)) is None:
            return False
        likeness = frozenset(n for n, _ in cargo.values()), *(side(cargo, s) for s in unsorted if s != span)
        groups.setdefault(likeness, ([], []))[bool(own)].append(value)
    if any(len(lower) != len(upper) for lower, upper in groups.values()):
        return False
    mask = sum(1 << at for at in range(draft.bits) if not at & span)
    for lower, upper in groups.values():
        for a, b in zip(lower, upper, strict=True):
            difference = _difference(draft, a, b, span, mask)
            new_b = draft.op(Kind.XOR, b, difference)
            new_a = draft.op(Kind.XOR, a, draft.move(difference, span, mask << span, mask))
            from_a, from_b = limbs.pop(a), limbs.pop(b)
            for new, half in ((new_a, 0), (new_b, span)):
                cargo = {at & ~span: goal for at, goal in from_a.items() if at & span == half}
                cargo |= {at | span: goal for at, goal in from_b.items() if at & span == half}
                if cargo:
                    limbs[new] = cargo
    return True


def _exchange_within(draft: Draft, limbs: dict[Value, _Cargo], span: int, other: int) -> bool:
    """Where a position's bit `other` is its destination's bit `span`, trade those two bits of the position."""
    if any(bool(at & other) != bool(to & span) for cargo in limbs.values() for at, (_, to) in cargo.items()):
        return False
    both, distance = span | other, abs(span - other)
    mask = sum(1 << at for at in range(draft.bits) if at & both == min(span, other))
    for value, cargo in list(limbs.items()):
        difference = _difference(draft, value, value, distance, mask)
        half_done = draft.op(Kind.XOR, value, difference)
        raised = draft.move(difference, distance, mask << distance, draft.ones & ~(mask << distance))
        del limbs[value]
        limbs[draft.op(Kind.XOR, half_done, raised)] = {
            at if at & both in (0, both) else at ^ both: goal for at, goal in cargo.items()
        }
    return True


def _difference(draft: Draft, high: Value, low: Value, distance: int, mask: int) -> Value:
    lowered = draft.move(high, draft.bits - distance, mask)
    difference = draft.op(Kind.AND, draft.op(Kind.XOR, lowered, low), Imm(mask))
    draft.zeros[difference] = draft.ones & ~mask
    return difference
