"""The driver that the assembly back ends share: their passes, the verifier, the ABIs and the timing."""

from dataclasses import replace

import pytest
from random_limbs import random_case

from lwcc.backends.registry import ARCHITECTURES, find_device, target_for
from lwcc.backends.thumb import opcodes as op
from lwcc.compiler import passes, work
from lwcc.compiler.ir.limbs.form import Cursor, Function, Imm, Kind, Space, Step
from lwcc.compiler.ir.machine.form import Instruction, Label, Selected, jump
from lwcc.compiler.ir.machine.timing import Timing
from lwcc.compiler.ir.machine.verifier import verify_laid_out, verify_selected
from lwcc.compiler.ir.mode.entry import PARAMETERS

DATA = Cursor("data")
ASSEMBLY = [name for name, architecture in ARCHITECTURES.items() if architecture.assembly]


def target_of(arch):
    return target_for(find_device(arch))


@pytest.mark.parametrize("arch", ASSEMBLY)
@pytest.mark.parametrize("seed", range(2))
def test_every_pass_is_listed_and_leaves_code_that_verifies(arch, seed):
    target = target_of(arch)
    with passes.observed(observer := passes.Observer(verifies=True)):
        for variant in ("fast", "small"):
            target.link([target.build(function, variant) for function in random_case(target, seed).functions])
    optional = {"entry", "loop-over-registers"}
    assert set(target.passes) - optional <= set(observer.runs) <= set(target.passes)


@pytest.mark.parametrize("arch", ASSEMBLY)
def test_every_pass_can_be_dumped(arch):
    target = target_of(arch)
    function = min(random_case(target, 1).functions, key=lambda each: len(each.body))
    for name in set(target.passes) - {"entry"}:
        with passes.observed(observer := passes.Observer(dump=name)):
            target.link([target.build(function, "small")])
        assert observer.dumps and all(observer.dumps), name


@pytest.mark.parametrize("arch", ASSEMBLY)
def test_a_build_does_not_depend_on_those_before_it(arch):
    def built(target):
        with work.limited():
            return target.build(function, "lean").size, work.spent()

    function = Function("f", "f", (DATA,), (Step(Kind.STORE, (), (Imm(7),), size=1, cursor=DATA),))
    used = target_of(arch)
    for variant in used.variants:
        with work.limited():
            used.build(function, variant)
    fresh = built(target_of(arch))
    assert built(used) == fresh and fresh[1] > 0


@pytest.mark.parametrize(
    ("arch", "places"),
    [
        ("avr", [24, 22, 20, 18, 10, 8, "0", "8", "10"]),
        ("msp430", [12, 13, 14, 15, "0", "8", "10", "18", "20"]),
        ("armv7m", [0, 1, 2, 3, "0", "8", "16", "24", "28"]),
        ("rv32", [10, 11, 12, 13, 14, 16, 17, "4", "8"]),
    ],
)
def test_where_nists_arguments_arrive(arch, places):
    """A number is a register, and a string an offset on the stack."""
    arrivals = target_of(arch).abi.arrivals(Function("aead_decrypt", "f", PARAMETERS["aead_decrypt"], ()))
    assert [str(each.offset) if each.unit is None else each.unit for each in arrivals.values()] == places


@pytest.mark.parametrize(
    ("arch", "units"), [("armv7m", [0, 2, None]), ("msp430", [12, None, 13]), ("rv32", [10, 11, 13])]
)
def test_a_long_argument_among_the_first(arch, units):
    function = Function("aead_encrypt", "f", (Cursor("a"), Cursor("length", Space.NONE), Cursor("b")), ())
    assert [each.unit for each in target_of(arch).abi.arrivals(function).values()] == units


class Buffered(Timing):
    """Waits once for each eight bytes of flash that it enters."""

    def fetch(self):
        held = None

        def fetch(instruction, address, branched):
            nonlocal held
            before, held = held, address // 8
            return 0 if held == before else 3

        return fetch


def test_a_timing_may_keep_state():
    def cycles(timing):
        target = type(target_of("armv6m"))(find_device("armv6m"), timing, frozenset())
        code = [*[Instruction(op.MOVE, (0,), (1,))] * 7, Instruction(op.RETURN, (), (op.LR,))]
        unit = target.link([target.lay_out(Function("f", "f", (), ()), code)])
        return [unit.call("f", []).cycles for _ in range(2)]

    assert cycles(Timing()) == [8, 8]
    assert cycles(Buffered()) == [8 + 3 * 3] * 2


MOVE, TOP = Instruction(op.MOVE, (1,), (0,)), Label(".Ltop")


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ([MOVE._replace(uses=())], "wrong number of operands"),
        ([Instruction(op.SHORT_MOV_IMMEDIATE, (8,), (), (0,))], "cannot take unit 8"),
        ([Instruction(op.SHORT_ADD, (0,), (1, 2))], "tied operands apart"),
        ([MOVE._replace(defs=(9,))], "reserved"),
        ([TOP, TOP], "2 labels"),
        ([jump(op.branch("eq", True), TOP)], "no label"),
        ([TOP, *[MOVE] * 200, jump(op.branch("eq", True), TOP)], "does not reach"),
    ],
)
def test_the_verifier_refuses(code, problem):
    verify_laid_out([TOP, MOVE, jump(op.branch("eq", True), TOP)], reserved=[9])
    with pytest.raises(ValueError, match=problem):
        verify_laid_out(code, reserved=[9])


def test_the_verifier_follows_virtual_registers():
    selected = Selected((MOVE,), (op.ANY, op.ANY), {0: 0}, {1: 0})
    verify_selected(selected)
    for change, problem in [
        ({"arrivals": {}}, "reads v0 before"),
        ({"body": ()}, "the caller reads v1"),
        ({"classes": (op.ANY, replace(op.ANY, width=2))}, "width"),
    ]:
        with pytest.raises(ValueError, match=problem):
            verify_selected(replace(selected, **change))
