"""The kinds of mode, as a spec declares them."""

from __future__ import annotations

from typing import NamedTuple

MESSAGES = ("ad", "text", "output")


class ModeForm(NamedTuple):
    text: str
    roles: tuple[tuple[str, ...], ...]  # of its arguments, for each number of them
    result: str  # what it returns, if anything


MODE_FORMS = {
    "hash": ModeForm("hash(message) -> TYPE little { .. }", (("text",),), "digest"),
    "xof": ModeForm("xof(message, out) { .. }", (("text", "output"), ("ad", "text", "output")), ""),
    "mac": ModeForm("mac(key: TYPE little, message) -> TYPE little { .. }", (("key", "text"),), "tag"),
    "stream": ModeForm(
        "stream(key: TYPE little, nonce: TYPE little, counter: u32, plain) { .. }",
        (("key", "nonce", "text"), ("key", "nonce", "counter", "text")),
        "",
    ),
    "aead": ModeForm(
        "aead(key: TYPE little, nonce: TYPE little, ad, plain) -> TYPE little { .. }",
        (("key", "nonce", "ad", "text"),),
        "tag",
    ),
}
