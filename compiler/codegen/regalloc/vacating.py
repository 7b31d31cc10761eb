"""Making a loop's unavoidable moves early enough to save another.

In a shift register, or a Feistel network, each variable moves to its neighbour's register and a new value enters
at the end. If those moves wait for the end of the trip, the new value is computed elsewhere and moved too. Made just
before the new value begins, they leave its own register free for it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lwcc.compiler.codegen.regalloc.form import NONE, Entry, Op
from lwcc.compiler.codegen.regalloc.shapes import Shapes


def vacate(body: list[Op], entries: Sequence[Entry], shapes: Shapes, new_chain: Callable[[], int]) -> list[Op]:
    """The straight-line body of a loop, on chains, with such moves added. The entries' next values are updated."""
    variables = {entry.variables[0] for entry in entries}
    takers: dict[int, list[Entry]] = {}
    for entry in entries:
        takers.setdefault(entry.nexts[0], []).append(entry)
    shifted = [entry for entry in entries if entry.variables[0] in takers and entry.nexts[0] not in (NONE, *variables)]
    if not shifted:
        return body
    born: dict[int, int] = {}
    last_use: dict[int, int] = {}
    for index, op in enumerate(body):
        born.update({op.defs[fresh]: index for fresh in op.shape.fresh})
        last_use.update(dict.fromkeys(op.uses, index))

    def procession(entry: Entry, index: int) -> list[Entry]:
        """The entries that must take their next values before this index to free the entry's register, in order."""
        line: list[Entry] = []
        while entry.variables[0] in takers:
            if len(takers[entry.variables[0]]) > 1:
                return []
            entry = takers[entry.variables[0]][0]
            line.insert(0, entry)
        return line if last_use.get(entry.variables[0], NONE) < index else []

    batches: dict[int, list[list[Entry]]] = {}
    for entry in sorted(shifted, key=lambda entry: born[entry.nexts[0]]):
        # Moves that are made together can be made in pairs.
        for index in [*batches, born[entry.nexts[0]]]:
            if line := procession(entry, index):
                batches.setdefault(index, []).append(line)
                break
    if shapes.machine.copies_pairs:
        batches = {index: lines for index, lines in batches.items() if len(lines) > 1 or len(lines[0]) == 1}

    out, renamed = [], dict[int, int]()
    for index, op in enumerate(body):
        for _, entry in sorted(
            (step for line in batches.get(index, ()) for step in enumerate(line)), key=lambda step: step[0]
        ):
            old = entry.nexts[0]
            entry.nexts[0] = renamed[old] = new_chain()
            out.append(Op(shapes.move, [renamed[old]], [old], op.source))
        op.defs = [renamed.get(chain, chain) for chain in op.defs]
        op.uses = [renamed.get(chain, chain) for chain in op.uses]
        out.append(op)
    return out
