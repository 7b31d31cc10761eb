"""Merging instructions, before allocation, where a value has one reader.

Any source can be memory, any destination can be updated where it lies, and a byte instruction clears the upper half
of its register for nothing. Each rule below is tried on one instruction, and removes those that fed it. Last, the
word accesses that cannot stay whole are split into bytes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from lwcc.backends.msp430 import instructions as isa
from lwcc.backends.msp430 import tuning
from lwcc.backends.msp430.bytewise import by_bytes
from lwcc.backends.msp430.facts import BYTEWISE, Facts
from lwcc.backends.msp430.instructions import NOWHERE, WORD_MASK, Form, Mode, Operation, Place, decode, held
from lwcc.backends.msp430.semantics import MNEMONICS
from lwcc.compiler.codegen.blocks import map_blocks
from lwcc.compiler.codegen.liveness import flags_are_live
from lwcc.compiler.ir.limbs.form import Cursor
from lwcc.compiler.ir.machine.form import Instruction, Opcode, Register, Selected, Symbol

_INVERSION = isa.form("xor", Mode.GENERATED, Mode.REGISTER, False, WORD_MASK)
_MASK = isa.form("mov", Mode.REGISTER, Mode.REGISTER, True, 0)
_MASKING = isa.form("and", Mode.IMMEDIATE, Mode.REGISTER, False, 0)
_CONJUNCTION = isa.form("and", Mode.REGISTER, Mode.REGISTER, False, 0)
_DOUBLING = isa.form("rla", Mode.NONE, Mode.REGISTER, False, 0)
_SWAP = isa.form("swpb", Mode.NONE, Mode.REGISTER, False, 0)
_UNIONS = tuple(isa.form(mnemonic, Mode.REGISTER, Mode.REGISTER, False, 0) for mnemonic in ("bis", "xor"))


def fold(selected: Selected, cursors: Mapping[Cursor, Register], register: Callable[[], Register]) -> Selected:
    """`register` makes new ones. The classes of the result are left for the caller to extend."""
    facts = Facts(selected, cursors.values())
    unaligned = frozenset(base for cursor, base in cursors.items() if cursor.alignment < 2)
    body = map_blocks(selected.body, lambda code, _: _Folder(code, facts, unaligned, register).folded())
    return replace(selected, body=body)


class _Folder:
    def __init__(
        self,
        code: Sequence[Instruction],
        facts: Facts,
        unaligned: frozenset[Register],
        register: Callable[[], Register],
    ) -> None:
        self.code: list[Instruction | None] = list(code)
        self.facts, self.unaligned, self.register = facts, unaligned, register
        self.made_at = {instruction.defs[0]: at for at, instruction in enumerate(code) if instruction.defs}
        self.big_endian: set[int] = set()  # accesses that stand for themselves and a swap
        self.inserted: dict[int, list[Operation]] = {}  # before an instruction; they touch no memory

    def folded(self) -> list[Instruction]:
        # Updates in place save the most, so they have the first claim on loads.
        for at, instruction in enumerate(self.code):
            if instruction and _is_store(instruction):
                self._update_in_place(at, decode(instruction))
        if self.unaligned:
            for at, instruction in enumerate(self.code):
                if instruction and (instruction.opcode is _SWAP or _is_store(instruction)):
                    self._absorb_swap(at, decode(instruction))
        loaded = {instruction.defs[0] for instruction in self.code if instruction and _is_load(instruction)}
        for at in reversed(range(len(self.code))):
            if (instruction := self.code[at]) and isinstance(instruction.opcode, Form):
                if instruction.opcode is _MASKING:
                    self._mask_first(at, decode(instruction))
                elif instruction.opcode is _CONJUNCTION:
                    self._absorb_inversion(at)
                if not loaded.isdisjoint(instruction.uses):
                    self._absorb_load(at)
        masked: set[Register] = set()
        for at, instruction in enumerate(self.code):
            if instruction and instruction.opcode is _MASK:
                self._absorb_mask(at, decode(instruction))
                masked.add(instruction.defs[0])
            elif instruction and instruction.opcode in _UNIONS and self._merge_fields(at):
                continue
            elif instruction and not masked.isdisjoint(instruction.uses):
                self._unmask_operands(at, decode(instruction))
        return [
            each for at, instruction in enumerate(self.code) if instruction for each in self._final(at, instruction)
        ]

    def _final(self, at: int, instruction: Instruction) -> list[Instruction]:
        opcode = instruction.opcode
        if at in self.inserted:
            return [*(operation.encode() for operation in self.inserted[at]), instruction]
        if not isinstance(opcode, Form) or opcode.byte or Mode.INDEXED not in (opcode.source, opcode.destination):
            return [instruction]
        operation = decode(instruction)
        must_split = at in self.big_endian or self._is_unaligned(operation)
        if must_split or (opcode.source is Mode.IMMEDIATE and opcode.mnemonic in BYTEWISE):
            halves = by_bytes(operation, at in self.big_endian, self.register)
            if must_split or len(halves) == 1:
                return [half.encode() for half in halves]
        return [instruction]

    def _is_unaligned(self, operation: Operation) -> bool:
        places = (operation.source, operation.destination)
        return not operation.byte and any(p.mode is Mode.INDEXED and p.register in self.unaligned for p in places)

    def _maker(self, place: Place, sole: bool = True) -> tuple[int, Operation] | None:
        """The instruction of this basic block that made a register, which with `sole` must have one reader."""
        at = self.made_at.get(place.register) if place.mode is Mode.REGISTER else None
        if at is None or (sole and self.facts.readers[place.register] != 1) or not (instruction := self.code[at]):
            return None
        return at, decode(instruction)

    def _has_opcode(self, at: int, opcode: Opcode) -> bool:
        instruction = self.code[at]
        return instruction is not None and instruction.opcode is opcode

    def _release(self, place: Place) -> None:
        """A register has lost a reader. If that was its last, the load, swap or inversion that made it goes too."""
        self.facts.readers[place.register] -= 1
        if not self.facts.readers[place.register] and (maker := self._maker(place, sole=False)):
            self.code[maker[0]] = None
            if maker[1].mnemonic != "mov":
                self._release(maker[1].destination)

    def _orders(self, at: int) -> Iterator[Operation]:
        """An instruction, and the same with its operands exchanged if that is allowed."""
        instruction = self.code[at]
        assert instruction is not None
        operation = decode(instruction)
        yield operation
        if instruction.opcode.commutes:
            yield operation._replace(source=operation.destination, destination=operation.source)

    def _update_in_place(self, store_at: int, store: Operation) -> None:
        """mov x(r), a; op b, a; mov a, x(r)  =  op b, x(r); and by bytes, with a swap on either side of `op`"""
        maker = last = self._maker(store.source)
        big_endian = maker is not None and maker[1].mnemonic == "swpb" and not store.byte
        if maker and big_endian:
            maker = self._maker(maker[1].destination)
        if not (maker and last) or maker[1].mnemonic in ("", "mov"):
            return
        at, place = maker[0], store.destination
        if (big_endian or self._is_unaligned(store)) and maker[1].mnemonic not in BYTEWISE:
            return
        for operation in self._orders(at):
            load = self._maker(operation.destination, sole=False)
            if load and big_endian:
                is_swap = load[1].mnemonic == "swpb" and operation.source.mode is not Mode.REGISTER
                load = self._maker(load[1].destination, sole=False) if is_swap else None
            if not load or (load[1].mnemonic, load[1].source, load[1].byte) != ("mov", place, store.byte):
                continue
            if operation.byte != store.byte and not (store.byte and self._may_be_bytewise(at, operation)):
                continue
            if self._passes(store, place, load[0], at, True) and self._passes(store, place, at, store_at, False):
                self.code[store_at] = self.code[last[0]] = None
                self.code[at] = operation._replace(destination=place, byte=store.byte).encode()
                if big_endian:
                    self.big_endian.add(at)
                self._release(operation.destination)
                return

    def _absorb_swap(self, at: int, operation: Operation) -> None:
        """A word that is accessed by bytes can have them in either order."""
        if operation.mnemonic == "swpb":
            load = self._maker(operation.destination)
            if load and self._is_unaligned(load[1]) and load[0] not in self.big_endian:
                self.code[load[0]], self.code[at] = load[1]._replace(result=operation.result).encode(), None
                self.made_at[operation.result] = load[0]
                self.big_endian.add(load[0])
        elif self._is_unaligned(operation) and (swap := self._maker(operation.source)) and swap[1].mnemonic == "swpb":
            self.code[swap[0]], self.code[at] = None, operation._replace(source=swap[1].destination).encode()
            self.big_endian.add(at)

    def _merge_fields(self, at: int) -> bool:
        """a & m | b & ~m  =  (a ^ b) & m ^ b; and if m is the low byte, `xor.b` does the masking"""
        for union in self._orders(at):
            outer = self._maker(union.source)
            if not outer or not self._has_opcode(outer[0], _MASKING) or flags_are_live(self.code, at + 1):
                continue
            kept, mask = outer[1].destination, outer[1].source.value
            if kept.register in self.facts.undefined:
                continue
            inner = self._maker(union.destination)
            assert isinstance(mask, int)
            if mask == 0xFF00 and union.destination.register in self.facts.narrow:
                inner = (
                    inner if inner and inner[1].mnemonic == "mov" and inner[1].source.mode is Mode.REGISTER else None
                )
                taken = inner[1].source if inner else union.destination
                steps = [Operation("xor", kept, taken, self.register(), True, union.note)]
            elif inner and self._has_opcode(inner[0], _MASKING) and inner[1].source.value == mask ^ WORD_MASK:
                steps = [Operation("xor", kept, inner[1].destination, self.register(), note=union.note)]
                steps.append(inner[1]._replace(destination=held(steps[0].result), note=union.note))
            else:
                continue
            for dropped in filter(None, (outer, inner)):
                self.code[dropped[0]] = None
            self.facts.readers[kept.register] += 1
            self.made_at.pop(union.result)
            self.inserted[at] = steps
            self.code[at] = union._replace(mnemonic="xor", source=kept, destination=held(steps[-1].result)).encode()
            return True
        return False

    def _absorb_inversion(self, at: int) -> None:
        """inv a; and a, b  =  bic a, b; a mask that was spread from a bit is seldom read any other way"""
        for operation in self._orders(at):
            maker = self._maker(operation.source, sole=False)
            if not maker or not self._has_opcode(maker[0], _INVERSION) or flags_are_live(self.code, at + 1):
                continue
            plain = maker[1].destination
            spread = self._maker(plain, sole=False)
            if self._maker(operation.source) or (spread and self._has_opcode(spread[0], isa.SPREAD_BORROW)):
                self.code[at] = operation._replace(mnemonic="bic", source=plain).encode()
                self.facts.readers[plain.register] += 1
                self._release(operation.source)
                return

    def _mask_first(self, at: int, masking: Operation) -> None:
        """rla a; and #0x1fe, a  =  mov.b a, a; rla a, which also needs no copy; and so for any number of steps"""
        place, steps = masking.destination, 0
        while (maker := self._maker(place)) and self._has_opcode(maker[0], _DOUBLING):
            place, steps = maker[1].destination, steps + 1
            if flags_are_live(self.code, maker[0] + 1):
                return
            if masking.source.value == 0xFF << steps and not flags_are_live(self.code, at + 1):
                self.code[maker[0]] = isa.move(place, maker[1].result, True, maker[1].note)
                self.code[at] = masking._replace(mnemonic="rla", source=NOWHERE).encode()
                return

    def _absorb_load(self, at: int) -> None:
        """mov x(r), a; op a, b  =  op x(r), b"""
        options = []
        for operation in self._orders(at):
            if not (maker := self._maker(operation.source)):
                continue
            load_at, load = maker
            if load.mnemonic != "mov" or load.source.mode is not Mode.INDEXED:
                continue
            if self._is_unaligned(load) or self._is_unaligned(operation):
                continue
            is_look_up = isinstance(load.source.value, Symbol)
            if load.byte and not operation.byte and not self._works_on_bytes(at, operation):
                continue
            # Half a word read through a cursor would leave it a byte short of the next.
            if operation.byte and not load.byte and not is_look_up:
                continue
            if is_look_up or self._passes(load, load.source, load_at, at, True, in_order=True):
                options.append((load_at, operation._replace(source=load.source, byte=operation.byte or load.byte)))
        if options:
            load_at, operation = max(options, key=lambda option: option[0])
            self.code[at], self.code[load_at] = operation.encode(), None

    def _absorb_mask(self, at: int, mask: Operation) -> None:
        """op a, b; mov.b b, b  =  op.b a, b"""
        facts = self.facts
        if mask.source.register in facts.narrow:
            self.code[at] = mask._replace(byte=False).encode()
        elif maker := self._maker(mask.source):
            made_at, operation = maker
            if self._may_be_bytewise(made_at, operation) and not _streams_words(operation):
                self.code[made_at] = operation._replace(byte=True).encode()
                self.code[at] = mask._replace(byte=False).encode()

    def _unmask_operands(self, at: int, operation: Operation) -> None:
        """mov.b a, a; op a, b  =  op.b a, b, if b is a byte too or only the low byte of the result is read"""
        if not (operation.byte or self._works_on_bytes(at, operation)) or _streams_words(operation):
            return
        for place in (operation.source, operation.destination):
            if (maker := self._maker(place)) and self._has_opcode(maker[0], _MASK):
                self.code[maker[0]] = maker[1]._replace(byte=False).encode()
                self.code[at] = operation._replace(byte=True).encode()

    def _may_be_bytewise(self, at: int, operation: Operation) -> bool:
        if operation.mnemonic not in BYTEWISE:
            return False
        return not MNEMONICS[operation.mnemonic].writes_flags or not flags_are_live(self.code, at + 1)

    def _works_on_bytes(self, at: int, operation: Operation) -> bool:
        if operation.result < 0 or not self._may_be_bytewise(at, operation):
            return False
        return operation.result not in self.facts.read_whole or self.facts.yields_narrow(operation)

    def _passes(
        self, access: Operation, place: Place, start: int, stop: int, is_read: bool, in_order: bool = False
    ) -> bool:
        """Whether an access can move across the instructions between two indices.

        With `in_order`, a load stays ahead of that of the next address, so that both can step their cursor.
        """
        if stop - start > tuning.FOLDING_REACH:
            return False
        assert isinstance(place.value, int)
        following = place._replace(value=place.value + access.width)
        for instruction in self.code[start + 1 : stop]:
            if instruction is None:
                continue
            opcode = instruction.opcode
            if opcode.clobbers or place.register in instruction.defs:
                return False
            if isinstance(opcode, Form) and Mode.INDEXED in (opcode.source, opcode.destination):
                other = decode(instruction)
                if _may_overlap(place, access.width, other.destination, other.width):
                    return False
                if not is_read and _may_overlap(place, access.width, other.source, other.width):
                    return False
                if in_order and other.source == following:
                    return False
        return True


def _may_overlap(place: Place, width: int, other: Place, other_width: int) -> bool:
    if other.mode is not Mode.INDEXED or isinstance(other.value, Symbol):
        return False
    assert isinstance(place.value, int)
    return other.register != place.register or -other_width < other.value - place.value < width


def _streams_words(operation: Operation) -> bool:
    source = operation.source
    return source.mode is Mode.INDEXED and isinstance(source.value, int) and not operation.byte


def _is_store(instruction: Instruction) -> bool:
    opcode = instruction.opcode
    return isinstance(opcode, Form) and opcode.destination is Mode.INDEXED and opcode.mnemonic == "mov"


def _is_load(instruction: Instruction) -> bool:
    opcode = instruction.opcode
    return isinstance(opcode, Form) and opcode.source is Mode.INDEXED and opcode.mnemonic == "mov"
