"""Products are found by what they compute. `compile` holds their loops to the interpreter."""

import pytest
from random_specs import loaded

import lwcc
from lwcc.compiler.modes.messages.fields import field_of

MAC = """
fn times(a: u64, b: u64) {{
{body}
}}
mac(key: u64 little, message) -> u64 little {{
    let y: u64 = 1
    while len(message) > 0 {{
        y = times(y ^ take(message, 8) as u64, key)
    }}
    return times(y, key)
}}"""
SHIFTS = """
    let z: u64 = 0
    for i in 0..64 {{
        z ^= b & select(a, [{bit} for j in 0..64])
        b = (b {shift} 1) ^ ({remainder} & select(b, [{top} for j in 0..64]))
    }}
    return z {more}"""
USUAL = {"bit": "i", "shift": "<<", "remainder": "0x1b", "top": 63, "more": ""}
REFLECTED = {"bit": "63 - i", "shift": ">>", "remainder": "0xd8 << 56", "top": 0, "more": ""}
MODULAR = """
mac(key: u64 little, message) -> u64 little {
    let a: u90 = 1
    while len(message) > 0 {
        a = mul_mod(a + take(message, 8) as u64 as u90, key, (1 << 89) - 21)
    }
    return a[0..64]
}"""


def field(spelling):
    (primitive,) = loaded(MAC.format(body=SHIFTS.format(**spelling))).mode.primitives
    return field_of(primitive.graph)


@pytest.mark.parametrize(("spelling", "is_reflected"), [(USUAL, False), (REFLECTED, True)])
def test_a_product_is_found_in_either_order_of_bits(spelling, is_reflected):
    assert field(spelling) == (tuple(range(64)), is_reflected, 0x1B)


@pytest.mark.parametrize("more", ["^ ((a >> 9) & (a >> 30) & 1 << 20)", "^ (a & 1 << 40)", "+ a"])
def test_what_is_nearly_a_product_is_not_taken_for_one(more):
    assert field(USUAL | {"more": more}) is None


@pytest.mark.parametrize(
    ("spelling", "arch", "tables"),
    [(USUAL, "avr", True), (REFLECTED, "armv6m", True), (USUAL, "rv32", False), (REFLECTED, "msp430", False)],
)
def test_a_product_has_tables_only_where_they_are_allowed(spelling, arch, tables):
    options = lwcc.Options(arch=arch, opt="speed", emit=["mac"], effort=0.1, tables=tables, no_tables=not tables)
    made = lwcc.compile(lwcc.Cipher(loaded(MAC.format(body=SHIFTS.format(**spelling)))), options)
    assert (made.secret_tables, made.keys_bytes) == (tables, 256 if tables else 8)


@pytest.mark.parametrize("arch", ["avr", "msp430", "armv7m", "armv6m", "rv32", "portable"])
def test_a_modular_product_uses_no_multiply_whose_time_varies(arch):
    made = lwcc.compile(lwcc.Cipher(loaded(MODULAR)), lwcc.Options(arch=arch, opt="speed", emit=["mac"], effort=0.1))
    source = "".join(made.files.values())
    assert "mul_mod" in source and "umull" not in source and "umlal" not in source
