"""Which of the harness's tools are here."""

from __future__ import annotations

from dataclasses import dataclass

from lwcc.harness import tools
from lwcc.harness.platforms.registry import ARCHITECTURES, platform_for

_OPTIONAL = {"avr": (tools.JAVA,), "msp430": (tools.MSP430_GCC,)}


@dataclass(frozen=True)
class Finding:
    name: str
    arch: str
    required: bool
    path: str | None
    remedy: str


def examine() -> list[Finding]:
    findings = []
    for arch in ARCHITECTURES:
        needs = platform_for(arch).needs
        for tool in dict.fromkeys([*needs, *_OPTIONAL.get(arch, ())]):
            findings.append(Finding(tool.name, arch, tool in needs, tool.find(), tool.remedy))
    return findings
