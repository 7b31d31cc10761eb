"""A package's folder, built for the host or for a simulated part."""

import subprocess
from pathlib import Path

from emulated_boards import need
from platforms import installed

from lwcc.backends.registry import find_device
from lwcc.harness.tools import HOST_CC

STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]


def sources(folder="build/toy"):
    return sorted(Path(folder, "src").glob("*.[cS]"))


def selftest(device, flags=("-Os",), prefix="toy"):
    """What it returns there."""
    platform = installed(find_device(None, device))
    Path("use.c").write_text(
        f'#include "build/{prefix}/src/{prefix}.h"\nint use(void) {{ return {prefix}_selftest(); }}'
    )
    image = platform.link([Path("use.c"), *sources(f"build/{prefix}")], ["use"], Path("image"), flags)
    return platform.machine(image).call("use").result & 0xFFFF


def on_host(*files, flags=STRICT, prefix="toy"):
    need(HOST_CC)
    HOST_CC.run(*flags, f"-Ibuild/{prefix}/src", *files, *sources(f"build/{prefix}"), "-o", "program")
    return subprocess.run(["./program"], capture_output=True, text=True, timeout=60)
