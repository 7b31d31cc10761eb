"""One call of a function: its buffers and arguments, and what the calling convention demands when it returns."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

from lwcc.compiler.ir.exports import (
    EXPORTS,
    Operation,
)
from lwcc.compiler.ir.limbs.form import Space
from lwcc.compiler.job import Job
from lwcc.compiler.modes.block import message_bytes
from lwcc.proof.circuit import CHAIN, KEY, MESSAGE, UNKNOWN, Circuit
from lwcc.proof.core import RETURNED, Core
from lwcc.proof.failures import Breach
from lwcc.proof.logic import Word, fixed, joined
from lwcc.proof.memory import Region
from lwcc.proof.numbers import Number
from lwcc.proof.program import Program

STEPS_PER_BLOCK = 500_000


def takes_length(job: Job, function: str) -> bool:
    return EXPORTS[function].is_block_mode and job.length is None


class Call:
    def __init__(
        self,
        program: Program,
        function: str,
        circuit: Circuit,
        contents: Mapping[str, Word],
        addresses: Mapping[str, int] | None = None,
    ) -> None:
        """A buffer may hold anything unless `contents` names it, and lies anywhere unless there are `addresses`."""
        self.program, self.function, self.circuit, self.job = program, function, circuit, program.job
        self.export, self._contents, self._word = EXPORTS[function], contents, program.word_bytes
        self.buffers = [self._buffer(name) for name in EXPORTS[function].parameters]
        self.data, self.chain = self.buffers[0], self.buffers[-1]  # as the modes have them
        self.numbers = program.numbers(circuit, self.buffers, addresses)
        self._before: dict[str, Word] = {}

    @property
    def most_steps(self) -> int:
        return STEPS_PER_BLOCK * (2 + (self.data.size // self.job.block_bytes if self.export.is_block_mode else 0))

    def enter(self, length: Number | None = None) -> Core:
        """A core at the function's first instruction."""
        program, numbers = self.program, self.numbers
        core = program.start(numbers, self.buffers)
        arguments = [region.start for region in self.buffers]
        for place, number in enumerate(arguments if length is None else [*arguments, length]):
            core.pass_argument(place, numbers.word(number))
        core.call(program.listing.labels[self.job.symbols[self.function]], RETURNED)
        self._before = core.preserved()
        return core

    def initial(self, region: Region, start: int, size: int) -> Word:
        return joined(map(region.initial, range(start, start + size)))

    def check_return(self, core: Core, refuses: bool = False) -> None:
        """`refuses` says that the length is one that CBC must refuse."""
        check_restored(core, self._before)
        if self.export.operation is Operation.INVERT_KEYS and core.argument(0) != self.numbers.word(self.data.start):
            raise Breach("it does not return its argument", core.line)
        if self.export.operation is Operation.CBC and self.job.length is None:
            if core.argument(0) != fixed(-refuses, self.numbers.width):
                raise Breach(f"it does not return {-refuses}", core.line)
            if refuses and any(core.memory.written[region] for region in self.buffers):
                raise Breach("it writes to its buffers, and then refuses the length", core.line)

    def _buffer(self, name: str) -> Region:
        job, function, circuit = self.job, self.function, self.circuit
        origin, size, writable = MESSAGE, job.block_bytes, True
        alignment, space = self._word if job.aligned else 1, Space.RAM
        if name == "keys":
            (size, alignment), origin = self.program.keys, UNKNOWN
            writable, space = self.export.writes_keys, Space.FLASH if job.keys_in_flash else space
        elif name in ("key", "tweak"):
            origin, size, writable = KEY, job.key_bytes if name == "key" else job.tweak_bytes, False
        elif name == "data":
            size = (
                len(self._contents.get(name, ())) // 8 if job.length is None else message_bytes(job, EXPORTS[function])
            )
        elif name != "block":
            origin, writable = CHAIN, name == "counter" or job.length is None
        content = self._contents.get(name)

        @cache
        def initial(offset: int) -> Word:
            return circuit.fresh(8, origin) if content is None else content[8 * offset : 8 * offset + 8]

        return Region(name, alignment, size, initial, space, writable)


def check_restored(core: Core, before: Mapping[str, Word]) -> None:
    changed = [name for name, word in core.preserved().items() if word != before[name]]
    if changed or core.memory.sp:
        raise Breach(f"it does not restore {', '.join(changed) or 'the stack pointer'}", core.line)


def leftovers(job: Job, core: Core) -> dict[str, Word]:
    """The places outside its buffers in which a function may leave no secret, and what it left there."""
    registers = {core.register_name(unit): word for unit, word in enumerate(core.registers)}
    flags = {f"the flag {name}": (core.flag(name),) for name in core.flags}
    stack = {f"the stack, {-at} bytes down": word for at, word in sorted(core.memory.dead.items(), reverse=True)}
    return registers | flags | stack if job.wipe else stack if job.clears_stack else {}
