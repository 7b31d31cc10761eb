"""The register file, and the roles that avr-gcc's ABI gives it."""

from __future__ import annotations

from lwcc.compiler.ir.machine.form import RegisterClass

X, Y, Z = 26, 28, 30
ZERO = 1  # holds zero at every call and return
RESULT = 24
ARGUMENT_PAIRS = tuple(range(24, 7, -2))
CALLEE_SAVED = (*range(2, 18), Y, Y + 1)
CALL_CLOBBERED = (0, *range(18, 28), Z, Z + 1)

ANY = RegisterClass("any", tuple(range(32)))
UPPER = RegisterClass("upper", tuple(range(16, 32)))  # those that take an immediate
ONLY = tuple(RegisterClass(f"r{unit}", (unit,)) for unit in range(32))

PAIR = RegisterClass("pair", tuple(range(0, 32, 2)), width=2)
UPPER_PAIR = RegisterClass("upper pair", tuple(range(16, 32, 2)), width=2)
WORD_PAIR = RegisterClass("word pair", (24, X, Y, Z), width=2)  # those that adiw and sbiw take
POINTER = RegisterClass("pointer", (X, Y, Z), width=2)
BASE = RegisterClass("base", (Y, Z), width=2)  # the pointers that take a displacement
ONLY_PAIR = {unit: RegisterClass(f"r{unit + 1}:r{unit}", (unit,), width=2) for unit in PAIR.units}

MAX_DISPLACEMENT = 63
POINTER_NAMES = {X: "X", Y: "Y", Z: "Z"}


def spell(unit: int, spec: str) -> str:
    """In an opcode's syntax, `h` names a pair's high half, and `p` names it as a pointer."""
    return POINTER_NAMES[unit] if spec == "p" else f"r{unit + (spec == 'h')}"
