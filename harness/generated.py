"""The benchmarks of lwcc's own code."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from lwcc.compiler.errors import CheckError, LimitError
from lwcc.compiler.ir.exports import Operation
from lwcc.compiler.ir.limbs.calls import Fault
from lwcc.compiler.ir.mode import entry
from lwcc.compiler.ir.mode.evaluate import Reference
from lwcc.compiler.ir.mode.form import Message, Mode, ModeKind
from lwcc.compiler.job import TYPICAL_OUTPUT_BYTES, Generated, Progress
from lwcc.compiler.target import Device
from lwcc.dsl.known_answers import check_tests
from lwcc.dsl.load import Spec, elaborate
from lwcc.dsl.queries import binding_hash, spec_hash
from lwcc.harness.measurement import CallCost, Measurement
from lwcc.harness.modes.benchmark import CALLER_RAM, ModeBenchmark
from lwcc.harness.modes.code import Code, Function, Sizes
from lwcc.harness.modes.lengths import TYPICAL, Lengths, workload
from lwcc.harness.modes.trial import buffer_room
from lwcc.harness.platforms.image import Image
from lwcc.harness.platforms.machine import StackOverflow, room_for
from lwcc.harness.platforms.program import WORDS, Benchmark, Chips, Program
from lwcc.harness.results.records import Topic
from lwcc.harness.results.safeguards import safeguards_for
from lwcc.harness.scenarios import WORK, Trial, buffer_sizes
from lwcc.output.kinds import BLOCK
from lwcc.output.options import MAX_LENGTH, SCENARIOS, Options, check_choice, device_of
from lwcc.output.request import Request, Subject, make_request
from lwcc.output.sources import compile_key_table, compile_sources


@dataclass(frozen=True)
class SpecBuild:
    """A `Candidate`."""

    spec: Spec
    settings: Mapping[str, str]
    options: Options
    lengths: Sequence[Lengths]

    @property
    def device(self) -> Device:
        return device_of(self.options)

    @property
    def topic(self) -> Topic:
        kind = self.spec.module.kind
        return Topic(
            kind="bench",
            instance=self.spec.instance,
            spec_hash=spec_hash(self.spec),
            settings=self.settings,
            scenario=self.options.scenario,
            workload=workload(self.lengths) if kind != BLOCK else {},
            options=stated(self.options) | safeguards_for(self.options, kind)._asdict(),
            context=(binding_hash(self.spec),),
        )

    def benchmark(self, cflags: Sequence[str], taken_ram: int, progress: Progress) -> Benchmark:
        cipher = elaborate(self.spec, self.settings)
        check_tests(cipher)
        return benchmark_of(cipher, self.options, self.lengths, cflags, taken_ram, progress)


def stated(options: Options) -> dict[str, Any]:
    """The options that say something, without the target, which a result holds apart."""
    given = {name: value for name, value in asdict(options).items() if value is not None and value is not False}
    return {name: value for name, value in given.items() if name not in ("arch", "device")}


def benchmark_of(
    subject: Subject,
    options: Options,
    lengths: Sequence[Lengths],
    cflags: Sequence[str],
    taken_ram: int,
    progress: Progress,
) -> Benchmark:
    """`taken_ram` is what else runs on the device."""
    check_choice("scenario", options.scenario, SCENARIOS)
    request = make_request(subject, options)
    if (mode := subject.mode) is None:
        return _BlockBenchmark(request, str(options.scenario), cflags, taken_ram, progress)
    kind, sizes, longest = mode.kind.value, _sizes(mode), _longest(mode)
    taken_ram += buffer_room(kind, sizes, TYPICAL.within(longest), in_place=True) + CALLER_RAM
    request, generated, files = _compile_beside(taken_ram, request, kind, progress)
    code = Code(
        kind=kind,
        instance=request.instance,
        lang=request.language,
        opt=request.job.goal.value,
        files=files,
        cflags=cflags,
        functions={
            each.name: Function(
                generated.functions[each.name].symbol,
                each.parameters[: len(entry.parameters(each, mode))],
                has_status=each.decrypts or each.operation is Operation.NIST,
            )
            for each in request.job.exports
            if not each.piece
        },
        sizes=sizes,
        keys_bytes=generated.keys_bytes,
        longest=longest,
        reference=Reference(mode).result,
        claims=generated.functions,
    )
    return _GeneratedMode(code, request, generated, lengths, progress)


def _sizes(mode: Mode) -> Sizes:
    sizes = Sizes(*(len(wires) // 8 for wires in (mode.key, mode.nonce, mode.tag)))
    if mode.kind is ModeKind.XOF:
        return sizes._replace(tag=min(TYPICAL_OUTPUT_BYTES, _most(mode, Message.OUTPUT)))
    return sizes


def _longest(mode: Mode) -> Lengths:
    return Lengths(_most(mode, Message.AD), _most(mode, Message.TEXT))


def _most(mode: Mode, message: Message) -> int:
    bounds = [test.bound - 1 for test in mode.limits if test.message is message]
    return min([MAX_LENGTH, *bounds]) if message in mode.messages else 0


def _safeguards(request: Request, generated: Generated) -> dict[str, Any]:
    job = request.job
    return {"tables_allowed": job.tables, "secret_tables": generated.secret_tables, "clears_stack": job.clears_stack}


class _GeneratedMode(ModeBenchmark):
    def __init__(
        self, code: Code, request: Request, generated: Generated, lengths: Sequence[Lengths], progress: Progress
    ) -> None:
        super().__init__(code, request.device, lengths, progress)
        self._safeguards = _safeguards(request, generated)

    def measurement(self, image: Image, toolchain: str, timing: str) -> Measurement:
        return replace(super().measurement(image, toolchain, timing), **self._safeguards)


class _BlockBenchmark:
    def __init__(
        self, request: Request, scenario: str, cflags: Sequence[str], taken_ram: int, progress: Progress
    ) -> None:
        self._scenario, self._dice, job = scenario, random.Random(0), request.job
        taken_ram += room_for(buffer_sizes(job, scenario) + [1] * (not job.keys_in_flash))  # 1: the round keys' guards
        request, generated, files = _compile_beside(taken_ram, request, scenario, progress)
        self._request, self._generated = request, generated
        self._keys, tables = [self._dice.randbytes(job.key_bytes + job.tweak_bytes) for _ in range(2)], []
        if job.keys_in_flash:
            table = compile_key_table(request, self._keys[0], False, progress)
            files, tables, self._keys[1] = files | {table.name: table.text}, [table.symbol], self._keys[0]
        self.program = Program(files, {each.symbol: WORDS for each in generated.functions.values()}, tables, cflags)
        self._costs: dict[str, CallCost] = {}
        self._processed = 0

    def run(self, chips: Chips, holds_to_claims: bool) -> None:
        """Twice, with other data. The second run gives the figures."""
        request, generated = self._request, self._generated
        try:
            for is_second, key in zip((False, True), self._keys, strict=True):
                chip = chips(is_second)
                table = next(map(chip.image.address, self.program.tables), None)
                trial = Trial(request.job, generated, chip, key, self._dice, table, wraps=not is_second)
                self._processed, self._costs = WORK[self._scenario](trial), trial.costs
                if holds_to_claims:
                    _check_claims(trial, generated)
        except Fault as fault:
            if isinstance(fault, StackOverflow) and request.language == "c":  # whose stack nobody knew before
                raise _too_little_ram(request, self._scenario, fault.least) from None
            raise CheckError(f"the code for {request.instance} failed on {request.device.name}: {fault}") from None

    def measurement(self, image: Image, toolchain: str, timing: str) -> Measurement:
        request, job, keys_bytes, costs = self._request, self._request.job, self._generated.keys_bytes, self._costs
        cycles, stack = sum(cost.cycles or 0 for cost in costs.values()), max(cost.stack for cost in costs.values())
        return Measurement(
            instance=request.instance,
            arch=request.device.arch,
            device=request.device.name,
            lang=request.language,
            opt=job.goal.value,
            scenario=self._scenario,
            code_bytes=image.code_bytes,
            ram_bytes=stack + image.static_ram + (0 if self.program.tables else keys_bytes),
            cycles=cycles,
            cycles_per_byte=round(cycles / self._processed, 2),
            stack_bytes=stack,
            static_ram=image.static_ram,
            keys_bytes=keys_bytes,
            toolchain=toolchain,
            timing=timing,
            block_bytes=job.block_bytes,
            key_bytes=job.key_bytes,
            functions=costs,
            **_safeguards(request, self._generated),
        )


def _compile_beside(
    buffers: int, request: Request, scenario: str, progress: Progress
) -> tuple[Request, Generated, dict[str, str]]:
    """On a small device, the code may have only the RAM that the scenario's buffers leave."""
    job, capacity = request.job, request.device.ram_bytes
    generated, files = compile_sources(request, progress)
    stack = max(figures.stack or 0 for figures in generated.functions.values())
    if buffers + stack + generated.static_ram + generated.keys_bytes * (not job.keys_in_flash) <= capacity:
        return request, generated, files
    request = replace(request, job=replace(job, max_ram=max(0, capacity - buffers)))
    try:
        return request, *compile_sources(request, progress)
    except LimitError as error:
        if error.least > capacity - buffers and "of RAM" in str(error):
            raise _too_little_ram(request, scenario, error.least + buffers) from None
        raise


def _too_little_ram(request: Request, scenario: str, least: int) -> LimitError:
    device = request.device
    message = f"with its buffers, the scenario {scenario} needs at least {least} bytes of RAM"
    return LimitError(message, least=least, hint=f"the {device.name} has only {device.ram_bytes}")


def _check_claims(trial: Trial, generated: Generated) -> None:
    """The compiler's figures hold for every key and message, so this also catches timing that depends on them."""
    for name, cost in trial.costs.items():
        claimed = generated.functions[name]
        if claimed.cycles not in (None, cost.cycles):
            raise Fault(f"{name} took {cost.cycles} cycles, and the compiler reported {claimed.cycles}")
        if claimed.stack not in (None, cost.stack):
            raise Fault(f"{name} took {cost.stack} bytes of stack, and the compiler reported {claimed.stack}")
