"""Outside code as its own reference: once it gives its known answer, its block functions judge its modes."""

from __future__ import annotations

import random
import struct
from collections.abc import Sequence

from lwcc.compiler.errors import InputError
from lwcc.compiler.ir.limbs.calls import Fault
from lwcc.harness.external.folder import SUPPORT, Folder
from lwcc.harness.platforms.image import Image
from lwcc.harness.platforms.machine import Call, Machine
from lwcc.harness.platforms.registry import Platform

SYMBOLS = {
    "key_schedule": "RunEncryptionKeySchedule",
    "encrypt": "Encrypt",
    "invert_keys": "RunDecryptionKeySchedule",
    "decrypt": "Decrypt",
}
_VECTORS = ("expectedKey", "expectedPlaintext", "expectedCiphertext")
_MOST_BLOCK_BYTES = 128


def call(machine: Machine, symbol: str, *arguments: int) -> Call:
    """FELICS's MSP430 assembly takes two arguments in r15 and r14, as mspgcc did, and today's C in r12 and r13.

    Passing them again in reverse serves both, and on the other machines it only fills idle registers.
    """
    return machine.call(symbol, *arguments, *reversed(arguments if symbol in SYMBOLS.values() else ()))


class Reference:
    """Raises Fault unless the known answer holds both ways."""

    def __init__(self, folder: Folder, platform: Platform, cflags: Sequence[str]) -> None:
        sizes = {"sizes.c": (SUPPORT / "sizes.c").read_text()}
        image = folder.link(platform, sizes, [*SYMBOLS.values(), *_VECTORS, "lwcc_sizes"], ["-DSCENARIO=0", *cflags])
        block_bytes, key_bytes, keys_bytes = struct.unpack("<3I", _constant(image, "lwcc_sizes", 12))
        if not (0 < block_bytes <= _MOST_BLOCK_BYTES and key_bytes and keys_bytes <= len(image.memory.ram)):
            raise InputError(
                f"{folder.name}: BLOCK_SIZE, KEY_SIZE or ROUND_KEYS_SIZE is out of range; they count bytes"
            )
        self.key = _constant(image, _VECTORS[0], key_bytes)
        self.plain, self.cipher = (_constant(image, name, block_bytes) for name in _VECTORS[1:])

        self._machine = machine = platform.machine(image)
        self._block = machine.place(self.plain)
        self._keys = machine.place(random.Random(0).randbytes(keys_bytes))
        key = machine.place(self.key)
        call(machine, SYMBOLS["key_schedule"], key, self._keys)
        self.round_keys = machine.read(self._keys, keys_bytes)
        if (result := self.encrypt(self.plain)) != self.cipher:
            raise Fault(f"Encrypt gives {result.hex()}, and test_vectors.c expects {self.cipher.hex()}")
        call(machine, SYMBOLS["invert_keys"], key, self._keys)
        inverted = machine.read(self._keys, keys_bytes)
        call(machine, SYMBOLS["decrypt"], self._block, self._keys)
        if (result := machine.read(self._block, block_bytes)) != self.plain:
            raise Fault(f"Decrypt gives {result.hex()}, and test_vectors.c expects {self.plain.hex()}")

        # As in FELICS, a schedule that the folder disowns costs nothing; but here only if it does do nothing.
        copies_key = self.round_keys == self.key
        self.schedules = not (folder.says("UseEncryptionKeySchedule") == "no" and copies_key)
        self.inverts = not (folder.says("UseDecryptionKeySchedule") == "no" and inverted == self.round_keys)

    def encrypt(self, block: bytes) -> bytes:
        self._machine.write(self._keys, self.round_keys)
        self._machine.write(self._block, block)
        call(self._machine, SYMBOLS["encrypt"], self._block, self._keys)
        return self._machine.read(self._block, len(block))


def _constant(image: Image, symbol: str, size: int) -> bytes:
    address = image.address(symbol)
    for start, content in image.contents.items():
        if start <= address <= start + len(content) - size:
            return content[address - start : address - start + size]
    raise InputError(f"`{symbol}` is not {size} bytes long, as constants.h says")
