"""What an AVR device may say of itself."""

from __future__ import annotations

from lwcc.backends.avr.cores import core_of
from lwcc.backends.devices.architecture import Architecture, numbered
from lwcc.compiler.target import Device

# Every part with more flash than this has the feature. `eijmp` goes with return addresses of three bytes.
_REACH_WITHOUT = {"jmp": 8 * 1024, "eijmp": 128 * 1024}
_MOST_FLASH = 8 << 20  # `jmp` holds the address of a word in 22 bits


def _denied_by_mcu(device: Device) -> str | None:
    if (core := core_of(str(device.mcu))) is None:
        return None
    if lacking := [name for name in device.features if name not in core.features]:
        return f"`features` lists {lacking[0]}, which {device.mcu} lacks"
    if "eijmp" in core.features and "eijmp" not in device.features:
        return f"{device.mcu} has return addresses of three bytes: add `eijmp` to `features`"
    if device.flash_bytes > core.most_flash:
        return f"`flash_bytes` is above {core.most_flash}, the most that the core of {device.mcu} addresses"
    return None


def _contradiction(device: Device) -> str | None:
    if device.flash_bytes > _MOST_FLASH:
        return f"an AVR addresses at most {_MOST_FLASH} bytes of flash"
    for feature, reach in _REACH_WITHOUT.items():
        if device.flash_bytes > reach and feature not in device.features:
            return f"an AVR with more than {reach} bytes of flash has `{feature}`: add it to `features`"
    if "jmp" not in device.features and not {"elpm", "eijmp"}.isdisjoint(device.features):
        return "an AVR with `elpm` or `eijmp` has `jmp` too: add it to `features`"
    return "an AVR addresses at most 65536 bytes of RAM" if device.ram_bytes > 1 << 16 else _denied_by_mcu(device)


AVR = Architecture(
    name="avr",
    default_device="atmega128",
    assembly="lwcc.backends.avr.target:AvrTarget",
    toolchain="lwcc.backends.avr.toolchain:AvrToolchain",
    has_data_cache=False,
    timings={"avre": "lwcc.backends.avr.avre:timing"},
    features=("mul", "jmp", "elpm", "eijmp"),
    reservable=numbered(range(2, 18)),
    most_reserved=8,
    aead_arguments=tuple(numbered(range(8, 18))),
    mcu_prefixes=("avr", "atmega", "attiny", "atxmega", "at90"),
    contradiction=_contradiction,
)
