"""All the functions of a mode, with a place for each primitive's round keys: in the caller's keys, or in the frame."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from lwcc.compiler import forms, passes
from lwcc.compiler.ir.exports import KEY_SCHEDULE, Export
from lwcc.compiler.ir.graph.form import ZERO
from lwcc.compiler.ir.mode import entry
from lwcc.compiler.ir.mode.form import Items, Mode, Primitive, Schedule, renamed, walk
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.modes.messages.keys import KeyStage, key_stage, with_schedules
from lwcc.compiler.modes.messages.phases import Phases, key_phases, message_phases
from lwcc.compiler.modes.messages.writer import Setting


class Bodies(NamedTuple):
    """The items that each function runs."""

    items: dict[Export, Items]
    stage: KeyStage


class Written(NamedTuple):
    phases: dict[Export, Phases]
    frames: dict[Export, int]  # in bytes
    keys_bytes: int


def bodies(mode: Mode, exports: list[Export]) -> Bodies:
    zeros = dict.fromkeys(mode.counter, ZERO)
    own = {each: renamed(mode.directed(each.decrypts).body, zeros) for each in exports if each is not KEY_SCHEDULE}
    keyed = [each for each in own if entry.KEYS in entry.PARAMETERS[each.name]]
    stage = key_stage(mode, [own[each] for each in keyed] or [mode.body] * (KEY_SCHEDULE in exports))
    found = {KEY_SCHEDULE: stage.items} | {each: with_schedules(items) for each, items in own.items()}
    found |= dict(zip(keyed, stage.rest, strict=False))
    return Bodies({each: found[each] for each in exports}, stage)


def written(setting: Setting, wanted: Bodies, keys_bytes: Mapping[Primitive, int]) -> Written:
    """Round keys come last, so that the mode's own cells are within easy reach."""
    word, stage = setting.traits.limb_bits // 8, wanted.stage
    tabled, table_bytes = _places(stage.tabled, _whole(-(-len(stage.stored) // 8), word), keys_bytes, word)
    families = {each: entry.KEYS in entry.PARAMETERS[each.name] for each in wanted.items}
    phases, frames = dict[Export, Phases](), dict[Export, int]()

    def write(export: Export, framed: Mapping[Primitive, int]) -> Phases:
        own = tabled if families[export] else {}
        callees = {
            each: callee._replace(keys_offset=own.get(each, framed.get(each, 0)), is_tabled=each in own)
            for each, callee in setting.callees.items()
        }
        placed = replace(setting, callees=callees, stored=stage.stored if families[export] else ())
        if export is KEY_SCHEDULE:
            return _composed(partial(key_phases, placed, stage), word)
        return _composed(partial(message_phases, placed, export, wanted.items[export]), word)

    for has_keys in dict.fromkeys(families.values()):
        family = [each for each in wanted.items if families[each] == has_keys]
        phases |= {each: write(each, {}) for each in family}
        frames |= {each: phases[each].cells * word for each in family}
        family = [each for each in family if each is not KEY_SCHEDULE]
        keyed = [each for each in setting.callees if each.graph.key and not (has_keys and each in tabled)]
        scheduled = {
            item.primitive for each in family for item in walk(wanted.items[each]) if isinstance(item, Schedule)
        }
        if keyed := [each for each in keyed if each in scheduled or each.tweak_bits]:
            framed, size = _places(tuple(keyed), max((frames[each] for each in family), default=0), keys_bytes, word)
            phases |= {each: write(each, framed) for each in family}
            frames |= dict.fromkeys(family, size)
    return Written(phases, frames, max(word, table_bytes) * (KEY_SCHEDULE in wanted.items))


def _composed(write: Callable[[], Phases], word: int) -> Phases:
    form: passes.Form[Phases] = forms.inside(
        forms.kernel(8 * word), lambda found: [Kernel((), each.body, ()) for each in found.phases]
    )
    found = passes.run("compose", form, write)
    return found._replace(phases=[passes.derived(phase, found) for phase in found.phases])


def _places(
    primitives: tuple[Primitive, ...], start: int, sizes: Mapping[Primitive, int], word: int
) -> tuple[dict[Primitive, int], int]:
    places = {}
    for each in primitives:
        places[each], start = start, start + _whole(sizes[each], word)
    return places, start


def _whole(size: int, word: int) -> int:
    return size + -size % word
