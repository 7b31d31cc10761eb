"""The commands, on authenticated ciphers."""

import re
from pathlib import Path

import pytest
from random_modes import RandomMode

KEY = bytes(range(16)).hex()
ASCON = f"run ascon128 --key {KEY} --nonce {KEY}"


def test_run_seals_and_unseals(answer):
    assert answer(ASCON)["text"] == "e355159f292911f794cb1432a0103a8a"
    sealed = answer(f"{ASCON} --ad 00 --message 0102")["text"]
    assert answer(f"{ASCON} --ad 00 --message {sealed} --decrypt")["text"] == "0102"


@pytest.mark.parametrize("message", ["00" * 17, "00"])
def test_a_forgery_gives_no_plaintext(lwcc, message):
    ran = lwcc(f"{ASCON} --decrypt --message {message}")
    assert (ran.status, ran.out) == (1, "") and "the tag is wrong" in ran.err


def test_the_cipher_inside_a_mode_runs_with_its_tweak(answer):
    line = f"run romulus_n --key {KEY} --tweak {KEY * 2} --block"
    sealed = answer(f"{line} {KEY}")["block"]
    assert answer(f"{line} {sealed} --decrypt")["block"] == KEY != sealed


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"run ascon128 --key {KEY}", "--nonce is missing"),
        (f"run aes128 --key {KEY}", "--block is missing"),
        (f"run ascon128 --key {KEY} --nonce 00", "a nonce of 16 bytes"),
        (f"run ascon128 --key {KEY} --block 00", "has no block cipher"),
        (f"{ASCON} --block 00", "--block is for one block"),
        (f"run aes128 --key {KEY} --nonce {KEY}", "takes no --nonce"),
        (f"run aes128 --key {KEY} --block {KEY} --tweak 00", "takes no tweak"),
        ("compile ascon128 --arch avr --emit ctr", "has no `ctr`"),
        ("compile ascon128 --arch avr --length 16", "does not apply"),
        ("compile aes128 --arch avr --emit aead_encrypt", "has no `aead_encrypt`"),
        (f"keys ascon128 --arch avr --key {KEY}", "takes no table of round keys"),
    ],
)
def test_refusal(lwcc, line, message):
    ran = lwcc(line)
    assert ran.status == 2 and message in ran.err


def test_kat_writes_nists_file(answer):
    mode = RandomMode(1)
    Path("mode.lwc").write_text(f"cipher mode\n{mode.text}")
    (path,) = answer("kat mode.lwc")["files"]
    assert Path(path) == Path("build", f"LWC_AEAD_KAT_32_{8 * mode.nonce}.txt")
    key, nonce, plain, ad = (bytes(range(size)) for size in (4, mode.nonce, 1, 2))
    fields = {"Key": key, "Nonce": nonce, "PT": plain, "AD": ad, "CT": mode.seal(key, nonce, ad, plain)}
    lines = "".join(f"{name} = {value.hex().upper()}\n" for name, value in fields.items())
    assert f"\n\nCount = 36\n{lines}\n" in Path(path).read_text()
    assert answer(f"check mode.lwc --vectors {path}")["vectors_passed"] == 1089


def test_round_counts_share_one_body(answer):
    files = answer("compile ascon_aead128 --arch armv7m --opt size --effort 0.1")["files"]
    text = Path(files[0]).read_text()
    assert len(re.findall(r"\bb[\w.]* +ascon_aead128_p_rounds\b", text)) == 2
