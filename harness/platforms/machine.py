"""What all simulated chips share: buffers between guard bytes, junk everywhere else, and the checks after a call."""

from __future__ import annotations

import random
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from lwcc.compiler.errors import LimitError
from lwcc.compiler.ir.limbs.calls import Fault
from lwcc.harness.platforms.image import Image

MAX_CYCLES = 50_000_000
LONG_CALL_CYCLES = 300_000  # counting is slow, so here a faster run first finds out whether the call ever returns
_GUARD_BYTES = 4
_PC = re.compile(r"\(pc (\w+)\)$")  # with which a simulator ends a fault's message
# The functions of external/runtime.c that stop the core.
_STOPS = {"lwcc_assertion_failed": "an assert() failed", "abort": "it called abort()", "exit": "it called exit()"}
_HEAP_STOP = "lwcc_heap_is_full"


class OutOfRam(LimitError):
    """The buffers and the stack do not fit the chip."""


class NoReturn(Fault):
    def __init__(self) -> None:
        super().__init__(f"no return within {MAX_CYCLES} cycles")


class OutOfHeap(Fault):
    """Outside code asked `malloc` for more than there is."""


class StackOverflow(Fault):
    """The stack reached the buffers. It would have fitted, as far as it got, in `least` bytes of RAM."""

    def __init__(self, message: str, least: int) -> None:
        super().__init__(message)
        self.least = least


@dataclass(frozen=True)
class Abi:
    """A calling convention, over registers as wide as a pointer."""

    word_bits: int
    registers: int
    arguments: tuple[int, ...]  # the first also holds the result
    preserved: Mapping[int, str]


class Outcome(NamedTuple):
    cycles: int
    stack: int
    registers: list[int]


class Call(NamedTuple):
    """Cycles and stack are as docs/measuring.md defines them."""

    cycles: int
    stack: int
    result: int  # unsigned, and as wide as a pointer


def room_for(sizes: Iterable[int]) -> int:
    """The most RAM that aligned buffers of these sizes take beyond static data, with their guard bytes."""
    return sum(size + 2 * _GUARD_BYTES + -size % 4 for size in sizes) + 3


class Machine(ABC):
    """One chip with an image loaded. RAM lasts from call to call, and the stack starts at its top."""

    abi: Abi

    def __init__(self, image: Image, seed: int = 0) -> None:
        self.image = image
        self._junk = random.Random(seed)
        self._base = image.memory.ram.start
        self._ram = image.paint(image.memory.ram, self._junk.randbytes(len(image.memory.ram)))
        ends = [at + len(content) - self._base for at, content in image.contents.items() if at in image.memory.ram]
        self._used = max(ends, default=0)  # bytes from the base; the rest is the stack's
        self._constant: list[slice] = []

    @property
    def pointer_bits(self) -> int:
        return self.abi.word_bits

    @property
    def free_bytes(self) -> int:
        """For more buffers, and the stack."""
        return len(self._ram) - self._used

    def place(self, content: bytes, misalignment: int = 0, writable: bool = True) -> int:
        """Put a buffer in RAM, so many bytes past a word boundary, and return its address."""
        start = (self._used + _GUARD_BYTES + 3) // 4 * 4 + misalignment
        end = start + len(content)
        if end + _GUARD_BYTES > len(self._ram):
            raise OutOfRam(f"the buffers do not fit the chip's {len(self._ram)} bytes of RAM", least=end + _GUARD_BYTES)
        self._ram[start:end] = content
        self._constant += [slice(self._used, start if writable else end), slice(end, end + _GUARD_BYTES)]
        self._used = end + _GUARD_BYTES
        return self._base + start

    def read(self, address: int, size: int) -> bytes:
        return bytes(self._ram[self._span(address, size)])

    def variable(self, symbol: str) -> int:
        """The value of a static variable as wide as a pointer."""
        return int.from_bytes(self.read(self.image.address(symbol), self.pointer_bits // 8), "little")

    def write(self, address: int, content: bytes) -> None:
        self._ram[self._span(address, len(content))] = content

    def call(self, symbol: str, *arguments: int) -> Call:
        """Call a function with pointers and integers. Raises Fault if it breaks the ABI or writes astray."""
        abi = self.abi
        if len(arguments) > len(abi.arguments):
            raise ValueError(f"at most {len(abi.arguments)} arguments go in registers")
        registers = [self._junk.getrandbits(abi.word_bits) for _ in range(abi.registers)]
        for register, value in zip(abi.arguments, arguments, strict=False):
            registers[register] = value % (1 << abi.word_bits)
        self._ram[self._used :] = self._junk.randbytes(len(self._ram) - self._used)
        before = bytes(self._ram)
        try:
            outcome = self._execute(self.image.address(symbol), list(registers))
            self._check_memory(before, outcome.stack)
            if changed := [name for r, name in abi.preserved.items() if outcome.registers[r] != registers[r]]:
                raise Fault(f"it did not preserve {', '.join(changed)}")
        except Fault as fault:
            function = self.image.function_at(int(pc[1], 0)) if (pc := _PC.search(str(fault))) else None
            if function == _HEAP_STOP:
                raise OutOfHeap(f"{symbol}: the heap is full") from None
            where = f" in {function}" if function not in (None, symbol) else ""
            fault.args = (f"{symbol}: {_STOPS.get(function or '', f'{fault}{where}')}",)
            raise
        return Call(outcome.cycles, outcome.stack, outcome.registers[abi.arguments[0]])

    @abstractmethod
    def _execute(self, entry: int, registers: list[int]) -> Outcome:
        """Call the code at `entry`, changing `_ram`. Raises Fault unless it returns with the stack as it was."""

    def _check_stack(self, stack: int) -> None:
        if (least := self._used + stack) > len(self._ram):
            raise StackOverflow(f"its {stack} bytes of stack ran into the buffers", least)

    def _check_memory(self, before: bytes, stack: int) -> None:
        self._check_stack(stack)
        deepest = len(self._ram) - stack
        if self._ram[self._used : deepest] != before[self._used : deepest]:
            raise Fault("it wrote below the stack pointer")
        if any(self._ram[span] != before[span] for span in self._constant):
            raise Fault("it wrote outside its buffers, or to a constant one")

    def _span(self, address: int, size: int) -> slice:
        start = address - self._base
        if not 0 <= start <= len(self._ram) - size:
            raise ValueError(f"{size} bytes at {address:#x} are not in RAM")
        return slice(start, start + size)
