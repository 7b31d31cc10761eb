"""What an MSP430 device may say of itself."""

from __future__ import annotations

import re

from lwcc.backends.devices.architecture import Architecture, numbered
from lwcc.compiler.target import Device

# The parts with the MSP430X core, which runs the same code in other numbers of cycles.
_EXTENDED = r"msp430x(v2|generic)?|(cc430f|rf430f\d|msp430(bt|cg4|sl|fr|fg?[56]|f2[46]1[6-9]|fg?461|f471\d\d))\w*"


def _contradiction(device: Device) -> str | None:
    if device.flash_bytes + device.ram_bytes > 1 << 16:
        return "the code has 16-bit addresses: give only the flash and RAM below 64 KB"
    if device.timing and re.fullmatch(_EXTENDED, str(device.mcu)):
        return f"{device.mcu} has the MSP430X core, and not the timing of an MSP430: leave `timing` out"
    return None


MSP430 = Architecture(
    name="msp430",
    default_device="msp430f1611",
    assembly="lwcc.backends.msp430.target:Msp430Target",
    toolchain="lwcc.backends.msp430.toolchain:Msp430Toolchain",
    timings={"msp430": "lwcc.backends.msp430.classic_core:timing"},
    reservable=numbered(range(4, 11)),
    most_reserved=3,
    mcu_prefixes=("msp430", "cc430", "rf430"),
    contradiction=_contradiction,
)
