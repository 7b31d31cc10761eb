"""The cost of one point of an exploration. It goes through `compile`, so the two cannot disagree."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property

from lwcc.analysis.explore.security_tasks import Design
from lwcc.api.cipher import Cipher
from lwcc.api.compile import compile
from lwcc.compiler.job import Progress
from lwcc.dsl.load import elaborate
from lwcc.harness.generated import stated
from lwcc.harness.results.records import Figures, Topic
from lwcc.harness.results.safeguards import safeguards_for
from lwcc.output.options import Options, device_of


@dataclass(frozen=True)
class CostTask:
    design: Design
    options: Options

    @cached_property
    def topic(self) -> Topic:
        device = device_of(self.options)
        target = {"arch": device.arch, "device": device.name, "hardware": asdict(device)}
        safeguards = safeguards_for(self.options, self.design.spec.module.kind)
        options = stated(self.options) | safeguards._asdict()
        return self.design.topic("cost", scenario=self.options.scenario, options=options, **target)

    def tools(self) -> dict[str, str]:
        return {}

    def run(self, progress: Progress) -> Figures:
        compiled = compile(Cipher(elaborate(self.design.spec, self.design.settings)), self.options, progress=progress)
        functions = {
            name: {"cycles": figures.cycles or figures.typical_cycles, "stack": figures.stack}
            for name, figures in compiled.functions.items()
        }
        facts = ("code_bytes", "ram_bytes", "keys_bytes", "block_bytes", "key_bytes", "secret_tables")
        cycles = None if compiled.untimed else sum(function["cycles"] or 0 for function in functions.values())
        return {name: getattr(compiled, name) for name in facts} | {"cycles": cycles, "functions": functions}
