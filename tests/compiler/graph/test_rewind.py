import pytest
from compiler.graph.inversion import census, data_nodes, graph_of, key_nodes, period, samples

from lwcc.compiler.graph.invert import invert
from lwcc.compiler.graph.rewind import rewind
from lwcc.compiler.ir.graph.evaluate import Evaluation, run
from lwcc.compiler.ir.graph.form import verify
from lwcc.dsl.load import load

ROUNDS = 16


def toy(folder, update, round_key="k[0]", written_out=False):
    """A cipher whose schedule runs `update` on four 16-bit words `k` in each round."""
    body = f"x = (x <<< 5) + ({round_key})\n" + "\n".join(line.strip() for line in update.split(";"))
    if written_out:
        rounds = "\n".join(f"if 1 == 1 {{\nlet r = {r}\n{body}\n}}" for r in range(ROUNDS))
    else:
        rounds = f"for r in 0..{ROUNDS} {{\n{body}\n}}"
    return graph_of(folder, f"encrypt(x: u16 little, k: u16[4] little) {{\n{rounds}\nreturn x\n}}")


def checked_rewind(graph):
    rewound = rewind(invert(graph))
    assert rewound is not None
    verify(rewound.forward)
    verify(rewound.graph)
    assert rewound.forward.result == rewound.state
    assert len(set(rewound.state)) == len(graph.key)
    for key, block in samples(graph):
        assert run(rewound.graph, run(rewound.forward, key, block), run(graph, key, block)) == block
    return rewound


@pytest.mark.parametrize(
    "name",
    [
        *("aes128", "aes192", "aes256", "katan32", "klein80", "lblock", "lea128", "mibs80", "present80", "present128"),
        *("rectangle80", "rectangle128", "simon64_96", "simon64_128", "sparx64_128", "speck64_128", "twine80"),
    ],
)
def test_bundled_schedule_runs_backwards_at_no_extra_cost(name):
    graph = load(name).graph
    rewound = checked_rewind(graph)
    assert len(key_nodes(rewound.graph)) <= len(key_nodes(graph))
    assert census(data_nodes(rewound.graph)) == census(data_nodes(invert(graph)))


@pytest.mark.parametrize(
    ("name", "rounds", "nodes_per_round"),
    [("rectangle128", 25, 31), ("speck64_128", 27, 6), ("simon64_128", 44, 8), ("present80", 150, 19)],
)
def test_schedule_and_data_path_form_one_loop(name, rounds, nodes_per_round):
    nodes = checked_rewind(load(name, settings={"rounds": str(rounds)}).graph).graph.nodes
    assert period(nodes, margin=len(nodes) // 4) == nodes_per_round


@pytest.mark.parametrize("written_out", [False, True])
@pytest.mark.parametrize(
    ("update", "round_key"),
    [
        ("k = [k[1], k[2], k[3], (k[0] ^ r) + (k[1] & k[3])]", "k[3]"),
        ("k = [k[1], k[2], k[3], (k[1] ^ k[3]) + k[0]]", "k[3]"),
        ("k = [k[1], k[2], k[3], k[0] + k[3]]", "k[3] * k[2]"),
        ("k = [k[1], k[2], k[3], (k[0] ^ (k[0] <<< 1) ^ (k[0] <<< 6)) + k[3]]", "k[3]"),
        ("k = [k[1], k[2], k[3], ((k[0] & 0xff) | (k[0] & 0xff00)) + k[3]]", "k[3]"),
    ],
)
def test_state_is_the_last_words_of_a_shift_register(tmp_path, update, round_key, written_out):
    graph = toy(tmp_path, update, round_key, written_out)
    rewound = checked_rewind(graph)
    steps = f"for r in 0..{ROUNDS - 1} {{\n{update}\n}}"
    final = graph_of(tmp_path, f"encrypt(x: u16[4] little, k: u16[4] little) {{\n{steps}\nreturn k\n}}")
    key = samples(graph)[-1][0]
    assert run(rewound.forward, key, bytes(2)) == run(final, key, bytes(8))


def test_state_keeps_words_whose_low_bits_were_replaced():
    decryption = invert(load("rectangle128").graph)
    state = rewind(decryption).state
    last_round_key = [node.operands[1] for node in data_nodes(decryption)[:4]]
    assert sorted(state[i : i + 16] for i in range(0, 128, 32)) == sorted(last_round_key)


def test_rotating_register_is_aligned_with_the_last_round_key():
    decryption = invert(load("present80").graph)
    assert rewind(decryption).state[:64] == data_nodes(decryption)[0].operands[1]


def test_key_that_is_derived_once_is_the_state():
    graph = load("noekeon_indirect").graph
    rewound = checked_rewind(graph)
    assert not key_nodes(rewound.graph)
    assert Evaluation(rewound.forward, 1, 0).read(rewound.state) != 1


@pytest.mark.parametrize("name", ["chaskey", "hight", "idea", "prince", "xtea"])
def test_no_schedule_to_speak_of(name):
    assert rewind(invert(load(name).graph)) is None


def test_schedule_wider_than_its_key():
    assert rewind(invert(load("rc5_20").graph)) is None


def test_schedule_that_loses_information(tmp_path):
    assert rewind(invert(toy(tmp_path, "k = [k[1], k[2], k[3], (k[0] & k[1]) + k[3]]"))) is None
