"""The functions that a generated file can export: one record of each one's signature and meaning."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from lwcc.compiler.ir.mode.form import ModeKind


class Operation(Enum):
    SCHEDULE = auto()  # writes round keys
    INVERT_KEYS = auto()  # turns round keys into those for decryption, in place, and returns their address
    BLOCK = auto()
    CBC = auto()
    CTR = auto()
    MESSAGE = auto()  # a mode, on whole messages
    NIST = auto()  # the same, with the key itself and the tag after the text


@dataclass(frozen=True)
class Export:
    name: str  # as `--emit` takes it
    operation: Operation
    parameters: tuple[str, ...]  # as the header names them, without the length of CBC and CTR, which may be fixed
    meaning: str
    decrypts: bool = False  # or prepares the round keys for that, or checks a tag

    @property
    def writes_keys(self) -> bool:
        return self.operation in (Operation.SCHEDULE, Operation.INVERT_KEYS)

    @property
    def is_block_mode(self) -> bool:
        """Whether it takes round keys and a message, whose length is its last argument unless the job fixes it."""
        return self.operation in (Operation.CBC, Operation.CTR)

    @property
    def kernel(self) -> str:
        """The function whose limb code it is built round."""
        return self.name if self.writes_keys else DECRYPT.name if self.decrypts else ENCRYPT.name


_BLOCK, _CHAINED = ("block", "keys"), ("data", "keys", "iv")
KEY_SCHEDULE = Export("key_schedule", Operation.SCHEDULE, ("keys", "key"), "writes the round keys of every key")
TWEAK_SCHEDULE = Export(
    "tweak_schedule", Operation.SCHEDULE, ("keys", "tweak"), "gives the round keys of every tweak, after any other"
)
ENCRYPT = Export("encrypt", Operation.BLOCK, _BLOCK, "computes the spec, for every key and block")
INVERT_KEYS = Export(
    "invert_keys", Operation.INVERT_KEYS, ("keys",), "gives the round keys that decryption needs, for every key", True
)
DECRYPT = Export("decrypt", Operation.BLOCK, _BLOCK, "undoes the spec, for every key and block", True)
CBC_ENCRYPT = Export("cbc_encrypt", Operation.CBC, _CHAINED, "encrypts in CBC, for every key, IV and message")
CBC_DECRYPT = Export("cbc_decrypt", Operation.CBC, _CHAINED, "decrypts in CBC, for every key, IV and message", True)
CTR = Export(
    "ctr",
    Operation.CTR,
    ("data", "keys", "counter"),
    "computes CTR and steps the counter, for every key, counter and message",
)
AEAD_ENCRYPT = Export(
    "aead_encrypt",
    Operation.NIST,
    ("c", "clen", "m", "mlen", "ad", "adlen", "nsec", "npub", "k"),
    "encrypts a message, and appends its tag",
)
AEAD_DECRYPT = Export(
    "aead_decrypt",
    Operation.NIST,
    ("m", "mlen", "nsec", "c", "clen", "ad", "adlen", "npub", "k"),
    "decrypts a message if its tag is right",
    True,
)
_MESSAGE, _SEALED = ("message", "bytes"), ("out", "tag", "keys", "nonce", "ad", "ad_bytes", "in", "bytes")
HASH = Export("hash", Operation.MESSAGE, ("digest", *_MESSAGE), "gives the digest of a message")
XOF = Export(
    "xof",
    Operation.MESSAGE,
    ("out", "out_bytes", *_MESSAGE, "custom", "custom_bytes"),  # the last two only if the spec has them
    "gives any number of bytes for a message",
)
MAC = Export("mac", Operation.MESSAGE, ("tag", "keys", *_MESSAGE), "gives the tag of a message")
MAC_VERIFY = Export("mac_verify", Operation.MESSAGE, MAC.parameters, "says whether a tag is a message's", True)
STREAM_XOR = Export(
    "stream_xor", Operation.MESSAGE, ("out", "keys", "nonce", "in", "bytes"), "adds the keystream to a message"
)
SEAL = Export("seal", Operation.MESSAGE, _SEALED, "encrypts a message, and gives its tag")
OPEN = Export("open", Operation.MESSAGE, _SEALED, "decrypts a message if its tag is right", True)

OF_BLOCK_CIPHERS = (KEY_SCHEDULE, TWEAK_SCHEDULE, ENCRYPT, INVERT_KEYS, DECRYPT, CBC_ENCRYPT, CBC_DECRYPT, CTR)
OF_NIST = (AEAD_ENCRYPT, AEAD_DECRYPT)
OF_KIND = {
    ModeKind.HASH: (HASH,),
    ModeKind.XOF: (XOF,),
    ModeKind.MAC: (KEY_SCHEDULE, MAC, MAC_VERIFY),
    ModeKind.STREAM: (KEY_SCHEDULE, STREAM_XOR),
    ModeKind.AEAD: (KEY_SCHEDULE, SEAL, OPEN, *OF_NIST),
}
EXPORTS = {each.name: each for family in (OF_BLOCK_CIPHERS, *OF_KIND.values()) for each in family}
