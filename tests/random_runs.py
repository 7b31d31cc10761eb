"""Random specs, each compiled for one back end and goal and run on an independent simulator: `make random-specs`."""

import argparse
import os
import random
import signal
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from linked import Linked
from random_specs import ARCHITECTURES, loaded, random_job

import lwcc
from lwcc.harness.bench import ready_platform
from lwcc.output.options import spellings

KEPT = Path("build/random")
MOST_CPU_SECONDS = 300
MOST_COST = 1.5
# Lifting misses a few spellings, such as a matrix that is nearly a permutation. A long run allows this many of those.
DEAR_SHARE = 1 / 20
COST_EFFORT = 0.3  # with less, the limit on work keeps a long spelling from being lifted


class TooDear(AssertionError):
    pass


def chip(seed, options):
    """Portable C runs on any of them."""
    return options.arch if options.arch in ARCHITECTURES else ARCHITECTURES[seed % len(ARCHITECTURES)]


def check_spelling(seed):
    """The respelt cipher and its options, once its results and its inverse are seen to be the original's."""
    (spec, options), (respelt, _), dice = random_job(seed), random_job(seed, respelt=True), random.Random(seed)
    original, cipher = (lwcc.Cipher(loaded(each.text)) for each in (spec, respelt))
    for _ in range(3):
        key, tweak, block = map(dice.randbytes, (cipher.key_bytes, cipher.tweak_bytes, cipher.block_bytes))
        sealed = original.encrypt(key, block, tweak=tweak)
        assert cipher.encrypt(key, block, tweak=tweak) == sealed, "the respelt spec is another cipher"
        assert not spec.invertible or cipher.decrypt(key, sealed, tweak=tweak) == block
    return original, cipher, options


def cost_ratio(original, respelt, options):
    """Of cycles times bytes, as its square root. A few cycles and bytes are allowed for, as tiny specs take few."""

    def cost(cipher):
        compiled = lwcc.compile(cipher, replace(options, effort=COST_EFFORT))
        cycles = sum(each.typical_cycles for each in compiled.functions.values())
        return (cycles + 100) * (compiled.code_bytes + 100)

    return (cost(respelt) / cost(original)) ** 0.5


def check_seed(seed, platform_for=ready_platform):
    """Every other spec is respelt, and half of those are held to the original's cost too."""
    original, respelt, options = check_spelling(seed)
    flags = [("-O0", "-O1", "-O2", "-Os", "-O3")[seed % 5]]
    linked = Linked(respelt if seed % 2 else original, options, platform_for(chip(seed, options)), flags, seed)
    linked.check_all()
    if options.lang == "asm" and linked.image and not linked.in_flash:
        built, claimed = linked.image.code_bytes, linked.compiled.code_bytes
        assert built == claimed, f"the code has {built} bytes, not {claimed}"
    if seed % 4 == 1 and options.lang == "asm" and (ratio := cost_ratio(original, respelt, options)) > MOST_COST:
        raise TooDear(f"the respelt spec costs {ratio:.2f} times as much")
    return linked


def _too_slow(*_):
    raise TimeoutError(f"no result in {MOST_CPU_SECONDS} s")


def _fault(seed):
    signal.signal(signal.SIGVTALRM, _too_slow)
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_CPU_SECONDS)
    try:
        check_seed(seed)
    except Exception:
        return traceback.format_exc(limit=-3)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return None


def _report(seed, fault):
    spec, options = random_job(seed, respelt=seed % 2 == 1)
    path = KEPT / f"{seed}.lwc"
    KEPT.mkdir(parents=True, exist_ok=True)
    path.write_text(f"cipher toy\n{spec.text}\n")
    words = " ".join(spellings(replace(options, emit=tuple(options.emit))))
    print(f"seed {seed} failed:\n{fault}again: make random-specs COUNT=1 SEED={seed}")
    print(f"its code: lwcc compile {path} {words}\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--count", 100), ("--seed", 0), ("--jobs", 1)):
        parser.add_argument(name, type=int, default=default)
    given = parser.parse_args()
    seeds, failed, dear = range(given.seed, given.seed + given.count), [], []
    with tempfile.TemporaryDirectory() as cache:
        os.environ["LWCC_CACHE_DIR"] = cache
        with ProcessPoolExecutor(given.jobs) as pool:
            for done, (seed, fault) in enumerate(zip(seeds, pool.map(_fault, seeds), strict=True), 1):
                if fault:
                    (dear if TooDear.__name__ in fault.splitlines()[-1] else failed).append(seed)
                    _report(seed, fault)
                if done % 50 == 0 or done == len(seeds):
                    print(f"{done} of {len(seeds)} specs run; failed: {failed}; too dear: {dear}", flush=True)
    return bool(failed) or len(dear) > DEAR_SHARE * len(seeds) / 4


if __name__ == "__main__":
    sys.exit(main())
