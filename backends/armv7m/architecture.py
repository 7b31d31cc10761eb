"""What an ARMv7-M device may say of itself."""

from __future__ import annotations

from lwcc.backends.devices.architecture import Architecture, numbered
from lwcc.backends.thumb.cores import contradiction
from lwcc.compiler.target import Device, Target


def _assembly(device: Device) -> Target:
    from lwcc.backends.armv7m.target import Armv7mTarget

    return Armv7mTarget(device)


ARMV7M = Architecture(
    name="armv7m",
    default_device="cortex-m3",
    assembly=_assembly,
    timings=("cortex-m3",),
    reservable=numbered(range(4, 12)),
    aliases={"sb": "r9", "sl": "r10", "fp": "r11"},
    most_reserved=4,
    mcu_prefixes=("arm", "cortex-", "sc000", "sc300"),
    contradiction=contradiction,
)
