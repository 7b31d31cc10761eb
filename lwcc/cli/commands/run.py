"""`lwcc run`."""

from __future__ import annotations

import random
from argparse import Namespace
from typing import Any

from lwcc.api.cipher import Cipher
from lwcc.cli.inputs import read_cipher, read_key
from lwcc.cli.reply import Reply
from lwcc.cli.terminal import table
from lwcc.compiler.errors import InputError
from lwcc.compiler.job import Progress
from lwcc.dsl.hex import parse_hex
from lwcc.dsl.load import TraceStep, trace

_OTHER_BLOCKS = 16  # enough that even a single bit of the state is all but sure to change


def run(given: Namespace, progress: Progress) -> Reply:
    of_block = [name for name in ("block", "tweak", "trace") if getattr(given, name) not in (None, False)]
    of_message = [name for name in ("nonce", "ad", "message") if getattr(given, name) is not None]
    if of_block and of_message:
        raise InputError(f"--{of_block[0]} is for one block, and --{of_message[0]} for a message", hint="leave one out")
    key, cipher = read_key(given), read_cipher(given.spec, given)
    is_message = bool(of_message) or (cipher.kind == "aead" and not of_block)
    if getattr(given, needed := "nonce" if is_message else "block") is None:
        raise InputError(f"--{needed} is missing", hint="see `lwcc run --help`")
    return (_message if is_message else _block)(cipher, key, given)


def _optional(given: Namespace, name: str) -> bytes:
    text = getattr(given, name) or ""
    return parse_hex(text, f"--{name}") if text.strip() else b""


def _message(cipher: Cipher, key: bytes, given: Namespace) -> Reply:
    nonce, ad, message = parse_hex(given.nonce, "--nonce"), _optional(given, "ad"), _optional(given, "message")
    result = (cipher.unseal if given.decrypt else cipher.seal)(key, nonce, message, ad=ad)
    return Reply({"instance": cipher.instance, "text": result.hex()}, result.hex())


def _block(cipher: Cipher, key: bytes, given: Namespace) -> Reply:
    block, tweak = parse_hex(given.block, "--block"), _optional(given, "tweak")
    result = (cipher.decrypt if given.decrypt else cipher.encrypt)(key, block, tweak=tweak)
    document: dict[str, Any] = {"instance": cipher.instance, "block": result.hex()}
    if not given.trace:
        return Reply(document, result.hex())

    # Derived decryption has no lines of its own, but it passes through the states of encryption backwards.
    steps = trace(cipher._loaded, key + tweak, result if given.decrypt else block)
    if given.json:
        shown = _depend_on_block(cipher, key + tweak, steps)
        document["trace"] = [
            {"line": s.line, "loops": dict(s.indices), "name": s.name, "value": s.value if i in shown else None}
            for i, s in enumerate(steps)
        ]
        if given.decrypt:
            document["trace"].reverse()
    rows = [(s.line, " ".join(f"{name}={at}" for name, at in s.indices), s.name, s.value) for s in steps]
    text = table(("line", "loops", "name", "value"), reversed(rows) if given.decrypt else rows)
    return Reply(document, f"{text}\n{result.hex()}")


def _depend_on_block(cipher: Cipher, key: bytes, steps: list[TraceStep]) -> set[int]:
    """The other steps hold the key or round keys, which stay out of JSON."""
    dice, changing = random.Random(0), set[int]()
    for _ in range(_OTHER_BLOCKS):
        others = trace(cipher._loaded, key, dice.randbytes(cipher.block_bytes))
        changing.update(i for i, (step, other) in enumerate(zip(steps, others, strict=True)) if step != other)
        if len(changing) == len(steps):
            break
    return changing
