import pytest

from lwcc.compiler.errors import CheckError
from lwcc.compiler.ir.limbs.form import AtLeast, Cursor, If, Imm, Kind, Loop, LoopPhi, Site, Space, Step
from lwcc.compiler.ir.limbs.printer import show
from lwcc.compiler.ir.limbs.verifier import verify

KEYS, MIX = Cursor("keys"), Site("mix", "x ^ k")
ROUND = (
    Step(Kind.LOAD, (2,), cursor=KEYS, size=1, site=MIX),
    Step(Kind.XOR, (3,), (1, 2), site=MIX),
    Step(Kind.ROTL, (4,), (3,), 5, site=MIX.moves),
)
LOOP = Loop((LoopPhi(1, 0, 4, 5),), ROUND, 3, name="round")
BRANCH = If(AtLeast(Cursor("length", Space.NONE), 1), (Step(Kind.NOT, (1,), (0,)),))


def test_a_loop_is_printed_with_its_phis_and_sites():
    verify((LOOP,), 8, [0], [5])
    assert show((LOOP,)).splitlines() == [
        "round 3 times:",
        "  v1 = phi v0 v4 -> v5",
        "  # mix: x ^ k",
        "  v2 = load size=1 cursor=keys",
        "  v3 = xor v1 v2",
        "  # line up the bits for mix: x ^ k",
        "  v4 = rotl v3 amount=5",
    ]


@pytest.mark.parametrize(
    ("block", "fault"),
    [
        ((Step(Kind.NOT, (1,), (7,)),), "v7 is not defined"),
        ((Step(Kind.NOT, (0,), (0,)),), "v0 is defined twice"),
        ((LOOP, Step(Kind.NOT, (6,), (4,))), "v4 is not defined"),
        ((BRANCH, Step(Kind.NOT, (2,), (1,))), "v1 is not defined"),
        ((Loop((LoopPhi(1, 0, 9, 5),), ROUND, 3),), "v9 is not defined"),
        ((Loop(LOOP.carried, ROUND, 1),), "fewer than two trips"),
        ((Step(Kind.XOR, (1,), (0, Imm(256))),), "0x100 does not fit"),
        ((Step(Kind.ADD, (1, 2), (0, 0)),), "wrong number"),
        ((Step(Kind.SHL, (1,), (0,), 8),), "out of range"),
        ((Step(Kind.LOAD, (1,), size=1),), "no cursor"),
        ((Step(Kind.LOOKUP, (1,), (0,), size=1),), "no table"),
    ],
)
def test_malformed_code_is_refused(block, fault):
    with pytest.raises(CheckError, match=fault):
        verify(block, 8, [0])
