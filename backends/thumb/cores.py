"""What Arm's cores can run, by the names that -mcpu and -march give them."""

from __future__ import annotations

import re

from lwcc.compiler.target import Device

_BEFORE_V6 = r"arm(7|8|9|10)\w*(-s)?|strongarm\w*|xscale|iwmmxt2?|armv[45]\w*"
_ONLY_SHORT_THUMB = r"cortex-m(0|0plus|1|23)|sc000|armv6s?-m|arm11[37]6\w*-s|mpcore\w*"
_CANNOT_RUN = {"armv7m": f"{_BEFORE_V6}|{_ONLY_SHORT_THUMB}", "armv6m": _BEFORE_V6}
_CORE = r"cortex-[amrx]\d+\w*|sc[03]00"
# The Cortex-M4 has the pipeline of the M3, and the SecurCore SC300 is an M3.
_TIMED_ALIKE = {"cortex-m3": ("cortex-m4", "sc300")}

ALIASES = {"sb": "r9", "sl": "r10", "fp": "r11"}
MCU_PREFIXES = ("arm", "cortex-", "sc000", "sc300")


def contradiction(device: Device) -> str | None:
    core = str(device.mcu).partition("+")[0]
    if re.fullmatch(_CANNOT_RUN[device.arch], core):
        other = "portable" if re.fullmatch(_BEFORE_V6, core) else "armv6m"
        return f'{core} cannot run {device.arch} code: write arch = "{other}"'
    if (
        device.timing
        and re.fullmatch(_CORE, core)
        and core not in (device.timing, *_TIMED_ALIKE.get(device.timing, ()))
    ):
        return f"{core} does not have the timing of a {device.timing}: leave `timing` out"
    return None
