"""The bundled standard modes against a standard library, on lengths round their blocks."""

import hashlib
import random

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, aead, algorithms, modes
from cryptography.hazmat.primitives.cmac import CMAC

import lwcc

LENGTHS = [(0, 0), (1, 15), (14, 16), (15, 17), (16, 55), (33, 56), (48, 64), (130, 145)]


@pytest.mark.parametrize(
    ("name", "settings", "theirs"),
    [
        ("aes128_ocb", {}, aead.AESOCB3),
        ("aes128_ccm8", {}, lambda key: aead.AESCCM(key, 8)),
        ("aes128_ccm8", {"nonce_bytes": 7, "tag_bytes": 16, "key_words": 8}, aead.AESCCM),
        ("chacha20_poly1305", {}, aead.ChaCha20Poly1305),
    ],
)
def test_authenticated(name, settings, theirs):
    cipher, dice = lwcc.load(name, settings=settings), random.Random(0)
    for lengths in LENGTHS:
        key, nonce, ad, plain = map(dice.randbytes, (cipher.key_bytes, cipher.nonce_bytes, *lengths))
        sealed = theirs(key).encrypt(nonce, plain, ad)
        assert (cipher.seal(key, nonce, plain, ad=ad), cipher.unseal(key, nonce, sealed, ad=ad)) == (sealed, plain)


def test_the_other_kinds():
    sha256, cmac, ctr, chacha = map(lwcc.load, ("sha256", "aes128_cmac", "aes128_ctr", "chacha20"))
    dice = random.Random(0)
    for counter, length in LENGTHS:
        key, nonce, message = map(dice.randbytes, (16, 12, length))
        assert sha256.hash(message) == hashlib.sha256(message).digest()
        (theirs := CMAC(algorithms.AES(key))).update(message)
        assert cmac.mac(key, message) == theirs.finalize()
        stream = Cipher(algorithms.AES(key), modes.CTR(nonce + (250 + counter).to_bytes(4))).encryptor()
        assert ctr.stream_xor(key, nonce + (250).to_bytes(4), message, counter=counter) == stream.update(message)
        stream = Cipher(algorithms.ChaCha20(key * 2, counter.to_bytes(4, "little") + nonce), None).encryptor()
        assert chacha.stream_xor(key * 2, nonce, message, counter=counter) == stream.update(message)
