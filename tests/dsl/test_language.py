"""What each construct means."""

import random
import re
from pathlib import Path

import pytest

from lwcc.compiler.ir.graph.evaluate import run
from lwcc.compiler.ir.graph.form import Op, verify
from lwcc.dsl.load import load, trace

REFERENCE = Path(__file__).parents[2] / "docs" / "language.md"


def encrypt(cipher, x, k=0):
    key, block = k.to_bytes(cipher.key_bytes, "little"), x.to_bytes(cipher.block_bytes, "little")
    return int.from_bytes(run(cipher.graph, key, block), "little")


def rotl(x, n):
    return x << n % 16 | x >> 16 - n % 16


def shown(spec, expression, declarations=""):
    """The expression's value when `x` is 0x1234."""
    cipher = spec(f"let value = {expression}\nreturn x", declarations)
    return trace(cipher, bytes(2), b"\x34\x12")[0].value


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 + 2 * 3", "7"),
        ("1 | 2 ^ 3 & 4 << 1", "3"),
        ("[-7 / 2, -7 % 2, ~0]", "[-4, 1, -1]"),
        ("[1 < 2, 2 <= 1, 1 == 1 | 2]", "[1, 0, 0]"),
        ("[0 and 1 / 0, 2 or 1 / 0, 1 or 0 and 0]", "[0, 1, 1]"),
        ("0x1_0 + 0b11 + 08", "27"),
        ("1 << 100 >> 99", "2"),
        ("~x as u20", "0edcb"),
        ("x as u4[4]", "[4, 3, 2, 1]"),
        ("x as u4[2][2]", "[[4, 3], [2, 1]]"),
        ("0x1234 as u8[2]", "[34, 12]"),
        ("split(x, 4) as u8[4]", "[01, 02, 03, 04]"),
        ("[i for i in reverse(1..4)]", "[3, 2, 1]"),
        ("select(x, reverse(8..16))", "48"),
        ("split(x, 4)", "[1, 2, 3, 4]"),
        ("join(split(x, 4))", "1234"),
        ("split([1, 2, 3, 4], 2)", "[[1, 2], [3, 4]]"),
        ("concat(x[0..8], x[8..16])", "3412"),
        ("concat([x], [1, 2], [x][0..0])", "[1234, 0001, 0002]"),
        ("[x << 16, x >> 99, x <<< 20, x >>> -4]", "[0000, 0000, 2341, 2341]"),
        ("[[1, 2], [3, 4]] * 2 + [[1, 1], [0, 0]]", "[[3, 5], [6, 8]]"),
        ("[x, x] <<< [4, 8]", "[2341, 3412]"),
        ("[reverse(x), reverse([1, 2])[0]]", "[2c48, 0002]"),
        ("[rotate([1, 2, 3], 1), rotate([1, 2, 3], -1)]", "[[2, 3, 1], [3, 1, 2]]"),
        ("transpose([1, 2, 3] as u2[3])", "[5, 6]"),
        ("transpose([[1, 2, 3], [4, 5, 6]])", "[[1, 4], [2, 5], [3, 6]]"),
        ("permute([7, 8, 9], [1, 2, 0])", "[9, 7, 8]"),
        ("select([7, 8, 9], [2, 2])", "[9, 9]"),
        ("select(x, [2, 2, 0])", "3"),
        ("[len(x), len([x]), int(5 as u8)]", "[16, 1, 5]"),
        ("[w + 1 for w in [i * i for i in 1..4]]", "[2, 5, 10]"),
        ("[i for i in 3..1]", "[]"),
        ("[5, 6][1 as u1]", "6"),
        ("mul_mod([0, 2] as u16[2], [0, 0x8000])", "[0001, 0000]"),
        ("gf_mul(0x57, [0x83, 0x13], 0x11b)", "[c1, fe]"),
        ("gf_pow([0, 0x53], -1, 0x11b)", "[00, ca]"),
        ("matrix([[2, 3], [1, 1]], 0x13)([8, 1])", "[0, 9]"),
        ("matrix([[1, 1, 0], [0, 0, 1]])([1, 3, 4])", "[1, 0, 2]"),
        ("matrix([0b011, 0b100] as u3[2])([1, 3, 4])", "[1, 0, 2]"),
    ],
)
def test_expression(spec, expression, expected):
    assert shown(spec, expression) == expected


@pytest.mark.parametrize(
    ("body", "model"),
    [
        ("return x + k", lambda x, k: x + k),
        ("return 5 - x * k", lambda x, k: 5 - x * k),
        ("return -x | ~k & 0xff0", lambda x, k: -x | ~k & 0xFF0),
        ("return x <<< k", rotl),
        ("return x >>> k[0..3]", lambda x, k: rotl(x, -(k & 7))),
        ("return mul_mod(x, k)", lambda x, k: (x or 65536) * (k or 65536) % 65537),
        ("x[4..8] ^= k[0..4]\nx[0] = 1\nreturn x", lambda x, k: x ^ (k & 15) << 4 | 1),
        ("let a = [x, k]\nlet b = a\nb[0][0..8] = 0\nreturn a[0] ^ b[0]", lambda x, k: x & 255),
        ("[x, k] = [k, x + k]\nreturn x ^ k", lambda x, k: k ^ x + k),
        ("let [a, b] = split(x, 2)\nreturn concat(b, a)", lambda x, k: rotl(x, 8)),
        ("let n = 0\nfor i in 0..4 { n += i }\nreturn x + n", lambda x, k: x + 6),
        ("for i in 0..9 {\nif i == 2 { return x }\nx += k\n}", lambda x, k: x + 2 * k),
        ("if 0 { x = nonsense }\nelse if 1\n{ x += 1 } else { x = k }\nreturn x", lambda x, k: x + 1),
        ("let len = k\nlet type = x\nlet order = (len\n+ type)\nreturn order", lambda x, k: x + k),
        ("return " + " + ".join(["x"] * 2000), lambda x, k: 2000 * x),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_secret_computation(spec, body, model):
    cipher, generator = spec(body), random.Random(1)
    verify(cipher.graph)
    for x, k in [(0, 0), (0xFFFF, 0xFFFF), *((generator.getrandbits(16), generator.getrandbits(16)) for _ in range(8))]:
        assert encrypt(cipher, x, k) == model(x, k) & 0xFFFF


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("u32 big", "01234567"),
        ("u32 little", "67452301"),
        ("u16[2] big", "[0123, 4567]"),
        ("u16[2] little", "[2301, 6745]"),
        ("u4[8] big", "[0, 1, 2, 3, 4, 5, 6, 7]"),
        ("u4[8] little", "[1, 0, 3, 2, 5, 4, 7, 6]"),
    ],
)
def test_byte_order(spec, block, expected):
    cipher, data = spec("let seen = x\nreturn seen", block=block), bytes.fromhex("01234567")
    assert trace(cipher, bytes(2), data)[0].value == expected
    assert run(cipher.graph, bytes(2), data) == data


def test_functions_are_values_and_globals_stand_in_any_order(spec):
    declarations = """
        const boxes = [S, inverse(S)]
        fn twice(f, v) { return f(f(v)) }
        fn counted(n) -> u4[3] { for i in 0..n { yield i } }
        sbox S: u(bits) -> u(bits) = [1, 2, 3, 0]
        param bits = 2
    """
    assert shown(spec, "[twice(S, 1), boxes[1](0)]", declarations) == "[3, 3]"
    assert shown(spec, "counted(3)", declarations) == "[0, 1, 2]"


@pytest.mark.parametrize("index", ["x[0..2]", "x & 3", "x[0..2] as u8", "(x & 1) | (x & 2)"])
def test_constant_array_at_a_secret_index(spec, index):
    cipher = spec(f"return T[{index}]", "const T: u16[4] = [10, 20, 30, 40]")
    assert [encrypt(cipher, 0xFF00 + x) for x in range(4)] == [10, 20, 30, 40]
    assert cipher.graph.nodes[-1].table.inputs == 2


def test_sbox_by_formula_is_a_table_that_keeps_its_formula(spec):
    cipher = spec("return S(x as u4[4]) as u16", "sbox S(v: u4) -> u4 { return (v + 3) <<< 1 }")
    table = cipher.graph.nodes[0].table
    assert [node.table for node in cipher.graph.nodes] == [table] * 4
    assert table.entries[:6] == (6, 8, 10, 12, 14, 1)
    assert [node.op for node in table.formula.nodes] == [Op.ADD]


def test_matrix_is_one_node_for_each_vector_and_inverts(spec):
    declarations = "const M = matrix([[1, 2], [2, 1]], 0x13)"
    cipher = spec("return M(x as u4[2][2]) as u16", declarations)
    assert [(node.op, len(node.bits)) for node in cipher.graph.nodes] == [(Op.LINEAR, 8)] * 2
    assert shown(spec, "inverse(M)(M(x as u4[2][2])) as u16", declarations) == "1234"


def test_field_product_and_power_of_secrets(spec):
    cipher = spec("return gf_mul(gf_mul(x, k, 0x11b), gf_pow(k, -1, 0x11b), 0x11b)", block="u8 big", key="u8 big")
    assert all(encrypt(cipher, x, k) == x for x in (0, 1, 0x57, 0xFF) for k in (1, 2, 0x83, 0xFF))


def test_inverse_of_a_function_holds_its_other_arguments_fixed(spec):
    declarations = "fn f(v: u8[2], a, n, b) { return (((v as u16) + a) <<< n) ^ b[1] }"
    cipher = spec("return inverse(f)(f(x as u8[2], k, 3, [k, ~k]), k, 3, [k, ~k]) as u16", declarations)
    assert encrypt(cipher, 0xBEEF, 0x1357) == 0xBEEF


def test_nodes_follow_the_spec_and_name_their_origin(spec):
    graph = spec("return mix(x as u8[2], 0) as u16", "fn mix(v, c) { return v ^ c }").graph
    assert [node.operands[0] for node in graph.nodes] == [graph.block[:8], graph.block[8:]]
    origin = graph.nodes[0].origin
    assert (origin.function, origin.span.source_line[origin.span.column - 1 : origin.span.end - 1]) == ("mix", "v ^ c")


@pytest.mark.parametrize("example", re.findall(r"```lwc\n(.*?)```", REFERENCE.read_text(), re.DOTALL), ids=len)
def test_examples_in_the_reference_load(tmp_path, example):
    if "encrypt(" not in example:
        example = f"cipher toy\n{example}\nencrypt(x: u64 big, k: u64 big) {{ return x ^ k }}"
    (tmp_path / "toy.lwc").write_text(example)
    assert load(tmp_path / "toy.lwc").block_bytes == 8
