"""What the modes compute, and what they refuse."""

from pathlib import Path

import pytest
from random_specs import loaded

import lwcc

DECLARATIONS = """
permutation p(s: u8[4], count) { return [s[1] ^ count, s[2], s[3], s[0] + s[1]] }
encrypt(x: u8[4] little, k: u8[4] little) { return x ^ k }
"""
AD = "while len(ad) > 0 { s = p(s ^ take(ad, 4), 1) }\n"
FIRST = AD.replace("ad", "plain")
PLAIN = "while len(plain) > 0 {\n s ^= take(plain, 4)\n yield s\n s = p(s, 1) }\n"


def mode(body):
    head = "aead(key: u8[4] little, nonce: u8[4] little, ad, plain) -> u8[4] little"
    return lwcc.Cipher(loaded(f"{DECLARATIONS}{head} {{\nlet s = key ^ nonce\n{body}\nreturn s\n}}"))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (AD, "before it has taken all of `plain`"),
        ("while len(ad) > 0 { s = p(s, 1) }\n" + AD + PLAIN, "may never end"),
        ("while len(ad) < 3 { s ^= take(ad, 4) }\n" + AD + PLAIN, "for as long as enough"),
        ("while len(ad) > 300 { s ^= take(ad, 4) }\n" + AD + PLAIN, "at most 254"),
        ("if len(ad) > 1 << 61 { s = p(s, 1) }\n" + AD + PLAIN, "at most 2^60"),
        (AD + PLAIN + "let m = again(plain)", "may have overwritten"),
        (AD + FIRST + "let m = ciphertext(plain)", "no ciphertext has been yielded"),
        (AD + "let m = again(plain)", "before it has taken all of `plain`"),
        (AD + FIRST + "let m = again(ad)", "only for the plaintext"),
        (AD + FIRST + "let m = again(plain)\n" + PLAIN, "is used up"),
        (AD + FIRST + "if len(ad) == 0 { s = p(s, 1) }\nlet m = again(again(plain))", "at most one second pass"),
        (AD + FIRST + "let m = again(plain)\n" + PLAIN.replace("plain", "m"), "second pass depends on the first"),
        (AD + PLAIN + "let c = ciphertext(plain)\n" + AD.replace("ad", "c"), "may use nothing of the first"),
        ("let n = mul_mod(s as u32, s as u32, 65537)\n" + AD + PLAIN, "not just below a power of two"),
        ("if len(ad) > 3 { return s }\n" + AD + PLAIN, "`return` cannot depend"),
        ("let n = 0\nif len(ad) > 3 { n = 1 }\n" + AD + PLAIN, "only words can"),
        ("let n = len(ad) + 1\n" + AD + PLAIN, "cannot use it here"),
        ("let n = len(ad)\n" + AD + "s ^= n as u8[4]\n" + PLAIN, "has changed since"),
        ("s ^= take(key, 4)\n" + AD + PLAIN, "a message is needed here"),
        ("s ^= take(ad, 4, 256)\n" + AD + PLAIN, "the mark is the one byte"),
        ("s ^= present(ad)\n" + AD + PLAIN, "no one `take`"),
        ("s = p(s, key[0])\n" + AD + PLAIN, "is keyless"),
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


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hash(m) { }", "not the arguments and the result of `hash`"),
        ("hash(m: u8) -> u8 big { return 0 }", "is a message, and has no type"),
        ("hash(m) -> u8 { return 0 }", "the digest needs a byte order"),
        ("hash(m < 9) -> u8 big { return 0 }", "only the messages of an `aead`"),
        ("hash(m) -> u8 big { return take(m, 1)[0] }", "before it has taken all of `m`"),
        ("hash(m) -> u8 big { yield take(m, 1) }", "yield"),
        ("hash(m) -> u8 big { return 0 }\nxof(m, out) { }", "has a mode already"),
        ("xof(m, out) { return 0 }", "returns nothing"),
        ("xof(m, out) { yield take(m, 1) }", "some input may still be left"),
        ("xof(m, out) { let x = take(out, 1) }", "has nothing to take"),
        ("xof(m, out) { while len(m) > 0 { let x = take(m, 1) } }", "before it has given all of `out`"),
        ("stream(k: u8 big, n: u8 big, c: u24, m) { }", "a counter is a u8"),
        ("stream(k: u8 big, n: u8 big, c: u8 big, m) { }", "has no byte order"),
        ("stream(k: u8 big, n: u8 big, m) { while len(m) > 0 { k ^= take(m, 1)[0] } }", "no ciphertext yet"),
        ("aead(k: u8 big, n: u8 big, ad, m < 1) -> u8 big { return k }", "leaves no room"),
    ],
)
def test_refusal_of_a_kind(text, message):
    with pytest.raises(lwcc.InputError) as caught:
        loaded(text)
    assert message in str(caught.value) and caught.value.diagnostics[0].span


def test_the_examples_in_the_docs_run(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "writing-modes.md").read_text("utf-8")
    ciphers = {}
    for part in page.split("```lwc\n")[1:]:
        (path := tmp_path / "example.lwc").write_text(part.partition("```")[0])
        cipher = lwcc.load(path)
        ciphers[cipher.kind] = cipher
    assert ciphers["mac"].check() == 1
    assert ciphers["xof"].xof(b"text", 11)[:5] == ciphers["xof"].xof(b"text", 5)
    cipher, key = ciphers["aead"], bytes(range(8))
    assert cipher.unseal(key, key, cipher.seal(key, key, b"nine more", ad=b"five."), ad=b"five.") == b"nine more"


@pytest.mark.parametrize(
    "body",
    [
        PLAIN + AD,
        "while len(ad) > 0 { s = encrypt(s, take(ad, 4)) }\n" + PLAIN,
        AD + FIRST + "let m = again(plain)\nlet t = s\nwhile len(m) > 0 {\nt = p(t, 2)\nyield take(m, 4) ^ t }",
        PLAIN + "let c = ciphertext(plain)\ns = key\n" + AD + AD.replace("ad", "c"),
        AD + "while len(plain) >= 4 {\nlet m = take(plain, 4)\nyield p(m ^ key, 3) ^ nonce\ns ^= m }\n" + PLAIN,
    ],
    ids=["ad last", "changing key", "again", "ciphertext", "through a permutation"],
)
def test_decryption_is_derived(body):
    cipher, key, nonce = mode(body), b"key.", b"once"
    for plain in (b"", b"four", b"eleven more"):
        sealed = cipher.seal(key, nonce, plain, ad=b"five.")
        assert cipher.unseal(key, nonce, sealed, ad=b"five.") == plain
        with pytest.raises(lwcc.CheckError):
            cipher.unseal(key, nonce, sealed[:-1] + bytes([sealed[-1] ^ 1]), ad=b"five.")


def test_a_message_must_be_shorter_than_its_limit():
    body = "let s = key\n" + AD + PLAIN + "return s"
    head = "aead(key: u8[4] big, nonce: u8 big, ad, plain < 6) -> u8[4] big"
    cipher = lwcc.Cipher(loaded(f"{DECLARATIONS}{head} {{\n{body}\n}}"))
    assert cipher.unseal(b"key.", b"n", cipher.seal(b"key.", b"n", b"five.")) == b"five."
    for run, text in ((cipher.seal, bytes(6)), (cipher.unseal, bytes(10))):
        with pytest.raises(lwcc.InputError, match="at most 5 bytes, not 6"):
            run(b"key.", b"n", text)


def test_a_short_block_is_padded_with_zeros_and_cut_to_its_length():
    cipher = mode(AD + PLAIN)
    assert cipher.seal(bytes([1, 2, 3, 4]), bytes(4), bytes([16, 32])) == bytes([17, 34, 35, 3, 4, 51])
