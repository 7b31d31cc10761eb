"""`lwcc explore`."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from itertools import islice
from pathlib import Path
from typing import Any

from lwcc.analysis.explore import views
from lwcc.analysis.explore.points import point_record, rank
from lwcc.analysis.explore.security_tasks import Design, DesignTask, TrailTask
from lwcc.analysis.explore.space import MOST_POINTS, WHERE, Point, Space
from lwcc.analysis.explore.sweeps import choice_in_force, file_of, read_sweep
from lwcc.analysis.security.figure import CAVEAT, MODE_CAVEAT
from lwcc.api.explore import CostTask
from lwcc.backends.registry import ARCHITECTURES, DEVICES, PORTABLE, find_device, is_bundled
from lwcc.cli.declarations.groups import USUAL_ARCHITECTURES
from lwcc.cli.inputs import read_devices, read_settings
from lwcc.cli.reply import Reply
from lwcc.cli.studies import Outputs, Views, run_tasks
from lwcc.compiler.errors import InputError
from lwcc.compiler.job import Progress
from lwcc.compiler.target import Device
from lwcc.dsl.load import check_setting_names, read
from lwcc.dsl.queries import Condition, spec_hash, value_in_force
from lwcc.harness.generated import stated
from lwcc.harness.reports.merit import Merit, read_weights
from lwcc.harness.results.entries import target_name
from lwcc.harness.results.safeguards import safeguards_for
from lwcc.harness.workers.task import Task
from lwcc.output.kinds import BLOCK, KINDS
from lwcc.output.options import Options, check_number, settle, spelling

QUICK_EFFORT = 0.1
_MOST_TRAIL_ROUNDS = 1000
_MOST_TRAIL_SECONDS = 1e7


def run(given: Namespace, progress: Progress) -> Reply:
    outputs, devices = Outputs(given, _inputs(given)), _devices(given)
    targets = [target_name(device.arch, device.name) for device in devices]
    _check_numbers(given)
    space = _space(given)
    kind = space.spec.module.kind
    options, merit = _options(given, devices, kind), Merit(weights=read_weights(given.weights, targets))
    points = space.points(given.sample, given.seed, progress)
    if given.include_own:
        points += _own_point(space, points)

    groups = [_tasks(space, point, [replace(options, device=device) for device in devices], given) for point in points]
    done = run_tasks([task for group in groups for task in group], given, progress)
    answers = iter(done.answers)
    records = [
        point_record(point, list(zip((task.topic for task in group), islice(answers, len(group)), strict=True)))
        for point, group in zip(points, groups, strict=True)
    ]
    rank(records, targets, merit)

    document = {
        "spec": given.spec,
        "instance": space.spec.instance,
        "spec_hash": spec_hash(space.spec),
        "settings": space.settings,
        "sweeps": [sweep.name for sweep in space.sweeps],
        "arch": targets,
        "targets": {
            target: _about(replace(options, device=each), kind) for target, each in zip(targets, devices, strict=True)
        },
        "options": stated(options),
        **done.summary,
        "caveat": f"{MODE_CAVEAT} {CAVEAT}" if kind != BLOCK else CAVEAT,
        "points": records,
    }
    failure = _failure(records)
    document |= failure
    text = outputs.deliver(Views(document, views.sheets, views.records, views.html))
    if not failure:
        return Reply(document, text, "\n".join(filter(None, [done.note, outputs.note])))
    return Reply(document, text, f"error: {failure['message']}", 2 if failure["error"] == "input" else 1)


def _inputs(given: Namespace) -> list[Path]:
    listings = (file_of(text.partition("=")[2]) for text in given.sweep)
    named = [given.spec, *(name.strip() for text in given.device for name in text.split(","))]
    return [*filter(None, listings), *map(Path, filter(os.path.isfile, named))]


def _devices(given: Namespace) -> list[Device]:
    if given.arch != "none":
        return read_devices(given, [name for name in ARCHITECTURES if name != PORTABLE], USUAL_ARCHITECTURES)
    if given.device:
        raise InputError("--arch none contradicts --device", hint="leave one of them out")
    return []


def _about(options: Options, kind: str) -> dict[str, object]:
    device = find_device(None, options.device)
    option = f"--arch {device.arch}" if device == find_device(device.arch) else f"--device {device.name}"
    option = option if is_bundled(device) else spelling("device", device)
    about = {"arch": device.arch, "device": device.name, "option": option, "untimed": device.why_untimed}
    return {**about, **safeguards_for(options, kind)._asdict()}


def _options(given: Namespace, devices: Sequence[Device], kind: str) -> Options:
    values = {field.name: getattr(given, field.name) for field in fields(Options) if hasattr(given, field.name)}
    effort = QUICK_EFFORT if given.effort is None else given.effort
    options = replace(Options(**values), arch=None, device=None, effort=effort)
    if given.emit is None and given.scenario is None:
        options = replace(options, emit=KINDS[kind].chief)
    # A bad option is one error, and not one for each point.
    settled = [settle(replace(options, device=device), kind) for device in devices or DEVICES[:1]]
    reserve = options.reserve and tuple(options.reserve)
    return replace(options, emit=options.emit and settled[0].emit, reserve=reserve)


def _check_numbers(given: Namespace) -> None:
    for name, most in (("sample", MOST_POINTS), ("trail_rounds", _MOST_TRAIL_ROUNDS)):
        if getattr(given, name) is not None:
            check_number(name, getattr(given, name), 1, most)
    if not 0 < given.trail_seconds <= _MOST_TRAIL_SECONDS:
        raise InputError(f"--trail-seconds takes a number above 0, up to {_MOST_TRAIL_SECONDS:.0f}")


def _space(given: Namespace) -> Space:
    spec, settings = read(given.spec, given.instance), read_settings(given)
    check_setting_names(spec.module, settings)
    sweeps = [read_sweep(text, spec, settings) for text in given.sweep]
    names = [sweep.name for sweep in sweeps]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"--sweep names `{twice[0]}` twice", hint=f"join the values: --sweep {twice[0]}=1..3,8")
    if given.round_param is not None:
        check_setting_names(spec.module, [given.round_param], "--round-param")
    return Space(spec, settings, sweeps, [Condition(text, WHERE) for text in given.where])


def _own_point(space: Space, points: Sequence[Point]) -> list[Point]:
    """Unless it is there already, in any spelling."""
    own = {sweep.name: choice_in_force(space.spec, space.settings, sweep.name) for sweep in space.sweeps}
    values = [value_in_force(space.spec, space.settings, name) for name in own]
    for point in points:
        with suppress(InputError):
            if values == [value_in_force(space.spec, space.settings_at(point), name) for name in own]:
                return []
    return [own]


def _tasks(space: Space, point: Point, builds: Sequence[Options], given: Namespace) -> list[Task]:
    design = Design(space.spec, space.settings_at(point), given.round_param or "rounds")
    kinds = (False, True) if given.trail_rounds else ()
    trails = [TrailTask(design, linear, given.trail_rounds, given.trail_seconds) for linear in kinds]
    return [DesignTask(design), *trails, *(CostTask(design, options) for options in builds)]


def _failure(records: Sequence[dict[str, Any]]) -> dict[str, str]:
    """An invalid point is only a row. But a failed check is a fault, and with no valid point there is no result."""
    if failed := [record for record in records if record["error"] == "check"]:
        return {"error": "check", "message": f"a check failed at {len(failed)} of the points: {failed[0]['reason']}"}
    if all(record["error"] for record in records):
        return {"error": records[0]["error"], "message": f"no point is valid: {records[0]['reason']}"}
    return {}
