"""NIST's two functions, which have more arguments than limb code takes. A target writes them from this description."""

from __future__ import annotations

from dataclasses import dataclass

from lwcc.compiler.ir.exports import EXPORTS, OF_NIST, Export
from lwcc.compiler.ir.limbs.form import Cursor, Function, Space, Step, steps
from lwcc.compiler.ir.machine.form import Wipe

# By role, whichever the direction. The lengths are `unsigned long long`, of which only a pointer's width is read.
OUTPUT, OUTPUT_LENGTH, INPUT = Cursor("output"), Cursor("output_length"), Cursor("input")
AD, UNUSED, NONCE, KEY = Cursor("ad"), Cursor("nsec"), Cursor("nonce"), Cursor("key")
TEXT_LEFT, AD_LEFT = Cursor("bytes", Space.NONE), Cursor("ad_bytes", Space.NONE)
FRAME = Cursor("frame")
LENGTH_BYTES = 8


def _roles(export: Export) -> tuple[Cursor, ...]:
    made, given = ("m", "c") if export.decrypts else ("c", "m")
    roles = {made: OUTPUT, f"{made}len": OUTPUT_LENGTH, given: INPUT, f"{given}len": TEXT_LEFT}
    roles |= {"ad": AD, "adlen": AD_LEFT, "nsec": UNUSED, "npub": NONCE, "k": KEY}
    return tuple(roles[name] for name in export.parameters)


PARAMETERS = {export.name: _roles(export) for export in OF_NIST}


def is_entry(function: Function) -> bool:
    return function.name in PARAMETERS


@dataclass(frozen=True)
class Entry:
    """An exported function with those PARAMETERS, which does this, in order.

    1. To decrypt: if TEXT_LEFT is below `tag_bytes`, it returns -1. Otherwise it takes `tag_bytes` off TEXT_LEFT.
    2. It stores TEXT_LEFT, plus `tag_bytes` to encrypt, as an `unsigned long long` at OUTPUT_LENGTH.
    3. It reserves `frame_bytes` of stack, aligned for a limb. FRAME is their lowest address.
    4. It makes the CALLs that are the function's body. Each passes FRAME and then up to three of the parameters, as
       they were after step 1, and with a length as wide as a pointer.
    5. It returns the frame's first limb, which is zero or all ones, as an `int`: 0 or -1.
       Before that it wipes the frame and the stack of its calls, unless `wipe` is None.

    It handles no secret itself.
    """

    function: Function
    frame_bytes: int  # a multiple of the limb's size
    tag_bytes: int  # at most 63
    wipe: Wipe | None = None

    @property
    def decrypts(self) -> bool:
        return EXPORTS[self.function.name].decrypts

    @property
    def calls(self) -> list[Step]:
        return list(steps(self.function.body))
