"""Every bundled instance against its own tests, and against the vector files in the folder that LWCC_VECTORS names."""

import os
import re
from functools import cache
from pathlib import Path

import pytest

import lwcc
from lwcc.compiler.graph.invert import invert
from lwcc.compiler.ir.graph.evaluate import run
from lwcc.compiler.ir.graph.form import verify
from lwcc.dsl.known_answers import check_tests
from lwcc.dsl.load import bundled, load

ROOT = Path(__file__).parents[2]
NAMES = [item.name for item in bundled()]
VECTOR_FILES = sorted(Path(folder).rglob("*.txt")) if (folder := os.environ.get("LWCC_VECTORS")) else []

loaded = cache(load)


@pytest.mark.parametrize("item", bundled(), ids=NAMES)
def test_known_answers_in_both_directions(item):
    cipher = loaded(item.name)
    assert cipher.name == item.cipher
    assert list(cipher.instances) == [other.name for other in bundled() if other.path == item.path]
    verify(cipher.graph)
    assert check_tests(cipher) >= 2
    if cipher.kind == "aead":
        public = lwcc.Cipher(cipher)
        assert all(public.unseal(test.key, test.nonce, test.cipher, ad=test.ad) == test.plain for test in cipher.tests)
    if cipher.mode:
        return
    decryption = cipher.decryption or invert(cipher.graph)
    assert [run(decryption, test.key + test.tweak, test.cipher) for test in cipher.tests] == [
        test.plain for test in cipher.tests
    ]


@pytest.mark.parametrize("path", VECTOR_FILES, ids=[path.stem for path in VECTOR_FILES])
def test_vector_file(path):
    assert lwcc.Cipher(loaded(path.stem)).check_vectors(path) == len(re.findall("\n(CT|MD|Tag) =", path.read_text()))


def test_names_are_unique():
    assert len(set(NAMES)) == len(NAMES)


def test_the_table_in_the_docs_gives_each_instance_and_its_sizes():
    rows = re.findall(
        r"^\|[^|]*\| (`.*?) \| (.*?) \| (.*?) \|", (ROOT / "docs" / "ciphers.md").read_text("utf-8"), re.M
    )
    listed = {}
    for row in rows:
        names, blocks, keys = (cell.split(", ") for cell in row)
        for i, name in enumerate(names):
            sizes = blocks[i % len(blocks)], keys[i % len(keys)]
            listed[name.strip("`")] = tuple(int(each) if each.isdecimal() else 0 for each in sizes)
    ciphers = [lwcc.Cipher(loaded(name)) for name in NAMES]
    firsts = [c.block_bytes if c.kind == "block" else c.nonce_bytes or c.tag_bytes or c.digest_bytes for c in ciphers]
    assert listed == {c.instance: (8 * (first or 0), 8 * c.key_bytes) for c, first in zip(ciphers, firsts, strict=True)}
