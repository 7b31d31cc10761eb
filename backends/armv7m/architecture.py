"""What an ARMv7-M device may say of itself."""

from __future__ import annotations

from lwcc.backends.devices.architecture import Architecture, numbered
from lwcc.backends.thumb.cores import ALIASES, MCU_PREFIXES, contradiction

ARMV7M = Architecture(
    name="armv7m",
    default_device="cortex-m3",
    assembly="lwcc.backends.armv7m.target:Armv7mTarget",
    toolchain="lwcc.backends.armv7m.toolchain:Armv7mToolchain",
    timings={"cortex-m3": "lwcc.backends.armv7m.cortex_m3:timing"},
    reservable=numbered(range(4, 12)),
    aliases=ALIASES,
    most_reserved=4,
    mcu_prefixes=MCU_PREFIXES,
    contradiction=contradiction,
)
