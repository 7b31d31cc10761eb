"""NIST's two functions, which have more arguments than limb code takes. A target writes them from this description."""

from __future__ import annotations

from dataclasses import dataclass

from lwcc.compiler.ir.limbs.form import Cursor, Function, Space, Step, steps
from lwcc.compiler.ir.machine.form import Wipe

# By role, whichever the direction. The lengths are `unsigned long long`, of which only a pointer's width is read.
OUTPUT, OUTPUT_LENGTH, INPUT = Cursor("output"), Cursor("output_length"), Cursor("input")
AD, UNUSED, NONCE, KEY = Cursor("ad"), Cursor("nsec"), Cursor("nonce"), Cursor("key")
TEXT_LEFT, AD_LEFT = Cursor("bytes", Space.NONE), Cursor("ad_bytes", Space.NONE)
FRAME = Cursor("frame")
LENGTH_BYTES = 8

# Comments for the assembly.
ABOUT = ("Keeps the arguments, makes the frame that holds the cipher's state, and calls each phase of the mode.",)
REFUSE, TELL_LENGTH = "refuse less than a tag", "give the length of the output"
MAKE_FRAME, GIVE_VERDICT = "make the frame", "return the verdict, which the last phase left in the frame"

PARAMETERS = {
    "aead_encrypt": (OUTPUT, OUTPUT_LENGTH, INPUT, TEXT_LEFT, AD, AD_LEFT, UNUSED, NONCE, KEY),
    "aead_decrypt": (OUTPUT, OUTPUT_LENGTH, UNUSED, INPUT, TEXT_LEFT, AD, AD_LEFT, NONCE, KEY),
}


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
        return self.function.name == "aead_decrypt"

    @property
    def calls(self) -> list[Step]:
        return list(steps(self.function.body))
