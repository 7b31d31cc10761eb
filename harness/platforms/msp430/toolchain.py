"""Linking for the MSP430, with LLVM or with GCC."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from lwcc.compiler.target import Device
from lwcc.harness.platforms.image import Image, MemoryMap, read_image, write_script
from lwcc.harness.tools import CLANG, LLD, MSP430_GCC, ToolFailure

VECTORS = 0xFFE0

_RUNTIME = Path(__file__).with_name("runtime.c")
_COMMON_FLAGS = ("-ffreestanding", "-ffunction-sections", "-fdata-sections")
# GNU as asks for newlib's startup loops by name whenever it sees data.
_SECTIONS = """
__crt0_init_bss = 0;
__crt0_movedata = 0;
.text : { *(.text*) } > flash
.rodata : { *(.rodata*) } > flash
.data : { *(.data*) } > ram AT > flash
.bss : { *(.bss*) *(COMMON) } > ram
/DISCARD/ : { *(.eh_frame*) }
"""


def link_with_clang(
    device: Device, sources: Sequence[Path], roots: Sequence[str], folder: Path, flags: Sequence[str] = ()
) -> Image:
    """Build in `folder`, keeping only what the symbols `roots` reach."""
    memory = _memory(device)
    script, output = write_script(folder, memory, _SECTIONS), folder / "image.elf"
    objects = []
    for number, source in enumerate(_with_runtime(sources)):
        objects.append(folder / f"{number}-{source.stem}.o")
        CLANG.run(
            "--target=msp430",
            f"-mmcu={device.mcu}",
            "-mhwmult=none",
            *_COMMON_FLAGS,
            *clang_flags(source, flags),
            "-c",
            source,
            "-o",
            objects[-1],
        )
    kept = [f"--undefined={root}" for root in roots]
    linking = (*objects, "-T", script, "--nmagic", "--gc-sections", f"--entry={roots[0]}", *kept, "-o", output)
    try:
        LLD.run(*linking)
    except ToolFailure as failure:
        if "out of range" in str(failure):  # perhaps of 16-bit addresses, and then `read_image` tells the size
            LLD.run(*linking, "--noinhibit-exec")
            read_image(output, memory)
        raise
    image = read_image(output, memory)
    for root in roots:  # lld has no --require-defined
        image.address(root)
    return image


def clang_flags(source: Path, flags: Sequence[str]) -> list[str]:
    """GCC passes over a `-std` for another language than the file's, and Clang refuses it."""
    return [flag for flag in flags if not flag.startswith("-std=") or ("++" in flag) == (source.suffix == ".cpp")]


def link_with_gcc(
    device: Device, sources: Sequence[Path], roots: Sequence[str], folder: Path, flags: Sequence[str] = ()
) -> Image:
    """Build in `folder`, keeping only what the symbols `roots` reach."""
    memory = _memory(device)
    script, output = write_script(folder, memory, _SECTIONS), folder / "image.elf"
    MSP430_GCC.run(
        *("-mcpu=msp430", "-mhwmult=none", *_COMMON_FLAGS, *flags, *_with_runtime(sources)),
        *("-nostdlib", "-lmul_none", "-lgcc", "-T", script, "-o", output),
        f"-Wl,--nmagic,--gc-sections,--entry={roots[0]}",
        *(f"-Wl,--require-defined={root}" for root in roots),
    )
    return read_image(output, memory)


def _memory(device: Device) -> MemoryMap:
    """As in the family: flash ends with the vectors, and more than 2 KB of RAM lie above the information memory."""
    ram = 0x200 if device.ram_bytes <= 0x800 else 0x1100
    ram_stop = min(ram + device.ram_bytes // 2 * 2, 0x8000)
    return MemoryMap(range(max(ram_stop, VECTORS - device.flash_bytes // 2 * 2), VECTORS), range(ram, ram_stop))


def _with_runtime(sources: Sequence[Path]) -> list[Path]:
    return [*sources] if all(source.suffix == ".S" for source in sources) else [*sources, _RUNTIME]
