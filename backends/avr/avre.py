"""The classic AVR core, whose cycles the opcodes state."""

from lwcc.compiler.ir.machine.timing import Timing
from lwcc.compiler.target import Device


def timing(device: Device) -> Timing:
    return_bytes = 3 if "eijmp" in device.features else 2
    return Timing(call=return_bytes + (2 if "jmp" in device.features else 1), taken_branch=1)
