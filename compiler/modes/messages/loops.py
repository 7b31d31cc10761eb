"""The loops of a mode that run over single bytes: a short block, a length, and erasing."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lwcc.compiler import tuning
from lwcc.compiler.ir.limbs.form import AtLeast, Cursor, Imm, Kind, Loop, LoopPhi, Operand, Step
from lwcc.compiler.limbs.emitter import Emitter
from lwcc.compiler.limbs.prices import Prices


def over_bytes(
    emitter: Emitter, length: Cursor, moving: Sequence[Cursor], widths: Sequence[int], body: Callable[[int], None]
) -> None:
    """Use up a length, in steps of each width in turn."""
    for width in widths:
        start = len(emitter.items)
        body(width)
        for cursor in moving:
            emitter.advance(cursor, width)
        emitter.advance(length, -width)
        emitter.items.append(Loop((), emitter.take(start), 2, AtLeast(length, width), "word" if width > 1 else "byte"))


def widths(prices: Prices, cursor: Cursor, most: int, wants_speed: bool) -> list[int]:
    """Whole limbs first, where this cursor loads one more quickly than its bytes."""
    size = prices.bits // 8
    word, byte = (prices.price(Step(Kind.LOAD, (0,), size=each, cursor=cursor)).cycles for each in (size, 1))
    return [size, 1] if wants_speed and most >= tuning.WORDS_WORTH_A_LOOP * size and word < size * byte else [1]


def counted(
    emitter: Emitter, length: Cursor, limbs: int, wants_speed: bool, each_trip: Callable[[], None] = lambda: None
) -> Sequence[Operand]:
    """Use up a length, and give it as limbs. No step reads a cursor's value, so it is counted off."""
    total: Sequence[Operand] = [Imm(0)] * limbs
    for chunk in chunks(wants_speed):
        variables, finals, start = emitter.fresh(limbs), emitter.fresh(limbs), len(emitter.items)
        each_trip()
        following = emitter.word(Kind.ADD, variables, [Imm(chunk), *[Imm(0)] * (limbs - 1)])
        emitter.advance(length, -chunk)
        carried = tuple(map(LoopPhi, variables, total, following, finals))
        emitter.items.append(Loop(carried, emitter.take(start), 2, AtLeast(length, chunk), "count"))
        total = finals
    return total


def chunks(wants_speed: bool) -> Sequence[int]:
    """In which a length is counted off."""
    return (128, 8, 1) if wants_speed else (1,)
