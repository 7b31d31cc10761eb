"""Real toolchains for tests, which are skipped where a tool is missing."""

import pytest

from lwcc.harness.platforms.registry import msp430_with_clang, msp430_with_gcc, platform_for

TOOLCHAINS = ("avr", "msp430", "msp430-gcc", "armv7m")
RISC = ("armv6m", "rv32")  # in fewer tests, to save time


def installed(toolchain):
    """For one of TOOLCHAINS, or for a Device."""
    special = {"msp430": msp430_with_clang, "msp430-gcc": msp430_with_gcc}
    platform = special[toolchain]() if toolchain in special else platform_for(toolchain)
    if missing := platform.missing():
        pytest.skip(f"{missing[0].name} is missing: {missing[0].remedy}")
    return platform
