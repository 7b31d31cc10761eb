"""Rotations and shifts by less than a byte, on a machine that shifts by one place.

Each is a funnel: from bytes x0 .. xn, result i is the high byte of (x[i+1] : x[i]) << amount. A shift has a zero or
junk at one end, and a rotation has the same byte at both. Results that nothing reads and constant bytes cut a funnel
into shorter ones. Every method is drafted for each piece, and the cheapest is kept.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from lwcc.backends.avr import opcodes as op
from lwcc.backends.avr.draft import NONE, Draft, Recipe, Style, cheapest
from lwcc.compiler.ir.limbs.form import Imm, Operand

Byte = Operand | None  # None is junk
Method = Callable[[Draft, Sequence[Byte]], Sequence[Operand]]

_LONGEST_LOOPED_WORD = 8  # a looped rotation needs the whole word in registers at once


def rotate(draft: Draft, word: Sequence[Operand], wanted: Sequence[bool], amount: int, style: Style) -> list[Byte]:
    count = len(word)
    cut = next((at for at in range(count) if not wanted[at] or isinstance(word[at], Imm)), None)
    if cut is None:
        return draft.include(_ring(count, amount, style), word)
    order = [(cut + 1 + at) % count for at in range(count)]
    results = funnel(draft, [word[cut], *(word[at] for at in order)], [wanted[at] for at in order], amount, style)
    return [results[order.index(at)] for at in range(count)]


def funnel(draft: Draft, source: Sequence[Byte], wanted: Sequence[bool], amount: int, style: Style) -> list[Byte]:
    results: list[Byte] = [None] * len(wanted)
    start = 0
    for end in range(1, len(source)):
        if not wanted[end - 1]:
            start = end
        elif end == len(wanted) or not wanted[end] or not isinstance(source[end], int):
            piece = source[start : end + 1]
            low, high = piece[0], piece[-1]
            registers = [byte for byte in piece if isinstance(byte, int)]
            outputs = draft.include(_piece(_end(low), len(piece) - 2, _end(high), amount, style), registers)
            if isinstance(low, Imm):
                outputs[0] = draft.or_(_present(outputs[0]), Imm(low.value >> 8 - amount))
            if isinstance(high, Imm):
                outputs[-1] = draft.or_(_present(outputs[-1]), Imm(high.value << amount & 0xFF))
            results[start:end], start = outputs, end
    return results


def _present(byte: Byte) -> Operand:
    assert byte is not None
    return byte


def _end(byte: Byte) -> Byte:
    """What a funnel's method depends on: whether this end is a register, a constant or junk."""
    return 0 if isinstance(byte, int) else None if byte is None else NONE


@cache
def _piece(low: Byte, inner: int, high: Byte, amount: int, style: Style) -> Recipe:
    inputs = inner + isinstance(low, int) + isinstance(high, int)
    if not inputs:
        return Draft(0).finish([NONE])
    numbers = iter(range(inputs))
    source = [next(numbers) if isinstance(byte, int) else byte for byte in (low, *[0] * inner, high)]
    methods = list(_funnel_methods(amount, style))
    if inputs == 1 and not inner:
        methods += [partial(_rotate_and_mask, amount, style), partial(_round_the_carry, amount)]
    return cheapest((_drafted(method, inputs, source) for method in methods), style)


@cache
def _ring(count: int, amount: int, style: Style) -> Recipe:
    source = [count - 1, *range(count)]
    methods: list[Method] = [partial(_ring_steps, amount), partial(_ring_steps, amount - 8)]
    methods += [partial(_ring_nibbles, amount), *_funnel_methods(amount, style)]
    if count <= _LONGEST_LOOPED_WORD:
        methods += [partial(_ring_loop, amount), partial(_ring_loop, amount - 8)]
    return cheapest((_drafted(method, count, source) for method in methods), style)


def _funnel_methods(amount: int, style: Style) -> Iterator[Method]:
    yield partial(_steps_left, amount)
    yield partial(_steps_right, 8 - amount)
    if amount == 4:
        yield _nibbles
    if style.multiplies:
        yield partial(_products, amount, 1)
        yield partial(_products, amount, 0)


def _drafted(method: Method, inputs: int, source: Sequence[Byte]) -> Recipe:
    draft = Draft(inputs)
    return draft.finish(method(draft, source))


def _filled(draft: Draft, source: Sequence[Byte]) -> list[Operand]:
    return [draft.compute(op.JUNK) if byte is None else byte for byte in source]


def _shift_left(draft: Draft, word: Sequence[Operand]) -> list[Operand]:
    return [draft.compute(op.ROL if at else op.LSL, byte) for at, byte in enumerate(word)]


def _shift_right(draft: Draft, word: Sequence[Operand]) -> list[Operand]:
    downwards: list[Operand] = [draft.compute(op.ROR if at else op.LSR, byte) for at, byte in enumerate(word[::-1])]
    return downwards[::-1]


def _steps_left(places: int, draft: Draft, source: Sequence[Byte]) -> Sequence[Operand]:
    feeds = isinstance(source[0], int)
    word = _filled(draft, source if feeds else source[1:])
    for _ in range(places):
        word = _shift_left(draft, word)
    return word[feeds:]


def _steps_right(places: int, draft: Draft, source: Sequence[Byte]) -> Sequence[Operand]:
    word = _filled(draft, source if isinstance(source[-1], int) else source[:-1])
    for _ in range(places):
        word = _shift_right(draft, word)
    return word[: len(source) - 1]


def _nibbles(draft: Draft, source: Sequence[Byte]) -> Sequence[Operand]:
    """Swap every byte. Its low nibble then joins the result above, as the XOR of the byte and its high nibble."""
    swapped = [draft.compute(op.SWAP, byte) if isinstance(byte, int) else byte for byte in source]
    if source[-1] == source[0]:
        swapped[-1] = swapped[0]
    top, bottom = swapped[-1], swapped[0]
    if len(source) == 2 and None in source:
        return [_present(top if bottom is None else bottom)]
    results: list[Operand] = []
    above = NONE if top is None else draft.and_(top, Imm(0xF0))
    for byte in map(_present, swapped[-2:0:-1]):
        if top is None and not results:
            results.append(byte)
            above = draft.and_(byte, Imm(0xF0))
        elif above == NONE:
            results.append(draft.and_(byte, Imm(0x0F)))
            above = draft.xor(byte, results[-1])
        else:
            mixed = draft.xor(above, byte)
            above = draft.and_(byte, Imm(0xF0))
            results.append(draft.xor(mixed, above))
    results.append(above if bottom is None else draft.or_(above, draft.and_(bottom, Imm(0x0F))))
    return results[::-1]


def _products(amount: int, first: int, draft: Draft, source: Sequence[Byte]) -> Sequence[Operand]:
    """Multiply each byte by 2^amount. Every other product is moved out whole, and the rest are merged into those."""
    count = len(source) - 1
    is_ring = source[0] == source[-1] and isinstance(source[0], int)
    results: list[Operand] = [NONE] * count
    for at in (*range(first, count + 1, 2), *range(1 - first, count + 1, 2)):
        byte = source[at]
        if isinstance(byte, int) and not (is_ring and at == 0):
            halves = draft.emit(op.MUL, (byte, Imm(1 << amount)))
            places = [(at - 1, halves[0]), (at % count if is_ring else at, halves[1])]
            places = [(place, half) for place, half in places if 0 <= place < count]
            # The rotation of a single byte can be used where it lies.
            draft.moves += any(results[place] == NONE for place, _ in places) and not (is_ring and count == 1)
            for place, half in places:
                results[place] = (
                    half if results[place] == NONE else draft.compute(op.into_first(op.OR), results[place], half)
                )
    return results


def _mask(amount: int, source: Sequence[Byte]) -> Imm:
    """The bits to keep of a lone byte's result."""
    low, high = source
    return Imm(0xFF << amount & 0xFF if low == NONE else (1 << amount) - 1 if high == NONE else 0xFF)


def _rotate_and_mask(amount: int, style: Style, draft: Draft, source: Sequence[Byte]) -> Sequence[Operand]:
    """After a swap, a byte that goes on in the same direction loses only bits that the mask would clear."""
    leftwards = isinstance(source[1], int)
    byte, further = _present(source[leftwards]), amount - 4 if leftwards else 4 - amount
    if further < 0:
        byte = _present(draft.include(_ring(1, amount, style), [byte])[0])
    else:
        byte = draft.compute(op.SWAP, byte)
        for _ in range(further):
            byte = draft.compute(op.LSL if leftwards else op.LSR, byte)
    return [draft.and_(byte, _mask(amount, source))]


def _round_the_carry(amount: int, draft: Draft, source: Sequence[Byte]) -> Sequence[Operand]:
    """A long shift of one byte is a short rotation of nine bits the other way."""
    leftwards = isinstance(source[1], int)
    byte = draft.compute(op.LSR if leftwards else op.LSL, _present(source[leftwards]))
    for _ in range(8 - amount if leftwards else amount):
        byte = draft.compute(op.ROR if leftwards else op.ROL, byte)
    return [draft.and_(byte, _mask(amount, source))]


def _renamed(word: Sequence[Operand], places: int) -> list[Operand]:
    """A rotation to the right starts from the word rotated left by a byte."""
    return [word[-1], *word[:-1]] if places < 0 else list(word)


def _turn(draft: Draft, word: list[Operand], places: int) -> list[Operand]:
    for _ in range(places):
        word = _shift_left(draft, word)
        word[0] = draft.compute(op.ADC, word[0], NONE)
    for _ in range(-places):
        draft.emit(op.BST, (word[0],), 0)
        word = _shift_right(draft, word)
        word[-1] = draft.with_immediate(op.BLD, word[-1], 7)
    return word


def _ring_steps(places: int, draft: Draft, source: Sequence[Byte]) -> Sequence[Operand]:
    return _turn(draft, _renamed(_filled(draft, source[1:]), places), places)


def _ring_loop(places: int, draft: Draft, source: Sequence[Byte]) -> Sequence[Operand]:
    word = _renamed(_filled(draft, source[1:]), places)
    return draft.emit(op.rotation_loop(len(word), places), word + [NONE] * (places > 0))[:-1]


def _ring_nibbles(amount: int, draft: Draft, source: Sequence[Byte]) -> Sequence[Operand]:
    """Swap every byte, pass the low nibbles up by masked exchanges, and step the rest of the way."""
    word: list[Operand] = [draft.compute(op.SWAP, byte) for byte in _filled(draft, source[1:])]
    for at in range(1, len(word)):
        difference = draft.and_(draft.xor(word[0], word[at]), Imm(0x0F))
        word[0], word[at] = draft.xor(word[0], difference), draft.xor(word[at], difference)
    return _turn(draft, word, amount - 4)
