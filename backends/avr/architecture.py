"""What an AVR device may say of itself."""

from __future__ import annotations

from lwcc.backends.devices.architecture import Architecture, numbered
from lwcc.compiler.target import Device, Target

# Every part with more flash than this has the feature. `eijmp` goes with return addresses of three bytes.
_REACH_WITHOUT = {"jmp": 8 * 1024, "eijmp": 128 * 1024}


def _assembly(device: Device) -> Target:
    from lwcc.backends.avr.target import AvrTarget

    return AvrTarget(device)


def _contradiction(device: Device) -> str | None:
    for feature, reach in _REACH_WITHOUT.items():
        if device.flash_bytes > reach and feature not in device.features:
            return f"an AVR with more than {reach} bytes of flash has `{feature}`: add it to `features`"
    if "jmp" not in device.features and not {"elpm", "eijmp"}.isdisjoint(device.features):
        return "an AVR with `elpm` or `eijmp` has `jmp` too: add it to `features`"
    return "an AVR addresses at most 65536 bytes of RAM" if device.ram_bytes > 1 << 16 else None


AVR = Architecture(
    name="avr",
    default_device="atmega128",
    assembly=_assembly,
    has_data_cache=False,
    timings=("avre",),
    features=("mul", "jmp", "elpm", "eijmp"),
    reservable=numbered(range(2, 18)),
    most_reserved=8,
    aead_arguments=tuple(numbered(range(8, 18))),
    contradiction=_contradiction,
)
