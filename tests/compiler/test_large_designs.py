"""Designs that would take minutes to write out. `compile` runs what it makes against the interpreter."""

import random

import pytest
from random_specs import loaded

import lwcc
from lwcc.compiler.graph.wide_tables import has_wide_tables, split_wide_tables
from lwcc.compiler.ir.graph.evaluate import run

BLOCK_FUNCTIONS = ["key_schedule", "encrypt", "decrypt"]


def invertible_rows(size, dice):
    rows = [1 << i for i in range(size)]
    for _ in range(size * size // 4):
        target, source = dice.sample(range(size), 2)
        rows[target] ^= rows[source]
    return rows


def dense_spn(bits, rounds):
    dice = random.Random(bits)
    layers, keys = ([invertible_rows(bits, dice) for _ in range(rounds)] for _ in range(2))
    return f"""
        sbox S: u3 -> u3 = [0, 1, 3, 6, 7, 4, 5, 2]
        const L: u{bits}[{rounds}][{bits}] = {layers}
        const K: u{bits}[{rounds}][{bits}] = {keys}
        encrypt(x: u{bits} little, k: u{bits} little) {{
            for r in 0..{rounds} {{
                x[0..30] = S(x[0..30] as u3[10]) as u30
                x = matrix(L[r])(x) ^ matrix(K[r])(k) ^ r
            }}
            return x
        }}"""


def feistel(inputs, outputs, tables, rounds):
    dice = random.Random(inputs)
    entries = [[dice.getrandbits(outputs) for _ in range(1 << inputs)] for _ in range(tables)]
    return f"""
        const T: u{outputs}[{tables}][{1 << inputs}] = {entries}
        encrypt(x: u32[2] little, k: u32 little) {{
            for r in 0..{rounds} {{ x = [x[1] ^ T[r % {tables}][(x[0] + k)[0..{inputs}]] as u32, x[0]] }}
            return x
        }}"""


def compiled(text, emit=BLOCK_FUNCTIONS, **options):
    return lwcc.compile(lwcc.Cipher(loaded(text)), lwcc.Options(emit=emit, effort=0.01, **options))


@pytest.mark.parametrize(("arch", "bits", "rounds"), [("armv7m", 128, 2), ("portable", 104, 3)])
def test_dense_matrices_take_little_more_code_than_their_entries(arch, bits, rounds):
    result = compiled(dense_spn(bits, rounds), arch=arch)
    assert not result.secret_tables
    assert result.code_bytes < 1.6 * 3 * rounds * bits * 128 // 8


@pytest.mark.parametrize("arch", ["avr", "msp430", "rv32"])
def test_a_large_table_is_read_whole(arch):
    result = compiled(feistel(10, 10, tables=1, rounds=5), ["encrypt"], arch=arch, no_tables=True)
    assert not result.secret_tables
    assert result.code_bytes < 2 * 1024 * 10 // 8 + 1000


def test_many_tables_need_no_circuits():
    result = compiled(feistel(8, 8, tables=8, rounds=8), ["encrypt"], arch="armv7m")
    assert not result.secret_tables
    assert result.code_bytes < 8 * 256 + 3000


@pytest.mark.parametrize("limb_bits", [8, 16, 32])
@pytest.mark.parametrize(("inputs", "outputs", "tables"), [(12, 5, 1), (8, 32, 2), (6, 7, 30)])
def test_tables_in_rows_compute_the_same(inputs, outputs, tables, limb_bits):
    graph, dice = loaded(feistel(inputs, outputs, tables, rounds=30)).graph, random.Random(0)
    split = split_wide_tables(graph, limb_bits)
    assert has_wide_tables(graph) and not has_wide_tables(split)
    assert len(split.nodes) < 30 * len(graph.nodes)
    for key, block in ((dice.randbytes(4), dice.randbytes(8)) for _ in range(5)):
        assert run(split, key, block) == run(graph, key, block)


def test_a_chain_of_look_ups_is_scanned_where_its_circuit_cannot_be_a_subroutine():
    cipher = lwcc.load("skipjack", settings={"rounds": 4})
    made = lwcc.compile(cipher, lwcc.Options(arch="armv6m", emit="encrypt", effort=0.01))
    assert made.code_bytes < 4000 and not made.secret_tables  # written out, each of the 16 takes over 2,000 bytes
