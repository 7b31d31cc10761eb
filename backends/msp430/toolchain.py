"""What the assembler, the preprocessor and the linker make of code for the MSP430."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

from lwcc.backends.devices.toolchain import Guard, Operands, Requirement, Toolchain
from lwcc.compiler.ir.machine.padding import Padding, Piece
from lwcc.compiler.job import Job
from lwcc.compiler.target import Device

_MSP430_PART = re.compile(r"(msp|cc|rf)430[a-z]+\d{3}[a-z0-9_]*")  # and not a kind of core, as msp430xv2 is


class Msp430Toolchain(Toolchain):
    family = "__MSP430__"
    operands: ClassVar[Operands] = {
        r"\w+\.b #N, .*": range(-0x80, 0x100),
        r"[\w.]+ #N(, .*)?": range(-0x8000, 0x1_0000),
        r"[\w.]+ (.*, )?N\(\w+\).*": range(-0x8000, 0x1_0000),
    }

    def requirements(self, device: Device, job: Job, code: str) -> Iterator[Requirement]:
        # Before GCC 4.8 there was only mspgcc, which passes arguments in other registers. Clang poses as GCC 4.2.
        has_eabi = "(defined(__clang__) || __GNUC__ * 100 + __GNUC_MINOR__ >= 408)"
        yield Requirement(f"defined(__MSP430__) && {has_eabi}", "an MSP430 with the EABI")
        large = ("__MSP430X_LARGE__", "__LARGE_CODE_MODEL__", "__LARGE_DATA_MODEL__")
        small = " && ".join(f"!defined({macro})" for macro in large)
        yield Requirement(small, "the small memory model, with addresses of 16 bits")

    def guard(self, device: Device, job: Job, secret_tables: bool) -> Guard:
        return ("defined(__MSP430__)",)

    def part_macro(self, device: Device) -> str | None:
        return f"__{str(device.mcu).upper()}__" if _MSP430_PART.fullmatch(str(device.mcu)) else None

    def padding(self, routines: Sequence[Piece], in_flash: Sequence[Piece], in_ram: Sequence[Piece]) -> Padding:
        """Only data ends at an odd address."""
        return Padding(max((alignment - 1 for _, alignment in (*in_flash, *in_ram)), default=0))
