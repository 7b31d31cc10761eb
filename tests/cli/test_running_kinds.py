"""`run`, `check`, `kat` and `list`, on each kind."""

import hashlib
import json
from pathlib import Path

import pytest

import lwcc as api

KEY = bytes(range(16)).hex()
MAC, STREAM = f"run aes128_cmac --key {KEY}", f"run chacha20 --key {KEY * 2} --nonce {KEY[:24]}"
ABSORB = "let x: u8 = 1\nwhile len(m) > 0 { x = (x <<< 1) ^ take(m, 200, 1)[0] }\n"
SQUEEZE = "while len(out) > 0 {\nyield [x + i for i in 0..40]\nx += 1 }"
TOYS = {
    "BLOCK_KAT_16_8": (35, "encrypt(x: u8 big, k: u16 big, t: u8 big) { return (x + k[0..8]) ^ k[8..16] ^ t }"),
    "HASH_KAT_8": (1025, f"hash(m) -> u8 big {{\n{ABSORB}return x }}"),
    "XOF_KAT_512": (1025, f"xof(m, out) {{\n{ABSORB}{SQUEEZE} }}"),
    "CXOF_KAT_512": (1089, f"xof(z, m, out) {{\n{ABSORB}while len(z) > 0 {{ x += take(z, 9)[0] }}\n{SQUEEZE} }}"),
    "MAC_KAT_16_8": (1025, f"mac(k: u16 big, m) -> u8 big {{\n{ABSORB}return x + k[0..8] }}"),
    "STREAM_KAT_8_16": (257, "stream(k: u8 big, n: u16 big, m) { while len(m) > 0 { yield take(m, 9) ^ k ^ 5 } }"),
}


def test_a_hash_needs_no_key(answer):
    assert answer("run sha256")["text"] == hashlib.sha256().hexdigest()
    assert answer("run sha256 --message 616263")["text"] == hashlib.sha256(b"abc").hexdigest()


def test_an_xof_takes_a_length_and_a_customisation(answer):
    line = "run ascon_cxof128 --message 00"
    assert answer(f"{line} --custom 10111213141516 --out-bytes 3")["text"] == "572dc7"
    assert len(answer(line)["text"]) == 64


def test_a_mac_checks_a_tag(lwcc, answer):
    tag = answer(f"{MAC} --message 01")["text"]
    assert [lwcc(f"{MAC} --message {message} --tag {tag}").status for message in ("01", "02")] == [0, 1]


def test_a_stream_starts_at_its_counter(answer):
    text = answer(f"{STREAM} --message {'00' * 66}")["text"]
    assert answer(f"{STREAM} --counter 1 --decrypt --message {text[128:]}")["text"] == "0000"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run sha256 --key 00", "is a hash, and takes no --key"),
        ("run ascon_xof128 --out-bytes -1", "from 0 to"),
        ("run ascon_xof128 --custom 00", "takes no customisation"),
        ("run aes128_cmac", "--key is missing"),
        (f"{MAC} --decrypt", "takes no --decrypt"),
        (f"{MAC} --tag 00", "a tag of 16 bytes"),
        (f"{STREAM} --ad 00", "takes no --ad"),
        (f"{STREAM} --counter 0x100000000", "to 2^32 - 1"),
    ],
)
def test_refusal(lwcc, line, message):
    ran = lwcc(line)
    assert ran.status == 2 and message in ran.err


def test_the_api_names_the_method_that_fits():
    with pytest.raises(api.InputError, match=r"(?s)is a hash, not a MAC.*use `hash`"):
        api.load("sha256").mac(b"", b"")


def test_check_and_list_give_the_kind(lwcc, answer):
    assert lwcc("check sha256").out == "sha256: 256-bit digest; well typed; 3 tests pass\n"
    wanted = {"kind": "mac", "nonce_bytes": None, "tag_bytes": 16, "digest_bytes": None, "invertible": None}
    assert answer("check chaskey12_mac").items() >= wanted.items()
    streams = [each["name"] for each in answer("list")["instances"] if each["kind"] == "stream"]
    assert streams == api.instances("stream") and "chacha20" in streams


@pytest.mark.parametrize("name", TOYS)
def test_check_reads_what_kat_writes(lwcc, answer, name):
    count, text = TOYS[name]
    Path("mine.lwc").write_text(f"cipher mine\n{text}\n")
    (path,) = map(Path, answer("kat mine.lwc")["files"])
    assert path.name == f"LWC_{name}.txt"
    assert answer(f"check mine.lwc --vectors {path}")["vectors_passed"] == count
    last = path.read_text().split("\n\n")[-2]
    path.write_text(f"{last[:-1]}{int(last[-1], 16) ^ 1:X}\n")
    assert lwcc(f"check mine.lwc --vectors {path}").status == 1


def test_cavps_files_of_hashes_and_macs(answer):
    Path("short.rsp").write_text(f"[L = 32]\n\nLen = 0\nMsg = 00\nMD = {hashlib.sha256().hexdigest()}\n")
    assert answer("check sha256 --vectors short.rsp")["vectors_passed"] == 1
    record = "Count = 0\nKlen = 16\nMlen = 0\nTlen = 16\nKey = {}\nMsg = 00\nMac = {}\nResult = {}\n"
    Path("ver.rsp").write_text(record.format(KEY, answer(MAC)["text"], "P") + record.format(KEY, KEY, "F (1)"))
    assert answer("check aes128_cmac --vectors ver.rsp")["vectors_passed"] == 2


def test_wycheproofs_macs(answer):
    tags = {"valid": answer(MAC)["text"], "invalid": KEY}
    tests = [{"key": KEY, "msg": "", "tag": tag, "result": result} for result, tag in tags.items()]
    Path("mac.json").write_text(json.dumps({"testGroups": [{"type": "MacTest", "tests": tests}]}))
    assert answer("check aes128_cmac --vectors mac.json")["vectors_passed"] == 2
