"""Holding a file's operands to the numbers that its instructions can take.

The built-in executor runs an instruction with any number, so the finished text is checked before it is written.
"""

from __future__ import annotations

import re

from lwcc.backends.registry import toolchain_for
from lwcc.compiler.ir.limbs.calls import Fault

_NUMBER = r"(?P<number>-?(?:0x[0-9a-f]+|\d+))"
_INSTRUCTION = re.compile(r"^    ([a-z][\w.]*) +(.*)", re.MULTILINE)


def check_operands(source: str, arch: str) -> None:
    """Raises CheckError."""
    rules = [
        (re.compile(pattern.replace("N", _NUMBER)), allowed)
        for pattern, allowed in toolchain_for(arch).operands.items()
    ]
    for text in dict.fromkeys(map(" ".join, _INSTRUCTION.findall(source))):
        for pattern, allowed in rules:
            if found := pattern.fullmatch(text):
                number = int(found["number"], 0)
                if not (number in allowed if isinstance(allowed, range) else allowed(number)):
                    raise Fault(f"`{text}` has an operand out of range").in_code("assembly")
                break
