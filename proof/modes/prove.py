"""The proof of one file."""

from __future__ import annotations

from collections.abc import Sequence

from lwcc.compiler import work
from lwcc.compiler.ir.mode.form import Apply, Primitive, walk
from lwcc.compiler.job import Job, Progress
from lwcc.compiler.modes.messages.liveness import pruned
from lwcc.compiler.target import Device
from lwcc.proof.modes.paths import prove_conduct
from lwcc.proof.modes.primitives import prove_primitive, subroutines
from lwcc.proof.modes.trials import refute, try_mode
from lwcc.proof.failures import Forbidden, OutOfReach, Unproved
from lwcc.proof.limits import check_file, check_ram
from lwcc.proof.program import KeysType, Program, load_program
from lwcc.proof.report import Counterexample, ProofFailure, conduct, stopped

_TAG = (
    "decryption returns 0 and keeps the plaintext if every bit of the given tag equals the computed one, "
    "and otherwise returns -1 and zeroes the plaintext"
)


@work.limited(work.PROOF_EFFORT)
def prove_aead(text: str, job: Job, device: Device, progress: Progress) -> dict[str, str] | ProofFailure:
    """The claims, if all are proved and the mode passes its tests."""
    assert job.mode is not None
    try:
        program = load_program(text, job, device, KeysType(0, 1))
        footprint = check_file(program)
    except Unproved as failure:
        return stopped(failure)
    body = pruned(job.mode.body, {*job.mode.tag})[0]
    primitives = dict.fromkeys(item.primitive for item in walk(body) if isinstance(item, Apply))
    labels = program.listing.labels
    symbols = [symbol for primitive in primitives for symbol in subroutines(program, primitive)]
    names = [f"{symbol}{part}" for symbol in symbols for part in ("", "_key_schedule", "_tweak_schedule")]
    entries = {labels[name] for name in names if name in labels}
    function, results = None, list[str]()
    try:
        for primitive in (each for each in primitives if each.is_declared):
            function = primitive.name
            progress(f"proving {function}")
            results.append(_result(prove_primitive(program, primitive), primitive))
        for function in job.symbols:
            progress(f"following {function} through every length")
            prove_conduct(program, function, entries)
        for function in job.symbols:
            progress(f"testing {function}")
            if example := try_mode(program, function, entries):
                reason = "it does not do what the spec says"
                return ProofFailure(function=function, line=None, reason=reason, counterexample=example)
        return _claims(job, results) | check_ram(program, footprint)
    except Forbidden as failure:
        return stopped(failure)
    except Unproved as failure:
        progress("looking for a counterexample")
        return stopped(failure, function, _counterexample(program, function, failure.lengths))


def _counterexample(program: Program, function: str | None, likely: Sequence[int]) -> Counterexample | None:
    """For a primitive, it is a call of the first function."""
    symbols = program.job.symbols
    try:
        return refute(program, function if function and function in symbols else next(iter(symbols)), likely)
    except OutOfReach:
        return None


def _result(symbol: str, primitive: Primitive) -> str:
    if not primitive.graph.key:
        return f"{symbol} computes the spec's permutation, for every state"
    inputs = "key, tweak and block" if primitive.tweak_bits else "key and block"
    return f"{symbol} and its schedule compute the spec's cipher, for every {inputs}"


def _claims(job: Job, results: Sequence[str]) -> dict[str, str]:
    found = conduct(job) | {"abi": "every call that returns has kept the calling convention"}
    if "aead_decrypt" in job.symbols:
        found = {"tag": _TAG} | found
    if job.wipe:
        found["wipe"] += ", but for the verdict that is returned"
    whole = {name: f"at every length, {claim}" for name, claim in found.items()}
    return ({"primitives": "; ".join(results)} if results else {}) | whole
