"""What the assembler, the preprocessor and the linker make of code for RV32."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

from lwcc.backends.devices.toolchain import (
    LITTLE_ENDIAN,
    Guard,
    Operands,
    Requirement,
    Toolchain,
    any_of,
    has,
    has_tables,
)
from lwcc.compiler.job import Job
from lwcc.compiler.target import Device

_ZBB = "andn|orn|xnor|rol|ror|rori|rev8"
_RV32_FEATURES = {"m": "__riscv_mul", "c": "__riscv_compressed", "zbb": "__riscv_zbb"}


class Rv32Toolchain(Toolchain):
    family = "__riscv"
    operands: ClassVar[Operands] = {
        r"(addi|andi|ori|xori) .*, N": range(-2048, 2048),
        r"(slli|srli|srai|rori) .*, N": range(32),
        r"lui \w+, N": range(1 << 20),
        r"[ls][bhw]u? \w+, N\(\w+\)": range(-2048, 2048),
    }

    def requirements(self, device: Device, job: Job, code: str) -> Iterator[Requirement]:
        abi = "__riscv_xlen == 32 && !defined(__riscv_32e) && !defined(__riscv_abi_rve)"
        yield Requirement(f"defined(__riscv) && {abi}", "RV32I with an ILP32 ABI, and neither RV64 nor RV32E")
        yield Requirement(LITTLE_ENDIAN, "a little-endian core")
        remedy = "mend -march, or give lwcc the right --device"
        if "c" in device.features:
            yield Requirement("(defined(__riscv_compressed) || defined(__riscv_zca))", f"the C extension: {remedy}")
        if has(code, "mul|mulhu"):
            yield Requirement("(defined(__riscv_mul) || defined(__riscv_zmmul))", f"the M extension: {remedy}")
        if has(code, _ZBB):
            yield Requirement("(defined(__riscv_zbb) || defined(__riscv_zbkb))", f"the Zbb extension: {remedy}")
        if has_tables(code):
            yield Requirement("!defined(__PIC__)", "fixed addresses for its tables")

    def guard(self, device: Device, job: Job, secret_tables: bool) -> Guard:
        return "defined(__riscv)", "__riscv_xlen == 32", *(any_of(_RV32_FEATURES[name]) for name in device.features)
