"""A header links only with the code that it was written for."""

import re
from pathlib import Path

import pytest
from emulated_boards import need

import lwcc as api
from lwcc.harness.tools import ARM_GCC, HOST_CC, ToolFailure

FEW = {"arch": "portable", "emit": ["key_schedule", "encrypt"], "effort": 0.01, "prefix": "toy"}
CALLER = """#include "toy.h"
int main(void) {
    static toy_keys keys;
    static uint8_t data[8];
    void (*encrypt)(uint8_t *, const toy_keys *) = toy_encrypt;
    toy_key_schedule(&keys, data);
    encrypt(data, &keys);
    return 0;
}
"""


def compiled(spec="toy.lwc", settings=None, **options):
    return api.compile(api.load(spec, settings=settings or {}), api.Options(**FEW | options))


def symbols(code):
    return {figures.symbol for figures in code.functions.values()}


@pytest.mark.parametrize("change", [{"opt": "ram"}, {"settings": {"turn": 9}}, {"no_wipe": True}, {"tables": True}])
def test_another_build_does_not_link(change):
    need(HOST_CC)
    old, new = compiled(), compiled(**change)
    Path("main.c").write_text(CALLER)
    new.write(".")
    HOST_CC.run("main.c", "toy.c")
    Path("toy.c").write_text(old.files["toy.c"])  # it includes the new header, which must not rename its functions
    with pytest.raises(ToolFailure, match="undefined reference"):
        HOST_CC.run("main.c", "toy.c")


@pytest.mark.parametrize(
    ("spec", "emit", "step", "other"),
    [("toy.lwc", "encrypt", "x[3] + x[0]", "x[3] - x[0]"), ("sponge.lwc", "aead_encrypt", "<<< 5", "<<< 6")],
)
def test_symbols_follow_what_a_spec_computes_and_not_how_it_is_laid_out(spec, emit, step, other):
    text = re.sub(r"(?m)^test .*", "", Path(spec).read_text())
    assert step in text
    found = []
    for version in (text, "# A remark.\n\n" + text.replace(step, step.replace(" ", "")), text.replace(step, other)):
        Path(spec).write_text(version)
        found.append(symbols(compiled(spec, emit=[emit])))
    assert found[0] == found[1] != found[2]


def test_assembly_exports_the_reported_symbols_from_sections_with_plain_names():
    code = compiled(arch="armv7m")
    source = code.files["toy.S"]
    assert set(re.findall(r"\.global (\w+)", source)) == symbols(code) != symbols(compiled(arch="armv7m", wipe=True))
    assert all(f".section .text.{figures.name}," in source for figures in code.functions.values())


def test_no_two_builds_of_a_package_share_a_symbol():
    need(ARM_GCC)
    made = api.package(api.load("toy.lwc"), api.Options(**FEW | {"arch": "armv7m", "emit": ["ctr"]}), "cmake")
    made.write("lib")
    Path("use.c").write_text('#include "lib/src/toy.h"\nvoid (*const used)(void) = (void (*)(void))USED;\n')
    core, library = ["-mthumb", "-mcpu=cortex-m3"], sorted(Path("lib/src").glob("*.[cS]"))
    link = [*core, "-nostdlib", "-Wl,-e,used", "use.c", "lib.o", "-lc"]
    for theirs, ours in (([], ["-Dtoy_PORTABLE"]), (["-Dtoy_PORTABLE"], [])):
        ARM_GCC.run(*core, *theirs, "-r", "-nostdlib", *library, "-o", "lib.o")
        for name in ("ctr", "ctr_init", "ctr_update", "selftest"):
            ARM_GCC.run(f"-DUSED=toy_{name}", *theirs, *link)
            with pytest.raises(ToolFailure, match="undefined reference"):
                ARM_GCC.run(f"-DUSED=toy_{name}", *ours, *link)


@pytest.mark.parametrize("function", ["decrypt", "cbc_decrypt"])
def test_round_keys_for_decryption_can_always_be_made(function):
    assert "toy_invert_keys(" in compiled(emit=["key_schedule", function]).files["toy.h"]
    assert "invert_keys" not in compiled(emit=[function]).files["toy.h"]  # `lwcc keys --decrypt` makes them
