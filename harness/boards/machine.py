"""A board as a machine: the host lays the buffers out, and the monitor calls and measures."""

from __future__ import annotations

import struct
import zlib
from dataclasses import dataclass, replace
from functools import partial

from lwcc.compiler.ir.limbs.calls import Fault
from lwcc.harness.boards.analyser import time_call
from lwcc.harness.boards.files import Board
from lwcc.harness.boards.firmware import Firmware
from lwcc.harness.boards.line import DATA_BYTES, IDLE, BoardFault, Command, Line
from lwcc.harness.platforms.image import MemoryMap
from lwcc.harness.platforms.machine import Abi, Call, Machine, Outcome, OutOfRam

_PAINTS = (0xA5, 0x5A)  # no byte that a function writes can pass for both
_MONITOR_STACK = 64
_MOST_CYCLES = 60_000_000  # within the reach of every coarse count
_COARSE_STEP = 1024
_CLOCK_TOLERANCE = 0.05  # an RC oscillator's


@dataclass
class _Order:
    """One call, which is made many times, each from the same buffers."""

    index: int
    arguments: bytes
    before: bytes
    after: bytes | None = None
    result: int = 0


class BoardMachine(Machine):
    """Every figure is the difference between the call and an idle one, so the monitor's own cost drops out."""

    def __init__(self, board: Board, firmware: Firmware, line: Line, seconds: dict[str, float] | None) -> None:
        """Into `seconds` go the analyser's times, by symbol."""
        identity, stack_pointer = line.greet()
        if identity != firmware.identity:
            hint = "check that `flash` writes the board that `port` leads to"
            raise BoardFault("the board runs other firmware than was just flashed", hint=hint)
        self.abi = Abi(board.core.pointer_bits, registers=0, arguments=(), preserved={})
        start = firmware.image.address("_end") % (1 << self.abi.word_bits)
        free = range(start, max(start, stack_pointer - _MONITOR_STACK))
        super().__init__(replace(firmware.image, memory=MemoryMap(range(0), free), contents={}))
        self._board, self._firmware, self._line = board, firmware, line
        self._analyser, self._times = board.analyser, seconds
        self._on_board = b""  # the buffers as the board has them

    def place(self, content: bytes, misalignment: int = 0, writable: bool = True) -> int:
        return super().place(content, (misalignment - self._base) % 4, writable)

    def variable(self, symbol: str) -> int:
        size, address = self.pointer_bits // 8, self.image.address(symbol) % (1 << self.pointer_bits)
        return int.from_bytes(self._line.ask(Command.READ, address, size, wanted=size), "little")

    def call(self, symbol: str, *arguments: int) -> Call:
        before, words = bytes(self._ram), [value % (1 << self.abi.word_bits) for value in arguments]
        order = _Order(self._firmware.calls.index(symbol), struct.pack(f"<{len(words)}I", *words), before[: self._used])
        try:
            stack, cycles = self._stack(order), self._cycles(order)
            assert order.after is not None
            self._ram[: self._used] = order.after
            self._check_memory(before, 0)
            if self._analyser and self._times is not None:
                self._times[symbol] = self._seconds(order, cycles)
        except Fault as fault:
            raise Fault(f"{symbol}: {fault}") from None
        return Call(cycles, stack, order.result)

    def _execute(self, entry: int, registers: list[int]) -> Outcome:
        raise NotImplementedError("a board's registers are out of reach, so `call` does without this")

    def _stack(self, order: _Order) -> int:
        idle, lowest = (min(self._run(order, Command.STACK | how, paint) for paint in _PAINTS) for how in (IDLE, 0))
        return idle - lowest + self._board.core.idle_stack

    def _cycles(self, order: _Order) -> int:
        period, coarse = 1 << self._board.core.timer_bits, self._run(order, Command.COARSE)
        if coarse > _MOST_CYCLES:
            raise BoardFault(f"a call took more than {_MOST_CYCLES} cycles, which the board's timer cannot count")
        fines = [self._run(order, Command.FINE) % period for _ in range(2)]
        least, most = sorted(fine + round((coarse - fine) / period) * period for fine in fines)
        idle = min(self._run(order, Command.FINE | IDLE) % period for _ in range(2))
        # Prefetching lets a real core vary a little, and the coarse count has interrupts or a prescaler.
        is_steady = most - least <= 2 + least / 200 and abs(coarse - least) <= 2 * _COARSE_STEP + least / 200
        if not is_steady or not least or idle > least + 2:
            counts = f"{least} and {most} cycles, about {coarse} by its coarse count, and {idle} when idle"
            raise BoardFault(f"the board's timer cannot be trusted: one call took {counts}")
        return max(0, least - idle) + self._board.core.idle_cycles

    def _seconds(self, order: _Order, cycles: int) -> float:
        assert self._analyser
        clock = self._board.clock_mhz * 1e6
        timing = time_call(self._analyser, partial(self._idle_then_call, order), self._board.timeout)
        seconds, expected = timing.seconds + self._board.core.idle_cycles / clock, cycles / clock
        if abs(seconds - expected) > _CLOCK_TOLERANCE * expected + 2 * timing.resolution:
            raise BoardFault(
                f"the analyser timed a call at {seconds * 1e6:.1f} us, and the timer at {expected * 1e6:.1f} us",
                hint="check the probe, `channel`, `samplerate` and `clock_mhz`",
            )
        return seconds

    def _idle_then_call(self, order: _Order) -> None:
        for how in (IDLE, 0):
            self._run(order, Command.FINE | how)

    def _run(self, order: _Order, command: int, paint: int = 0) -> int:
        """The monitor's figure. The buffers must end the same each time."""
        self._upload(order.before)
        end = self._base + len(order.before)
        reply = self._line.ask(command, end, order.index, order.arguments, paint, wanted=12)
        figure, result, checksum = map(int, struct.unpack("<3I", reply))
        if command & ~IDLE == Command.STACK and figure <= end:
            size = self._board.device.ram_bytes
            raise OutOfRam(f"the stack ran into the buffers, in the board's {size} bytes of RAM", least=size + 1)
        if not command & IDLE:
            if order.after is None:
                order.after, order.result = self._download(len(order.before)), result
            self._on_board = order.after
        if checksum != zlib.crc32(self._on_board):
            raise BoardFault("the board's buffers differ between two runs of one call")
        return figure

    def _upload(self, content: bytes) -> None:
        for at in range(0, len(content), DATA_BYTES):
            if (piece := content[at : at + DATA_BYTES]) != self._on_board[at : at + DATA_BYTES]:
                self._line.ask(Command.WRITE, self._base + at, len(piece), piece)
        self._on_board = content

    def _download(self, size: int) -> bytes:
        counts = {at: min(DATA_BYTES, size - at) for at in range(0, size, DATA_BYTES)}
        return b"".join(self._line.ask(Command.READ, self._base + at, n, wanted=n) for at, n in counts.items())
