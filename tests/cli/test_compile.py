"""`compile` and `keys`, and their output in a user's program."""

import shutil
import stat
import subprocess
from pathlib import Path

import pytest
from platforms import TOOLCHAINS, installed

from lwcc import load
from lwcc.harness.tools import ToolFailure

KEY = bytes.fromhex("c0ffee15deadbea7")
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]


def link(platform, *sources, flags=()):
    paths = [Path(source) for source in sources if not source.endswith(".h")]
    return platform.link(paths, ["use"], Path("image"), ["-O2", "-Ibuild", *flags])


def through(platform, image, block):
    machine = platform.machine(image)
    buffer = machine.place(block)
    machine.call("use", buffer)
    return machine.read(buffer, len(block))


def test_compile_reports_what_it_wrote(lwcc, answer):
    made = answer("compile toy.lwc --arch avr --explain")
    assert made["files"] == ["build/toy.S", "build/toy.h"]
    assert (made["instance"], made["device"], made["block_bytes"], made["key_bytes"]) == ("toy", "atmega128", 8, 8)
    encrypt = made["functions"]["encrypt"]
    assert encrypt["name"] == "toy_encrypt" and made["functions"]["ctr"]["cycles"] is None
    assert made["explain"]["candidates"][0]["cycles"] > encrypt["cycles"] and made["explain"]["steps"]
    said = lwcc("compile toy.lwc --arch avr --explain").out
    assert ["toy_encrypt", str(encrypt["cycles"]), str(encrypt["stack"])] in map(str.split, said.splitlines())
    assert made["explain"]["candidates"][0]["strategy"] in said


def test_the_output_is_the_same_from_any_folder_and_cache(answer, monkeypatch, tmp_path):
    first = answer("compile toy.lwc --arch avr --scenario ctr")["files"]
    monkeypatch.setenv("LWCC_CACHE_DIR", str(tmp_path / "empty"))
    second = answer("compile --device atmega128 --scenario ctr -o other", tmp_path / "toy.lwc")["files"]
    texts = [Path(file).read_text() for file in first]
    assert texts == [Path(file).read_text() for file in second]
    assert all("--counter-bits 8" in text[:500] for text in texts)
    assert "repeats\n * after 2^8 blocks (2048 bytes)" in texts[1]


def test_a_key_reaches_its_table_and_nothing_else(lwcc, cache):
    ran = lwcc(f"keys toy.lwc --arch avr --scenario ctr --key {KEY.hex()} --json")
    (table,) = map(Path, ran.document["files"])
    assert table == Path("build/toy_keys.c") and stat.S_IMODE(table.stat().st_mode) == 0o600
    cached = b"".join(path.read_bytes() for path in cache.rglob("*") if path.is_file())
    for place in (ran.out.encode(), ran.err.encode(), table.read_bytes().partition(b"{{")[0], cached):
        assert KEY not in place and KEY.hex().encode() not in place and b"192,255" not in place


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
@pytest.mark.parametrize(("lang", "place"), [("asm", "ram"), ("asm", "flash"), ("c", "flash")])
def test_both_tables_work_from_c(answer, toolchain, lang, place):
    platform = installed(toolchain)
    options = f"toy.lwc --arch {platform.arch} --lang {lang} --emit encrypt,decrypt --keys-in {place}"
    made, keys = answer(f"compile {options}"), f"keys {options} --key {KEY.hex()}"
    files = [*made["files"], *answer(keys)["files"], *answer(keys, "--decrypt")["files"]]
    Path("use.c").write_text(f"""#include "toy.h"
        void use(uint8_t *blocks) {{
            {made["functions"]["encrypt"]["symbol"]}(blocks, &toy_round_keys);
            {made["functions"]["decrypt"]["symbol"]}(blocks + toy_BLOCK_BYTES, &toy_decrypt_round_keys);
        }}\n""")
    image, toy, block = link(platform, "use.c", *files, flags=["-std=c99"]), load("toy.lwc"), bytes(range(8))
    assert through(platform, image, 2 * block) == toy.encrypt(KEY, block) + toy.decrypt(KEY, block)
    assert (image.static_ram > 0) == (platform.arch == "avr" and place == "ram")


@pytest.mark.parametrize("toolchain", ["avr", "msp430", "armv7m"])
def test_two_ciphers_in_one_cpp_program(answer, toolchain):
    platform, files = installed(toolchain), []
    for more in ("--prefix one", "--prefix two --set turn=9"):
        files += answer(
            f"compile toy.lwc --arch {platform.arch} --emit key_schedule,encrypt,invert_keys,decrypt {more}"
        )["files"]
    Path("use.cpp").write_text("""#include "one.h"
        #include "two.h"
        #include "one.h"
        extern "C" void use(uint8_t *block) {
            one_keys first;
            two_keys second;
            one_key_schedule(&first, block + 8);
            two_key_schedule(&second, block + 8);
            one_encrypt(block, &first);
            two_decrypt(block, two_invert_keys(&second));
        }\n""")
    image = link(platform, "use.cpp", *files, flags=["-fno-exceptions"])
    expected = load("toy.lwc", settings={"turn": 9}).decrypt(KEY, load("toy.lwc").encrypt(KEY, bytes(8)))
    assert through(platform, image, bytes(8) + KEY) == expected + KEY


@pytest.mark.parametrize("options", ["", "--scenario cbc", "--scenario ctr"])
def test_the_header_and_table_are_silent_in_c_and_cpp(answer, options):
    compilers = [name for name in ("gcc", "g++", "clang-19") if shutil.which(name)] or pytest.skip("no C compiler")
    answer(f"compile toy.lwc --arch portable {options}")
    answer(f"keys toy.lwc --arch portable {options} --key {KEY.hex()}")
    assert "no promise about timing" in Path("build/toy.h").read_text()
    for compiler in compilers:
        dialect = ["-std=c++98", "-Wold-style-cast"] if compiler == "g++" else ["-std=c99"]
        done = subprocess.run([compiler, *dialect, *STRICT, "-fsyntax-only", "build/toy_keys.c"], capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("change", ["--length 16", "--counter-bits 8", "--keys-in flash", "--aligned"])
def test_a_stale_header_fails_to_link(answer, change):
    platform = installed("avr")
    Path("use.c").write_text('#include "toy.h"\nvoid use(uint8_t *p) { toy_ctr(p, (const toy_keys *)p, p, 8); }\n')
    assert link(platform, "use.c", *answer("compile toy.lwc --arch avr --emit ctr")["files"]).code_bytes
    with pytest.raises(ToolFailure, match=r"undefined reference to .toy_ctr_[0-9a-f]{8}'"):
        link(platform, "use.c", *answer(f"compile toy.lwc --arch avr --emit ctr -o new {change}")["files"])


@pytest.mark.parametrize("other", ["--keys-in ram", "--keys-in flash --set rounds=6"])
def test_a_foreign_key_table_fails_to_build(answer, other):
    platform, common = installed("avr"), "toy.lwc --arch avr --emit encrypt --prefix toy"
    files = answer(f"compile {common} --keys-in flash")["files"]
    table = answer(f"keys {common} {other} -o other --key {KEY.hex()}")["files"]
    Path("use.c").write_text('#include "toy.h"\nvoid use(uint8_t *p) { toy_encrypt_flash(p, &toy_round_keys); }\n')
    with pytest.raises(ToolFailure, match="another round-key layout"):
        link(platform, "use.c", *files, *table)
    answer(f"compile {common} {other} -o other")  # beside its own header, the table compiles
    with pytest.raises(ToolFailure, match=r"undefined reference to .toy_round_keys_"):
        link(platform, "use.c", *files, *table)


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_an_encrypt_only_image_holds_no_decryption(answer, toolchain):
    platform = installed(toolchain)
    made = answer(f"compile toy.lwc --arch {platform.arch}")
    Path("use.c").write_text("""#include "toy.h"
        void use(uint8_t *p) { toy_keys keys; toy_key_schedule(&keys, p); toy_encrypt(p, &keys); }\n""")
    image = link(platform, "use.c", *made["files"])
    assert made["functions"]["encrypt"]["symbol"] in image.symbols and image.code_bytes < made["code_bytes"]
    assert not [name for name in image.symbols if "decrypt" in name or "invert" in name]
