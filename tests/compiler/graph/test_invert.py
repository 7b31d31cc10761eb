import random

import pytest
from compiler.graph.inversion import assert_undoes, census, data_nodes, graph_of, key_nodes, period

from lwcc.compiler.errors import InputError
from lwcc.compiler.graph.builder import Builder
from lwcc.compiler.graph.invert import invert
from lwcc.compiler.ir.graph.evaluate import Evaluation
from lwcc.compiler.ir.graph.form import ZERO, Op, Table
from lwcc.dsl.load import bundled, load

ROUNDS = 8
PRELUDE = """
sbox S: u4 -> u4 = [1, 10, 4, 12, 6, 15, 3, 9, 2, 13, 11, 7, 5, 0, 8, 14]
sbox LOSSY: u4 -> u4 = [1, 10, 4, 12, 6, 15, 3, 9, 2, 13, 11, 4, 5, 0, 8, 14]
sbox CHOSEN: u5 -> u4 = [(i * (1 + 2 * (i / 16))) % 16 for i in 0..32]
const M: u16[4] = [0xeeee, 0xdddd, 0xbbbb, 0x7777]
fn double(w) { return (w << 1) ^ ([w[15] & (0x2b >> i) % 2 for i in 0..16] as u16) }
"""
KEYED = {"sub16": 4}  # the additions that open each round of `toy`


def toy(folder, body):
    """Rounds on four 16-bit words `x`: each adds the round key `k` to all of them, and runs `body`."""
    lines = "\n".join(line.strip() for line in body.split(";"))
    rounds = f"for r in 0..{ROUNDS} {{\nk = (k <<< 3) + key[r % 4]\nx += k\n{lines}\n}}"
    return graph_of(
        folder, f"{PRELUDE}encrypt(x: u16[4] little, key: u16[4] little) {{\nlet k = key[3]\n{rounds}\nreturn x\n}}"
    )


# A round, and the nodes that undoing it may take.
ROUND_COSTS = {
    "arx": ("x[0] = (x[0] >>> 7) + x[1]; x[1] = (x[1] <<< 2) ^ x[0]", {"sub16": 5, "xor16": 1}),
    "subtraction": ("x[0] -= x[1]; x[2] = x[3] - x[2]", {"sub16": 5, "add16": 1}),
    "secret rotation": ("x[0] <<<= x[1]; x[1] >>>= x[0][0..4]", {"rotl16": 1, "rotr16": 1}),
    "odd factor": ("x[0] = x[0] * 77; x[1] = 5 * x[1]", {"mul16": 2}),
    "group product": ("x[0] = mul_mod(x[0], k); x[1] = mul_mod(k, x[1])", {"mulmod16": 2}),
    "s-box": ("x[0] = S(x[0] as u4[4]) as u16", {"table4": 4}),
    "s-box chosen by a bit": ("x[0][0..4] = CHOSEN(concat(x[1][0], x[0][0..4]))", {"table4": 1}),
    "field product": ("x[0] = gf_mul(x[0], 0x1234, 0x1002b)", {"linear16": 1}),
    "feistel": (
        "x = [x[1] ^ ((LOSSY(x[0] as u4[4]) as u16) & x[2]), x[0], x[3], x[2]]",
        {"table4": 4, "and16": 1, "xor16": 1},
    ),
    "round constant": ("x[0] ^= r % 3; x[1] ^= x[2] & (r % 2)", {"xor16": 2, "and16": 1}),
    "lai-massey": (
        "let t = (x[0] ^ x[2]) + k; let u = (x[1] ^ x[3]) * t; x = [x[0] ^ u, x[2] ^ u, x[1] ^ t, x[3] ^ t]",
        {"xor16": 6, "add16": 1, "mul16": 1},
    ),
    "lai-massey with a key inside": (
        "let t = (x[0] ^ x[1]) + x[2]; x[0] = (x[0] ^ k ^ (r % 2)) ^ t; x[1] ^= t",
        {"xor16": 6, "add16": 1},
    ),
    "sum of the others": ("let t = x[0] ^ x[1] ^ x[2] ^ x[3]; x ^= t", {"xor16": 6}),
    "three of four": ("x = [x[(i + 1) % 4] ^ x[(i + 2) % 4] ^ x[(i + 3) % 4] for i in 0..4]", {"xor16": 6}),
    "byte rotations": ("x[0] ^= (x[0] <<< 4) ^ (x[0] >>> 4)", {"xor16": 2}),
    "three rotations": ("x[0] ^= (x[0] <<< 3) ^ (x[0] <<< 10)", {"xor16": 6}),
    "xorshift": ("x[0] ^= x[0] >> 3; x[1] ^= x[1] << 9", {"xor13": 1, "xor10": 1, "xor4": 1, "xor7": 1}),
    "dense": (
        "let t = x[0] ^ x[1] ^ x[2] ^ x[3]; x = [x[i] ^ t ^ double(x[i] ^ x[(i + 1) % 4]) for i in 0..4]",
        {"linear64": 1},
    ),
    "doubling by a product": ("x[0] = (x[0] << 1) ^ ((x[0] >> 15) * 0x2b)", {"xor3": 1}),
    "doubling by a mask": ("x[0] = (x[0] << 1) ^ (-(x[0] >> 15) & 0x2b)", {"xor3": 1}),
    "two dense blocks": (
        "for i in 0..2 {; let t = x[i] ^ x[i + 2]; x[i] ^= double(t); x[i + 2] ^= double(double(t)); }",
        {"linear32": 2},
    ),
    "masks": ("x = [(x[i] & 0x0f0f) | (x[(i + 1) % 4] & 0xf0f0) for i in 0..4]", {}),
    "masks with ones": ("x = [(x[i] | 0x00ff) & (x[(i + 1) % 4] | 0xff00) for i in 0..4]", {}),
    "masks beside a round constant": (
        "x = [(x[i] & 0xff) ^ (x[3 - i] & 0xff00) for i in 0..4]; x[0] ^= x[1] & (r % 2)",
        {"xor16": 1, "and16": 1},
    ),
    "sum of shifts": ("x[0] = (x[0] << 5) + (x[0] >> 11)", {}),
    "swap under a mask": (
        "let t = (x[0] ^ (x[1] >> 1)) & 0x5555; x[0] ^= t; x[1] ^= t << 1",
        {},
    ),
    "masked mixing": (
        "x = [(x[0] & rotate(M, j)[0]) ^ (x[1] & rotate(M, j)[1]) ^ (x[2] & rotate(M, j)[2])"
        " ^ (x[3] & rotate(M, j)[3]) for j in 0..4]",
        {"linear64": 1},
    ),
}


@pytest.mark.parametrize("name", ROUND_COSTS)
def test_round_is_undone_in_whole_words_and_periodically(tmp_path, name):
    body, cost = ROUND_COSTS[name]
    graph = toy(tmp_path, body)
    inverse = invert(graph)
    assert_undoes(inverse, graph)
    expected = KEYED | cost
    assert census(data_nodes(inverse)) == {kind: ROUNDS * count for kind, count in expected.items()}
    per_round = sum(expected.values())
    found = period(data_nodes(inverse), margin=per_round)
    assert found is not None and per_round % found == 0


@pytest.mark.parametrize(
    "body",
    [
        "x[0] ^= (x[0] << 1) & (x[0] << 2)",
        "x[0] += x[0] << 3",
        "x[0] ^= (x[0] << 3) ^ (x[0] << 5)",
        "x[0] = ((x[0] as u32) + (x[1] as u32))[0..16]",
        "x[0] = (((x[0] as u32) + (x[1] as u32)) & 0xffff)[0..16]",
        "let bit = ((x[0] >> 15) ^ ((x[0] >> 3) & (x[0] >> 7))) & 1; x[0] = (x[0] << 1) | bit",
        "x = [(x[i] & (1 << r)) | (x[3 - i] & (0xffff - (1 << r))) for i in 0..4]",
        "x[0][0..4] = CHOSEN(x[0][0..4] as u5)",
    ],
)
def test_round_that_takes_parts_of_words(tmp_path, body):
    graph = toy(tmp_path, body)
    assert_undoes(invert(graph), graph)


@pytest.mark.parametrize("seed", range(40))
def test_random_invertible_steps(seed):
    rng, builder = random.Random(seed), Builder(32, 32)
    words = [builder.block[i : i + 8] for i in range(0, 32, 8)]
    table = Table(8, 8, tuple(rng.sample(range(256), 256)), "T")
    lossy = Table(8, 8, tuple(rng.choices(range(256), k=256)), "F")

    def xor(a, b):
        return builder.apply(Op.XOR, a, b)

    for _ in range(24):
        rng.shuffle(words)
        a, b, c, d = words
        key, n = builder.key[(at := rng.randrange(24)) : at + 8], rng.randrange(1, 8)
        match rng.randrange(9):
            case 0:
                a = builder.apply(rng.choice([Op.ADD, Op.SUB, Op.XOR, Op.MULMOD, Op.ROTL]), a, rng.choice([b, key]))
            case 1:
                a = builder.lookup(table, a)
            case 2:
                a = xor(a, builder.lookup(lossy, xor(b, key)))
            case 3:
                t = builder.lookup(lossy, xor(a, b))
                a, b = xor(a, t), xor(xor(b, key), t)
            case 4:
                a = xor(a, a[n:] + (ZERO,) * n)
            case 5:
                a = xor(xor(a, a[n:] + a[:n]), a[-n:] + a[:-n])
            case 6:
                a, b, c, d = xor(xor(b, c), d), xor(xor(a, c), d), xor(xor(a, b), d), xor(xor(a, b), c)
            case 7:
                bits = rng.sample(a + b, 16)
                a, b = tuple(bits[:8]), tuple(bits[8:])
            case 8:
                mask = tuple(rng.choices((0, 1), k=8))
                t = builder.apply(Op.AND, xor(a, b), mask)
                a, b = xor(a, t), xor(b, t)
        words = [a, b, c, d]
    graph = builder.finish(sum(words, ()))
    assert_undoes(invert(graph), graph)


@pytest.mark.parametrize("name", [instance.name for instance in bundled() if instance.kind == "block"])
def test_bundled_instance(name):
    graph = load(name).graph
    inverse = invert(graph)
    assert_undoes(inverse, graph)
    forward, backward = data_nodes(graph), data_nodes(inverse)
    assert len(backward) <= len(forward)
    assert min(len(node.bits) for node in backward) >= min(len(node.bits) for node in forward)
    if forward_period := period(forward, margin=len(forward) // 5):
        assert (period(backward, margin=len(backward) // 5) or len(backward)) <= forward_period


def test_nodes_come_in_reverse_order_with_their_origins():
    graph = load("speck64_128").graph
    assert [n.origin for n in data_nodes(invert(graph))] == [n.origin for n in reversed(data_nodes(graph))]


def test_round_keys_keep_their_bits_and_new_nodes_take_new_ones(tmp_path):
    graph = toy(tmp_path, "x[0] = mul_mod(x[0], k); x ^= key")
    inverse = invert(graph)
    assert (inverse.key, inverse.block) == (graph.key, graph.block)
    assert [node for node in inverse.nodes if node.bits[0] < graph.bit_count] == key_nodes(graph)


def test_a_step_that_undoes_itself_keeps_its_place(tmp_path):
    text = """encrypt(x: u8[2] little, k: u8 little) {
    x[0] ^= k
    x[1] += 1
    x[0] += x[1]
    x[0] ^= k
    x[1] ^= k
    return x
}"""
    inverse = invert(graph_of(tmp_path, text))
    assert [node.origin.span.line for node in inverse.nodes] == [7, 6, 5, 4, 3]


def test_inverse_s_box_has_the_inverse_formula(tmp_path):
    text = """
sbox F(x: u4) -> u4 {
    x[0] ^= x[1] & x[2]
    return (x <<< 1) + 3
}
encrypt(x: u8 little, k: u8 little) { return F((x ^ k) as u4[2]) as u8 }"""
    table = next(node.table for node in invert(graph_of(tmp_path, text)).nodes if node.table)
    assert table.name == "inverse(F)"
    assert tuple(Evaluation(table.formula, 0, y).read(table.formula.result) for y in range(16)) == table.entries


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x[2] = LOSSY(x[2] as u4[4]) as u16", "`LOSSY` is no permutation: it maps both 0x2 and 0xb to 0x4"),
        ("x[2] &= x[1]", "this AND loses information"),
        ("x[2] |= k", "this OR loses information"),
        ("x[2] = x[2] * k", "odd constant"),
        ("x[2] = gf_mul(x[2], 3, 0x10001)", "singular"),
        ("x[2] ^= x[2] <<< 1", "no operand of this XOR"),
        ("x[2] += x[2] <<< 1", "no operand of this ADD"),
        ("x[2] = (x[2] + x[1]) >> 1", "bit 0 of this value never reaches the result"),
    ],
)
def test_loss_is_blamed_on_its_line(tmp_path, line, message):
    with pytest.raises(InputError) as raised:
        invert(toy(tmp_path, f"x[0] ^= x[2]; {line}; x[3] ^= x[2]"))
    (diagnostic,) = raised.value.diagnostics
    assert message in diagnostic.message
    assert diagnostic.span.source_line == line
    assert "--emit" in diagnostic.hint and "`decrypt`" in diagnostic.hint


def test_block_bit_that_is_never_read(tmp_path):
    graph = graph_of(tmp_path, "encrypt(x: u16 little, k: u16 little) { return (x << 1) ^ k }")
    with pytest.raises(InputError, match="bit 7 of byte 1 of the block never reaches the result"):
        invert(graph)
