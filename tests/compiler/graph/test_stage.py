import random

import pytest
from random_specs import loaded, random_spec

from lwcc.compiler.graph.canonical import canonical
from lwcc.compiler.graph.invert import invert
from lwcc.compiler.graph.stage import Rewriter, flip_boxes, joint_schedule, merge_key_additions, split_stages
from lwcc.compiler.graph.wide_tables import has_wide_tables, split_wide_tables
from lwcc.compiler.ir.graph.evaluate import run
from lwcc.compiler.ir.graph.form import Op, verify
from lwcc.compiler.lifting.known_bits import fold_known_bits

BOX = "sbox S: u4 -> u4 = [6, 5, 12, 10, 1, 14, 7, 9, 11, 0, 3, 13, 8, 15, 4, 2]"


def graph_of(body, declarations=BOX):
    return loaded(f"{declarations}\nencrypt(x: u16 little, key: u16[2] little) {{\n{body}\n}}").graph


def data_ops(graph):
    return [node.op for node in split_stages(graph).data_nodes]


def assert_same_function(graph, original, trials=4):
    verify(graph)
    dice = random.Random(6)
    for _ in range(trials):
        key, block = dice.randbytes(len(graph.key) // 8), dice.randbytes(len(graph.block) // 8)
        assert run(graph, key, block) == run(original, key, block)


@pytest.mark.parametrize("seed", range(40))
def test_the_passes_keep_the_function(seed):
    graph, dice = loaded(random_spec(seed).text).graph, random.Random(seed)
    boxes = dict.fromkeys(node.table for node in graph.nodes if node.table)
    flipped = flip_boxes(graph, {box: (dice.getrandbits(box.inputs), dice.getrandbits(box.outputs)) for box in boxes})
    for passed in (
        fold_known_bits(graph),
        flipped,
        merge_key_additions(graph, False),
        merge_key_additions(flipped, True),
    ):
        assert_same_function(passed, graph)
    assert_same_function(canonical(graph), graph)


@pytest.mark.parametrize("seed", range(20))
def test_a_partner_shares_its_key_nodes_and_no_number_means_two_things(seed):
    spec = random_spec(seed, "spn")
    forward = merge_key_additions(loaded(spec.text).graph, True)
    inverse = invert(forward) if spec.invertible else forward
    backward = merge_key_additions(inverse, True, forward)
    assert_same_function(backward, inverse)
    joint = {node.bits: (node.op, node.operands) for node in joint_schedule([forward, backward])}
    for graph in (forward, backward):
        assert all(joint[node.bits] == (node.op, node.operands) for node in split_stages(graph).key_nodes)


def test_what_reads_only_the_key_is_the_schedule():
    stages = split_stages(graph_of("return (x ^ (key[0] + key[1])) - (key[0] & key[1])"))
    assert [node.op for node in stages.key_nodes] == [Op.ADD, Op.AND]
    assert [node.op for node in stages.data_nodes] == [Op.XOR, Op.SUB]


def test_a_constant_mask_is_no_operation():
    assert data_ops(fold_known_bits(graph_of("return (x & 0x0ff0) | 0x8001"))) == []


def test_keys_and_constants_that_meet_are_added_once():
    graph = graph_of("return S((((x ^ key[0]) <<< 3) ^ 0x1234 ^ key[1]) as u4[4]) as u16")
    assert data_ops(merge_key_additions(graph, False)) == [Op.XOR, *[Op.TABLE] * 4]


@pytest.mark.parametrize(
    "ways",
    [
        ("(x ^ (x & (x <<< 1))) ^ key[0]", "x ^ ((x & (x <<< 1)) ^ key[0])", "(key[0] ^ (x & (x <<< 1))) ^ x"),
        ("S((x ^ key[0]) as u4[4]) as u16", "[concat(S(b[4..8]), S(b[0..4])) for b in (x ^ key[0]) as u8[2]] as u16"),
        ("x + (key[0] ^ key[1])", "x + (key[1] ^ key[0])"),
        ("x + (key[0] ^ key[1] ^ 0xfffc)", "x + (~key[0] ^ key[1] ^ 3)", "x + ((key[1] ^ 1) ^ ~key[0] ^ 2)"),
    ],
)
def test_what_is_written_differently_comes_to_one_form(ways):
    graphs = [graph_of(f"return {way}") for way in ways]
    assert len({str(Rewriter(canonical(graph)).run()) for graph in graphs}) == 1
    for graph in graphs:
        assert_same_function(canonical(graph), graph)


def test_a_key_passes_a_matrix_only_when_asked():
    matrix = "const M = matrix([[j <= i for j in 0..16] for i in 0..16])"
    graph = graph_of("return M(x ^ key[0]) ^ key[1]", matrix)
    assert data_ops(merge_key_additions(graph, False)) == [Op.XOR, Op.LINEAR, Op.XOR]
    assert data_ops(merge_key_additions(graph, True)) == [Op.LINEAR, Op.XOR]


@pytest.mark.parametrize("limb_bits", [8, 16, 32])
@pytest.mark.parametrize(("inputs", "outputs"), [(9, 1), (9, 9), (10, 3), (9, 16)])
def test_a_wide_table_becomes_multiplexers(inputs, outputs, limb_bits):
    dice = random.Random(inputs)
    table = f"const T: u{outputs}[{1 << inputs}] = {[dice.getrandbits(outputs) for _ in range(1 << inputs)]}"
    graph = graph_of(f"return T[(x ^ key[0])[0..{inputs}]] as u16", table)
    split = split_wide_tables(graph, limb_bits)
    assert has_wide_tables(graph) and not has_wide_tables(split)
    assert_same_function(split, graph, trials=12)


def test_a_wide_table_of_low_degree_stays_small():
    entries = [(x ^ (x >> 1 & x >> 2) ^ (x << 3)) % 512 for x in range(512)]
    graph = graph_of("return T[x[0..9]] as u16", f"const T: u9[512] = {entries}")
    split = split_wide_tables(graph, 16)
    assert len(split.nodes) < 50
    assert_same_function(split, graph, trials=12)


def test_a_wide_formula_is_computed_as_written():
    graph = graph_of("return W(x[0..10]) as u16", "sbox W(x: u10) -> u10 {\nreturn (x + 77) ^ (x <<< 3)\n}")
    split = split_wide_tables(graph, 8)
    assert data_ops(split) == [Op.ADD, Op.XOR]
    assert_same_function(split, graph)
