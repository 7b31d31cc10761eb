"""The preprocessor's conditions under which a build is chosen. Each holds alike in C, C++ and assembly.

A build needs the kind of part that it was made for, all that its code requires, and with secret tables the very part.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import chain

from lwcc.backends.registry import ARCHITECTURES, PORTABLE
from lwcc.compiler.job import Generated, Job
from lwcc.compiler.target import Device
from lwcc.output.request import Request
from lwcc.output.requirements import NO_ARM_CORE, requirements

Guard = tuple[str, ...]  # all must hold

# Keil's and TI's own compilers can pose as GCC, and have other assemblers.
_GNU_TOOLS = ("defined(__GNUC__)", "defined(__ELF__)", "!defined(__CC_ARM)", "!defined(__TI_COMPILER_VERSION__)")
_M3, _M4_OR_M7 = "__ARM_ARCH_7M__", "__ARM_ARCH_7EM__"
_BASELINE, _MAINLINE_V8 = (
    ("__ARM_ARCH_6M__", "__ARM_ARCH_8M_BASE__"),
    ("__ARM_ARCH_8M_MAIN__", "__ARM_ARCH_8_1M_MAIN__"),
)
_MAINLINE = (_M3, _M4_OR_M7, *_MAINLINE_V8)
_AVR_INSTRUCTIONS = {"mul": "__AVR_HAVE_MUL__", "elpm": "__AVR_HAVE_ELPMX__"}
_RAM_OF_A_SHORT_STACK_POINTER = 128
_RV32_FEATURES = {"m": "__riscv_mul", "c": "__riscv_compressed", "zbb": "__riscv_zbb"}
_MSP430_PART = re.compile(r"(msp|cc|rf)430[a-z]+\d{3}[a-z0-9_]*")  # and not a kind of core, as msp430xv2 is


def _any(*macros: str) -> str:
    tests = " || ".join(f"defined({macro})" for macro in macros)
    return f"({tests})" if macros[1:] else tests


def _avr(device: Device, job: Job, secret_tables: bool) -> Guard:
    def same(feature: str, macro: str) -> str:
        return "!" * (feature not in device.features) + _any(macro)

    return (
        *("defined(__AVR_HAVE_MOVW__)", "defined(__AVR_HAVE_LPMX__)", "__AVR_ARCH__ < 100"),
        "__SIZEOF_INT__ == 2",
        *["!defined(__AVR_HAVE_8BIT_SP__)"] * (device.ram_bytes > _RAM_OF_A_SHORT_STACK_POINTER),
        *(_any(macro) for feature, macro in _AVR_INSTRUCTIONS.items() if feature in device.features),
        same("jmp", "__AVR_HAVE_JMP_CALL__"),  # without it, calls may reach only by wrapping round a small flash
        same("eijmp", "__AVR_3_BYTE_PC__"),
    )


def _msp430(device: Device, job: Job, secret_tables: bool) -> Guard:
    return ("defined(__MSP430__)",)


def _armv7m(device: Device, job: Job, secret_tables: bool) -> Guard:
    """Secret tables stay with the kind of core that they were made for, since a larger one may have a cache."""
    core, unaligned = str(device.mcu).partition("+")[0], [_any("__ARM_FEATURE_UNALIGNED")] * (not job.aligned)
    if core == "cortex-m3":
        return _any(*[_M3] if secret_tables else _MAINLINE), *unaligned
    own = [_M4_OR_M7] if core in ("cortex-m4", "cortex-m7") else _MAINLINE_V8
    return _any(*own), f"!{_any(_M3)}", *unaligned


def _armv6m(device: Device, job: Job, secret_tables: bool) -> Guard:
    return (_any(*_BASELINE, *[_M3] if secret_tables else _MAINLINE),)


def _rv32(device: Device, job: Job, secret_tables: bool) -> Guard:
    return "defined(__riscv)", "__riscv_xlen == 32", *(_any(_RV32_FEATURES[name]) for name in device.features)


# Where a part can run the code of two architectures, it gets the first's.
GUARDS: dict[str, Callable[[Device, Job, bool], Guard]] = {
    "avr": _avr,
    "msp430": _msp430,
    "armv7m": _armv7m,
    "armv6m": _armv6m,
    "rv32": _rv32,
}


def guard(device: Device, job: Job, secret_tables: bool) -> Guard:
    """For the device's kind of part."""
    return () if device.arch == PORTABLE else (*GUARDS[device.arch](device, job, secret_tables), *_GNU_TOOLS)


def build_guard(request: Request, generated: Generated, devices: Sequence[Device]) -> Guard:
    needs = [each.condition for each in requirements(request, generated.source)]
    kind = guard(request.device, request.job, generated.secret_tables)
    return _together(*kind, *needs, *_without_a_cache(request, generated, devices))


def blind_guard(request: Request, generated: Generated, devices: Sequence[Device]) -> Guard | None:
    """Where an assembler that is told of no core must make the build, since the caller may have chosen it."""
    needs = requirements(request, generated.source)
    if not any(each.is_of_arm_core for each in needs):
        return None
    others = [each.condition for each in needs if not each.is_of_arm_core]
    wanted = f"!defined({request.job.prefix}_PORTABLE)"
    return _together(NO_ARM_CORE, wanted, *others, *_without_a_cache(request, generated, devices))


def precedence(device: Device, conditions: Guard) -> tuple[int, int]:
    """Code that asks more of a part is tried before code that asks less."""
    return [*GUARDS, PORTABLE].index(device.arch), -len(conditions)


def may_run_on_a_cache(device: Device) -> bool:
    """Whether other parts of its kind may have one."""
    return ARCHITECTURES[device.arch].has_data_cache is not False


def part_macro(device: Device) -> str | None:
    """The compiler's own, from -mmcu. A vendor's macro will not do: projects define it for only some of their files."""
    is_named = device.arch == "msp430" and _MSP430_PART.fullmatch(str(device.mcu))
    return f"__{str(device.mcu).upper()}__" if is_named else None


def no_cache_macro(prefix: str) -> str:
    """By which users vouch for a part that the compiler does not name."""
    return f"{prefix}_NO_DATA_CACHE"


def _without_a_cache(request: Request, generated: Generated, devices: Sequence[Device]) -> Guard:
    if not (generated.secret_tables and may_run_on_a_cache(request.device)):
        return ()
    return (_any(*dict.fromkeys(filter(None, map(part_macro, devices))), no_cache_macro(request.job.prefix)),)


def _together(*conditions: str) -> Guard:
    """Each test once."""
    tests = ([each] if each.startswith("(") else each.split(" && ") for each in conditions)
    return tuple(dict.fromkeys(chain.from_iterable(tests)))
