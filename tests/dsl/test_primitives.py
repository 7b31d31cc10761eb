"""Which functions of a mode are compiled once, and which loops stay loops."""

import pytest
from random_specs import loaded

import lwcc
from lwcc.compiler.ir.graph.form import Op
from lwcc.compiler.ir.mode.form import Repeat, walk

PRIME = (1 << 61) - 1
FUNCTIONS = """
fn large(x: u64, k: u64) {
    for r in 0..8 { x = (x + k) <<< 7 }
    return x
}
fn small(x) { return x + (x <<< 3) }
fn wrapper(x, k) { return large(small(x), k) ^ k }
fn outer(x, k) { return wrapper(x ^ 1, k) }
fn rounds(x, k) {
    for r in 0..5 { x = large(x, k) }
    return x
}
fn times(x, k) { return gf_mul(small(x), k, (1 << 64) + 27) }
fn modular(x, k) { return mul_mod(x, k, (1 << 61) - 1) }
fn shifted(x, k, amount: u8) {
    for r in 0..8 { x = (x + k) <<< int(amount) }
    return x
}
"""


def mac(statements):
    body = f"let x = k\nwhile len(m) > 0 {{\nx ^= take(m, 8) as u64\n{statements}\n}}\nreturn x"
    return loaded(f"{FUNCTIONS}mac(k: u64 little, m) -> u64 little {{\n{body}\n}}")


@pytest.mark.parametrize(
    ("statements", "names"),
    [
        ("x = small(x)", []),
        ("x = large(x, k)", ["large"]),
        ("x = outer(x, k) ^ wrapper(x, k) ^ large(k, x)", ["large"]),
        ("x = rounds(x, k)", ["rounds"]),
        ("x = times(x, k) ^ times(k, x)", ["gf_mul"]),
        ("x = large(large(x, 1), 2)", ["large"]),
        ("x = large(large(3, x), k)", ["large"]),
        ("x = shifted(shifted(x, k, 1), k, 2)", ["shifted_1", "shifted_2"]),
    ],
)
def test_primitives(statements, names):
    assert [each.name for each in mac(statements).mode.primitives] == names


def test_calls_that_share_code_keep_their_constants():
    def large(x, k):
        for _ in range(8):
            x = (x + k) % 2**64
            x = (x << 7 | x >> 57) % 2**64
        return x

    tag = lwcc.Cipher(mac("x = large(large(x, 1), 2)")).mac(bytes(8), b"\x09")
    assert int.from_bytes(tag, "little") == large(large(9, 1), 2)


def test_a_modular_product_is_a_primitive_of_one_node():
    cipher, key, block = mac("x = modular(x, k)"), 2**64 - 5, 0x0123456789ABCDEF
    assert [[node.op for node in each.graph.nodes] for each in cipher.mode.primitives] == [[Op.PRODUCT]]
    tag = lwcc.Cipher(cipher).mac(key.to_bytes(8, "little"), block.to_bytes(8, "little"))
    assert int.from_bytes(tag, "little") == (key ^ block) * key % PRIME


@pytest.mark.parametrize(("body", "trips"), [("large(x, k)", [9]), ("large(x ^ i, k)", []), ("small(x)", [])])
def test_a_for_stays_a_loop_round_a_primitive(body, trips):
    items = walk(mac(f"for i in 0..9 {{ x = {body} }}").mode.body)
    assert [item.trips for item in items if isinstance(item, Repeat) and item.trips] == trips
