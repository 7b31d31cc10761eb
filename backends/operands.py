"""The numbers that each instruction can hold, by the architectures' manuals.

The built-in executor runs an instruction with any number, so the finished text is held to these before it is written.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from lwcc.backends.thumb.opcodes import is_modified_immediate
from lwcc.compiler.checks.block import failure
from lwcc.compiler.ir.calls import Fault

_NUMBER = r"(?P<number>-?(?:0x[0-9a-f]+|\d+))"
_INSTRUCTION = re.compile(r"^    ([a-z][\w.]*) +(.*)", re.MULTILINE)

Allowed = range | Callable[[int], bool]


def _is_modified(number: int) -> bool:
    return 0 <= number < 1 << 32 and is_modified_immediate(number)


# The first pattern that matches a whole instruction decides. N stands for the number.
_RULES: Mapping[str, Mapping[str, Allowed]] = {
    "avr": {
        r"(ldi|subi|sbci|andi|ori|cpi) \w+, N": range(-128, 256),
        r"\w+ \w+, (lo|hi)8\([-(]*N\)+": range(-0xFFFF, 0x1_0000),
        r"(adiw|sbiw) \w+, N": range(64),
        r"(ldd|std) .*[YZ]\+N(, \w+)?": range(64),
        r"(bst|bld|sbrc|sbrs) \w+, N": range(8),
    },
    "msp430": {
        r"\w+\.b #N, .*": range(-0x80, 0x100),
        r"[\w.]+ #N(, .*)?": range(-0x8000, 0x1_0000),
        r"[\w.]+ (.*, )?N\(\w+\).*": range(-0x8000, 0x1_0000),
    },
    "armv6m": {
        r"(movs|cmp|adds|subs) \w+, #N": range(256),
        r"(adds|subs) \w+, \w+, #N": range(8),
        r"lsls .*#N": range(32),
        r"(lsrs|asrs) .*#N": range(1, 33),
        r"(add|sub) sp, (sp, )?#N": range(0, 512, 4),
        r"(ldr|str) \w+, \[sp, #N\]": range(0, 1024, 4),
        r"(ldr|str) .*#N\]": range(0, 128, 4),
        r"(ldr|str)h .*#N\]": range(0, 64, 2),
        r"(ldr|str)b .*#N\]": range(32),
    },
    "armv7m": {
        r".*(lsl|lsr|asr|ror)(s|\.w)? (\w+, \w+, )?#N\]?": range(33),
        r"(addw|subw) .*#N": range(4096),
        r"movw \w+, #N": range(1 << 16),
        r"(add|sub)(\.w)? .*#N": lambda number: number in range(4096) or _is_modified(number),
        r"(and|orr|eor|bic|orn|mov|mvn|tst|cmp|add|adc|sub|sbc|rsb)s?(\.w)? .*#N": _is_modified,
        r"(ldr|str)d .*#N\]?!?": range(-1020, 1024, 4),
        r"(ldr|str)\S* .*#N\]": range(-255, 4096),
        r"(ldr|str)\S* .*#N(\]!)?": range(-255, 256),
    },
    "rv32": {
        r"(addi|andi|ori|xori) .*, N": range(-2048, 2048),
        r"(slli|srli|srai|rori) .*, N": range(32),
        r"lui \w+, N": range(1 << 20),
        r"[ls][bhw]u? \w+, N\(\w+\)": range(-2048, 2048),
    },
}


def check_operands(source: str, arch: str) -> None:
    """Raises CheckError."""
    rules = [(re.compile(pattern.replace("N", _NUMBER)), allowed) for pattern, allowed in _RULES[arch].items()]
    for text in dict.fromkeys(map(" ".join, _INSTRUCTION.findall(source))):
        for pattern, allowed in rules:
            if found := pattern.fullmatch(text):
                number = int(found["number"], 0)
                if not (number in allowed if isinstance(allowed, range) else allowed(number)):
                    raise failure("assembly", Fault(f"`{text}` has an operand out of range"))
                break
