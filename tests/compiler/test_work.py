"""The limit on work. Most tests lower it, so that they reach it quickly."""

import random

import pytest
from random_specs import loaded

import lwcc
from lwcc.cli import main
from lwcc.compiler import passes, work
from lwcc.compiler.encode import library
from lwcc.compiler.graph.invert import invert
from lwcc.compiler.search import graphs
from lwcc.proof import core

ARX = """
encrypt(x: u32[2] little, k: u32[2] little) {{
    for r in 0..{} {{ x = [x[1], (x[0] + k[r % 2]) ^ (x[1] <<< 3)] }}
    return x
}}"""
SPN = """
sbox S: u4 -> u4 = [12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2]
encrypt(x: u32 little, k: u32 little) {
    for r in 0..12 { x = (S((x ^ k ^ r) as u4[8]) as u32) <<< 7 }
    return x
}"""
MODE = """cipher slow
permutation p(s: u32) {
    for r in 0..200 { s = (s + r) <<< 3 }
    return s
}
aead(key: u32 little, nonce: u32 little, ad, plain) -> u32 little {
    let s = p(key ^ nonce)
    while len(ad) > 0 { s = p(s ^ take(ad, 4) as u32) }
    while len(plain) > 0 {
        s ^= take(plain, 4) as u32
        yield s as u8[4]
        s = p(s)
    }
    return s
}"""


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    """The limit is no part of a compilation's identity."""
    monkeypatch.setenv("LWCC_CACHE_DIR", str(tmp_path / "cache"))


def compiled(text, emit=("encrypt",), effort=0.1, **options):
    return lwcc.compile(lwcc.Cipher(loaded(text)), lwcc.Options(arch="rv32", emit=emit, effort=effort, **options))


def test_a_huge_cipher_is_refused_before_any_search(monkeypatch):
    monkeypatch.setattr(work, "UNITS", 100_000)
    monkeypatch.setattr(graphs.Graphs, "__init__", None)
    with pytest.raises(lwcc.InputError, match=r"limit of 100,000 units of work.*many operations") as refusal:
        compiled(ARX.format(200))
    assert refusal.value.exit_status == 2


def test_effort_raises_the_limit(monkeypatch):
    monkeypatch.setattr(work, "UNITS", 100_000)
    assert compiled(ARX.format(200), effort=1).code_bytes < 200


def test_code_too_slow_to_check_is_refused():
    with pytest.raises(lwcc.InputError, match=r"(?s)checking slow code.*--length"):
        compiled(ARX.format(800), emit=["ctr"], length=32_000)


def test_a_search_that_is_short_of_work_tries_less_and_finishes(monkeypatch, tmp_path):
    usual = compiled(SPN, tables=True, opt="size")
    monkeypatch.setenv("LWCC_CACHE_DIR", str(tmp_path / "other"))
    monkeypatch.setattr(work, "_SHARE_FOR_TRIALS", 0)
    for goal in ("speed", "size", "ram", "balanced"):
        hasty = compiled(SPN, tables=True, opt=goal)
        assert usual.secret_tables and not hasty.secret_tables


def test_the_count_does_not_depend_on_the_cache_of_circuits():
    counts = []
    for _ in range(2):
        with work.limited(), passes.observed(passes.Observer()):  # which keeps the code from being cached
            compiled(SPN)
            counts.append(work.spent())
    assert counts[0] == counts[1] > 0


def test_running_out_under_a_limit_on_code_gives_the_least_found(monkeypatch):
    with work.limited():
        compiled(ARX.format(20), opt="size")
        monkeypatch.setattr(work, "UNITS", work.spent() * 3 // 2)
    with pytest.raises(lwcc.LimitError, match="the least found within the limit on work") as refusal:
        compiled(ARX.format(20), max_code=10)
    assert refusal.value.least > 10


def test_many_circuit_searches_share_their_effort(monkeypatch):
    efforts, search = [], library.search_sbox
    monkeypatch.setattr(library.tuning, "CIRCUIT_SEARCHES_IN_FULL", 2)
    monkeypatch.setattr(library, "search_sbox", lambda *given: efforts.append(given[2]) or search(*given))
    tables = [random.Random(i).choices(range(8), k=8) for i in range(8)]
    body = "for i in 0..8 { x = (x ^ k ^ T[i][x[0..3]] as u8) <<< 3 }"
    compiled(f"const T: u3[8][8] = {tables}\nencrypt(x: u8 little, k: u8 little) {{\n{body}\nreturn x\n}}")
    assert len(efforts) >= 8 and sum(efforts) < 4 * efforts[0]


def test_inversion_is_limited_outside_a_compilation(monkeypatch):
    graph = loaded("encrypt(x: u256 little, k: u256 little) { return x ^ (x <<< 5) ^ (x <<< 131) ^ k }").graph
    monkeypatch.setattr(work, "UNITS", 20_000)
    with pytest.raises(lwcc.InputError, match="deriving an inverse"):
        invert(graph)


def test_kat_refuses_a_slow_mode_and_writes_nothing(monkeypatch, tmp_path, capsys):
    (spec := tmp_path / "slow.lwc").write_text(MODE)
    monkeypatch.setattr(work, "UNITS", 50_000)
    assert main(["kat", str(spec), "-o", str(tmp_path / "kat.txt")]) == 2
    assert "limit of 500,000 units" in capsys.readouterr().err
    assert not (tmp_path / "kat.txt").exists()


def test_a_proof_that_runs_out_proves_nothing(monkeypatch):
    monkeypatch.setattr(core, "_WORK_PER_STEP", 1_000_000)
    outcome = lwcc.verify(lwcc.Cipher(loaded(ARX.format(100))), lwcc.Options(arch="rv32", emit=["encrypt"], effort=0.1))
    assert not outcome.proved and "limit on work" in outcome.failure.reason
