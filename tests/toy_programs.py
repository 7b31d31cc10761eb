"""Writing programs for the toy machine, step by step or at random."""

from __future__ import annotations

import random
from contextlib import contextmanager

import toy_machine as toy

from lwcc.compiler.ir.machine.form import If, Instruction, Label, Loop, LoopPhi, Selected, Symbol


class Writer:
    def __init__(self):
        self.classes, self.code, self.arrivals, self.labels = [], [], {}, 0

    def register(self, register_class=toy.ANY):
        self.classes.append(register_class)
        return len(self.classes) - 1

    def argument(self, unit, register_class=toy.ANY):
        register = self.register(register_class)
        self.arrivals[register] = unit
        return register

    def emit(self, opcode, defs, uses=(), *immediates):
        self.code.append(Instruction(opcode, tuple(defs), tuple(uses), immediates))

    def __call__(self, opcode, *uses, immediate=None):
        """Emit into new registers, and return the one or all of them."""
        defs = [self.register(toy.PAIR if allowed.width == 2 else toy.ANY) for allowed in opcode.defs]
        self.emit(opcode, defs, uses, *[immediate] * (immediate is not None))
        return defs[0] if len(defs) == 1 else defs

    def inputs(self, count):
        return [self(toy.INPUT) for _ in range(count)]

    def outputs(self, registers):
        for register in registers:
            self(toy.OUTPUT, register)

    def label(self):
        self.labels += 1
        return Label(f"L{self.labels}")

    @contextmanager
    def nested(self):
        outer, self.code = self.code, []
        yield self.code
        self.code = outer

    def loop(self, initial, body, trips=10, tested=False):
        """`body` maps the variables to their next values. A tested loop may have no trips. Returns the finals."""
        variables, finals = [self.register() for _ in initial], [self.register() for _ in initial]
        top, end = self.label(), self.label()
        counter = self(toy.LDI, immediate=trips)
        with self.nested() as code:
            following = body(variables)
        skip = Instruction(toy.CMP, (), (counter,), (1,)), Instruction(toy.BEQ, immediates=(Symbol(end.name),))
        repeat = Instruction(toy.DEC, (counter,), (counter,)), Instruction(toy.BNE, immediates=(Symbol(top.name),))
        carried = tuple(map(LoopPhi, variables, initial, following, finals))
        self.code.append(Loop(carried, skip if tested else (), tuple(code), repeat, top, end, trips))
        return finals

    def branch(self, value, then, otherwise=lambda: None):
        middle, end = self.label(), self.label()
        test = Instruction(toy.CMP, (), (value,), (128,)), Instruction(toy.BEQ, immediates=(Symbol(middle.name),))
        with self.nested() as first:
            then()
        with self.nested() as second:
            otherwise()
        leave = (Instruction(toy.JMP, immediates=(Symbol(end.name),)),) if second else ()
        self.code.append(If(test, tuple(first), leave, tuple(second), middle, end))

    def finish(self, departures=None):
        return Selected(tuple(self.code), tuple(self.classes), self.arrivals, departures or {})


def random_program(seed):
    """Nested loops and branches over a pool of values, with cursors that are stepped and set anywhere."""
    rng, write = random.Random(seed), Writer()
    width = rng.choice([2, 4, 8, 14, 30])
    cursors = [write.argument(unit, toy.PAIR) for unit in rng.sample([2, 4, 6], rng.randint(1, 3))]
    cursors += [write(toy.POINT, immediate=300) for _ in range(rng.randrange(2))]

    tally = write(toy.INPUT)

    def step(pool):
        a, b = rng.choice(pool), rng.choice(pool)
        cursor, kind = rng.choice(cursors), rng.randrange(22)
        match kind:
            case 0:
                return [write(toy.ADD, a, b), write(toy.ADC, rng.choice(pool), rng.choice(pool))]
            case 1:
                return [write(rng.choice([toy.ROL, toy.MOV]), a)]
            case 2:
                return [write(toy.ADDI, a, immediate=rng.randrange(256))]
            case 3:
                return write(rng.choice([toy.MUL, toy.BOTH]), a, b)
            case 4:
                return [write(toy.LDI, immediate=rng.randrange(256))]
            case 5 | 6:
                result = write.register()
                write.emit(toy.NEXT, (result, cursor), (cursor,))
                return [result]
            case 7:
                return write(toy.OUTPUT_AT, cursor, a)
            case 8 if rng.random() < 0.5:
                write.emit(toy.POINT, (cursor,), (), rng.randrange(1000))
            case 8:
                write.emit(toy.MOVW, (cursor,), (rng.choice(cursors),))
            case 9:
                return write(toy.CALL, a, b) if rng.random() < 0.3 else write.inputs(3)
            case 10:
                return [write(toy.AND, write(toy.JUNK), write(toy.LDI, immediate=0))]
            case 14:
                write.emit(toy.XOR, (tally,), (tally, a))
                return [write(toy.MOV, tally)]
            case 11 | 12 | 13:
                return [write(rng.choice([toy.MIX, toy.EARLY, toy.LOOKUP]), a, b)]
            case _:
                return [write(rng.choice([toy.XOR, toy.XOR, toy.SUB]), a, b)]
        return []

    def block(pool, depth):
        pool = list(pool)
        for _ in range(rng.randrange(40 >> depth // 2)):
            choice = rng.random()
            if depth < 3 and choice < 0.05:
                pool += loop(pool, depth + 1)
            elif depth < 3 and choice < 0.07:
                arms = [lambda pool=pool: write.outputs(block(pool, depth + 1)[:3])] * rng.randint(1, 2)
                write.branch(rng.choice(pool), *arms)
            else:
                pool += step(pool)
            while len(pool) > width:
                dropped = pool.pop(rng.randrange(len(pool)))
                write.outputs([dropped] * (rng.random() < 0.3))
        return pool

    def loop(pool, depth):
        def body(variables):
            left = block(variables + rng.sample(pool, rng.randint(1, len(pool))), depth)
            return [rng.choice(rng.choice([left, left, variables])) for _ in variables]

        tested = rng.random() < 0.3
        return write.loop(rng.choices(pool, k=rng.randrange(width + 1)), body, rng.randint(1 - tested, 3), tested)

    pool = block([write.argument(0), *write.inputs(width)], 0)
    write.outputs(pool)
    for cursor in cursors[1:]:
        write(toy.OUTPUT_AT, cursor, pool[0])
    return write.finish({pool[-1]: rng.randrange(8)})
