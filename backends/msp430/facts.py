"""What `folding` needs to know of a function's virtual registers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from lwcc.backends.msp430.instructions import Form, Mode, Operation, Place, decode
from lwcc.compiler.codegen.blocks import instructions, loops
from lwcc.compiler.ir.machine.form import Instruction, LoopPhi, Register, Selected

# The low byte of the result depends on the low bytes of the operands alone.
BYTEWISE = frozenset({"mov", "add", "addc", "sub", "subc", "xor", "and", "bic", "bis", "rla", "rlc"})


class Facts:
    """How often each register is read, and what is known of its upper byte."""

    def __init__(self, selected: Selected, cursors: Iterable[Register]) -> None:
        code = instructions(selected.body)
        carried = [phi for loop in loops(selected.body) for phi in loop.carried]
        # A cursor is written more than once, so no rule may take it for a value.
        leaving = [*selected.departures, *cursors, *(r for carry in carried for r in (carry.initial, carry.next))]
        self.readers = Counter([register for instruction in code for register in instruction.uses] + leaving)
        self.narrow: set[Register] = set()  # its upper byte is zero
        self.read_whole: set[Register] = set(leaving)  # its upper byte matters
        self.undefined = {i.defs[0] for i in code if i.opcode.is_undefined}  # two reads of it may differ
        self._find_read_whole(code)
        if any(isinstance(i.opcode, Form) and i.opcode.byte for i in code):
            self._find_narrow([decode(instruction) for instruction in code], carried)

    def _find_read_whole(self, code: list[Instruction]) -> None:
        carry_read = False
        for instruction in reversed(code):
            opcode, defs, uses = instruction[:3]
            gives_carry = carry_read and bool(opcode.writes_flags)
            carry_read = bool(opcode.reads_flags) or (carry_read and not opcode.writes_flags)
            if isinstance(opcode, Form) and (
                opcode.byte
                or (defs and opcode.mnemonic in BYTEWISE and not gives_carry and defs[0] not in self.read_whole)
            ):
                bases = (uses[:1], opcode.destination), (uses[-1:], opcode.source)
                uses = tuple(base[0] for base, mode in bases if base and mode is Mode.INDEXED)
            self.read_whole.update(uses)

    def _find_narrow(self, operations: list[Operation], carried: list[LoopPhi]) -> None:
        """Assume that every carried value is narrow, and withdraw those that turn out not to be."""
        while True:
            self.narrow = {register for carry in carried for register in (carry.variable, carry.final)}
            for operation in operations:
                if operation.result >= 0 and (operation.byte or self.yields_narrow(operation)):
                    self.narrow.add(operation.result)
                else:
                    self.narrow.discard(operation.result)
            kept = [carry for carry in carried if carry.initial in self.narrow and carry.next in self.narrow]
            if len(kept) == len(carried):
                return
            carried = kept

    def yields_narrow(self, operation: Operation) -> bool:
        source, destination = self._is_narrow(operation.source), self._is_narrow(operation.destination)
        match operation.mnemonic:
            case "mov":
                return source
            case "xor" | "bis":
                return source and destination
            case "and":
                return source or destination
            case "bic" | "rra":
                return destination
        return False

    def _is_narrow(self, place: Place) -> bool:
        if place.mode in (Mode.GENERATED, Mode.IMMEDIATE):
            return isinstance(place.value, int) and 0 <= place.value <= 0xFF
        return place.mode is Mode.REGISTER and place.register in self.narrow
