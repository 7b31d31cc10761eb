"""Fuzzing the parser and the checker: any text must load, or be refused with a place. `make fuzz` runs it for long.

Mutations of real specs reach the parser's recovery. Expressions grown from the grammar get past it, to the checker.
"""

import argparse
import itertools
import random
import re
import sys
import tempfile
import time
import traceback
from collections import Counter
from functools import cache
from pathlib import Path

from lwcc import Cipher, LwccError
from lwcc.compiler.ir.graph.form import verify
from lwcc.dsl.catalog import bundled_folder
from lwcc.dsl.library import BUILTINS
from lwcc.dsl.load import load, trace

KEPT = Path("build/fuzz")
MOST_CPU_SECONDS = 10
TOKEN = re.compile(r"\w+|[<>]+=?|[-+^&|=!]=|\.\.|->|\s+|.")
NUMBERS = ("0", "0", "1", "1", "2", "2", "3", "4", "8", "16", "-1", "0x13", "255", "65536", "(1 << 64)", "(1 << 8191)")
ODD = (
    "",
    "{",
    "}",
    "(",
    ")",
    "[",
    "]",
    "[]",
    '"',
    '""',
    "\n",
    ",",
    "#",
    "\\",
    "\r",
    "\x0c",
    "\u2028",
    "⊕",
    "٣",
    "else",
)
OPERATORS = ("^", "^", "&", "|", "+", "-", "*", "/", "%", "<<", ">>", "<<<", ">>>", "==", "<", "and", "or")
PRELUDE = """cipher fuzzed
param n = 2
sbox S: u4 -> u4 = [6, 5, 12, 10, 1, 14, 7, 9, 11, 0, 3, 13, 8, 15, 4, 2]
const T: u4[4] = [1, 2, 4, 8]
const P = [1, 0, 3, 2]
const E: u4[0] = []
const M = matrix([[1, 2], [2, 1]], 0x13)
fn g(a, b) { return a ^ b }
fn h(a) { for w in a { yield w } }
"""
NAMES = ("x", "x", "x", "k", "k", "x[0]", "k[0..4]", "n", "S", "T", "P", "E", "M", "g", "h", "[]", "[[]]", "T[1]")


@cache
def _originals():
    paths = [*sorted(bundled_folder().glob("*.lwc")), *sorted(Path(__file__).parent.glob("dsl/bad/*.lwc"))]
    texts = (path.read_text(encoding="utf-8") for path in paths if not path.name.startswith("huge"))
    return [TOKEN.findall(re.sub("#.*", "", text)) for text in texts]


def _mutated(dice):
    tokens = list(dice.choice(_originals()))
    for _ in range(dice.choice([1, 1, 2, 5])):
        at, donor = dice.randrange(len(tokens)), dice.choice(_originals())
        start = dice.randrange(len(donor))
        alike = [token for token in tokens if token[:1].isalnum() == tokens[at][:1].isalnum()]
        single = dice.choice([alike, alike, NUMBERS, ODD, OPERATORS])
        if dice.random() < 0.8:
            tokens[at] = dice.choice(single)
        else:
            tokens[at : at + dice.choice([0, 1, 9, 9999])] = ["", *donor[start : start + dice.randrange(20)]]
    return "".join(tokens)


def _type(dice):
    word = dice.choice(["u1", "u2", "u4", "u4", "u8", "u16", f"u({dice.choice(NUMBERS)})"])
    return word + "".join(f"[{dice.choice('012244')}]" for _ in range(dice.choice([0, 0, 1, 1, 2])))


def _expression(dice, depth, names=NAMES):
    if not depth or dice.random() < 0.15:
        return dice.choice(dice.choice([names, names, NUMBERS]))

    def part(more=()):
        return _expression(dice, dice.randrange(depth), (*names, *more * 6))

    def builtin():
        name, function = dice.choice(list(BUILTINS.items()))
        arguments = [part() for _ in range(dice.choice(function.counts[:3]))]
        if name.startswith("gf_") and dice.random() < 0.7:
            arguments[-1] = "0x13"
        return f"{name}({', '.join(arguments)})"

    return dice.choice(
        [
            *[builtin] * 4,
            *[lambda: f"({part()} {dice.choice(OPERATORS)} {part()})"] * 2,
            lambda: f"({dice.choice('~-')}{part()})",
            lambda: f"({part()} as {_type(dice)})",
            lambda: f"{part()}[{part()}]",
            lambda: f"{part()}[{dice.choice('012')}..{dice.choice('0124')}]",
            lambda: f"{dice.choice(['S', 'M', 'h', 'inverse(S)', 'inverse(M)', 'inverse(h)'])}({part()})",
            lambda: f"{dice.choice(['g', 'inverse(g)'])}({part()}, {part()})",
            lambda: f"[{', '.join(part() for _ in range(dice.randrange(4)))}]",
            lambda: f"[{part(('i',))} for i in {dice.choice([part(), '0..2', f'0..{part()}'])}]",
        ]
    )()


def _grown(dice):
    def value():
        return _expression(dice, dice.randint(1, 3))

    def statement(number):
        place = dice.choice(["x", "k", "x[0]", "[x[0], x[1]]", value()])
        return dice.choice(
            [
                *[f"let v{number} = {value()}"] * 4,
                f"let v{number}: {_type(dice)} = {value()}",
                f"let [a{number}, b{number}] = {value()}",
                f"{place} {dice.choice(['', '^', '<<<'])}= {value()}",
                f"for j in {value()} {{ x ^= j }}",
                f"if {value()} {{ return {value()} }}",
            ]
        )

    declaration = dice.choice(
        [
            *[""] * 8,
            f"const c = {value()}",
            f"instance i {{ {dice.choice('nS')} = {value()} }}",
            f"sbox B: {_type(dice)} -> {_type(dice)} = {value()}",
            f"sbox B(x: u4) -> {_type(dice)} {{ let k = x\nreturn {value()} }}",
            f"decrypt(x: {_type(dice)} big, k: u16 big) {{ return {value()} }}",
        ]
    )
    body = "\n".join(statement(number) for number in range(dice.choice([1, 1, 8])))
    return f"{PRELUDE}{declaration}\nencrypt(x: u4[4] little, k: u16 big) {{\n{body}\nreturn x\n}}\n"


def random_text(seed):
    return (_grown if seed % 4 else _mutated)(random.Random(seed))


def check_text(text, path):
    """How far the text gets: "refused", "loaded" or "checked". Raises if lwcc is at fault."""
    path.write_text(text, encoding="utf-8")
    start, reached = time.process_time(), "refused"
    try:
        loaded, reached = load(path), "loaded"
        verify(loaded.graph)
        trace(loaded, bytes(loaded.key_bytes), bytes(loaded.block_bytes))
        Cipher(loaded).check()
        reached = "checked"
    except LwccError as error:
        assert str(error) and "fault in lwcc" not in str(error)
        assert reached == "loaded" or all(problem.span for problem in error.diagnostics), "a message has no place"
    assert time.process_time() - start < MOST_CPU_SECONDS, "it took too long"
    return reached


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=1, help="of CPU time; 0 tries the first seed alone")
    parser.add_argument("--seed", type=int, default=0)
    given, outcomes, places = parser.parse_args(), Counter(), set()
    with tempfile.TemporaryDirectory() as folder:
        for seed in itertools.count(given.seed):
            text = random_text(seed)
            try:
                outcomes[check_text(text, Path(folder, "fuzzed.lwc"))] += 1
            except Exception as fault:
                outcomes["faults"] += 1
                if (place := traceback.extract_tb(fault.__traceback__)[-1][:2]) not in places:
                    places.add(place)
                    KEPT.mkdir(parents=True, exist_ok=True)
                    (KEPT / f"{seed}.lwc").write_text(text, encoding="utf-8")
                    print(f"seed {seed} failed, and is in {KEPT / f'{seed}.lwc'}:\n{traceback.format_exc(limit=-3)}")
                    print(f"again: make fuzz MINUTES=0 SEED={seed}\n", flush=True)
            if time.process_time() >= 60 * given.minutes:
                break
    print(f"seeds {given.seed} to {seed}: {', '.join(f'{count} {what}' for what, count in outcomes.most_common())}")
    return bool(places)


if __name__ == "__main__":
    sys.exit(main())
