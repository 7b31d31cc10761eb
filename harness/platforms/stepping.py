"""Cores whose cycles are a sum over instructions: Unicorn executes, and a table counts."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, ClassVar, NamedTuple

import unicorn

from lwcc.compiler.ir.limbs.calls import Fault
from lwcc.harness.platforms.machine import LONG_CALL_CYCLES, MAX_CYCLES, Machine, NoReturn, Outcome

_PAGE = 4096
TRANSLATED_BYTES = 16 << 20  # Unicorn would otherwise map 1 GiB for each call


class Timed(NamedTuple):
    """One instruction."""

    size: int
    cycles: int
    if_taken: int = 0  # what a conditional branch adds
    moves_stack: bool = False
    perform: Callable[[Any], None] | None = None  # does its work, if Unicorn cannot


class Wiring(NamedTuple):
    """Unicorn's numbers for a core and its registers."""

    arch: int
    mode: int
    model: int
    general: tuple[int, ...]
    sp: int
    link: int
    pc: int
    code_bit: int = 0  # set in every address that is jumped to


def runs_too_long(cpu: Any, entry: int, landing: int, pc: int) -> bool:
    """Whether a call takes more instructions than it may take cycles. Unicorn counts those at its full speed."""
    try:
        cpu.emu_start(entry, landing, count=MAX_CYCLES)
    except unicorn.UcError:
        return False
    return bool(cpu.reg_read(pc) != landing)


class SteppedCore(Machine):
    """Any access that is not aligned to its size is a fault."""

    wiring: ClassVar[Wiring]
    call_cycles: ClassVar[int]
    stack_alignment: ClassVar[int]

    @abstractmethod
    def decode(self, code: bytes) -> Timed:
        """The instruction that these four bytes start with."""

    @cached_property
    def _flash(self) -> bytes:
        span = self.image.memory.flash
        return bytes(self.image.paint(span, bytes(len(span))))

    @property
    def _landing(self) -> int:
        return self.image.memory.flash.stop - 4

    def _execute(self, entry: int, registers: list[int]) -> Outcome:
        wiring, (flash, ram) = self.wiring, self.image.memory
        cpu, start, landing = self._power_up(registers), entry | wiring.code_bit, self._landing
        cycles, lowest, following, last = self.call_cycles, ram.stop, 0, Timed(0, 0)
        patience = LONG_CALL_CYCLES
        decoded = cache(lambda address: self.decode(self._flash[address - flash.start : address - flash.start + 4]))

        def step(_cpu: Any, address: int, _size: int, _data: object) -> None:
            nonlocal cycles, lowest, following, last, patience
            if last.moves_stack:
                lowest = min(lowest, sp := cpu.reg_read(wiring.sp))
                if sp % self.stack_alignment:
                    raise Fault(f"the stack pointer is not aligned to {self.stack_alignment} bytes")
            taken, last = last.if_taken * (address != following), decoded(address)
            cycles, following = cycles + taken + last.cycles, address + last.size
            if cycles > patience:
                if cycles > MAX_CYCLES or runs_too_long(self._power_up(registers), start, landing, wiring.pc):
                    raise NoReturn
                patience = MAX_CYCLES
            if last.perform:
                last.perform(cpu)
                cpu.reg_write(wiring.pc, following)

        def access(_cpu: Any, _kind: int, address: int, size: int, _value: int, _data: object) -> None:
            if address % size:
                raise Fault(f"an access of {size} bytes at the misaligned address {address:#x}")

        cpu.hook_add(unicorn.UC_HOOK_CODE, step)
        cpu.hook_add(unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE, access)
        try:
            cpu.emu_start(start, landing)
        except (unicorn.UcError, Fault) as error:
            raise Fault(f"{error} (pc {cpu.reg_read(wiring.pc):#x})") from None
        if cpu.reg_read(wiring.pc) != landing:
            raise Fault("it did not return to its caller")
        if cpu.reg_read(wiring.sp) != ram.stop:
            raise Fault("it did not preserve sp")
        self._ram[:] = cpu.mem_read(ram.start, len(ram))
        return Outcome(cycles, ram.stop - lowest, [cpu.reg_read(register) for register in wiring.general])

    def _power_up(self, registers: list[int]) -> Any:
        wiring, (flash, ram) = self.wiring, self.image.memory
        cpu = unicorn.Uc(wiring.arch, wiring.mode, wiring.model)
        cpu.ctl_set_tcg_buffer_size(TRANSLATED_BYTES)
        rights = unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
        for span, content, right in zip((flash, ram), (self._flash, bytes(self._ram)), rights, strict=True):
            cpu.mem_map(span.start, len(span) + -len(span) % _PAGE, right)
            cpu.mem_write(span.start, content)
        for register, value in zip((*wiring.general, wiring.sp), (*registers, ram.stop), strict=True):
            cpu.reg_write(register, value)
        cpu.reg_write(wiring.link, self._landing | wiring.code_bit)
        return cpu
