"""The S-boxes of a cipher: their properties, and the weight of each step that a trail can take through one."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, fields
from functools import lru_cache
from math import log2
from typing import Any

from lwcc.compiler.circuits.properties import Properties, properties
from lwcc.compiler.ir.graph.form import Graph, Table

PROPERTY_NAMES = tuple(field.name for field in fields(Properties))
MOST_BITS = 20  # in and out together, or twice those in; the tables below take 2^bits steps
_MOST_STEPS = 1 << 24  # for the properties of all the S-boxes of a cipher

Weights = dict[tuple[int, int], float]  # by what enters and what leaves; an impossible step is absent


def examined_bits(table: Table) -> int:
    return table.inputs + max(table.inputs, table.outputs)


@lru_cache(maxsize=256)
def sbox_properties(table: Table) -> dict[str, int | None]:
    """All None for a table too wide to examine."""
    return asdict(properties(table)) if examined_bits(table) <= MOST_BITS else dict.fromkeys(PROPERTY_NAMES)


def describe_sboxes(*graphs: Graph) -> list[dict[str, Any]]:
    tables = dict.fromkeys(node.table for graph in graphs for node in graph.nodes if node.table)
    described, steps = [], 0
    for table in tables:
        steps += (examined_bits(table) <= MOST_BITS) << examined_bits(table)
        found = sbox_properties(table) if steps <= _MOST_STEPS else dict.fromkeys(PROPERTY_NAMES)
        described.append({"name": table.name, "inputs": table.inputs, "outputs": table.outputs, **found})
    return described


@lru_cache(maxsize=32)
def difference_weights(table: Table) -> Weights:
    """-log2 of each differential's probability."""
    entries = table.entries
    return {
        (before, after): table.inputs - log2(count)
        for before in range(len(entries))
        for after, count in Counter(entry ^ entries[x ^ before] for x, entry in enumerate(entries)).items()
    }


@lru_cache(maxsize=32)
def mask_weights(table: Table) -> Weights:
    """-log2 of the magnitude of each approximation's correlation."""
    weights: Weights = {}
    for after in range(1 << table.outputs):
        spectrum = [1 - 2 * ((entry & after).bit_count() & 1) for entry in table.entries]
        for _ in range(table.inputs):  # the Walsh-Hadamard transform
            pairs = list(zip(spectrum[::2], spectrum[1::2], strict=True))
            spectrum = [a + b for a, b in pairs] + [a - b for a, b in pairs]
        weights |= {(before, after): table.inputs - log2(abs(w)) for before, w in enumerate(spectrum) if w}
    return weights
