"""A written `decrypt` is held to `encrypt`, on many inputs at once and by a solver."""

import random
from dataclasses import replace

import pytest

import lwcc
from lwcc.compiler.graph import round_trip
from lwcc.compiler.graph.bit_level import evaluate, in_lanes, transposed
from lwcc.compiler.graph.invert import invert
from lwcc.compiler.ir.graph.evaluate import Evaluation
from lwcc.dsl.load import load

EVERY_OPERATION = """cipher every
sbox S: u4 -> u4 = [3, 8, 15, 1, 10, 6, 5, 11, 14, 13, 4, 2, 7, 0, 9, 12]
sbox WIDE: u9 -> u9 = [(x * x + x) / 2 % 512 for x in 0..512]
encrypt(x: u48 little, k: u48 little) {
    x = ((x * k) <<< k[0..7]) - (x | k)
    x[0..12] = (x[0..12] >>> x[20..25]) * k[4..16] + (x[12..24] & k[0..12])
    x[4..8] = S(x[4..8])
    x[8..17] = WIDE(x[8..17])
    x[16..32] = mul_mod(x[16..32], k[0..16])
    x[32..40] = gf_mul(x[32..40], 0x53, 0x11b)
    return x
}
"""


def written(tmp_path, fault, bits=32, tweak=""):
    path, arguments = tmp_path / "rare.lwc", f"x: u{bits} little, k: u{bits} little{tweak}"
    path.write_text(
        "cipher rare\n"
        "fn every(x, n) { let all = x[0]\n for i in 1..n { all &= x[i] }\n return all }\n"
        f"encrypt({arguments}) {{ return (x + k) <<< 5 }}\n"
        f"decrypt({arguments}) {{ let c = x\n x = (x >>> 5) - k\n x[{bits - 1}] ^= {fault}\n return x }}\n"
    )
    return lwcc.load(path)


def test_lanes_agree_with_the_interpreter(tmp_path):
    (tmp_path / "every.lwc").write_text(EVERY_OPERATION)
    graph, dice = load(tmp_path / "every.lwc").graph, random.Random(1)
    keys, blocks = ([0, (1 << 48) - 1, *(dice.getrandbits(48) for _ in range(200))] for _ in range(2))
    result = evaluate(graph, in_lanes(len(keys)), transposed(keys, 48), transposed(blocks, 48))
    wanted = [Evaluation(graph, key, block).read(graph.result) for key, block in zip(keys, blocks, strict=True)]
    assert transposed(result, len(keys)) == wanted


@pytest.mark.parametrize(
    "fault",
    ["every(x ^ 0x2a5a, 14)", "every(~x, 127)", "every(c, 128)", "every(~k, 128)", "every(~x ^ (1 << 77), 127)"],
)
def test_trials_alone_find_rare_and_structured_faults(tmp_path, monkeypatch, fault):
    monkeypatch.setattr(round_trip, "_MOST_SOLVER_GATES", 0)
    with pytest.raises(lwcc.CheckError, match=r"does not undo .* under the key"):
        written(tmp_path, fault, bits=128).check()


def test_the_solver_finds_one_block_under_one_key(tmp_path):
    cipher = written(tmp_path, "every(~x ^ 0x1eadbeef, 31) & every(~k ^ 0x12345678, 32)")
    with pytest.raises(lwcc.CheckError, match=r"efbead[19]e comes back .* under the key 78563412"):
        cipher.check()


def test_a_fault_under_one_tweak_names_it(tmp_path):
    with pytest.raises(lwcc.CheckError, match="the tweak a55a"):
        written(tmp_path, "every(~t ^ 0x5aa5, 16)", tweak=", t: u16 little").check()


def test_compile_refuses_it_too(tmp_path):
    with pytest.raises(lwcc.CheckError, match="does not undo"):
        lwcc.compile(written(tmp_path, "every(x ^ 0x25a, 12)"), lwcc.Options(arch="portable", effort=0.01))


def test_a_right_decryption_passes(tmp_path):
    assert written(tmp_path, "c[0] & ~c[0]").check() == 0
    graph = load("speck64_96", settings={"rounds": 4}).graph
    inverse = invert(graph)
    assert round_trip.find_mismatch(graph, inverse) is None
    assert round_trip.find_mismatch(graph, replace(inverse, result=inverse.result[::-1])).is_common
