"""Seeded random specs and options, all valid, with few rounds so that each compiles quickly."""

import random
import tempfile
from pathlib import Path
from typing import NamedTuple

from respelling import AsWritten, Respelt

from lwcc import Options
from lwcc.compiler.ir.exports import (
    EXPORTS,
)
from lwcc.dsl import fields
from lwcc.dsl.load import load
from lwcc.output.options import FUNCTIONS, GOALS

ARCHITECTURES = ("avr", "msp430", "armv7m")
BACK_ENDS = (*[(arch, lang) for arch in ARCHITECTURES for lang in ("asm", "asm", "c")], ("portable", "c"))
_BLOCK_BITS = (16, 16, 24, 24, 32, 32, 40, 48, 56, 64, 64, 64, 96, 128, 256)
_ROUNDS = (0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 9)
_MANY_ROUNDS = (6, 8, 11, 12, 13, 17, 23, 31)
_BOXES_OF_EACH_SIZE = 2  # each new one needs a circuit search


class Spec(NamedTuple):
    text: str
    block_bits: int
    invertible: bool


def loaded(text):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "toy.lwc")
        path.write_text(f"cipher toy\n{text}\n")
        return load(path)


def random_spec(seed, family=None, rounds=None, respelt=False, tweak_bytes=0):
    return _Author(random.Random(seed), random.Random(f"spelling {seed}") if respelt else None).spec(
        family, rounds, tweak_bytes
    )


def random_job(seed, respelt=False):
    """A spec of any family, now and then with a tweak or enough rounds to be rolled, and options for any back end."""
    dice = random.Random(f"job {seed}")
    family = dice.choice([*FAMILIES, "columns", "columns", "shift_register"])
    long = family == "shift_register" or dice.random() < 0.3
    spec = random_spec(seed, family, dice.choice(_MANY_ROUNDS) if long else None, respelt, 3 * (seed % 7 == 6))
    arch, lang = dice.choice(BACK_ENDS)
    wipe = lang == "asm" and dice.random() < 0.25
    return spec, random_options(seed, spec, arch=arch, lang=lang, wipe=wipe, effort=0.1)


def random_options(seed, spec, **fixed):
    dice = random.Random(f"options {seed}")
    in_flash = dice.random() < 0.25
    possible = [
        name
        for name in FUNCTIONS
        if (spec.invertible or not EXPORTS[name].decrypts)
        and not (in_flash and EXPORTS[name].writes_keys)
        and (name != "tweak_schedule" or "tweak:" in spec.text)
    ]
    size = spec.block_bits // 8
    length = dice.choice([None, None, None, 1, size - 1, size, size + 1, 2 * size, 3 * size, 4 * size, 5 * size - 1])
    fewest = max(1, (-(-(length or 1) // size) - 1).bit_length())
    chosen = {
        "arch": dice.choice(ARCHITECTURES),
        "opt": dice.choice(GOALS),
        "emit": dice.sample(possible, min(len(possible), dice.choice([1, 1, 2, 2, 3, 4, 7]))),
        "length": length,
        "counter_bits": dice.choice([None, fewest, 8, 16, dice.randint(fewest, spec.block_bits)]),
        "keys_in": "flash" if in_flash else "ram",
        "aligned": dice.random() < 0.5,
        "no_tables": dice.random() < 0.25,
        "ram_tables": dice.random() < 0.2,
    }
    return Options(**chosen | fixed)


class _Author:
    """The state is the word `x`, and `k` is a round key as wide. Each family gives the lines of one round."""

    def __init__(self, dice, spelling_dice):
        self.dice, self.declarations, self.invertible = dice, [], True
        self.spelling = Respelt(self.declare, spelling_dice) if spelling_dice else AsWritten(self.declare)
        self.bits = dice.choice(_BLOCK_BITS)

    def spec(self, family, rounds, tweak_bytes):
        dice, bits = self.dice, self.bits
        self.rounds = rounds = min(rounds, 1024 // bits) if rounds else min(dice.choice(_ROUNDS), 512 // bits)
        key_bits = dice.choice([8, 24, 40, 64, 80, bits, bits, min(256, 2 * bits)])
        body = getattr(self, family or dice.choice(FAMILIES))()
        round_key = self.round_key(key_bits)
        block_word, key_word = (dice.choice(self.widths(n, (4, 8, 12, 16, 32))) for n in (bits, key_bits))
        block_type, key_type = f"u{block_word}[{bits // block_word}]", f"u{key_word}[{key_bits // key_word}]"
        orders = dice.choices(["little", "big"], k=2)
        tweak = f", tweak: u{8 * tweak_bytes} big" * bool(tweak_bytes)
        lines = [
            f"encrypt(block: {block_type} {orders[0]}, key: {key_type} {orders[1]}{tweak}) {{",
            f"let x = block as u{bits}",
            f"let register = key as u{key_bits}",
            f"for r in 0..{rounds} {{",
            f"let k: u{bits} = {round_key}",
            *[f"k ^= select(tweak, [(i + 5 * r) % {8 * tweak_bytes} for i in 0..{bits}])"] * bool(tweak),
            *body,
            *self.key_update(key_bits),
            "}",
            *self.ending(key_bits),
            f"return x as {block_type}",
            "}",
        ]
        return Spec("\n".join(self.declarations + lines), bits, self.invertible)

    def widths(self, total, wanted):
        return [width for width in wanted if total % width == 0] or [total]

    def declare(self, keyword, rest):
        name = f"D{len(self.declarations)}"
        self.declarations.append(f"{keyword} {name}{rest}")
        return name

    def box(self, inputs, outputs=None, of_array=False):
        """A permutation, unless it has a number of outputs."""
        dice = random.Random(f"{inputs} {outputs} {self.dice.randrange(_BOXES_OF_EACH_SIZE)}")
        size = 1 << inputs
        entries = [dice.getrandbits(outputs) for _ in range(size)] if outputs else dice.sample(range(size), size)
        return self.spelling.box(entries, inputs, outputs or inputs, of_array)

    def matrix(self, size, invertible=True, of_array=False):
        dice = self.dice
        if invertible:
            rows = [1 << i for i in dice.sample(range(size), size)]
            for _ in range(dice.choice([1, size, 2 * size])):
                i, j = dice.sample(range(size), 2)
                rows[i] ^= rows[j]
        else:
            rows = [dice.choice([0, dice.getrandbits(size), dice.getrandbits(size)]) for _ in range(size)]
        return self.spelling.matrix(rows, of_array)

    def order(self, count):
        return self.declare("const", f" = {self.dice.sample(range(count), count)}")

    def round_key(self, key_bits):
        dice, bits = self.dice, self.bits
        used = dice.randint(1, min(bits, key_bits))
        return dice.choice(
            [
                *[f"select(register, [i % {key_bits} for i in 0..{bits}])"] * 4,
                f"select(register, [(i + r * {dice.choice([1, 8, bits])}) % {key_bits} for i in 0..{bits}])",
                f"(register[0..{used}] as u{bits}) <<< {dice.randrange(bits)}",
                dice.choice(["r", f"(r + 1) * {dice.getrandbits(bits)} % (1 << {bits})"]),
            ]
        )

    def key_update(self, bits):
        dice, half = self.dice, bits // 2
        steps = [
            lambda: f"register <<<= {dice.choice([1, 8, half, dice.randrange(bits)])}",
            lambda: f"register[0..4] = {self.box(4)}(register[0..4])",
            lambda: "register[3..8] ^= r",
            lambda: f"register[0..{half}] += register[{half}..{bits}] >>> {dice.randrange(half)}",
            lambda: f"register ^= register {dice.choice(['<<', '>>'])} {dice.randrange(1, bits)}",
            lambda: f"register[0..8] = {self.matrix(8)}(register[0..8])",
            lambda: f"register[0..4] ^= register[4..8] {dice.choice('&|*')} register[{bits - 4}..{bits}]",
        ]
        return [step() for step in dice.sample(steps, dice.randint(0, 3))]

    def ending(self, key_bits):
        dice, bits = self.dice, self.bits
        lines = [f"x ^= select(register, [i % {key_bits} for i in 0..{bits}])"] * (dice.random() < 0.6)
        if dice.random() < 0.15:
            self.invertible = False
            for _ in range(dice.randint(1, 2)):
                count = dice.choice([1, 8, min(bits, key_bits), dice.randint(1, min(bits, key_bits))])
                at = dice.choice([0, bits - count, dice.randint(0, bits - count)])
                value = dice.choice([f"register[0..{count}]", 0, dice.getrandbits(count), f"x[0..{count}]"])
                lines.append(f"x[{at}..{at + count}] = {value}")
        return lines

    def spn(self):
        dice, bits = self.dice, self.bits
        cell = dice.choice(self.widths(bits, (3, 4, 4, 4, 4, 5, 8)))
        boxed = bits if dice.random() < 0.8 else cell * dice.randint(1, bits // cell)
        column = dice.choice(self.widths(bits, (4, 8, 12, 16, 20)))
        layers = [
            lambda: f"x = {self.spelling.permuted('x', dice.sample(range(bits), bits))}",
            lambda: f"x = permute(x as u{cell}[{bits // cell}], {self.order(bits // cell)}) as u{bits}",
            lambda: f"x = transpose(x as u{cell}[{bits // cell}]) as u{bits}",
            lambda: f"x = {self.matrix(column, of_array=True)}(x as u{column}[{bits // column}]) as u{bits}",
            lambda: f"x ^= (r + 1) * {dice.getrandbits(bits)} % (1 << {bits})",
        ]
        substitution = (
            f"x[0..{boxed}] = {self.box(cell, of_array=True)}(x[0..{boxed}] as u{cell}[{boxed // cell}]) as u{boxed}"
        )
        return ["x ^= k", substitution, *(layer() for layer in dice.sample(layers, dice.randint(1, 2)))]

    def rows(self):
        dice, bits = self.dice, self.bits
        count = dice.choice(self.widths(bits, (3, 4, 4, 4, 5)))
        turns = [dice.randrange(bits // count) for _ in range(count)]
        rotated = [self.spelling.rotated(f"rows[{at}]", bits // count, turn) for at, turn in enumerate(turns)]
        return [
            f"let rows = transpose({self.box(count, of_array=True)}(transpose((x ^ k) as u{bits // count}[{count}])))",
            f"x = [{', '.join(rotated)}] as u{bits}",
        ]

    def columns(self):
        """Columns mixed over a field, except perhaps in the last round."""
        dice, bits = self.dice, self.bits
        cell, modulus = dice.choice([(4, 0x13), (4, 0x19), (8, 0x11B), (8, 0x11D)])
        height = dice.choice(self.widths(bits // cell, (2, 3, 4, 4, 5)))
        cells, entries = f"u{cell}[{bits // cell}]", [[0]]
        while fields.invert(fields.expand(entries, modulus)) is None:
            row = dice.choices([0, 1, 1, 2, 3, dice.getrandbits(cell)], k=height)
            entries = [row[-i:] + row[:-i] for i in range(height)]
        mix = self.spelling.field_matrix(entries, modulus)
        return [
            f"x = permute({self.box(cell, of_array=True)}((x ^ k) as {cells}), {self.order(bits // cell)}) as u{bits}",
            f"if r < {self.rounds - dice.randrange(2)} {{",
            f"x = {mix}(x as u{cell}[{bits // cell // height}][{height}]) as u{bits}",
            "}",
        ]

    def shift_register(self):
        dice, top = self.dice, self.bits - 1
        a, b, c = dice.sample(range(top), 3)
        return [
            f"for step in 0..{dice.randint(1, 3)} {{",
            f"x = concat(x[0..{top}], x[{top}] ^ (x[{a}] & x[{b}]) ^ x[{c}] ^ k[step])",
            "}",
        ]

    def feistel(self):
        dice, bits = self.dice, self.bits
        width = bits // dice.choice([2, 2, 2, 4])
        lines = [f"let t = x[0..{width}] {dice.choice('^^+-&|')} k[0..{width}]"]
        lines += [self.scramble(width) for _ in range(dice.randint(1, 3))]
        return [*lines, f"x[{width}..{2 * width}] {dice.choice('^^+-')}= t", f"x >>>= {width}"]

    def scramble(self, width):
        """Any function of the word `t`."""
        dice = self.dice
        part = dice.randint(1, min(width, 8))
        narrow = min(width, 32)

        def turned():
            return f"(t {dice.choice(['<<<', '>>>', '<<', '>>'])} {dice.randrange(width)})"

        def array():
            index = min(width, dice.choice([1, 2, 3, 4, 9]))
            element = min(width, dice.choice([1, 3] if index > 4 else [5, 12, 32, 64]))
            entries = random.Random(index * element)
            table = self.declare(
                "const", f": u{element}[{1 << index}] = {[entries.getrandbits(element) for _ in range(1 << index)]}"
            )
            known = dice.choice(["", "", " | 1", f" & {dice.getrandbits(index)}"])
            return f"t ^= {table}[t[{width - index}..{width}]{known}] as u{width}"

        def modular():
            n = dice.choice([n for n in (1, 2, 4, 8, 16) if n <= width])
            return f"t[0..{n}] = mul_mod(t[0..{n}], {dice.choice(['k', 'x'])}[{width - n}..{width}])"

        return dice.choice(
            [
                lambda: f"t = ({turned()} {dice.choice('&|^+')} {turned()}) ^ {turned()}",
                lambda: f"t = ~t {dice.choice('&|^+-')} {dice.getrandbits(width)}",
                lambda: f"t = {dice.getrandbits(width)} - t",
                lambda: f"t[0..{narrow}] = t[0..{narrow}] * {dice.choice([f'k[0..{narrow}]', f't[0..{narrow}]', 5])}",
                lambda: f"t {dice.choice(['<<<', '>>>'])}= {dice.choice('xk')}[0..{part}]",
                lambda: f"t[0..{part}] = {self.matrix(part, invertible=False)}(t[{width - part}..{width}])",
                lambda: f"t[0..4] = {self.box(4)}(t[0..4])",
                lambda: f"t[0..2] ^= {self.box(4, 2)}(select(t, {dice.choices(range(width), k=4)}))",
                lambda: f"t = select(t, {dice.choices(range(width), k=width)})",
                array,
                array,
                modular,
            ]
        )()

    def arx(self):
        dice, bits = self.dice, self.bits
        width = bits // dice.choice([2, 2, 4])
        count = bits // width
        lines = [f"let w = x as u{width}[{count}]", f"let c = k as u{width}[{count}]"]

        def update(at, operator, operand):
            return f"w[{at}] = {self.spelling.combined(f'w[{at}]', operator, operand, width)}"

        for _ in range(dice.randint(2, 5)):
            a, b = dice.sample(range(count), 2)
            steps = [
                *[update(a, dice.choice("+-^"), self.spelling.rotated(f"w[{b}]", width, dice.randrange(width)))] * 3,
                *[update(a, dice.choice("+-^"), f"c[{a}]")] * 2,
                *[f"w[{a}] >>>= {dice.randrange(width)}"] * 2,
                f"w[{a}] <<<= w[{b}][0..{dice.randint(1, min(width, 6))}]",
                f"w[{a}] = " + (f"mul_mod(w[{a}], c[{b}])" if width in (4, 8, 16) else f"w[{a}] * 13"),
            ]
            lines.append(dice.choice(steps))
        return [*lines, f"x = rotate(w, {dice.randrange(count)}) as u{bits}"]


FAMILIES = ("spn", "spn", "rows", "feistel", "feistel", "feistel", "arx", "arx")
