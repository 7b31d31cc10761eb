"""The AAPCS, and the assembler's unified syntax."""

from __future__ import annotations

from lwcc.backends.thumb.opcodes import CALLEE_SAVED, CALLER_SAVED, LR, register_name
from lwcc.compiler.codegen.abi import Abi
from lwcc.compiler.codegen.module import Syntax

AAPCS = Abi(
    names=tuple(map(register_name, range(16))),
    unit_bytes=4,
    pointer_bytes=4,
    arguments=CALLER_SAVED[:4],
    scratch=CALLER_SAVED,
    preserved=CALLEE_SAVED,
    link=LR,
    code_bit=1,
    stack_alignment=8,
    aligns_registers=True,
)


def unified_syntax(architecture: str) -> Syntax:
    about = f"For {architecture}, by the AAPCS; {{}} declares the functions. Assemble with gcc or clang."
    return Syntax(about, (".syntax unified", ".thumb"), abbreviations=((", #0]", "]"),))
