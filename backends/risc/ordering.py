"""Other orders for straight code, which may need fewer registers or fewer copies.

The instructions that join two values set the pace. One that only loads, or derives a value from one other, waits until
it is needed, unless it frees a register. Where an instruction would have to copy its operand, the operand's last other
reader goes first if it can.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from lwcc.backends.armv7m.runs import Run
from lwcc.backends.risc.accesses import Access
from lwcc.compiler.ir.machine.form import Instruction, Register

_EVERYTHING = -1  # like a register that all read and a call writes; regions of memory are numbered on down


class _Node(NamedTuple):
    """One instruction, or those that a carry joins."""

    code: list[Instruction]
    defs: list[Register]
    uses: list[Register]  # without constants
    after: list[int]


def other_orders(run: Run, constants: Collection[Register]) -> Iterator[list[Instruction]]:
    nodes = _nodes(run.code, constants)
    for least_gain in (0, 1):
        yield _Order(nodes, run.live_after, least_gain).code


def _nodes(code: Sequence[Instruction], constants: Collection[Register]) -> list[_Node]:
    groups: list[list[Instruction]] = []
    for instruction in code:
        if instruction.opcode.reads_flags:
            groups[-1].append(instruction)
        else:
            groups.append([instruction])
    nodes: list[_Node] = []
    writers: dict[int, int] = {}
    readers: dict[int, list[int]] = defaultdict(list)
    for at, group in enumerate(groups):
        opcode = group[0].opcode
        defs = [register for instruction in group for register in instruction.defs]
        uses = list(dict.fromkeys(register for instruction in group for register in instruction.uses))
        reads, writes = [*uses, _EVERYTHING], defs + [_EVERYTHING] * bool(opcode.clobbers)
        if isinstance(opcode, Access):
            (writes if opcode.stores else reads).append(_EVERYTHING - 1 - opcode.region)
        after = {writers[each] for each in reads + writes if each in writers}
        after.update(reader for each in writes for reader in readers.pop(each, ()))
        for each in reads:
            readers[each].append(at)
        writers.update(dict.fromkeys(writes, at))
        nodes.append(_Node(group, defs, [use for use in uses if use not in constants], sorted(after)))
    return nodes


class _Order:
    """Whatever is ready, and frees `least_gain` registers more than it takes, goes at once."""

    def __init__(self, nodes: Sequence[_Node], live_after: Collection[Register], least_gain: int) -> None:
        self.nodes, self.live_after, self.least_gain = nodes, live_after, least_gain
        self.code: list[Instruction] = []
        self.done: set[int] = set()
        self.unread: dict[Register, dict[int, None]] = defaultdict(dict)
        self.followers: list[list[int]] = [[] for _ in nodes]
        self.blockers = [len(node.after) for node in nodes]
        for at, node in enumerate(nodes):
            for register in node.uses:
                self.unread[register][at] = None
            for earlier in node.after:
                self.followers[earlier].append(at)
        pacers = [at for at, node in enumerate(nodes) if len(node.uses) > 1 or not node.defs]
        for goal in (*pacers, *range(len(nodes))):
            self._reach(goal)

    def _reach(self, goal: int) -> None:
        wanted = [goal]
        while wanted:
            at = wanted[-1]
            if at in self.done:
                wanted.pop()
            elif self.blockers[at]:
                wanted += reversed([earlier for earlier in self.nodes[at].after if earlier not in self.done])
            else:
                self._issue(self._in_the_way(at))

    def _is_last_reader(self, register: Register) -> bool:
        return len(self.unread[register]) == 1 and register not in self.live_after

    def _overwritten(self, at: int) -> Sequence[Register]:
        """If it needs a copy as things stand, the operands that it could overwrite."""
        opcode, defs, uses, _, _ = self.nodes[at].code[0]
        choices = [use for _, tied in opcode.ties for use in (uses[:2] if opcode.commutes else [uses[tied]])]
        return () if any(use in defs or self._is_last_reader(use) for use in choices) else choices

    def _in_the_way(self, at: int) -> int:
        """A node that had better go before this one, or else the node itself."""
        for register in self._overwritten(at):
            if len(self.unread[register]) == 2 and register not in self.live_after:
                other = next(reader for reader in self.unread[register] if reader != at)
                if not self.blockers[other] and not self._overwritten(other):
                    return other
        return at

    def _issue(self, first: int) -> None:
        queue = [first]
        while queue:
            at = queue.pop()
            node = self.nodes[at]
            if at in self.done or self.blockers[at]:
                continue
            if at != first and sum(map(self._is_last_reader, node.uses)) - len(node.defs) < self.least_gain:
                continue
            self.done.add(at)
            self.code += node.code
            for register in node.uses:
                del self.unread[register][at]
                if len(self.unread[register]) == 1:
                    queue += self.unread[register]
            for later in reversed(self.followers[at]):
                self.blockers[later] -= 1
                queue += [later] * (not self.blockers[later])
