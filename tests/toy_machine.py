"""A small two-address machine with every awkward kind of operand, and a reference interpreter for its virtual code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from lwcc.compiler.codegen.regalloc.interface import Allocation, Machine, Preference
from lwcc.compiler.ir.machine.executor import Cpu, Program
from lwcc.compiler.ir.machine.form import (
    Block,
    Instruction,
    Label,
    Loop,
    Opcode,
    RegisterClass,
    Selected,
    lines,
    undefined,
)

UNITS = 16
ANY = RegisterClass("any", tuple(range(UNITS)))
UPPER = RegisterClass("upper", tuple(range(4, UNITS)))
PAIR = RegisterClass("pair", tuple(range(0, UNITS, 2)), 2)
POINTER = RegisterClass("pointer", (4, 6), 2)
R0, R1, R6, R7 = (RegisterClass(f"r{unit}", (unit,)) for unit in (0, 1, 6, 7))
STACK = range(0x100, 0x2100)
FRAME = 0x1000  # the frame's address; pushes go below it


def _add(cpu, a, b):
    cpu.carry = a + b >> 8
    return a + b


def _add_carry(cpu, a, b):
    return _add(cpu, a, b + cpu.carry)


def _output(cpu, *values):
    cpu.trace.append(values)


def _count(cpu, counter):
    cpu.zero = counter == 1
    return counter - 1


def _compare(cpu, a, bound):
    cpu.zero = a < bound


def _branch_if(zero):
    def meaning(cpu, target):
        if bool(cpu.zero) == zero:
            cpu.target = target

    return meaning


def _jump(cpu, target):
    cpu.target = target


def _call(cpu, a, b):
    cpu.trace.append((a, b))
    cpu.units[:4] = [0x5A] * 4


def _swap(cpu, a, b):
    return b, a


def _opcode(syntax, meaning, defs=(), uses=(), **details):
    return Opcode(syntax, meaning, 1, 1, defs, uses, **details)


def _binary(name, meaning, **details):
    return _opcode(name + " {d[0]}, {u[1]}", meaning, (ANY,), (ANY, ANY), ties=((0, 0),), **details)


TIED = {"ties": ((0, 0),)}
XOR = _binary("xor", lambda cpu, a, b: a ^ b, commutes=True)
AND = _binary("and", lambda cpu, a, b: a & b, commutes=True)
SUB = _binary("sub", lambda cpu, a, b: a - b)
ADD = _binary("add", _add, commutes=True, writes_flags="c")
ADC = _binary("adc", _add_carry, commutes=True, reads_flags="c", writes_flags="c")
ROL = _opcode("rol {d[0]}", lambda cpu, a: a << 1 | a >> 7, (ANY,), (ANY,), **TIED)
ADDI = _opcode("addi {d[0]}, {i[0]}", lambda cpu, a, k: a + k, (UPPER,), (UPPER,), **TIED)
MIX = _opcode("mix {d[0]}, {u[0]}, {u[1]}", lambda cpu, a, b: 3 * a + b, (ANY,), (ANY, ANY))
EARLY = _opcode("early {d[0]}, {u[0]}, {u[1]}", lambda cpu, a, b: 5 * a + b, (ANY,), (ANY, ANY), early=True)
BOTH = _opcode("both {d[0]}, {d[1]}", lambda cpu, a, b: (a + b, a ^ b), (ANY, ANY), (ANY, ANY), ties=((0, 0), (1, 1)))
MUL = _opcode("mul {u[0]}, {u[1]}", lambda cpu, a, b: (a * b + 1, a * b >> 8), (R0, R1), (ANY, ANY))
LOOKUP = _opcode("lookup {d[0]}", lambda cpu, low, high: 7 * low + 11 * high, (ANY,), (R6, R7))
CALL = _opcode("call", _call, (), (R0, R1), clobbers=(0, 1, 2, 3))
LDI = _opcode("ldi {d[0]}, {i[0]}", lambda cpu, k: k, (UPPER,), is_constant=True)
POINT = _opcode("point {d[0]}, {i[0]}", lambda cpu, k: k, (PAIR,), is_constant=True)
NEXT = _opcode("next {d[0]}, {d[1]}+", lambda cpu, p: (13 * p >> 2, p + 1), (ANY, POINTER), (POINTER,), ties=((1, 0),))
INPUT = _opcode("input {d[0]}", lambda cpu: 17 * len(cpu.trace) + 1, (ANY,))
INPUTS = _opcode("inputs {d[0]}, {d[1]}, {d[2]}", lambda cpu: (3, 5, len(cpu.trace)), (ANY, ANY, ANY))
OUTPUT = _opcode("output {u[0]}", _output, (), (ANY,))
OUTPUT_AT = _opcode("output {u[0]}, {u[1]}", _output, (), (POINTER, ANY))
MOV = _opcode("mov {d[0]}, {u[0]}", lambda cpu, a: a, (ANY,), (ANY,), is_copy=True)
MOVW = _opcode("movw {d[0]}, {u[0]}", lambda cpu, a: a, (PAIR,), (PAIR,), is_copy=True)
JUNK = undefined(ANY)
DEC = _opcode("dec {d[0]}", _count, (UPPER,), (UPPER,), **TIED)
CMP = _opcode("cmp {u[0]}, {i[0]}", _compare, (), (ANY,))
BEQ = _opcode("beq {i[0]}", _branch_if(True))
BNE = _opcode("bne {i[0]}", _branch_if(False))
JMP = _opcode("jmp {i[0]}", _jump)
SWAP = _opcode("swap {d[0]}, {d[1]}", _swap, (ANY, ANY), (ANY, ANY), ties=((0, 0), (1, 1)))
LOAD = _opcode("load {d[0]}, [{i[0]}]", lambda cpu, at: cpu.load(FRAME + at, 1), (ANY,))
STORE = _opcode("store [{i[0]}], {u[0]}", lambda cpu, a, at: cpu.store(FRAME + at, 1, a), (), (ANY,))
COPY_SLOT = _opcode("copy [{i[0]}], [{i[1]}]", lambda cpu, to, at: cpu.store(FRAME + to, 1, cpu.load(FRAME + at, 1)))
PUSH = _opcode("push {u[0]}", lambda cpu, a: cpu.push(1, a), (), (ANY,))
POP = _opcode("pop {d[0]}", lambda cpu: cpu.pop(1), (ANY,))


class Toy(Machine):
    unit_bytes = 1

    def __init__(self, count=UNITS, pairs=False, frame=True, pushes=False, prices=None):
        self.units = tuple(range(count))
        self.prices = prices or {}
        self.copies_pairs, self.has_frame, self.has_pushes = pairs, frame, pushes

    def move(self, to, source, width):
        return [Instruction(MOV if width == 1 else MOVW, (to,), (source,))]

    def swap(self, first, second):
        return [Instruction(SWAP, (first, second), (first, second))]

    def spill(self, offset, unit, width):
        return [Instruction(STORE, (), (unit,), (offset,))]

    def reload(self, unit, offset, width):
        return [Instruction(LOAD, (unit,), (), (offset,))]

    def push(self, unit):
        return [Instruction(PUSH, (), (unit,))]

    def pop(self, unit):
        return [Instruction(POP, (unit,))]


class MemoryToy(Toy):
    """Its arithmetic can have any operand in the frame."""

    def folded(self, opcode, result, use):
        if opcode not in (XOR, AND, SUB, ADD, ADC, ROL, OUTPUT, DEC, CMP):
            return None

        def meaning(cpu, *operands):
            values = list(operands[: len(operands) - result - (use is not None)])  # registers, then immediates
            offsets = operands[len(values) :]
            for index, offset in zip([0] * result + [use] * (use is not None), offsets, strict=True):
                values.insert(index, cpu.load(FRAME + offset, 1))
            value = opcode.meaning(cpu, *values)
            return cpu.store(FRAME + offsets[0], 1, value & 0xFF) if result else value

        uses = tuple(
            allowed for index, allowed in enumerate(opcode.uses) if index != use and not (result and index == 0)
        )
        syntax = opcode.syntax.split()[0] + " in the frame"
        ties = () if result else opcode.ties
        return replace(
            opcode, syntax=syntax, meaning=meaning, defs=opcode.defs[result:], uses=uses, ties=ties, commutes=False
        )

    def copy_slot(self, to, source):
        return [Instruction(COPY_SLOT, (), (), (to, source))]


class FussyToy(Toy):
    """It likes `mix` in the low units, on its first operand, and a list of inputs in ascending units."""

    def preference(self, opcode):
        return Preference((0, 1, 2, 3), ((0, 0),)) if opcode is MIX else None

    def ascending(self, instruction):
        return instruction.defs if instruction.opcode is INPUTS else ()


class _Traced(Cpu):
    def __init__(self):
        super().__init__(8, UNITS, STACK)
        self.trace = []
        self.set_sp(FRAME)


def run_allocated(selected: Selected, allocation: Allocation, arguments: Sequence[int]) -> list:
    """The outputs, and then the departures."""
    cpu = _Traced()
    for (register, unit), value in zip(selected.arrivals.items(), arguments, strict=True):
        for offset in range(selected.classes[register].width):
            cpu.units[unit + offset] = value >> 8 * offset & 0xFF
    before = list(cpu.units)
    program = Program([Label("start"), *lines(allocation.body)], 0, {})
    program.run(cpu, "start", program.end)
    assert all(cpu.units[unit] == before[unit] for unit in range(UNITS) if unit not in allocation.written)
    assert cpu.sp == FRAME and FRAME - cpu.lowest_sp <= allocation.pushed_bytes
    return [*cpu.trace, *(cpu.units[unit] for unit in selected.departures.values())]


def run_selected(selected: Selected, arguments: Sequence[int]) -> list:
    cpu = _Traced()
    values = {}

    def assign(registers, results):
        for register, value in zip(registers, list(results), strict=True):
            values[register] = value & (1 << 8 * selected.classes[register].width) - 1

    def run(block: Block) -> bool:
        """Whether it branched."""
        cpu.target = None
        for item in block:
            if isinstance(item, Instruction):
                results = item.opcode.meaning(cpu, *(values[register] for register in item.uses), *item.immediates)
                assign(item.defs, results if len(item.defs) > 1 else [results] * len(item.defs))
            elif isinstance(item, Loop):
                variables = [carry.variable for carry in item.carried]
                assign(variables, (values[carry.initial] for carry in item.carried))
                again = not run(item.enter)
                while again:
                    run(item.body)
                    assign(variables, (values[carry.next] for carry in item.carried))
                    again = run(item.repeat)
                assign([carry.final for carry in item.carried], (values[variable] for variable in variables))
            else:
                run(item.otherwise if run(item.test) else item.then)
        branched, cpu.target = cpu.target is not None, None
        return branched

    assign(selected.arrivals, arguments)
    run(selected.body)
    return [*cpu.trace, *(values[register] for register in selected.departures)]
