"""Best trails: those of small ciphers against exhaustive search, and published ones."""

import random
from math import inf

import pytest

from lwcc.analysis.explore.security_tasks import Design
from lwcc.analysis.security import trails
from lwcc.analysis.security.data_path import differences
from lwcc.analysis.security.network import extends
from lwcc.analysis.security.sboxes import difference_weights, mask_weights
from lwcc.compiler.ir.graph.evaluate import run
from lwcc.compiler.ir.graph.form import Table
from lwcc.dsl.load import read

SMALL = """cipher small
param rounds = 1
sbox S: u4 -> u4 = {box}
const T: u4[16] = {box}
encrypt(x: u8 little, key: u8[8] little) {{
    for r in 0..rounds {{
        x ^= key[r]
        let [a, b] = x as u4[2]
        x = {step}
    }}
    return x
}}
"""


def small(tmp_path, step, seed=0):
    box = random.Random(seed).sample(range(16), 16)
    (tmp_path / "small.lwc").write_text(SMALL.format(box=box, step=step))
    return Design(read(tmp_path / "small.lwc"), {}, "rounds")


def search(design, rounds, linear=False, seconds=600):
    return list(trails.best_trails(design.reduced, rounds, linear, seconds, lambda _step: None))


def exhaustive(design, rounds, linear):
    """From the tables of one whole round, which are exact where it has one nonlinear layer."""
    graph = design.reduced(1)
    table = Table(8, 8, tuple(run(graph, bytes(8), bytes([x]))[0] for x in range(256)))
    steps, best, found = (mask_weights if linear else difference_weights)(table), [inf] + [0] * 255, []
    for _ in range(rounds):
        before, best = best, [inf] * 256
        for (a, b), weight in steps.items():
            best[b] = min(best[b], before[a] + weight)
        found.append(min(best))
    return found


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize(
    ("step", "seed"),
    [
        ("concat(S(a), S(b)) <<< 2", 1),  # random S-boxes have weights that are no integers
        ("permute(concat(S(a), S(b) ^ S(a)), [0, 4, 1, 5, 2, 6, 3, 7])", 2),
        ("concat(a, b ^ (T[a & 7] <<< 1)) ^ concat(b & 0, a)", 3),
        ("concat((a >>> 1) + b, (b <<< 2) ^ ((a >>> 1) + b))", 0),
        ("concat(a, b ^ (a & (a <<< 1)) ^ (a <<< 2))", 0),
        ("concat(a, b ^ (S(a) | 9) ^ (a <<< 1))", 4),  # some results are thrown away
        ("concat(a, b ^ ((a + (a >>> 2)) & 3) ^ (a <<< 1))", 0),
        ("concat(a, b ^ (~a | (a <<< 1)))", 0),
        ("concat(a, b ^ (((a ^ 5) & (a <<< 1)) & 7) ^ (a <<< 3))", 0),
    ],
)
def test_small_ciphers_agree_with_exhaustive_search(tmp_path, step, seed, linear):
    design = small(tmp_path, step, seed)
    weights = [trail.weight for trail in search(design, 5, linear)]
    assert [weight.value for weight in weights] == pytest.approx(exhaustive(design, 5, linear), abs=2e-3)
    assert {weight.status for weight in weights} == {"optimal"}


def test_a_shorter_cipher_is_no_guide_unless_the_longer_extends_it(tmp_path):
    design = small(tmp_path, "[concat(S(a), S(b)), x][rounds - 1] <<< 1")
    assert [trail.weight.value > 0 for trail in search(design, 2)] == [True, False]
    sparx, present = (Design(read(name), {}, "rounds") for name in ("sparx64_128", "present80"))
    assert extends(differences(present.reduced(3)), differences(present.reduced(2)))
    assert not extends(differences(sparx.reduced(3)), differences(sparx.reduced(2)))


SPECK32 = ("speck", {"word_bits": "16", "alpha": "7", "beta": "2"})


@pytest.mark.parametrize(
    ("cipher", "linear", "published"),
    [
        (SPECK32, False, [0, 1, 3, 5, 9]),
        (SPECK32, True, [0, 0, 1, 3, 5]),
        (("simon", {"word_bits": "16"}), False, [0, 2, 4, 6, 8, 12]),
        (("rectangle", {}), False, [2, 4, 7, 10, 14, 18]),
        (("present", {}), False, [2, 4, 8, 12]),
        (("present", {}), True, [1, 2, 4, 6]),
        pytest.param(SPECK32, False, [0, 1, 3, 5, 9, 13, 18], marks=pytest.mark.slow),
        pytest.param(("present", {}), False, [2, 4, 8, 12, 20], marks=pytest.mark.slow),
    ],
)
def test_published_weights(cipher, linear, published):
    found = search(Design(read(cipher[0]), cipher[1], "rounds"), len(published), linear)
    assert [(trail.weight.value, trail.weight.status) for trail in found] == [(w, "optimal") for w in published]


@pytest.mark.parametrize("published", [[1, 5, 9], pytest.param([1, 5, 9, 25], marks=pytest.mark.slow)])
def test_active_sboxes_of_aes(published):
    found = search(Design(read("aes128"), {}, "rounds"), len(published))
    assert [(trail.active_sboxes.value, trail.weight.value) for trail in found] == [(n, 6 * n) for n in published]
    assert {figure.status for trail in found for figure in trail} == {"bound"}


@pytest.mark.parametrize("linear", [False, True])
def test_patterns_never_claim_more_than_trails_have(monkeypatch, linear):
    design = Design(read("twine80"), {}, "rounds")
    exact = [trail.active_sboxes.value for trail in search(design, 6, linear)]
    monkeypatch.setattr(trails, "fits_bit_model", lambda _network: False)
    assert [trail.active_sboxes.value for trail in search(design, 6, linear)] == exact == [0, 1, 2, 3, 4, 6]


def test_a_timeout_leaves_a_true_bound():
    found = [trail.weight for trail in search(Design(read(SPECK32[0]), SPECK32[1], "rounds"), 9, seconds=0.05)]
    assert found[-1].status == "timeout"
    assert all(w.value <= best for w, best in zip(found, [0, 1, 3, 5, 9, 13, 18, 24, 30], strict=True))


@pytest.mark.parametrize(
    ("step", "named"),
    [
        ("concat(a, b ^ (a * key[r][0..4]))", "multiplication"),
        ("concat(a, b <<< a)", "a rotation by a secret amount"),
        ("concat(a, mul_mod(b, a))", "`mul_mod`"),
        ("concat(a, b ^ ((a + key[r][0..4]) >> 2))", "a sum whose lower bits are thrown away"),
        ("x + 77", "a sum in which some bits are constant"),
        ("concat(a, b ^ (a + (a <<< 1)))", "a sum that reads one bit twice"),
        ("concat(a, b ^ (a & (a <<< 1)) ^ (a & (a <<< 2)))", "a bit that enters three ANDs"),
        ("concat(a, b ^ (a & (a & b ^ key[r][0..4])))", "ANDs or ORs that share a bit and follow one another"),
    ],
)
def test_an_operation_without_a_model_is_named(tmp_path, step, named):
    (trail,) = search(small(tmp_path, step), 1)
    assert (trail.weight.value, trail.weight.status) == (None, "unmodelled")
    assert named in trail.weight.reason and trail.weight.reason.endswith("on line 9")
