"""Giving each instruction its final size: 16-bit forms, branch lengths, the literal pool, and aligned loop heads.

Sizes depend on distances, and distances on sizes. Branches and literal loads start short and only ever grow, so
laying the function out again and again comes to rest.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import accumulate

from lwcc.backends.armv7m import tuning
from lwcc.backends.armv7m.dependence import commute
from lwcc.backends.armv7m.narrowing import narrow
from lwcc.backends.thumb import accesses
from lwcc.backends.thumb import opcodes as op
from lwcc.backends.thumb.opcodes import Form, Role, Thumb, thumb
from lwcc.compiler.ir.limbs.form import Function
from lwcc.compiler.ir.machine.form import Instruction, Label, Line, Symbol
from lwcc.compiler.ir.machine.listing import lengthen_branches
from lwcc.compiler.ir.machine.routine import MachineRoutine
from lwcc.compiler.ir.machine.timing import Timing

_SHORT_LITERAL_REACH, _LITERAL_REACH = 1020, 4095
_FARTHEST_POOL = 1 << 20  # in a longer function, branches may yet grow after the pool is placed


def addresses(code: Sequence[Line]) -> list[int]:
    """Of each line, and of the end."""
    return list(accumulate((line.opcode.size if isinstance(line, Instruction) else 0 for line in code), initial=0))


def lay_out(
    function: Function, code: Sequence[Line], timing: Timing, aligned_labels: Collection[str] = ()
) -> MachineRoutine:
    """A 32-bit instruction at one of `aligned_labels` is put on a word boundary, where that costs no cycle.

    The routine is aligned to a word only if its cycles or its literals depend on that.
    """
    wide = _with_zero_tests(_printed(code))
    lines = _narrowed(wide)
    for at in _branch_targets(lines):
        _lead_with_short(lines, wide, at, timing)
    while True:
        aligned = _align(lines, wide, aligned_labels)
        pooled = _with_pool(function.symbol, aligned)
        if not _grow(lines, pooled):
            break
    pooled = lengthen_branches(pooled, _hop)
    if len(pooled) == len(lines) and all(
        _first_instruction(pooled, at).opcode.size == 2 for at in _branch_targets(pooled)
    ):
        return MachineRoutine(function, tuple(pooled))
    if addresses(pooled)[-1] % 4:
        pooled.append(Instruction(accesses.PADDING))
    return MachineRoutine(function, tuple(pooled), alignment=4)


def shortened(code: Sequence[Line]) -> list[Line]:
    """Each instruction in its shortest form. Laying that out gives code of the same meaning."""
    return _narrowed(_with_zero_tests(_printed(code)))


def _printed(code: Sequence[Line]) -> list[Line]:
    return [line for line in code if isinstance(line, Label) or line.opcode.size]


def _with_zero_tests(code: Sequence[Line]) -> list[Line]:
    """A comparison with 1 and a short branch forward are one `cbz` or `cbnz`."""
    fused: list[Line] = []
    for at, line in enumerate(code):
        if (
            isinstance(line, Instruction)
            and thumb(line).name in ("lo", "hs")
            and isinstance(test := code[at - 1], Instruction)
        ):
            opcode = op.branch_on_zero(thumb(line).name == "lo")
            tests_zero = (test.opcode, test.immediates) == (op.COMPARE, (1,)) and test.uses[0] in op.LOW.units
            if tests_zero and _surely_reaches(code, at, opcode):
                fused[-1] = Instruction(opcode, (), test.uses, line.immediates, test.note)
                continue
        fused.append(line)
    return fused


def _surely_reaches(code: Sequence[Line], at: int, opcode: Thumb) -> bool:
    """Whether the branch at `at` could be this opcode, however much the lines that it jumps over may grow."""
    branch, distance = code[at], opcode.size
    assert isinstance(branch, Instruction) and opcode.reach
    for line in code[at + 1 : at + len(opcode.reach)]:
        if isinstance(line, Instruction):
            distance += op.MOVW_MOVT.size if thumb(line).form is Form.LITERAL else max(4, line.opcode.size)
        elif (Symbol(line.name),) == branch.immediates:
            return distance in opcode.reach
    return False


def _narrowed(code: Sequence[Line]) -> list[Line]:
    """Flags are never live across a label."""
    backwards: list[Line] = []
    flags_live = False
    for line in reversed(code):
        if isinstance(line, Instruction):
            opcode = thumb(line)
            if opcode.form is Form.LITERAL and line.defs[0] in op.LOW.units:
                line = line._replace(opcode=accesses.SHORT_LITERAL)
            else:
                line = narrow(line, flags_live)
            flags_live = bool(opcode.reads_flags) or (flags_live and not opcode.writes_flags)
        backwards.append(line)
    return backwards[::-1]


def _lead_with_short(lines: list[Line], wide: list[Line], at: int, timing: Timing) -> None:
    """Bring a 16-bit instruction up to a branch target, which is then as quick at any address."""
    passed: list[Instruction] = []
    for end, line in enumerate(lines[at : at + tuning.LEAD_REACH], at + 1):
        if isinstance(line, Label) or (line.opcode.size == 2 and not passed):
            return
        if line.opcode.size == 2 and all(commute(other, line) for other in passed):
            following = [later for later in lines[end : end + 1] if isinstance(later, Instruction)]
            if timing.sequence([line, *passed, *following]) <= timing.sequence([*passed, line, *following]):
                for code in (lines, wide):
                    code.insert(at, code.pop(end - 1))
                return
        if line.opcode.writes_flags or thumb(line).role is Role.BRANCH:
            return
        passed.append(line)


def _align(lines: Sequence[Line], wide: Sequence[Line], labels: Collection[str]) -> list[Line]:
    """Move loop heads up by giving an earlier instruction its 32-bit form again."""
    aligned, address, spare = list(lines), 0, None
    for at, line in enumerate(lines):
        if isinstance(line, Instruction):
            original = wide[at]
            assert isinstance(original, Instruction)
            follows_label = at == 0 or isinstance(lines[at - 1], Label)
            if not follows_label and line.opcode.size == 2 and _can_widen(original):
                spare = at
            address += line.opcode.size
        elif line.name in labels:
            if address % 4 and _first_instruction(lines, at).opcode.size > 2 and spare is not None:
                aligned[spare], address = _widened(wide[spare]), address + 2
            if _first_instruction(lines, at).opcode.size > 2:
                spare = None
    return aligned


def _can_widen(instruction: Instruction) -> bool:
    opcode = thumb(instruction)
    if opcode.form is Form.LIST:
        return len(accesses.moved_registers(instruction, opcode)) > 1
    return opcode is op.MOVE or (opcode.size == 4 and opcode.role is not Role.BRANCH)


def _widened(line: Line) -> Line:
    return line._replace(opcode=op.WIDE_MOVE) if isinstance(line, Instruction) and line.opcode is op.MOVE else line


def _first_instruction(code: Sequence[Line], at: int) -> Instruction:
    while not isinstance(line := code[at], Instruction):
        at += 1
    return line


def _with_pool(symbol: str, lines: Sequence[Line]) -> list[Line]:
    code: list[Line] = []
    pool: dict[int | Symbol, Label] = {}
    for line in lines:
        if isinstance(line, Instruction) and thumb(line).form is Form.LITERAL:
            label = pool.setdefault(line.immediates[0], Label(f".L{symbol}_literal{len(pool)}"))
            line = line._replace(immediates=(line.immediates[0], Symbol(label.name)))
        code.append(line)
    if pool and addresses(code)[-1] % 4:
        code.append(Instruction(accesses.PADDING))
    for value, label in pool.items():
        opcode = accesses.POOLED_ADDRESS if isinstance(value, Symbol) else accesses.POOLED_NUMBER
        code += (label, Instruction(opcode, (), (), (value,)))
    return code


def _grow(lines: list[Line], laid: Sequence[Line]) -> bool:
    """Lengthen in `lines` whatever does not reach in `laid`, and say whether anything did not."""
    places = addresses(laid)
    labels = {line.name: place for line, place in zip(laid, places, strict=False) if isinstance(line, Label)}
    grew = False
    for at, line in enumerate(laid[: len(lines)]):
        if not isinstance(line, Instruction) or not line.immediates or not isinstance(line.immediates[-1], Symbol):
            continue
        opcode, goal, longer = thumb(line), labels.get(line.immediates[-1].name, 0), None
        if opcode.form is Form.LITERAL:
            distance = goal - (places[at] + 4) // 4 * 4
            if distance > _LITERAL_REACH or places[-1] > _FARTHEST_POOL:
                longer = op.MOVW_MOVT
            elif opcode.size == 2 and distance > _SHORT_LITERAL_REACH:
                longer = accesses.LITERAL
        elif opcode.size == 2 and opcode.reach and goal - places[at] not in opcode.reach:
            longer = op.branch(opcode.name, False)
        if longer:
            lines[at], grew = line._replace(opcode=longer, immediates=line.immediates[:1]), True
    return grew


def _hop(branch: Instruction, skip: Label) -> list[Line]:
    """A conditional branch over more than a megabyte."""
    return [
        Instruction(op.branch(op.OPPOSITE[thumb(branch).name], True), (), (), (Symbol(skip.name),)),
        branch._replace(opcode=op.branch("", False)),
        skip,
    ]


def _branch_targets(code: Sequence[Line]) -> list[int]:
    """The instructions at which a call, a branch or a return arrives."""
    branches = [line for line in code if isinstance(line, Instruction) and line.opcode.reach]
    named = {goal.name for branch in branches for goal in branch.immediates if isinstance(goal, Symbol)}
    targets, arrives = [], True
    for at, line in enumerate(code):
        if isinstance(line, Label):
            arrives |= line.name in named
        else:
            if arrives:
                targets.append(at)
            arrives = thumb(line).name == "bl"
    return targets
