import pytest
from random_specs import loaded

from lwcc.analysis.security.data_path import differences
from lwcc.analysis.security.diffusion import full_diffusion
from lwcc.analysis.security.figure import Unmodelled
from lwcc.analysis.security.sboxes import sbox_properties
from lwcc.compiler.ir.graph.form import Table


def test_a_huge_block_has_no_figures():
    graph = loaded("encrypt(x: u4096[16] little, k: u4096 little) { return x + k }").graph
    with pytest.raises(Unmodelled, match="512 MiB"):
        full_diffusion(lambda rounds: graph, 1)
    with pytest.raises(Unmodelled, match="60,000 variables"):
        differences(graph)


def test_a_table_with_many_inputs_and_few_outputs_is_not_examined():
    assert set(sbox_properties(Table(16, 4, tuple(x % 13 for x in range(1 << 16)))).values()) == {None}
