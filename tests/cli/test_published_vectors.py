"""`lwcc check --vectors` on the layouts of NIST's CAVP and of Wycheproof. The values are OpenSSL's."""

import json
from functools import cache
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from lwcc import CheckError, InputError, load

KEY, IV, TEXT, AD = bytes(range(16)), bytes(range(100, 114)) + b"\xff\xff", bytes(range(32, 80)), b"header"
NONCE = IV[:12]
loaded = cache(load)


def encrypted(mode, plain, key=KEY):
    return Cipher(algorithms.AES(key), mode).encryptor().update(plain)


def fed_back(name, plain):
    """OFB and CFB by their definitions, on OpenSSL's block function."""
    state, sealed, step = IV, b"", 1 if name == "CFB8" else 16
    for at in range(0, len(plain), step):
        stream = encrypted(modes.ECB(), state)
        sealed += bytes(a ^ b for a, b in zip(plain[at : at + step], stream, strict=False))
        state = stream if name == "OFB" else (IV + sealed)[-16:]
    return sealed


def record(**fields):
    return "".join(f"{name} = {value.hex()}\n" for name, value in fields.items()).join(["COUNT = 0\n", "\n"])


def message(name, plain=TEXT):
    if name == "ECB":
        return record(KEY=KEY, PLAINTEXT=plain, CIPHERTEXT=encrypted(modes.ECB(), plain))
    sealed = encrypted(getattr(modes, name)(IV), plain) if name in ("CBC", "CTR") else fed_back(name, plain)
    return record(KEY=KEY, IV=IV, PLAINTEXT=plain, CIPHERTEXT=sealed)


def counts(instance, text, name="v.rsp"):
    Path(name).write_text(text, newline="\r\n")
    return loaded(instance).run_vectors(name)


@pytest.mark.parametrize("name", ["ECB", "CBC", "CTR", "OFB", "CFB128", "CFB8"])
def test_messages_of_several_blocks(name):
    text = message(name, TEXT if name in ("ECB", "CBC") else TEXT[:35])
    assert counts("aes128", f"# AESVS MMT test data for {name}\n\n[ENCRYPT]\n{text}[DECRYPT]\n{text}") == (2, 0)
    assert counts("aes128", text) == (1, 0)
    with pytest.raises(CheckError):
        counts("aes128", text.replace(TEXT[32:35].hex(), "000000"))


@pytest.mark.parametrize(
    ("text", "name"),
    [("# for CBC\n" + message("CTR"), "v.rsp"), (message("CTR"), "CBCMMT.rsp"), (message("CBC") + message("CTR"), "v")],
    ids=["comment", "file name", "other records"],
)
def test_a_record_is_held_to_the_mode_of_its_file(text, name):
    with pytest.raises(CheckError):
        counts("aes128", text, name)


def test_other_sizes_are_skipped_and_counted(lwcc, answer):
    longer = record(KEY=2 * KEY, PLAINTEXT=IV, CIPHERTEXT=encrypted(modes.ECB(), IV, 2 * KEY))
    Path("v.rsp").write_text(longer + message("ECB") + longer)
    document = answer("check aes128 --vectors v.rsp")
    assert (document["vectors_passed"], document["vectors_skipped"]) == (1, 2)
    ran = lwcc("check aes192 --vectors v.rsp")
    assert ran.status == 2 and "no vector has the sizes of aes192" in ran.err


@pytest.mark.parametrize(("comment", "name"), [("# AESVS MCT test data for ECB\n", "v.rsp"), ("", "ECBMCT128.rsp")])
def test_monte_carlo_files_are_refused_by_name(comment, name):
    with pytest.raises(InputError, match="Monte Carlo"):
        counts("aes128", comment + message("ECB"), name)


def gcm(plain=TEXT[:20], nonce=NONCE, ad=AD):
    sealed = AESGCM(KEY).encrypt(nonce, plain, ad)
    return {"Key": KEY, "IV": nonce, "CT": sealed[:-16], "AAD": ad, "Tag": sealed[-16:]}


def test_gcm_with_expected_failures():
    short = gcm() | {"Tag": gcm()["Tag"][:8]}
    records = [record(**gcm(b"", ad=b""), PT=b""), record(**gcm() | {"AAD": b"forged"}).rstrip() + "\nFAIL\n"]
    records += [record(**short, PT=TEXT[:20]), record(**gcm(nonce=IV), PT=TEXT[:20]), record(**gcm(), PT=TEXT[:20])]
    assert counts("aes_gcm", "[Keylen = 128]\n[PTlen = 0]\n\n".join(["", *records])) == (3, 2)
    with pytest.raises(CheckError, match="must refuse"):
        counts("aes_gcm", record(**gcm()) + "FAIL\n")


def test_a_key_that_stands_once_for_its_section():
    sealed = AESGCM(KEY).encrypt(NONCE, b"", b"")
    section = f"[Alen = 0, Plen = 0, Nlen = 12, Tlen = 16]\n\nKey = {KEY.hex()}\n\n"
    right = record(Nonce=NONCE, Adata=b"\0", CT=sealed) + "Result = Pass\nPayload = 00\n"
    wrong = record(Nonce=NONCE, Adata=b"\0", CT=sealed[::-1]) + "Result = Fail\n"
    assert counts("aes_gcm", 2 * (section + right + wrong)) == (4, 0)


def wycheproof(kind, *tests, algorithm="AES-GCM"):
    tests = [{"tcId": at, **test} for at, test in enumerate(tests, 1)]
    return json.dumps({"algorithm": algorithm, "testGroups": [{"type": kind, "tests": tests}]}, default=bytes.hex)


def aead(result, **changes):
    return {name.lower(): value for name, value in gcm().items()} | {"msg": TEXT[:20], "result": result, **changes}


def test_wycheproofs_three_results():
    tests = (
        aead("valid"),
        aead("invalid", tag=IV),
        aead("acceptable"),
        aead("acceptable", tag=IV),
        aead("invalid", iv=""),
    )
    assert counts("aes_gcm", wycheproof("AeadTest", *tests)) == (4, 1)
    tag = gcm(b"")["Tag"]
    assert counts("aes_gcm", wycheproof("MacWithIvTest", aead("valid", msg=AD, tag=tag))) == (1, 0)


@pytest.mark.parametrize("test", [aead("valid", tag=IV), aead("invalid"), aead("acceptable", msg=IV)])
def test_a_wrong_verdict_names_its_test(test):
    with pytest.raises(CheckError, match="tcId 2"):
        counts("aes_gcm", wycheproof("AeadTest", aead("valid"), test))


def test_wycheproofs_padded_cbc():
    def file(*tests):
        given = [{"ct": encrypted(modes.CBC(IV), b"abc" + padding), "result": result} for padding, result in tests]
        given = [{"key": KEY, "iv": IV, "msg": b"abc"} | test for test in given]
        return wycheproof("IndCpaTest", *given, algorithm="AES-CBC-PKCS5")

    assert counts("aes128", file((b"\x0d" * 13, "valid"), (bytes(13), "invalid"), (b"\x11" * 13, "invalid"))) == (3, 0)
    with pytest.raises(CheckError, match="must refuse"):
        counts("aes128", file((b"\x0d" * 13, "invalid")))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"testGroups": [', "not valid JSON"),
        ('{"testGroups": [3]}', "no list of `testGroups`"),
        (wycheproof("AeadTest"), "holds no vector"),
        (wycheproof("KeywrapTest"), "cannot run"),
        (wycheproof("AeadTest", aead("valid", key=7)), "no `key` in hex"),
        (wycheproof("AeadTest", aead([])), "`result` must be"),
        (record(**gcm(), PT=b""), "`CT` has 20 bytes, and `PT` has 0"),
    ],
    ids=range(7),
)
def test_a_damaged_file_is_refused(text, complaint):
    with pytest.raises(InputError, match=complaint):
        counts("aes_gcm", text)
