"""What CBC and CTR must give, from a function that encrypts one block."""

from __future__ import annotations

from collections.abc import Callable

Encrypt = Callable[[bytes], bytes]


def _xor(data: bytes, stream: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(data, stream, strict=False))


def cbc_sealed(encrypt: Encrypt, plain: bytes, iv: bytes) -> bytes:
    chain = [iv]
    for at in range(0, len(plain), len(iv)):
        chain.append(encrypt(_xor(plain[at:], chain[-1])))
    return b"".join(chain[1:])


def ctr_sealed(encrypt: Encrypt, plain: bytes, counter: bytes, counter_bits: int = 8) -> tuple[bytes, bytes]:
    """The message, and the counter after it."""
    fixed, count = divmod(int.from_bytes(counter), period := 1 << counter_bits)
    steps = range(-(-len(plain) // len(counter)) + 1)
    counters = [(fixed * period + (count + step) % period).to_bytes(len(counter)) for step in steps]
    return _xor(plain, b"".join(map(encrypt, counters[:-1]))), counters[-1]
