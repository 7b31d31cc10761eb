"""Ibex, whose cycles the opcodes state."""

from lwcc.compiler.ir.machine.timing import Timing
from lwcc.compiler.target import Device


def timing(device: Device) -> Timing:
    return Timing(call=2, taken_branch=2, spill=2)
