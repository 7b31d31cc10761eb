"""A repeated `lwcc compile` is answered from the cache, but only while all that it read is the same."""

import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = "compile outer.lwc --device part.toml --emit encrypt --effort 0.01"
OUTER = 'cipher outer\nuse "inner.lwc"\nencrypt(x: u8 little, k: u8 little) { return (x + k) ^ c }\n'
PART = 'format = 1\narch = "avr"\nmcu = "atmega88"\nflash_bytes = 8192\nram_bytes = 1024\nname = "one"\n'


@pytest.fixture
def first(answer, monkeypatch):
    monkeypatch.delenv("LWCC_DEBUG")  # with which every pass runs
    for name, text in {"outer.lwc": OUTER, "inner.lwc": "const c = 0x11\n", "part.toml": PART}.items():
        Path(name).write_text(text)
    return answer(COMMAND), Path("build/outer.S").read_text()


def test_it_writes_the_same_without_the_front_end(first, answer, lwcc):
    assert lwcc(COMMAND).status == 0
    Path("build/outer.S").unlink()
    script = "import sys; from lwcc.cli import main; assert main(sys.argv[1:]) == 0; assert 'lark' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, *COMMAND.split()], check=True, capture_output=True)
    assert Path("build/outer.S").read_text() == first[1]
    assert answer(COMMAND) == first[0]


@pytest.mark.parametrize(
    ("name", "old", "new"), [("outer.lwc", "+", "-"), ("inner.lwc", "11", "13"), ("part.toml", "one", "two")]
)
def test_a_change_to_any_input_is_seen(first, answer, name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))
    answer(COMMAND)
    assert Path("build/outer.S").read_text() != first[1]


def test_a_missing_input_is_an_error_again(first, lwcc):
    Path("inner.lwc").unlink()
    assert lwcc(COMMAND).status == 2


def test_a_file_in_the_way_is_still_refused(first, lwcc):
    Path("build/outer.S").write_text("mine")
    assert lwcc(COMMAND).status == 2 and Path("build/outer.S").read_text() == "mine"


def test_a_file_that_now_hides_a_bundled_spec_is_seen(first, answer, lwcc):
    Path("outer.lwc").write_text(OUTER.replace("inner", "xtea").replace("^ c", "^ 1"))
    answer(COMMAND)
    Path("xtea.lwc").write_text("nonsense")
    assert lwcc(COMMAND).status == 2
