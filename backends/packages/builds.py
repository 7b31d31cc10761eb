"""The builds of a package: one for each group of devices that the preprocessor cannot tell apart, then portable C."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from lwcc.backends.interface.options import Options, device_of, settle
from lwcc.backends.interface.request import Request, Subject, make_request
from lwcc.backends.interface.sources import compile_sources
from lwcc.backends.packages.guards import Guard, guard, precedence
from lwcc.backends.registry import PORTABLE, find_device
from lwcc.compiler.errors import Diagnostic, InputError, LimitError
from lwcc.compiler.job import KEY_FUNCTIONS, Generated, Progress
from lwcc.compiler.target import Device


@dataclass(frozen=True)
class Build:
    name: str  # in its macro and its file's name
    devices: tuple[str, ...]
    request: Request
    generated: Generated = field(repr=False)
    files: Mapping[str, str] = field(repr=False)  # as `lwcc compile` would write them
    guard: Guard  # empty for the fallback

    @property
    def macro(self) -> str:
        """Defined where it is the build in use."""
        return f"{self.request.job.prefix}_USES_{self.name.upper()}"

    @property
    def file(self) -> str:
        return f"{self.request.job.prefix}_for_{self.name}.{'c' if self.request.language == 'c' else 'S'}"


def make_builds(subject: Subject, options: Options, devices: Sequence[Device], progress: Progress) -> list[Build]:
    """In the order in which their guards are tried. `options` names no target."""
    groups: dict[Guard, list[Device]] = {}
    for device in devices:
        if device.arch == PORTABLE:
            groups.setdefault((), []).append(device)
        else:
            job = make_request(subject, replace(options, device=device)).job
            groups.setdefault(guard(device, job, secret_tables=False), []).append(device)
    # The fallback's part is unknown, so it may have a cache, and the limits were not meant for it.
    in_c = replace(options, lang=None, wipe=False, reserve=None)
    unknown = replace(in_c, tables=False, no_tables=True, ram_tables=False, max_code=None, max_ram=None)
    fallback = (in_c, groups.pop(())) if () in groups else (unknown, [find_device(PORTABLE)])
    plans = [*((options, groups[key]) for key in sorted(groups, key=lambda k: precedence(groups[k][0], k))), fallback]
    plans = [(_serving(chosen, group), group) for chosen, group in plans]

    names = [_name(device_of(chosen)) for chosen, _ in plans]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two devices of the package are called {twice[0]}", hint="change `name` in one's file")
    requests = [make_request(subject, chosen) for chosen, _ in plans]  # any bad option is refused before the work
    if set(requests[0].job.symbols) <= set(KEY_FUNCTIONS):
        raise InputError("a package of round keys alone could not be used or tested", hint="add to --emit")
    return [_build(subject, chosen, group, progress) for chosen, group in plans]


def _name(device: Device) -> str:
    return PORTABLE if device.arch == PORTABLE else re.sub(r"\W", "_", device.name)


def _serving(options: Options, group: Sequence[Device]) -> Options:
    """For the device with the least RAM, and with what the others forbid."""
    least = min(group, key=lambda device: (device.ram_bytes, device.flash_bytes))
    reserved = [name for device in group for name in device_of(replace(options, device=device)).reserved]
    tables = all(settle(replace(options, device=device, emit=None, scenario=None)).tables for device in group)
    return replace(options, device=least, reserve=reserved or None, tables=tables, no_tables=not tables)


def _build(subject: Subject, options: Options, group: Sequence[Device], progress: Progress) -> Build:
    request = make_request(subject, options)
    device, flash = request.device, min(each.flash_bytes for each in group)
    try:
        generated, files = compile_sources(request, lambda step: progress(f"{device.name}: {step}"))
    except LimitError as error:
        named = (Diagnostic(f"{device.name}: {each.message}", each.span, each.hint) for each in error.diagnostics)
        raise LimitError(*named, least=error.least) from None
    beside = generated.keys_bytes * request.job.keys_in_flash + generated.padding_bytes * request.job.counts_padding
    if generated.code_bytes + beside > flash and options.max_code != flash:
        return _build(subject, replace(options, max_code=flash), group, progress)
    conditions = () if device.arch == PORTABLE else guard(device, request.job, generated.secret_tables)
    return Build(_name(device), tuple(each.name for each in group), request, generated, files, conditions)
