"""NIST's two functions in C."""

from __future__ import annotations

from dataclasses import dataclass

from lwcc.backends.c import clearing
from lwcc.backends.c.dialects import Dialect
from lwcc.backends.c.helpers import braced
from lwcc.compiler.ir.exports import EXPORTS
from lwcc.compiler.ir.limbs.form import Function, steps
from lwcc.compiler.ir.mode import entry as roles
from lwcc.compiler.ir.mode.entry import Entry

_CALLS_OF_CODE = 4  # what the checks and each call's arguments take, in calls
_DECLARATIONS = {
    roles.OUTPUT: "unsigned char *{}",
    roles.OUTPUT_LENGTH: "unsigned long long *{}",
    roles.TEXT_LEFT: "unsigned long long {}",
    roles.AD_LEFT: "unsigned long long {}",
}


@dataclass(frozen=True)
class CEntry:
    entry: Entry
    dialect: Dialect
    cycles = 0.0

    @property
    def function(self) -> Function:
        return self.entry.function

    @property
    def size(self) -> int:
        return round(_CALLS_OF_CODE * (1 + len(self.function.body)) * self.dialect.call.size)

    @property
    def stack(self) -> int:
        return self.entry.frame_bytes + len(self.function.parameters) * max(2, self.dialect.bits // 8)

    def definition(self, depth: int | None) -> str:
        """It clears its frame and `depth` bytes of stack below it, unless that is None."""
        entry, function, bits = self.entry, self.function, self.dialect.bits
        names = dict(zip(function.parameters, EXPORTS[function.name].parameters, strict=True))
        declarations = _DECLARATIONS | {roles.UNUSED: "unsigned char *{}"} if entry.decrypts else _DECLARATIONS
        parameters = [declarations.get(role, "const unsigned char *{}").format(name) for role, name in names.items()]
        given, result = names[roles.TEXT_LEFT], names[roles.OUTPUT_LENGTH]
        passed = names | {roles.FRAME: "frame", roles.TEXT_LEFT: "bytes", roles.AD_LEFT: "(size_t)adlen"}
        cells, verdict = entry.frame_bytes * 8 // bits, "-(frame[0] & 1)"
        closing = [f"return {verdict};"]
        if depth is not None:
            cells = clearing.cells(entry.frame_bytes, self.dialect)
            clears = [f"{clearing.clear_stack(depth, self.dialect)}();", f"clear{bits}(cells, {cells});"]
            closing = [f"verdict = {verdict};", *clears, "return verdict;"]
        lines = [
            f"uint{bits}_t cells[{cells}];",
            "uint8_t *const frame = (uint8_t *)cells;",
            f"const size_t bytes = (size_t){f'({given} - {entry.tag_bytes})' if entry.decrypts else given};",
            *["int verdict;"] * (depth is not None),
            "",
            "(void)nsec;",
            *([f"if ({given} < {entry.tag_bytes})", "    return -1;"] if entry.decrypts else []),
            f"*{result} = {given} {'-' if entry.decrypts else '+'} {entry.tag_bytes};",
            *(f"{step.symbol}({', '.join(passed[role] for role in step.passed)});" for step in steps(function.body)),
            *closing,
        ]
        rows = ",\n    ".join(", ".join(parameters[start:end]) for start, end in ((0, 2), (2, 6), (6, 9)))
        return braced(f"int {function.symbol}({rows})", lines)
