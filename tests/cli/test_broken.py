"""A broken cipher is called broken wherever a user meets it."""

import shutil
from pathlib import Path

import pytest

from lwcc import InputError, Options, compile, load
from lwcc.dsl.catalog import bundled_folder

BROKEN = """cipher weak
param rounds = 2
broken { when = rounds < 3, attack = "a slide */ attack", source = "folklore" }
encrypt(x: u16 little, k: u16 little) {
    for r in 0..rounds { x = (x + k) <<< 3 }
    return x
}
"""
SENTENCE = "weak is broken: a slide */ attack (folklore)"
MODE = """cipher mode
use "weak.lwc"
aead(key: u16 little, nonce: u16 little, ad, plain) -> u16 little {
    let x = encrypt(nonce, key)
    while len(ad) > 0 { x = encrypt(x ^ join(take(ad, 2)), key) }
    while len(plain) > 0 {
        let c = take(plain, 2) ^ split(x, 2)
        yield c
        x = encrypt(x ^ join(c & present(plain)), key)
    }
    return x
}
"""


@pytest.fixture(autouse=True)
def weak(workspace):
    Path("weak.lwc").write_text(BROKEN)


def test_the_list_marks_the_instances_that_the_docs_set_in_bold(lwcc, answer):
    broken = [each["name"] for each in answer("list")["instances"] if each["known_break"]]
    assert broken == ["klein64", "ktantan32", "ktantan48", "ktantan64", "magma", "pyjamask96", "robin"]
    assert "robin (broken) robin_star\n" in lwcc("list").out


@pytest.mark.parametrize(
    ("instance", "settings", "is_broken"),
    [
        ("klein64", {"rounds": 4}, True),
        ("klein64", {"rounds": 20}, False),
        ("klein80", {"key_bytes": 8, "rounds": 12}, True),
        ("robin_star", {"dense_constants": 0, "rounds": 2}, True),
        ("robin", {"dense_constants": 1}, False),
        ("rc5_20", {"rounds": 12}, True),
        ("katan32", {"rounds": 20}, False),
    ],
)
def test_a_break_follows_the_settings(instance, settings, is_broken):
    assert bool(load(instance, settings=settings).known_break) == is_broken


def test_a_copy_of_a_bundled_spec_is_still_broken(lwcc):
    shutil.copy(bundled_folder() / "klein.lwc", "mine.lwc")
    assert "klein64 is broken" in lwcc("check mine.lwc --instance klein64").out


def test_a_mode_has_the_breaks_of_the_cipher_that_it_calls():
    Path("mode.lwc").write_text(MODE)
    assert load("mode.lwc").known_break.startswith("mode is built on weak, which is broken: a slide")
    assert load("mode.lwc", settings={"rounds": 3}).known_break is None
    Path("other.lwc").write_text(
        'cipher other\nuse "weak.lwc"\nencrypt(x: u8 big, k: u8 big) { return x + k + rounds }'
    )
    assert load("other.lwc").known_break is None


def test_check_and_the_header_say_so(answer):
    assert answer("check weak.lwc")["known_break"] == SENTENCE
    compiled = compile(load("weak.lwc"), Options(arch="portable", emit=["key_schedule", "encrypt"], effort=0.01))
    assert compiled.known_break == SENTENCE
    assert " * Warning: weak is broken: a slide * / attack (folklore).\n" in compiled.files["weak.h"]


@pytest.mark.parametrize("target", ["--arch portable", "--package cmake --arch armv7m"])
def test_compile_says_so_once(lwcc, answer, target):
    line = f"compile weak.lwc {target} --emit key_schedule,encrypt --effort 0.01 -o out"
    assert answer(line)["known_break"] == SENTENCE
    assert lwcc(line).err.count(f"warning: {SENTENCE}") == 1
    assert next(Path("out").rglob("weak.h")).read_text().count("weak is broken") == 1


def test_build_says_so_even_when_nothing_is_stale(lwcc, answer):
    build = 'spec = "weak.lwc"\narch = "portable"\noutput = "out"\neffort = 0.01\nemit = ["key_schedule", "encrypt"]'
    Path("lwcc.toml").write_text(f"format = 1\n[[build]]\n{build}\n")
    assert answer("build")["known_breaks"] == [SENTENCE]
    assert SENTENCE in lwcc("build").err


def test_broken_is_no_reserved_word():
    body = "let broken = x\nbroken ^= k\nbroken = broken + 1\nreturn broken"
    Path("w.lwc").write_text(f"cipher broken\nparam broken = 1\nencrypt(x: u8 big, k: u8 big) {{\n{body}\n}}\n")
    assert load("w.lwc").encrypt(b"\1", b"\2") == b"\4"


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (', source = "folklore"', "", "no `source`"),
        ("when", "if_", "takes no such"),
        ("rounds < 3", "[1]", "condition"),
    ],
)
def test_a_faulty_declaration_is_refused(old, new, complaint):
    Path("weak.lwc").write_text(BROKEN.replace(old, new))
    with pytest.raises(InputError, match=complaint):
        load("weak.lwc")
