"""What a file needs of the core and the ABI, in the preprocessor's terms, and the lines that refuse all else.

A file asks only for what its own code uses. The header asks too, since a caller's compiler may be told of a core that
the assembler is not. Each condition holds alike for GCC and Clang, in C, C++ and assembly.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from lwcc.backends.avr.cores import SHORT_STACK_POINTER
from lwcc.output.request import Request

# Without -mcpu, GCC and Clang speak of these old cores, on which no Cortex-M code runs.
NO_ARM_CORE = "(defined(__ARM_ARCH_4T__) || (defined(__clang__) && defined(__ARM_ARCH_5TE__)))"
_ARM_NAMES = {"armv7m": "armv7-m", "armv6m": "armv6s-m"}
_FAMILIES = {"avr": "__AVR__", "msp430": "__MSP430__", "armv7m": "__arm__", "armv6m": "__arm__", "rv32": "__riscv"}
_LITTLE_ENDIAN = "__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__"
_ZBB = "andn|orn|xnor|rol|ror|rori|rev8"
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)


class Requirement(NamedTuple):
    condition: str  # with `||` only inside brackets
    need: str
    is_of_arm_core: bool = False  # and so cannot be judged without -mcpu


def requirements(request: Request, source: str) -> list[Requirement]:
    found = _c if request.language == "c" else _OF_ASSEMBLY[request.device.arch]
    return list(found(request, source))


def guarded(request: Request, source: str) -> str:
    """The source, with its refusals after the opening comment."""
    paragraphs = [
        _refusal(f"!({each.condition})" + f" && !{NO_ARM_CORE}" * each.is_of_arm_core, f"This file needs {each.need}.")
        for each in requirements(request, source)
    ]
    if request.language == "asm" and request.device.arch in _ARM_NAMES:
        paragraphs.append(_naming_the_core(request.device.arch))
    opening, end, code = source.partition(" */\n")
    return "".join([opening, end, *(f"\n{each}\n" for each in paragraphs), code])


def header_refusals(request: Request, source: str) -> list[str]:
    """Only on the code's own family of cores, so that a host's tools can still read the header."""
    if request.language == "c":
        return []
    family = f"defined({_FAMILIES[request.device.arch]})"
    return [
        _refusal(f"{family} && !({each.condition})", f"{request.job.prefix}.S needs {each.need}.")
        for each in requirements(request, source)
    ]


def _refusal(condition: str, message: str) -> str:
    return f'#if {condition}\n#error "{message}"\n#endif'


def _naming_the_core(arch: str) -> str:
    """The linker chooses its veneers for the largest core that any object claims, even one that it drops."""
    directives = ".thumb", f".arch {_ARM_NAMES[arch]}", ".object_arch armv4t", ".eabi_attribute Tag_THUMB_ISA_use, 1"
    about = "/* Without -mcpu, name the instructions here, and leave it to the other objects to name the core. */"
    return "\n".join([about, f"#if {NO_ARM_CORE}", *(f"    {each}" for each in directives), "#endif"])


def _has(source: str, words: str) -> bool:
    return re.search(rf"(?<![\w.])({words})(?!\w)", _COMMENT.sub("", source)) is not None


def _has_tables(source: str) -> bool:
    return _has(source, r"\.rodata")


def _c(request: Request, source: str) -> Iterator[Requirement]:
    """No C depends on a type's size. That for the AVR joins and parts bytes through unions."""
    if request.device.arch == "avr" and _has(source, r"(join|byte_of)\d+"):
        condition = f"defined(__BYTE_ORDER__) && {_LITTLE_ENDIAN}"
        yield Requirement(condition, "a little-endian machine: give lwcc --arch portable")


def _avr(request: Request, source: str) -> Iterator[Requirement]:
    # The XMEGA, the newer tinyAVR and the reduced cores have numbers from 100, and no registers among their data.
    classic = "defined(__AVR_HAVE_MOVW__) && defined(__AVR_HAVE_LPMX__) && __AVR_ARCH__ < 100"
    yield Requirement(classic, "an AVR with a classic core that has movw, such as an ATmega or an ATtiny85")
    features, is_mode, remedy = request.device.features, request.job.mode is not None, "give lwcc the right --device"
    if "mul" in features:
        yield Requirement("defined(__AVR_HAVE_MUL__)", f"an AVR with mul: {remedy}")
    if _has(source, "jmp|call"):
        yield Requirement("defined(__AVR_HAVE_JMP_CALL__)", f"an AVR with jmp and call: {remedy}")
    if _has(source, "elpm|__RAMPZ__"):
        yield Requirement("defined(__AVR_HAVE_ELPMX__)", f"an AVR with elpm: {remedy}")
    if _has(source, "__SP_H__"):
        # Clang has no macro for it, and so the parts are named.
        macros = ("SP8", *(f"ATtiny{name.removeprefix('attiny').upper()}" for name in SHORT_STACK_POINTER))
        long = " && ".join(f"!defined(__AVR_{each}__)" for each in macros)
        yield Requirement(long, "an AVR with a stack pointer of 16 bits")
    if is_mode:  # whose arguments lie above the return address
        yield Requirement("__SIZEOF_INT__ == 2", "the usual sizes of types: leave -mint8 out")
    if "eijmp" in features and is_mode:
        yield Requirement("defined(__AVR_3_BYTE_PC__)", f"an AVR with return addresses of three bytes: {remedy}")
    # Shared saves pop a return address, and wiping, which alone reads the stack pointer into Z, counts its bytes.
    if "eijmp" not in features and (is_mode or _has(source, "ijmp|in +r30, __SP_L__")):
        yield Requirement("!defined(__AVR_3_BYTE_PC__)", f"an AVR with return addresses of two bytes: {remedy}")


def _msp430(request: Request, source: str) -> Iterator[Requirement]:
    # Before GCC 4.8 there was only mspgcc, which passes arguments in other registers. Clang poses as GCC 4.2.
    has_eabi = "(defined(__clang__) || __GNUC__ * 100 + __GNUC_MINOR__ >= 408)"
    yield Requirement(f"defined(__MSP430__) && {has_eabi}", "an MSP430 with the EABI")
    large = ("__MSP430X_LARGE__", "__LARGE_CODE_MODEL__", "__LARGE_DATA_MODEL__")
    small = " && ".join(f"!defined({macro})" for macro in large)
    yield Requirement(small, "the small memory model, with addresses of 16 bits")


def _arm(request: Request, source: str) -> Iterator[Requirement]:
    yield Requirement("defined(__ARMEL__) && defined(__ARM_EABI__)", "a little-endian Arm core with the EABI")
    if request.device.arch == "armv6m":
        core = "__ARM_ARCH >= 6 && defined(__ARM_ARCH_ISA_THUMB)"
        yield Requirement(core, "the Thumb instructions of a Cortex-M0", is_of_arm_core=True)
    else:
        need = "Thumb-2, as in a Cortex-M3: for a smaller core, give lwcc --arch armv6m"
        yield Requirement("__ARM_ARCH_ISA_THUMB >= 2", need, is_of_arm_core=True)
        if not request.job.aligned:
            need = "unaligned accesses: allow them, or give lwcc --aligned"
            yield Requirement("defined(__ARM_FEATURE_UNALIGNED)", need, is_of_arm_core=True)
    yield Requirement("!defined(__ARM_FEATURE_BTI_DEFAULT)", "branch targets unchecked, since it has no bti")
    if _has(source, "r9"):
        yield Requirement("!defined(__ARM_RWPI)", "r9 for itself: give lwcc --reserve r9")
    if _has_tables(source):
        yield Requirement("!defined(__PIC__) && !defined(__ARM_ROPI)", "fixed addresses for its tables")
    if _has(source, r"\.L\w+_literal\d+"):
        # Neither -mpure-code nor -mexecute-only sets a macro, or reaches the assembler.
        yield Requirement("!defined(LWCC_EXECUTE_ONLY)", "to read the literals among its code: give lwcc --lang c")


def _rv32(request: Request, source: str) -> Iterator[Requirement]:
    abi = "__riscv_xlen == 32 && !defined(__riscv_32e) && !defined(__riscv_abi_rve)"
    yield Requirement(f"defined(__riscv) && {abi}", "RV32I with an ILP32 ABI, and neither RV64 nor RV32E")
    yield Requirement(_LITTLE_ENDIAN, "a little-endian core")
    remedy = "mend -march, or give lwcc the right --device"
    if "c" in request.device.features:
        yield Requirement("(defined(__riscv_compressed) || defined(__riscv_zca))", f"the C extension: {remedy}")
    if _has(source, "mul|mulhu"):
        yield Requirement("(defined(__riscv_mul) || defined(__riscv_zmmul))", f"the M extension: {remedy}")
    if _has(source, _ZBB):
        yield Requirement("(defined(__riscv_zbb) || defined(__riscv_zbkb))", f"the Zbb extension: {remedy}")
    if _has_tables(source):
        yield Requirement("!defined(__PIC__)", "fixed addresses for its tables")


_OF_ASSEMBLY: dict[str, Callable[[Request, str], Iterator[Requirement]]] = {
    "avr": _avr,
    "msp430": _msp430,
    "armv7m": _arm,
    "armv6m": _arm,
    "rv32": _rv32,
}
