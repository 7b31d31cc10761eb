"""Finding specs, reading files, instances, settings, `use` and traces."""

import pytest

from lwcc.compiler.errors import CheckError, InputError
from lwcc.compiler.ir.graph.evaluate import run
from lwcc.dsl import limits
from lwcc.dsl.hex import parse_hex
from lwcc.dsl.known_answers import check_tests
from lwcc.dsl.load import TraceStep, load, trace

CLEAN = """# Café
cipher sample
encrypt(x: u16 big, k: u16 big) {
    return x + k
}
test { key = "0x00 FF", plain = "00:01", cipher = "0100" }
"""
SETTABLE = """
param rounds = 2
param double = 2 * rounds
param shifts = [1, 2]
const fixed = 1
sbox S: u2 -> u5 = [1, 2, 3, 16]
instance small {}
instance large { rounds = 5 }
test { key = "0000", plain = "0000", cipher = "0400" }
"""


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        CLEAN.encode("latin-1"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(" ", "\t").encode(),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}").encode(),
        CLEAN.rstrip().encode(),
    ],
    ids=len,
)
def test_files_as_people_save_them(tmp_path, data):
    (tmp_path / "saved.lwc").write_bytes(data)
    cipher = load(tmp_path / "saved.lwc")
    assert check_tests(cipher) == 1
    assert cipher.tests[0].span.line == 6


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"\x7fELF\x02\0\0", "not a text file"), (b"#" * (limits.FILE_BYTES + 1), "larger than"), (b"", "has no name")],
    ids=["binary", "large", "empty"],
)
def test_files_that_are_no_spec(tmp_path, data, message):
    (tmp_path / "odd.lwc").write_bytes(data)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "odd.lwc")


def test_missing_file_folder_and_misspelt_instance(tmp_path):
    for name, message in [
        (tmp_path / "no.lwc", "cannot read"),
        (tmp_path, "is a folder"),
        ("speck64128", "speck64_128"),
    ]:
        with pytest.raises(InputError, match=message):
            load(name)


def test_bundled_names():
    assert load("present128").key_bytes == 16
    assert load("present").instance == "present80"
    assert load("present80", "present128").instance == "present128"
    with pytest.raises(InputError, match="it has present80, present128"):
        load("present80", "present96")


@pytest.mark.parametrize(
    ("instance", "settings", "double", "changed"),
    [
        (None, {}, 4, ()),
        ("large", {}, 10, ()),
        ("large", {"rounds": "0x5", "shifts": " [1, 2,] ", "S": "01 02 03 10"}, 10, ()),
        ("large", {"rounds": 2}, 4, (("rounds", "2"),)),
        (None, {"rounds": 3, "double": 4}, 4, (("double", "4"), ("rounds", "3"))),
        (None, {"shifts": (3, -4), "S": "1F000102"}, 4, (("S", "[31,0,1,2]"), ("shifts", "[3,-4]"))),
    ],
)
def test_settings(spec, instance, settings, double, changed):
    cipher = spec("return x + double", SETTABLE, instance=instance, settings=settings)
    assert run(cipher.graph, bytes(2), bytes(2))[0] == double
    assert cipher.changed == changed
    assert spec("return x + double", SETTABLE, instance=instance, settings=dict(changed)).changed == changed
    assert check_tests(cipher) == (not changed and not instance)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"round": 1}, "did you mean `rounds`"),
        ({"fixed": 1}, "declare `fixed` with `param`"),
        ({"rounds": "many"}, "not an integer or a list"),
        ({"rounds": ""}, "not an integer or a list"),
        ({"rounds": 1.5}, "not an integer or a list"),
        ({"rounds": "[1]"}, "is an integer"),
        ({"shifts": 1}, "is a list"),
        ({"S": "0102"}, "needs 8 hex digits"),
        ({"S": "[1,2]"}, "needs 4 entries"),
        ({"S": [1, 2, 3, 32]}, "32 does not fit"),
    ],
)
def test_bad_settings(spec, settings, message):
    with pytest.raises(InputError, match=message):
        spec("return x", SETTABLE, settings=settings)


def test_a_setting_may_replace_what_another_made_invalid(spec):
    declarations = "param bits = 1\nsbox S: u(bits) -> u(bits) = [1, 0]"
    cipher = spec("return S(x as u(bits)[16 / bits]) as u16", declarations, settings={"bits": 2, "S": "1230"})
    assert run(cipher.graph, bytes(2), bytes(2)) == b"\x55\x55"


def test_use_hides_by_file_and_exposes_params(spec, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "a.lwc").write_text("param step = 1\nconst c = 16\nfn add(v) { return v + step + c }")
    cipher = spec("return add(x) + c", 'use "parts/a.lwc"\nconst c = 32', settings={"step": 2})
    assert run(cipher.graph, bytes(2), bytes(2))[0] == 50


def test_use_finds_bundled_specs_and_refuses_only_ambiguous_names_that_are_read(spec):
    both = 'use "aes.lwc"\nuse "present.lwc"'
    assert run(spec("return x ^ field", both).graph, bytes(2), bytes(2)) == b"\x1b\x01"
    with pytest.raises(InputError, match="`S` is defined in both"):
        spec("return S(x)", both)


def test_trace_covers_encrypt_alone(spec):
    cipher = spec("for r in 1..3 {\nfor w in [k] {\nx = f(x, w)\n}\n}\nreturn x", "fn f(a, b) { a += b\nreturn a }")
    assert trace(cipher, b"\x10\0", b"\x01\0") == [
        TraceStep(7, (("r", 1), ("#w", 0)), "x", "0011"),
        TraceStep(7, (("r", 2), ("#w", 0)), "x", "0021"),
    ]
    with pytest.raises(InputError, match="key of 2 bytes, not 1"):
        trace(cipher, b"\0", b"\0\0")


def test_explicit_decrypt(spec):
    cipher = spec("return x + k", "decrypt(y: u8[2] big, k: u16 little) { return ((y as u16) - k) as u8[2] }")
    assert check_tests(cipher) == 0
    assert run(cipher.decryption, b"\x01\0", b"\0\x01") == b"\xff\0"


@pytest.mark.parametrize(
    ("key", "cipher", "hint"),
    [
        ("04030201", "01020304", "with the bytes of `plain` and `cipher` reversed;"),
        ("02010403", "01020304", "with the bytes of each 16-bit word of `plain` and `cipher` reversed;"),
        ("01020304", "0102ffff", "no other order"),
    ],
)
def test_a_failed_test_says_which_order_would_fit(spec, key, cipher, hint):
    test = f'test {{ key = "{key}", plain = "00000000", cipher = "{cipher}" }}'
    with pytest.raises(CheckError) as caught:
        check_tests(spec("return x ^ k", test, block="u16[2] big", key="u16[2] big"))
    assert hint in str(caught.value)


@pytest.mark.parametrize("text", ["0aFF", "0x0aff", "0A ff", "0a:ff", "0x0a, 0xff", " 0aff\n"])
def test_hex(text):
    assert parse_hex(text, "--key") == b"\x0a\xff"


@pytest.mark.parametrize(("text", "message"), [("c0ffe", "odd number"), ("c0ffeg", "'g'")])
def test_bad_hex_is_not_quoted(text, message):
    with pytest.raises(InputError, match=message) as caught:
        parse_hex(text, "--key")
    assert "c0ffe" not in str(caught.value)
