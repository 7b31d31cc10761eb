"""`compile --explain`."""

import random
from pathlib import Path

import pytest
from random_specs import ARCHITECTURES

from lwcc.compiler.ir.machine.profile import LOOPS


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("spec", ["toy.lwc", "sponge.lwc"])
def test_the_steps_add_up_to_each_functions_cycles(answer, spec, arch):
    made = answer(f"compile {spec} --arch {arch} --effort 0.1 --explain")
    for name, figures in made["functions"].items():
        rows = {row["step"]: row["cycles"] for row in made["explain"]["steps"] if row["function"] == name}
        assert sum(rows.values()) == figures["typical_cycles"] and min(rows.values()) > 0
        assert rows[LOOPS] < figures["typical_cycles"] * (0.9 if spec == "sponge.lwc" else 0.5)


def test_a_large_table_with_no_construction_gets_advice(answer):
    Path("wide.lwc").write_text(f"""
        cipher wide
        sbox W: u8 -> u8 = {random.Random(0).sample(range(256), 256)}
        encrypt(x: u8 big, key: u8 big) {{ return W(x ^ key) }}""")
    line = "compile wide.lwc --arch avr --emit encrypt --effort 0.01 --explain"
    (advice,) = answer(f"{line} --no-tables")["explain"]["advice"]
    assert "`W`" in advice and "its circuit" in advice
    assert not answer(line)["explain"]["advice"]
