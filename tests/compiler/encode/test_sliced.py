import pytest

from lwcc.compiler.encode.encoding import Encoding
from lwcc.compiler.encode.grouping import group_nodes
from lwcc.compiler.encode.sliced import column_height
from lwcc.compiler.ir.graph.form import Node, Op, Table

BOX = Table(4, 4, (7, 12, 1, 10, 15, 2, 9, 4, 6, 11, 0, 13, 3, 14, 5, 8))


@pytest.mark.parametrize(("cells", "mixed", "height"), [(16, 4, 4), (25, 5, 5), (64, 8, 8), (32, 4, 4), (16, 16, 4)])
def test_a_column_is_what_one_matrix_mixes(cells, mixed, height):
    block, substituted, keyed, result = (tuple(range(2 + 400 * n, 2 + 400 * n + 4 * cells)) for n in range(4))
    nodes = [
        Node(Op.TABLE, (block[at : at + 4],), substituted[at : at + 4], table=BOX) for at in range(0, 4 * cells, 4)
    ]
    nodes.append(Node(Op.XOR, (substituted, block), keyed))
    nodes.append(Node(Op.LINEAR, (keyed[: 4 * mixed],), result[: 4 * mixed], matrix=(3,) * 4 * mixed))
    assert column_height(group_nodes(nodes, (), Encoding(), 32)) == height
