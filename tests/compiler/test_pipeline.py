"""The list of passes, and watching them run."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from limb_target import real_target
from random_specs import loaded

import lwcc
from lwcc.compiler import passes, pipeline
from lwcc.compiler.ir.mode.form import Compute
from lwcc.compiler.modes import block
from lwcc.compiler.search import graphs

CIPHER = """
encrypt(x: u16[2] little, key: u16[2] little) {
    for r in 0..8 {
        x = [x[1], ((x[0] >>> 7) + x[1]) ^ key[0]]
        key = [key[1] + (key[0] <<< 3), key[0] ^ r]
    }
    return x
}"""
MODE = (Path(__file__).parents[1] / "cli" / "sponge.lwc").read_text().replace("cipher sponge", "")

pytestmark = pytest.mark.usefixtures("quick_circuits")


def compiled(text=CIPHER, arch="msp430", **options):
    return lwcc.compile(lwcc.Cipher(loaded(text)), lwcc.Options(arch=arch, effort=0.1, **options))


def watched(dump=None, **options):
    with passes.observed(observer := passes.Observer(dump, verifies=True)):
        return compiled(**options), observer


def test_the_list_holds_exactly_the_passes_that_the_source_runs():
    source = "".join(path.read_text() for path in Path(pipeline.__file__).parent.rglob("*.py"))
    run = set(re.findall(r'(?:passes\.run|\b_run|\b_checked)\(\s*"([^"]+)"', source))
    target = real_target("avr")
    listed = [*pipeline.pass_names(target), *pipeline.STEPS]
    assert len(listed) == len(set(listed))
    assert run | set(target.passes) == set(listed)


@pytest.mark.parametrize("arch", ["avr", "msp430", "armv7m", "armv6m", "rv32", "portable"])
def test_every_pass_that_runs_is_listed(arch):
    _, observer = watched(arch=arch, emit=["encrypt"], keys_in="flash", opt="speed")
    listed, always = pipeline.pass_names(real_target(arch)), {"fold-known-bits", "encode", "reroll", "compose", "link"}
    assert always < observer.runs.keys() <= {*listed, *pipeline.STEPS}
    assert [name for name in observer.runs if name in always] == [name for name in listed if name in always]


@pytest.mark.parametrize(("text", "dump"), [(CIPHER, "encode"), (MODE, "prune-mode")], ids=["cipher", "mode"])
def test_watching_changes_nothing(text, dump):
    made, observer = watched(dump, text=text, opt="size")
    assert observer.dumps
    assert made == compiled(text, opt="size")


def test_a_dump_holds_only_the_functions_that_won():
    made, observer = watched("choose-addressing", opt="speed", emit=["key_schedule", "encrypt"])
    assert observer.runs["choose-addressing"] > 2
    assert [dump.splitlines()[0] for dump in sorted(observer.dumps)] == [
        f"--- choose-addressing: {name}" for name in sorted(made.functions)
    ]


@pytest.mark.parametrize(
    "dump", ["fold-known-bits", "invert", "encode", "place-keys", "find-loops", "reroll", "compose"]
)
def test_the_winner_leads_back_to_each_pass_that_made_it(dump):
    _, observer = watched(dump, emit=["decrypt"], keys_in="flash", opt="speed")
    assert len(observer.dumps) == 1 and observer.dumps[0].startswith(f"--- {dump}: decrypt\n")


def test_a_pass_is_timed_without_those_inside_it(monkeypatch):
    monkeypatch.setattr(passes.time, "process_time_ns", iter([0, 10, 40, 41, 42, 100]).__next__)
    with passes.observed(observer := passes.Observer()):
        passes.run("outer", None, lambda: [passes.run("inner", None, int) for _ in range(2)])
    assert (observer.nanoseconds, observer.runs) == ({"outer": 69, "inner": 31}, {"outer": 1, "inner": 2})


def without_a_computation(mode):
    first = next(item for item in mode.body if isinstance(item, Compute))
    return replace(mode, body=tuple(item for item in mode.body if item is not first))


@pytest.mark.parametrize(
    ("name", "text", "module", "function", "spoil"),
    [
        ("canonicalise", CIPHER, graphs, "canonical", lambda graph: replace(graph, nodes=graph.nodes[1:])),
        ("choose-addressing", CIPHER, block, "choose_addressing", lambda body: body[::-1]),
        ("prune-mode", MODE, pipeline, "pruned_mode", without_a_computation),
    ],
    ids=["graph", "limbs", "mode"],
)
def test_a_sabotaged_pass_is_named_when_debugging(name, text, module, function, spoil, monkeypatch):
    sound = getattr(module, function)
    monkeypatch.setattr(module, function, lambda *given: spoil(sound(*given)))
    monkeypatch.setenv("LWCC_DEBUG", "1")
    with pytest.raises(lwcc.CheckError, match=f"the pass `{name}` left malformed code"):
        compiled(text)
