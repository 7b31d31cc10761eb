"""The Cortex-M0+ without wait states, whose cycles the opcodes state."""

from lwcc.backends.armv6m.opcodes import BRANCH_AND_LINK
from lwcc.compiler.ir.machine.timing import Timing
from lwcc.compiler.target import Device


def timing(device: Device) -> Timing:
    return Timing(call=BRANCH_AND_LINK.cycles, taken_branch=1, spill=1.3)
