import random

import pytest
from limb_target import library_for, run_kernel
from random_specs import loaded

from lwcc.compiler.encode.encoding import Encoding
from lwcc.compiler.encode.rows import Rows
from lwcc.compiler.ir.graph.evaluate import run
from lwcc.compiler.ir.limbs.form import Cursor, Kind, steps
from lwcc.compiler.search.key_table import KeyTable, lay_out, placed

KEYS = Cursor("keys")
SPEC = """
encrypt(x: u{row}[4] little, key: u{row}[4] little) {{
    for r in 0..3 {{
        x[0] ^= (x[1] & x[2]) ^ key[r] ^ (37 * r + 1)
        x = [x[1] <<< 1, x[2] <<< 5, x[3], x[0] <<< {turn}]
    }}
    return x
}}
"""
CELLS = """
sbox S: u4 -> u4 = [7, 12, 1, 10, 15, 2, 9, 4, 6, 11, 0, 13, 3, 14, 5, 8]
encrypt(x: u4[{row}] little, key: u4[{row}] little) {{
    for r in 0..3 {{
        x = rotate(S(x ^ key), 1)
    }}
    return x ^ key
}}
"""
SHAPES = [("msp430", 8), ("armv7m", 8), ("armv7m", 16)]
CONSTANT_ROW = "encrypt(x: u{row}[4] little, k: u{row}[4] little) {{ return concat((x ^ k)[0..3], [60 as u{row}]) }}"


def embedded(arch, row_bits, interleaved, spec=SPEC):
    graph, library = loaded(spec.format(row=row_bits, turn=row_bits - 1)).graph, library_for(arch)
    rows = Rows(row_bits, library.prices.bits, interleaved)
    return graph, rows, rows.lower(graph, Encoding(), library)


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize(("arch", "row_bits"), SHAPES)
@pytest.mark.parametrize("spec", [SPEC, CONSTANT_ROW, CELLS], ids=["usual", "constant_row", "cells"])
def test_embedded_rows_encrypt_each_block(arch, row_bits, interleaved, spec):
    graph, rows, path = embedded(arch, row_bits, interleaved, spec)
    dice, size = random.Random(2), rows.limb_bits // 8

    def limbs(data):
        return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]

    key, *blocks = (dice.randbytes(row_bits // 2) for _ in range(1 + rows.blocks))
    offsets = lay_out(path.requests, share=False)
    table = KeyTable(graph, dict(zip(offsets, path.requests, strict=True)))
    kernel = placed(path.kernel, [(KEYS, at) for at in offsets])
    *outputs, _ = run_kernel(kernel, rows.limb_bits, limbs(b"".join(blocks)), {KEYS: table.content(key, table.size)})
    assert outputs == limbs(b"".join(run(graph, key, block) for block in blocks))


@pytest.mark.parametrize("interleaved", [False, True])
def test_a_row_rotates_in_one_step(interleaved):
    *_, path = embedded("armv7m", 16, interleaved)
    kinds = [step.kind for step in steps(path.kernel.body) if not step.note.endswith(("registers", "result"))]
    assert not {Kind.SHL, Kind.SHR, Kind.OR} & set(kinds)
    assert 0 < kinds.count(Kind.ROTL) <= 12


@pytest.mark.parametrize(("arch", "row_bits"), [("avr", 4), *SHAPES])
def test_cells_are_sliced_as_they_are_interleaved(arch, row_bits):
    *_, path = embedded(arch, row_bits, True, CELLS)
    sites = [step.site for step in steps(path.kernel.body)]
    before_the_boxes = sites[: next(at for at, site in enumerate(sites) if site.note.startswith("encrypt: S("))]
    assert not any(site.is_move for site in before_the_boxes)
    assert len(path.requests) == 4 * 4
