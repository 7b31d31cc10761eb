"""`lwcc bench --external` on what the folders of NIST's benchmark hold besides plain C."""

import json
import shutil
from pathlib import Path

import pytest
from platforms import installed

from lwcc.harness.external.nist import SubmissionBuild
from lwcc.harness.platforms import stepping
from lwcc.harness.platforms.armv7m import emulator
from lwcc.harness.platforms.msp430 import core

BENCH = "bench --jobs 1 --no-baselines --lengths 0+0"
ARCHITECTURES = ("avr", "msp430", "armv7m", "armv6m", "rv32")
ADAPTER = """#include "lwc_crypto_aead.h"
#include "api.h"
%s
aead_ctx lwc_aead_cipher = {
    "mixer", /* a comment, } */ "ref", CRYPTO_KEYBYTES, CRYPTO_NPUBBYTES, CRYPTO_ABYTES,
    %s
};
"""


def mostly_slow(quick):
    return [arch if arch in quick else pytest.param(arch, marks=pytest.mark.slow) for arch in ARCHITECTURES]


def folder(name, top="", encrypting="", **files):
    """The mixer with more code at the top of its file and in its encryption. In `files`, `_` stands for the dot."""
    path = Path(shutil.copytree(Path(__file__).with_name("mixer_aead"), name))
    text = (path / "encrypt.c").read_text()
    (path / "encrypt.c").write_text(f"{top}\n{text.replace('    *clen =', f'{encrypting} *clen =')}")
    for file, content in files.items():
        (path / ".".join(file.rsplit("_", 1))).write_text(content)
    return path


def measured(answer, path, arch):
    installed(arch)
    (row,) = answer(f"{BENCH} --external {path} --arch {arch}")["results"]
    return row


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_c_library_and_the_compilers_runtime(answer, arch):
    headers = "assert", "inttypes", "math", "stdio", "stdlib", "string", "time"
    top = "".join(f"#include <{name}.h>\n" for name in headers) + '#include "crypto_hash.h"\n'
    top += "int main(void) { return 1; }\n"
    uses = r"""
        volatile int16_t a = -1000, b = 7; volatile int32_t c32 = -100000; volatile int64_t d = -10000000000, e = 7;
        assert(a / b == -142 && a % b == -6 && c32 / b == -14285 && c32 % -b == -5);
        assert(d / e == -1428571428 && d % e == -4 && (uint64_t)-d / e == 1428571428 && (uint64_t)-d % e == 4);
        printf("%" PRIx32 "\n", c32); printf("text\n"); fprintf(stderr, "text"); fflush(stdout); srand(1); rand();
        char *first = malloc(5), *zeros = calloc(3, 3);
        const char *volatile text = "text";
        strcpy(first, text);
        char *volatile longer = realloc(first, 40);
        assert(strlen(longer) == 4 && !strcmp(longer, text) && strcmp(longer, "texts") < 0 && !zeros[8]);
        free(zeros); free(longer);
    """
    own = 'int memcmp(const void *, const void *, __SIZE_TYPE__) __attribute__((alias("same")));\n'
    own += "int same(const char *a, const char *b, __SIZE_TYPE__ n) { return a[0] != b[0] || a[1] != b[1]; }\n"
    assert measured(answer, folder("library", top, uses), arch)["cycles"]
    if arch == "rv32":
        assert measured(answer, folder("own", own_c=own), arch)["cycles"]


def test_the_heap_counts_as_far_as_it_is_used(lwcc, answer):
    def asking(size):
        return folder(f"heap{size}", "#include <stdlib.h>", f"void *volatile p = malloc({size}); free(p);")

    assert [measured(answer, asking(size), "avr")["static_ram"] for size in (40, 400)] == [44, 404]
    ran = lwcc(f"{BENCH} --external {asking(3000)} --arch avr")
    assert ran.status == 1 and "more than the 2048 bytes of its heap" in ran.err


def test_the_adapter_names_the_functions_and_files_are_found_as_on_windows(answer):
    top = '#include "Rounds.Macros"\n#define crypto_aead_encrypt seal\n#define crypto_aead_decrypt unseal\n'
    path = folder(
        "named",
        f"{top}#include <assert.h>\nextern char count, buffer[];",
        "assert(count == ROUNDS); for (int at = 0; at < 40; at++) buffer[at] = at;",
        rounds_macros="#define ROUNDS 12",
        data_s='#include "rounds.macros"\n.data\n.global count\ncount: .byte ROUNDS // the same\n',
        state_S=".section .noinit\n.global buffer\nbuffer: .skip 40\n",
        lwc_crypto_aead_c=ADAPTER % ("", "seal, unseal"),
    )
    assert measured(answer, path, "avr")["static_ram"] in (41, 42)


@pytest.mark.parametrize("arch", mostly_slow(("avr", "msp430")))
def test_the_adapter_may_hold_the_functions_in_cxx(answer, arch):
    functions = """
        extern "C" { __typeof__(crypto_aead_encrypt) seal; __typeof__(crypto_aead_decrypt) unseal; }
        struct Base { virtual ~Base() {} virtual int status() = 0; };
        struct Fine : Base { int status() override { return 0; } };
        typedef unsigned char u8; typedef unsigned long long size;
        int crypto_aead_encrypt(u8 *c, size *clen, const u8 *m, size mlen, const u8 *ad, size adlen, const u8 *nsec,
                                const u8 *npub, const u8 *k) {
            Fine fine; Base *volatile base = &fine;
            return base->status() + seal(c, clen, m, mlen, ad, adlen, nsec, npub, k);
        }
    """
    top = "#define crypto_aead_encrypt seal"
    path = folder("classes", top, lwc_crypto_aead_cpp=ADAPTER % (functions, "crypto_aead_encrypt, crypto_aead_decrypt"))
    assert measured(answer, path, arch)["static_ram"] < 40


@pytest.mark.parametrize(
    ("arch", "code", "cause"),
    [
        *((arch, "assert(mlen < 100);", "an assert() failed") for arch in ("avr", "armv7m", "msp430")),
        ("armv6m", "if (mlen) exit(1);", "it called exit()"),
        ("rv32", "if (mlen) abort();", "it called abort()"),
    ],
)
def test_code_that_stops_is_told_why(lwcc, arch, code, cause):
    installed(arch)
    ran = lwcc(f"{BENCH} --arch {arch} --external", folder("stops", "#include <assert.h>\n#include <stdlib.h>", code))
    assert ran.status == 1 and f"crypto_aead_encrypt: {cause}" in ran.err


def test_a_folder_for_another_core_is_told_so(lwcc):
    installed("rv32")
    path = folder("marked", core_S="ldi r16, 1\n")
    (path / "lwc_arch_avr").touch()
    ran = lwcc(f"{BENCH} --arch rv32 --external {path}")
    assert ran.status == 2 and "lwc_arch_avr says that it is written for avr" in ran.err


HASHING = "bench --jobs 1 --lengths 0 --arch avr --external"
HASH = """#include "crypto_hash.h"
int crypto_hash(unsigned char *out, const unsigned char *in, unsigned long long bytes)
{
    for (out[0] = 1, out[1] = bytes; bytes; bytes--)
        out[0] = 33 * out[0] + *in++;
    return 0;
}
"""
HASH_ADAPTER = '#include "lwc_crypto_hash.h"\nhash_ctx lwc_hash_ctx = {"sum", "ref", 2, other};\n'


def hash_folder(source=HASH, answers="Count = 1\nMsg = \nMD = 0100\n\nCount = 2\nMsg = 02\nMD = 2301\n"):
    installed("avr")
    (path := Path("crypto_hash/sum/ref")).mkdir(parents=True)
    (path / "api.h").write_text("#define CRYPTO_BYTES 2")
    (path / "hash.c").write_text(source)
    (path / "genkat_hash.c").write_text("#include <not_on_a_microcontroller.h>")
    if answers:
        (path.parent / "LWC_HASH_KAT_16.txt").write_text(answers)
    return path


def test_a_hash_is_measured_under_the_name_that_its_adapter_gives(answer):
    path = hash_folder(HASH.replace("int crypto_hash", "int other"))
    (path / "lwc_crypto_hash.c").write_text(HASH_ADAPTER)
    ran = answer(HASHING, path)
    (row,) = ran["results"]
    assert (row["instance"], row["scenario"], ran["notes"]) == ("sum/ref", "hash", [])
    empty, typical = (cost["call_cycles"] for cost in row["lengths"])
    assert empty + 4 * 128 < typical == row["cycles"]
    assert [(entry["cipher"], entry["scenario"]) for entry in answer("report")["results"]] == [("sum", "hash")]


@pytest.mark.parametrize(
    ("old", "new", "more", "complaint"),
    [
        ("33", "35", {}, "disagrees with the file of known answers"),
        ("return 0", "return 1", {}, "returns an error"),
        ("+ *in++", "", {"answers": ""}, "not a function of the message"),
    ],
)
def test_a_wrong_hash_gives_no_figure(lwcc, old, new, more, complaint):
    ran = lwcc(HASHING, hash_folder(HASH.replace(old, new), **more))
    assert (ran.status, ran.out.strip()) == (1, "") and complaint in ran.err


def test_the_hash_beside_a_cipher_is_measured_when_asked_for(answer):
    installed("avr")
    path = folder("both", hash_c=HASH)
    (path / "api.h").write_text((path / "api.h").read_text() + "\n#define CRYPTO_BYTES 2\n")
    for more, scenarios in (("", ["aead"]), ("--scenario aead,hash", ["aead", "hash"])):
        rows = answer(f"{BENCH} --arch avr --external {path} {more}")["results"]
        assert [row["scenario"] for row in rows] == scenarios


@pytest.mark.parametrize("arch", mostly_slow(("armv7m",)))
def test_a_hang_ends_and_the_other_rows_are_printed_and_stored(lwcc, answer, arch):
    installed(arch)
    top = "__attribute__((noinline)) void spin(void) { for (volatile int at = 0;; at = !at) {} }"
    ran = lwcc(f"{BENCH} --arch {arch} --json --external", folder("hangs", top, "spin();"), folder("fine"))
    document = json.loads(ran.out)
    (row,), (failure,) = document["results"], document["failures"]
    assert (ran.status, row["instance"], failure["instance"]) == (1, "fine", "hangs")
    assert "no return within" in failure["message"] and "in spin" in failure["message"]
    assert [entry["cipher"] for entry in answer("report")["results"]] == ["fine"]


@pytest.mark.parametrize(
    ("arch", "module"), [("armv7m", emulator), ("rv32", stepping), pytest.param("msp430", core, marks=pytest.mark.slow)]
)
def test_asking_whether_a_long_call_returns_changes_no_figure(answer, monkeypatch, arch, module):
    plain = measured(answer, folder("plain"), arch)["functions"]
    monkeypatch.setattr(module, "LONG_CALL_CYCLES", min(call["cycles"] for call in plain.values()) // 2)
    assert measured(answer, folder("asked"), arch)["functions"] == plain


@pytest.mark.parametrize("form", ["", "--json"])
def test_finished_rows_are_shown_at_once_and_after_ctrl_c(lwcc, capsys, monkeypatch, form):
    installed("rv32")
    benchmark, seen = SubmissionBuild.benchmark, []

    def give_up(build, *arguments):
        if build.submission.name == "slow":
            seen.append(capsys.readouterr().err)
            raise KeyboardInterrupt
        return benchmark(build, *arguments)

    monkeypatch.setattr(SubmissionBuild, "benchmark", give_up)
    ran = lwcc(f"{BENCH} --arch rv32 {form} --external", folder("fine"), folder("slow"))
    assert ran.status == 130
    if form:
        document = json.loads(ran.out)
        assert (document["error"], [row["instance"] for row in document["results"]]) == ("interrupted", ["fine"])
    else:
        cycles = ran.out.splitlines()[1].split()[8]
        assert seen[0].startswith("fine rv32") and f"{cycles} cycles" in seen[0] and "interrupted" in ran.err
