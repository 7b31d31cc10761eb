"""Project Wycheproof's JSON: its tests of authenticated ciphers, of MACs, and of padded CBC."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from lwcc.compiler.errors import InputError
from lwcc.dsl.hex import parse_hex
from lwcc.dsl.load import Cipher
from lwcc.dsl.vectors.form import Chaining, Vector, Verdict

_AEAD, _MAC, _CBC = "AeadTest", "MacWithIvTest", "IndCpaTest"
_PLAIN_MAC = "MacTest"
_RUNS = {"aead": (_AEAD, _MAC), "mac": (_PLAIN_MAC,), "block": (_CBC,)}
_FORM = (
    f"lwcc reads Wycheproof's {_AEAD} and {_MAC} for an authenticated cipher, {_PLAIN_MAC} for a MAC, "
    "and CBC-PKCS5 for a block cipher"
)


def read_wycheproof(text: str, path: Path, cipher: Cipher) -> list[Vector]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    algorithm, vectors = str(document.get("algorithm", ""))[:40], list[Vector]()
    for group in _objects(document, "testGroups", path):
        kind = str(group.get("type", _AEAD))[:40]
        if kind not in _RUNS.get(cipher.kind, ()) or (kind == _CBC and not algorithm.endswith("CBC-PKCS5")):
            what = f"{kind} of {algorithm}" if algorithm else kind
            raise InputError(f"{path} holds {what}, which {cipher.instance} cannot run", hint=_FORM)
        for test in _objects(group, "tests", path):
            vectors.append(_vector(test, kind, f"{path}: tcId {str(test.get('tcId', len(vectors) + 1))[:20]}"))
    if not vectors:
        raise InputError(f"{path} holds no vector", hint=_FORM)
    return vectors


def _objects(parent: dict[str, Any], name: str, path: Path) -> list[dict[str, Any]]:
    items = parent.get(name)
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"{path} has no list of `{name}`", hint=_FORM)
    return items


def _vector(test: dict[str, Any], kind: str, label: str) -> Vector:
    def value(name: str) -> bytes:
        if not isinstance(test.get(name), str):
            raise InputError(f"{label}: this test has no `{name}` in hex", hint=_FORM)
        return parse_hex(test[name], f"{label}: `{name}`")

    if test.get("result") not in [verdict.value for verdict in Verdict]:
        raise InputError(f"{label}: `result` must be valid, invalid or acceptable", hint=_FORM)
    vector = Vector(value("key"), value("msg"), b"", verdict=Verdict(test["result"]), decrypts=True, label=label)
    if kind == _CBC:
        return replace(vector, cipher=value("ct"), iv=value("iv"), chainings=(Chaining.PADDED_CBC,))
    vector = replace(vector, nonce=b"" if kind == _PLAIN_MAC else value("iv"), tag_bytes=len(tag := value("tag")))
    if kind == _PLAIN_MAC:
        return replace(vector, cipher=tag)
    if kind == _MAC:
        return replace(vector, ad=vector.plain, plain=b"", cipher=tag)
    return replace(vector, ad=value("aad"), cipher=value("ct") + tag)
