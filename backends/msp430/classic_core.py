"""The MSP430 core of the x1xx, x2xx and x4xx families, whose cycles the opcodes state."""

from lwcc.backends.msp430.instructions import CALL_SUBROUTINE
from lwcc.compiler.ir.machine.timing import Timing
from lwcc.compiler.target import Device


def timing(device: Device) -> Timing:
    return Timing(call=CALL_SUBROUTINE.cycles)
