"""What is recovered from each way to spell a step. Every rewrite is also held to the graph that it came from."""

import random
from collections import Counter
from dataclasses import replace

import pytest
from random_runs import check_spelling
from random_specs import loaded

from lwcc.compiler.errors import CheckError, InputError
from lwcc.compiler.graph.invert import invert
from lwcc.compiler.graph.stage import split_stages
from lwcc.compiler.ir.graph.evaluate import run
from lwcc.compiler.ir.graph.form import Op
from lwcc.compiler.lifting import forms
from lwcc.compiler.lifting.forms import Lifting, derive_inverse, forms_of, plain_form

BOX = [7, 12, 1, 10, 15, 2, 9, 4, 6, 11, 0, 13, 3, 14, 5, 8]
OTHER = [3, 8, 15, 1, 10, 6, 5, 11, 14, 13, 4, 2, 7, 0, 9, 12]


def graph_of(step, declarations="", state="u32"):
    return loaded(f"""
        {declarations}
        type state = {state}
        encrypt(x: state little, key: state[4] little) {{
            for k in key {{
                x ^= k
                {step}
            }}
            return x
        }}""").graph


def operations(graph):
    return Counter(node.op for node in split_stages(graph).data_nodes)


def tables(graph):
    return Counter(node.table for node in graph.nodes if node.table)


def undoes(graph):
    dice = random.Random(0)
    key, block = dice.randbytes(len(graph.key) // 8), dice.randbytes(len(graph.block) // 8)
    return run(derive_inverse(graph), key, run(graph, key, block)) == block


@pytest.mark.parametrize("operator", "|^+")
def test_two_shifts_are_a_rotation(operator):
    graph = graph_of(f"x = (((x as u64) << 5) {operator} ((x as u64) >> 27))[0..32]")
    assert operations(plain_form(graph)) == {Op.XOR: 4}
    assert undoes(graph)


def test_a_word_in_a_wider_type_is_computed_only_as_far_as_it_is_read():
    graph = plain_form(graph_of("x[0] = (((x[0] as u32) + (x[1] as u32)) & 0xffff)[0..16]", state="u16[2]"))
    assert [len(node.bits) for node in graph.nodes if node.op is Op.ADD] == [16] * 4


@pytest.mark.parametrize("reduction", ["(x >> 31) * 0x8d", "0x8d & -(x >> 31)"])
def test_a_bit_times_a_constant_is_linear(reduction):
    graph = graph_of(f"x = (x << 1) ^ ({reduction})")
    assert operations(plain_form(graph)).keys() <= {Op.XOR, Op.LINEAR}
    assert undoes(graph)


def test_a_round_constant_that_happens_to_be_zero_is_still_added():
    graph = graph_of("for r in 0..2 { x = (x + r) <<< 3 }")
    assert operations(plain_form(graph))[Op.ADD] == operations(graph)[Op.ADD]


def test_an_affine_table_is_no_s_box():
    graph = graph_of("x = L(x)", f"sbox L: u8 -> u8 = {[x ^ x >> 1 ^ 0x35 for x in range(256)]}", "u8[4]")
    assert not tables(plain_form(graph))


def test_t_tables_are_an_s_box_and_a_matrix():
    declarations = f"""
        const S = {BOX} as u4[16]
        const T = [[join(rotate([gf_mul(s, 2, 0x13), s, s, gf_mul(s, 3, 0x13)], -r)) for s in S] for r in 0..4]"""
    step = "x = [split(T[0][c[0]] ^ T[1][c[1]] ^ T[2][c[2]] ^ T[3][c[3]], 4) for c in x]"
    graph = graph_of(step, declarations, "u4[2][4]")
    lifted = forms_of(graph)[Lifting.MATRICES]
    assert [(table.inputs, table.outputs) for table in tables(lifted)] == [(4, 4)]
    assert [len(node.bits) for node in lifted.nodes if node.matrix] == [16] * 8
    with pytest.raises(InputError):
        invert(graph)
    assert undoes(graph)


def test_a_table_of_two_s_boxes_is_two_look_ups():
    merged = [OTHER[x >> 4] << 4 | OTHER[x & 15] for x in range(256)]
    graph = plain_form(graph_of("x = W(x)", f"sbox W: u8 -> u8 = {merged}", "u8[2]"))
    assert {table.entries: count for table, count in tables(graph).items()} == {tuple(OTHER): 16}


def test_a_formula_on_whole_rows_is_an_s_box():
    step = "x = [(x[i] ^ (~x[(i + 1) % 3] & x[(i + 2) % 3])) <<< i for i in 0..3]"
    graph = graph_of(step, state="u8[3]")
    boxed = forms_of(graph)[Lifting.BOXES]
    assert [(table.inputs, table.is_permutation, count) for table, count in tables(boxed).items()] == [(3, True, 32)]
    assert Op.AND not in operations(boxed) and undoes(graph)


def test_a_sum_of_rotations_is_a_circulant_matrix():
    lifted = forms_of(graph_of("x = x ^ (x <<< 3) ^ (x <<< 14)\nx += k"))[Lifting.MATRICES]
    (matrix,) = {node.matrix for node in lifted.nodes if node.matrix}
    assert matrix == tuple(sum(1 << (row - turn) % 32 for turn in (0, 3, 14)) for row in range(32))


def test_s_boxes_that_differ_in_the_order_of_their_bits_become_one():
    turned = [(y << 1 | y >> 3) & 15 for y in BOX]
    graph = graph_of("x = [A(x[0]), B(x[1])]", f"sbox A: u4 -> u4 = {BOX}\nsbox B: u4 -> u4 = {turned}", "u4[2]")
    assert len(tables(forms_of(graph, unites=True)[Lifting.UNITED])) == 1
    assert Lifting.UNITED not in forms_of(graph)


def feistel(left, right):
    for box in BOX, OTHER, BOX:
        left, right = right, left ^ box[right]
    return left << 4 | right


def misty(left, right):
    for box in BOX, OTHER, OTHER:
        left, right = right, box[left] ^ right
    return left << 4 | right


@pytest.mark.parametrize("shape", [feistel, misty, None])
def test_the_construction_of_an_s_box_is_found_from_its_table(shape):
    entries = [shape(x >> 4, x & 15) for x in range(256)] if shape else random.Random(0).sample(range(256), 256)
    (table,) = tables(plain_form(graph_of("x = W(x)", f"sbox W: u8 -> u8 = {entries}", "u8[2]")))
    assert bool(table.formula) == bool(shape)
    if shape:
        assert [run(table.formula, b"", bytes([x]))[0] for x in range(256)] == entries
        assert max(part.inputs for part in tables(table.formula)) <= 4


def test_a_cipher_that_loses_bits_gets_no_inverse():
    with pytest.raises(InputError, match="cannot derive decryption"):
        derive_inverse(graph_of("x = (x << 5) | (x >> 28)"))


def test_a_rewrite_that_changes_the_cipher_is_caught(monkeypatch):
    monkeypatch.setattr(forms, "join_words", lambda graph: replace(graph, result=graph.result[::-1]))
    with pytest.raises(CheckError, match="`join-words` changed the cipher"):
        plain_form(graph_of("x += k"))


@pytest.mark.parametrize("seed", [*range(20), 53, 485, 938])
def test_a_respelt_random_spec_keeps_its_results_and_its_inverse(seed):
    check_spelling(seed)


def test_a_circulant_matrix_is_also_a_sum_of_rotations():
    turns = 0, 1, 9, 10, 20, 21, 27
    rows = [sum(1 << (row + turn) % 32 for turn in turns) for row in range(32)]
    graph = graph_of("x = M(x) + k", f"const M = matrix({rows} as u32[32])")
    counts = operations(forms_of(graph)[Lifting.ROTATIONS])
    assert counts == {Op.ADD: 4, Op.XOR: 4 * (1 + 4)}  # three pairs share one XOR


def test_a_rotation_that_is_added_in_two_pieces_is_one_xor():
    graph = graph_of("x = [x[1] ^ (x[0] << 2) ^ (x[0] >> 14) ^ k[0], x[0]]", state="u16[2]")
    assert {len(node.bits) for node in split_stages(plain_form(graph)).data_nodes} == {16}


def test_constants_on_some_cells_are_one_sum_on_all():
    def shape(step):
        nodes = split_stages(plain_form(graph_of(step, f"sbox S: u4 -> u4 = {BOX}", "u4[4]"))).data_nodes
        return sorted((node.op.value, node.operands[1:]) for node in nodes if min(map(max, node.operands)) <= 1)

    assert shape("x[0] ^= 3\nx[2] ^= 9\nx = S(x)") == shape("x = S(x ^ [3, 0, 9, 0])")


def test_a_matrix_that_counts_from_the_top_is_also_tried_upright():
    rows = [0b11 << row & 0xFF for row in range(8)]
    graph = graph_of("x = reverse(M(reverse(x))) + k", f"const M = matrix({rows} as u8[8])", "u8")
    words = [node.operands[0] for node in forms_of(graph)[Lifting.MATRICES].nodes if node.matrix]
    assert len(words) == 4 and all(list(word) == sorted(word) for word in words)


def test_a_matrix_is_found_behind_a_partial_layer_of_s_boxes():
    step = "x[0..8] = S(x[0..8] as u4[2]) as u8\nx = x ^ (x <<< 3) ^ (x <<< 14)"
    lifted = forms_of(graph_of(step, f"sbox S: u4 -> u4 = {BOX}"))[Lifting.MATRICES]
    assert [len(node.matrix) for node in lifted.nodes if node.matrix] == [32] * 4


def test_parities_that_are_added_up_bit_by_bit_are_a_matrix():
    rows = [(0x0B21 << row | 0x0B21 >> 16 - row) & 0xFFFF for row in range(16)]
    parity = "fn parity(t) {\nlet p = t[0]\nfor j in 1..16 { p ^= t[j] }\nreturn p\n}"
    graph = graph_of(f"x = ([parity(x & row) for row in {rows}] as u16) + k", parity, "u16")
    assert [node.matrix for node in forms_of(graph)[Lifting.MATRICES].nodes if node.matrix] == [tuple(rows)] * 4
