"""`lwcc bench` on authenticated ciphers."""

import csv
import shutil
from pathlib import Path

import pytest
from platforms import installed

import lwcc as api
from lwcc.cli import bench_rows
from lwcc.compiler.ir.mode.evaluate import Reference
from lwcc.dsl.load import load
from lwcc.harness import generated
from lwcc.harness.modes.lengths import read_lengths

BENCH = "bench --effort 0.1 --jobs 1"
BRIEF = f"{BENCH} --no-baselines --lengths 0+0"
SLOW = pytest.mark.slow


def slow(*values):
    return [pytest.param(value, marks=SLOW) for value in values]


@pytest.fixture(autouse=True)
def tools():
    installed("avr")


@pytest.fixture
def quick_standard(monkeypatch):
    """AES-GCM is slow to compile."""
    Path("standard.lwc").write_text(Path("sponge.lwc").read_text().replace("cipher sponge", "cipher standard"))
    monkeypatch.setattr(bench_rows, "STANDARD_CIPHER", "standard.lwc")


def by_length(row):
    return {(cost["ad_bytes"], cost["message_bytes"]): cost["encrypt_cycles"] for cost in row["lengths"]}


@pytest.mark.parametrize("arch", ["avr", *slow("msp430", "armv7m", "armv6m", "rv32")])
def test_it_measures_what_the_compiler_reported(answer, arch):
    installed(arch)
    (row,) = answer(f"{BRIEF} sponge.lwc --arch {arch}")["results"]
    compiled = answer(f"compile sponge.lwc --effort 0.1 --arch {arch}")
    wanted = {name: {"cycles": f["typical_cycles"], "stack": f["stack"]} for name, f in compiled["functions"].items()}
    assert row["functions"] == wanted and row["cycles"] == sum(each["cycles"] for each in wanted.values())
    assert (row["scenario"], row["code_bytes"], row["ram_bytes"]) == (
        "aead",
        compiled["code_bytes"],
        compiled["ram_bytes"],
    )
    assert 0 < by_length(row)[0, 0] < by_length(row)[16, 128] == wanted["aead_encrypt"]["cycles"]


def test_each_kind_of_cipher_gets_its_scenarios_and_the_baselines_no_rank(lwcc, answer, quick_standard):
    line = f"{BENCH} toy.lwc sponge.lwc --arch avr --scenario ctr,aead"
    rows = answer(line)["results"]
    names = [("toy", "ctr"), ("sponge", "aead"), ("standard", "aead"), ("nocrypt", "aead")]
    assert [(row["instance"], row["scenario"]) for row in rows] == names
    assert len(set(by_length(rows[-1]).values())) == 1 and len(set(by_length(rows[1]).values())) > 5
    again = lwcc(line)
    assert "4 of 4 results" in again.err and f"512        0  {by_length(rows[1])[512, 0]:7}" in again.out
    lines = list(csv.DictReader(lwcc(f"{line} --csv").out.splitlines()))
    assert [each["message_bytes"] for each in lines[:4]] == ["", "0", "16", "128"] and len(lines) == 1 + 3 * 11

    ranked = {row["cipher"]: row["cycles_per_byte"] for row in answer("report --scenario aead")["results"]}
    assert ranked == dict.fromkeys(("sponge", "standard"), rows[1]["cycles_per_byte"])
    other = answer(f"{BENCH} standard.lwc --arch avr --lengths 1+1")
    assert ([row["instance"] for row in other["results"]], other["reused"]) == (["standard", "nocrypt"], 0)


@SLOW
def test_the_standard_baseline_is_aes_gcm_where_it_fits(answer):
    ran = answer(f"{BENCH} sponge.lwc --device atmega128,attiny85 --lengths 0+0")
    assert [row["instance"] for row in ran["results"]] == ["sponge", "sponge", "aes_gcm", "nocrypt", "nocrypt"]
    assert "left out the baseline aes_gcm avr attiny85" in ran["notes"][0]


def test_lengths_that_do_not_fit_have_no_cycles(lwcc):
    ran = lwcc(f"{BENCH} sponge.lwc --no-baselines --device attiny85 --lengths 0+16,0+400")
    assert ran.status == 0 and "do not fit" in ran.out
    assert [line.split()[-1].isdigit() for line in ran.out.splitlines() if line.startswith(" 0")] == [True, False]


def test_nists_lengths():
    lengths = read_lengths("nist, 1 + 2")
    assert len(lengths) == 17 * 17 + 2 * 15 + 1 and {(1, 2), (120, 8), (0, 2048), (256, 0)} < set(lengths)


def test_wrong_code_gives_no_figure(monkeypatch):
    other = load("sponge.lwc", settings={"rounds": 2}).mode
    monkeypatch.setattr(generated, "Reference", lambda _mode: Reference(other))
    with pytest.raises(api.CheckError, match="disagrees with the reference interpreter"):
        api.bench(api.load("sponge.lwc"), api.Options(arch="avr", lang="c", effort=0.1))


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("sponge.lwc --scenario ctr", "sponge is an authenticated cipher, which has no scenario `ctr`"),
        ("toy.lwc --scenario aead", "toy is a block cipher"),
        ("toy.lwc --scenario ctr,aead", "`aead` is for an authenticated cipher"),
        ("toy.lwc --lengths 1+1", "--lengths has no use"),
        ("sponge.lwc --lengths 128+", "as in 16+128"),
        ("sponge.lwc --lengths 0+40000", "up to 32767"),
    ],
)
def test_bad_input(lwcc, words, complaint):
    ran = lwcc(f"bench --arch avr {words}")
    assert ran.status == 2 and complaint in ran.err


def mixed(ad, plain):
    """What tests/cli/mixer_aead does under the key 00010203 and the nonce 0001."""
    sealed, state = bytes(byte ^ at % 4 for at, byte in enumerate(plain)), 1
    for byte in b"\0\1" + ad + sealed:
        state = (33 * state + byte) % 65536
    return sealed + state.to_bytes(2, "little")


@pytest.fixture
def submission():
    folder = Path(shutil.copytree(Path(__file__).with_name("mixer_aead"), "crypto_aead/mixer/ref"))
    (folder / "genkat_aead.c").write_text("#include <not_on_a_microcontroller.h>")
    vectors = [(bytes(range(ad)), bytes(range(plain))) for ad, plain in ((0, 0), (3, 9))]
    text = "Count = 1\nKey = 00010203\nNonce = 0001\nPT = {}\nAD = {}\nCT = {}\n\n"
    answers = "".join(text.format(plain.hex(), ad.hex(), mixed(ad, plain).hex().upper()) for ad, plain in vectors)
    (folder.parent / "LWC_AEAD_KAT_32_16.txt").write_text(answers, newline="\r\n")
    return folder


@pytest.mark.parametrize("arch", ["avr", "rv32", *slow("msp430", "armv7m", "armv6m")])
def test_a_submission_to_nist(answer, submission, arch):
    installed(arch)
    ran = answer(f"{BRIEF} --external {submission} --arch {arch}")
    (row,) = ran["results"]
    assert (row["instance"], row["lang"], row["key_bytes"], ran["notes"]) == ("mixer/ref", "c", 4, [])
    assert by_length(row)[16, 128] > by_length(row)[0, 0] + 4 * 128
    (entry,) = answer("report")["results"]
    assert (entry["cipher"], entry["origin"], entry["variant"]) == ("mixer", "external", "ref c -O2")


def test_a_submission_without_known_answers_is_said_to_be_so(lwcc):
    ran = lwcc(f"{BRIEF} --arch avr --external", Path(__file__).with_name("mixer_aead"))
    assert ran.status == 0 and "mixer_aead has no file of known answers" in ran.err


@pytest.mark.parametrize(
    ("file", "old", "new", "status", "complaint"),
    [
        ("encrypt.c", "absorb(1,", "absorb(2,", 1, "disagrees with the file of known answers"),
        ("encrypt.c", "? -1 : 0", "? 0 : 0", 1, "accepts a wrong tag"),
        ("encrypt.c", "crypt(m, c, *mlen, k);", "", 1, "does not give the plaintext back"),
        ("encrypt.c", "*clen = mlen + CRYPTO_ABYTES;", "", 1, "wrong length"),
        ("encrypt.c", "*clen =", "c[-1]++, *clen =", 1, "crypto_aead_encrypt: it wrote outside its buffers"),
        ("encrypt.c", "int crypto_aead_decrypt", "int other", 2, "does not build for atmega128"),
        ("api.h", "CRYPTO_ABYTES 2", "CRYPTO_ABYTES TAG", 2, "must define CRYPTO_ABYTES"),
        ("../LWC_AEAD_KAT_32_16.txt", "Nonce = 0001", "Nonce = 00", 2, "not a file of known answers"),
    ],
)
def test_a_wrong_submission_gives_no_figure(lwcc, submission, file, old, new, status, complaint):
    text = (submission / file).read_text()
    assert old in text
    (submission / file).write_text(text.replace(old, new))
    ran = lwcc(f"{BRIEF} --external {submission} --arch avr")
    assert (ran.status, ran.out.strip()) == (status, "") and complaint in ran.err
