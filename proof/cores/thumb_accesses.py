"""The Thumb-2 instructions that touch memory. Registers that make one unpredictable are refused."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from lwcc.proof import operands
from lwcc.proof.core import Action
from lwcc.proof.cores.thumb import PC, REGISTERS, SP, Thumb, immediate
from lwcc.proof.listing import Listing
from lwcc.proof.logic import joined, split, widened
from lwcc.proof.numbers import Number

_SINGLE = re.compile(r"(ldr|str)(d|b|h|)|(ldr)s(b|h)")
_MULTIPLE = re.compile(r"(ldm|stm)(ia|db|)")
_OFFSETS = range(-4095, 4096)

Place = Callable[[Thumb], tuple[Number, Number]]  # the address, and the base afterwards


def decode_access(listing: Listing, name: str, texts: Sequence[str]) -> Action | None:
    if name in ("push", "pop"):
        name, texts = "stmdb" if name == "push" else "ldm", ("sp!", *texts)
    if found := _MULTIPLE.fullmatch(name):
        pointer, listed = texts
        units, base = register_list(listed), REGISTERS[pointer.removesuffix("!")]
        span = 4 * len(units)
        place = _offset(base, -span, -span) if found[2] == "db" else _offset(base, 0, span)
        return _transfer(units, span, 4, found[1] == "stm", place, base if pointer.endswith("!") else None)
    if found := _SINGLE.fullmatch(name):
        size = {"b": 1, "h": 2, "": 4, "d": 8}[found[2] or found[4] or ""]
        count = 1 + (size == 8)
        units = [PC if (name, text) == ("ldr", "pc") else REGISTERS[text] for text in texts[:count]]
        if name == "ldr" and len(texts) == 2 and not texts[1].startswith("[") and units[0] not in (SP, PC):
            return _literal(units[0], _place(listing, texts[1:])[0])
        alignment, (place, moved) = 4 if size == 8 or PC in units else 1, _place(listing, texts[count:])
        return _transfer(units, size, alignment, found[1] == "str", place, moved, signed=bool(found[3]))
    return None


def _literal(unit: int, place: Place) -> Action:
    """Where it must be aligned, no other offset can be encoded."""
    return lambda core: core.set_register(unit, core.memory.load(place(core)[0], 4))


def register_list(text: str) -> list[int]:
    if not (text.startswith("{") and text.endswith("}")):
        raise ValueError(text)
    units: list[int] = []
    for item in text[1:-1].split(","):
        ends = [PC if end.strip() == "pc" else REGISTERS[end.strip()] for end in item.split("-", 1)]
        if ends[0] > ends[-1]:
            raise ValueError(item)
        units += range(ends[0], ends[-1] + 1)
    return sorted(set(units))


def _offset(base: int, before: int, after: int) -> Place:
    return lambda core: (core.address(base).moved(before), core.address(base).moved(after))


def _place(listing: Listing, texts: Sequence[str]) -> tuple[Place, int | None]:
    """Also the register that is written back, if any."""
    first, *after = texts
    if not (found := re.fullmatch(r"\[(.*)\](!?)", first)):
        literal = operands.number(listing, first)
        if after or not literal.terms:
            raise ValueError(first)
        return (lambda core: (literal, literal)), None
    name, *inside = (part.strip() for part in found[1].split(","))
    base = REGISTERS[name]
    match inside, after, bool(found[2]):
        case [], [], False:
            return _offset(base, 0, 0), None
        case [], [step], False:
            return _offset(base, 0, immediate(listing, step, _OFFSETS)), base
        case [step], [], writes_back if step.startswith("#"):
            distance = immediate(listing, step, _OFFSETS)
            return _offset(base, distance, distance), base if writes_back else None
        case [index], [], False:
            return _indexed(base, REGISTERS[index], 0), None
        case [index, shift], [], False if shift.startswith("lsl "):
            return _indexed(base, REGISTERS[index], immediate(listing, shift[4:].strip(), range(4))), None
    raise ValueError(first)


def _indexed(base: int, index: int, places: int) -> Place:
    def place(core: Thumb) -> tuple[Number, Number]:
        scaled = core.numbers.read(core.numbers.shifted_left(core.register(index), places))
        return core.numbers.plus(core.address(base), scaled), Number()

    return place


def _transfer(
    units: Sequence[int], size: int, alignment: int, stores: bool, place: Place, moved: int | None, signed: bool = False
) -> Action:
    if not units or moved in units or SP in units or (PC in units if stores else len(set(units)) < len(units)):
        raise ValueError(units)

    def store(core: Thumb) -> None:
        address, base = place(core)
        word = joined(core.registers[unit] for unit in units)[: 8 * size]
        if moved is not None:  # first, since a push claims the stack that it fills
            core.set_register(moved, core.numbers.word(base))
        core.store(address, word, alignment)

    def load(core: Thumb) -> None:
        address, base = place(core)
        word = core.load(address, size, alignment)
        if moved is not None:
            core.set_register(moved, core.numbers.word(base))
        for unit, part in zip(units, split(word, 32), strict=True):
            core.set_register(unit, widened(part, 32, part[-1] if signed else 0))

    return store if stores else load
