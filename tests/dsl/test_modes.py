"""What `aead`, `take`, `yield` and `permutation` refuse."""

from pathlib import Path

import pytest
from random_specs import loaded

import lwcc

DECLARATIONS = """
permutation p(s: u8[4], count) { return [s[1] ^ count, s[2], s[3], s[0] + s[1]] }
encrypt(x: u8[4] little, k: u8[4] little) { return x ^ k }
"""
AD = "while len(ad) > 0 { s = p(s ^ take(ad, 4), 1) }\n"
PLAIN = "while len(plain) > 0 {\n s ^= take(plain, 4)\n yield s\n s = p(s, 1) }\n"


def mode(body):
    head = "aead(key: u8[4] little, nonce: u8[4] little, ad, plain) -> u8[4] little"
    return lwcc.Cipher(loaded(f"{DECLARATIONS}{head} {{\nlet s = key ^ nonce\n{body}\nreturn s\n}}"))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (AD, "before it has taken all of `plain`"),
        (PLAIN + AD, "associated data may still be left"),
        ("while len(ad) > 0 { s = p(s, 1) }\n" + AD + PLAIN, "may never end"),
        ("while len(ad) < 3 { s ^= take(ad, 4) }\n" + AD + PLAIN, "for as long as enough"),
        ("if len(ad) > 300 { s = p(s, 1) }\n" + AD + PLAIN, "at most 254"),
        ("if len(ad) > 3 { return s }\n" + AD + PLAIN, "`return` cannot depend"),
        ("let n = 0\nif len(ad) > 3 { n = 1 }\n" + AD + PLAIN, "only words can"),
        ("let n = len(ad) + 1\n" + AD + PLAIN, "cannot use it here"),
        ("let n = len(ad)\n" + AD + "s ^= n as u8[4]\n" + PLAIN, "has changed since"),
        ("s ^= take(key, 4)\n" + AD + PLAIN, "a message is needed here"),
        ("s ^= take(ad, 4, 256)\n" + AD + PLAIN, "the mark is the one byte"),
        ("s ^= present(ad)\n" + AD + PLAIN, "no one `take`"),
        ("s = p(s, key[0])\n" + AD + PLAIN, "is keyless"),
        ("while len(ad) > 0 { s = encrypt(s, take(ad, 4)) }\n" + PLAIN, "key changes with the message"),
        (AD + "yield s\n" + PLAIN, "follows no `take`"),
        (AD + PLAIN.replace("yield s", "s = p(s, 2)"), "has no ciphertext yet"),
        (AD + PLAIN.replace("yield s", "yield s[0..3]"), "3 bytes of ciphertext for 4"),
        (AD + PLAIN.replace("yield s", "yield s as u32"), "an array of bytes"),
        (AD + PLAIN.replace("s ^=", "s +="), "no decryption can be derived"),
    ],
)
def test_refusal(body, message):
    with pytest.raises(lwcc.InputError) as caught:
        mode(body)
    assert message in str(caught.value) and caught.value.diagnostics[0].span


def test_the_example_in_the_docs_decrypts_what_it_encrypts(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "modes.md").read_text("utf-8")
    (path := tmp_path / "duplex.lwc").write_text(page.split("```lwc\n")[1].partition("```")[0])
    cipher, key = lwcc.load(path), bytes(range(8))
    assert cipher.unseal(key, key, cipher.seal(key, key, b"nine more", ad=b"five."), ad=b"five.") == b"nine more"


def test_a_short_block_is_padded_with_zeros_and_cut_to_its_length():
    cipher = mode(AD + PLAIN)
    assert cipher.seal(bytes([1, 2, 3, 4]), bytes(4), bytes([16, 32])) == bytes([17, 34, 35, 3, 4, 51])
