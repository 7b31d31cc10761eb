"""Linking for the AVR."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from lwcc.compiler.errors import InputError
from lwcc.compiler.target import Device
from lwcc.harness.platforms.image import Image, MemoryMap, read_image, write_script
from lwcc.harness.tools import AVR_GCC, ToolFailure

DATA_SPACE = 0x800000  # where the GNU tools put address 0 of the data bus
AVRORA_MCU = "atmega128"
_ROOM_FOR_CALLER = 0x100  # in place of the vectors; only Avrora needs it

# As in avr-libc's scripts, tables come first, within reach of `lpm`, and other constants are copied to RAM.
# The compiler asks for libgcc's startup loops by name, and defining those names keeps the loops out.
_SECTIONS = """
__do_copy_data = 0;
__do_clear_bss = 0;
.text : {
    *(SORT_BY_ALIGNMENT(.progmem*))
    . = ALIGN(2);
    *(SORT_BY_ALIGNMENT(.text*))
} > flash
.data : { *(SORT_BY_ALIGNMENT(.data*)) *(SORT_BY_ALIGNMENT(.rodata*)) } > ram
.bss (NOLOAD) : { *(SORT_BY_ALIGNMENT(.bss*)) *(COMMON) *(.noinit*) } > ram
"""


def link(
    device: Device, sources: Sequence[Path], roots: Sequence[str], folder: Path, flags: Sequence[str] = ()
) -> Image:
    """Build in `folder`, keeping only what the symbols `roots` reach."""
    ram = DATA_SPACE + _ram_start(device)
    flash = _ROOM_FOR_CALLER if device.mcu == AVRORA_MCU else 0
    memory = MemoryMap(range(flash, device.flash_bytes // 2 * 2), range(ram, ram + device.ram_bytes))
    script, output = write_script(folder, memory, _SECTIONS), folder / "image.elf"
    AVR_GCC.run(
        *(f"-mmcu={device.mcu}", "-ffunction-sections", "-fdata-sections", *flags, *sources),
        *("-nostartfiles", "-T", script, "-Wl,--gc-sections", "-o", output),
        *(f"-Wl,--require-defined={root}" for root in roots),
    )
    return read_image(output, memory)


@cache
def _ram_start(device: Device) -> int:
    try:
        text = AVR_GCC.run(f"-mmcu={device.mcu}", "-E", "-P", "-xc", "-", feed=b"#include <avr/io.h>\nRAMSTART")
        return int(text.split()[-1].strip(b"()"), 0)
    except (ToolFailure, ValueError):
        hint = f"correct `mcu` in the file of the {device.name}"
        raise InputError(f"avr-gcc and avr-libc do not know -mmcu={device.mcu}", hint=hint) from None
