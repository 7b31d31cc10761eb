"""Known answers, and those that a spec's `test`s give."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from lwcc.compiler.errors import InputError, Span
from lwcc.compiler.ir.graph.form import Graph
from lwcc.compiler.ir.mode.form import Mode
from lwcc.dsl import syntax
from lwcc.dsl.elaborate import Elaborator
from lwcc.dsl.hex import parse_hex
from lwcc.dsl.problems import Mistake, counted, suggest


@dataclass(frozen=True, slots=True)
class KnownAnswer:
    """Of `aead` if it has a nonce, and then `cipher` ends with the tag. Otherwise of `encrypt`."""

    key: bytes = field(repr=False)
    plain: bytes
    cipher: bytes
    span: Span | None = None
    tweak: bytes = b""
    nonce: bytes | None = None
    ad: bytes = b""


class Sizes(NamedTuple):
    """In bytes, and by name. None for an entry that the spec lacks, or whose sizes are not known."""

    of_block: Mapping[str, int] | None = None  # key, block and tweak
    of_mode: Mapping[str, int] | None = None  # key, nonce and tag

    @classmethod
    def of(cls, graph: Graph | None, tweak_bytes: int, mode: Mode | None) -> Sizes:
        of_block = of_mode = None
        if graph:
            of_block = {"key": len(graph.key) // 8 - tweak_bytes, "block": len(graph.block) // 8, "tweak": tweak_bytes}
        if mode:
            of_mode = {"key": len(mode.key) // 8, "nonce": len(mode.nonce) // 8, "tag": len(mode.tag) // 8}
        return cls(of_block, of_mode)

    def wanted(self, data: Mapping[str, bytes]) -> dict[str, tuple[str, int]]:
        """For each field of an answer that must have a certain size: what has that size, and the size."""
        if "nonce" in data and self.of_mode:
            sealed = "plaintext with the tag", len(data["plain"]) + self.of_mode["tag"]
            return {name: (name, self.of_mode[name]) for name in ("key", "nonce")} | {"cipher": sealed}
        if "nonce" not in data and self.of_block:
            owners = {"key": "key", "plain": "block", "cipher": "block", "tweak": "tweak"}
            return {name: (owner, self.of_block[owner]) for name, owner in owners.items() if name in data}
        return {}


def known_answer(data: Mapping[str, bytes], span: Span) -> KnownAnswer:
    tweak, ad = data.get("tweak", b""), data.get("ad", b"")
    return KnownAnswer(data["key"], data["plain"], data["cipher"], span, tweak, data.get("nonce"), ad)


def read_tests(
    elaborator: Elaborator, instances: tuple[str, ...], instance: str, sizes: Sizes
) -> tuple[KnownAnswer, ...]:
    """The instance's known answers. Those of all instances must be well formed."""
    answers, module = [], elaborator.module
    for test in module.tests:
        with elaborator.reporting(test.at):
            if test.instance and test.instance.text not in instances:
                hint = suggest(test.instance.text, instances, f"the spec has {', '.join(instances)}")
                raise Mistake(f"there is no instance `{test.instance.text}`", hint, test.instance.at)
            given = {item.name.text: item for item in test.fields}
            if "aead" in module.entries and ("nonce" in given or "ad" in given or not module.cipher):
                names = ["key", "nonce", "ad", "plain", "cipher"]
            else:
                assert module.cipher is not None
                names = ["key", *["tweak"] * (len(module.cipher.entries["encrypt"].names) > 2), "plain", "cipher"]
            data = {name: _field(item, names) for name, item in given.items()}
            if missing := [name for name in names if name not in data]:
                raise Mistake(f"this test has no `{missing[0]}`", f'add `{missing[0]} = "hex"`')
            if (test.instance.text if test.instance else instances[0]) != instance:
                continue
            for name, (owner, size) in sizes.wanted(data).items():
                if len(data[name]) != size:
                    message = f"`{name}` has {counted(len(data[name]), 'byte')}, and the {owner} has {size}"
                    hint = "a test is for the first instance unless it names one: `test NAME { .. }`"
                    raise Mistake(message, hint, given[name].value.at)
            answers.append(known_answer(data, test.at.span))
    return tuple(answers)


def _field(item: syntax.Field, names: list[str]) -> bytes:
    name, at = item.name.text, item.value.at
    if name not in names:
        hint = f"its fields are {', '.join(f'`{each}`' for each in names[:-1])} and `{names[-1]}`"
        raise Mistake(f"a test has no field `{name}`", hint, item.name.at)
    if not isinstance(item.value, syntax.String):
        raise Mistake(f"`{name}` must be a string of hex bytes", f'write `{name} = "00112233"`', at)
    try:
        return parse_hex(item.value.text, f"`{name}`") if item.value.text.strip() else b""
    except InputError as error:
        raise Mistake(error.diagnostics[0].message, error.diagnostics[0].hint, at) from None
