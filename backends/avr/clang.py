"""What Clang's assembler needs to make the same code as GNU as.

Clang 19 works out a branch within a section itself, and still marks the object as fit for relaxation. When the linker
then shortens a `call`, each branch across it lands in the wrong place. Nor does it let `rjmp` wrap round a small flash.
So each branch is spelt as its opcode and a relocation, which leaves both jobs to the linker.
"""

from __future__ import annotations

from collections.abc import Collection

_JUMPS = {"rjmp": 0xC000, "rcall": 0xD000}
_BRANCHES = {"breq": 0xF001, "brne": 0xF401, "brlo": 0xF000, "brsh": 0xF400, "brcc": 0xF400}
_DEFINITIONS = {
    mnemonic: f"#define {mnemonic:5} .short {opcode:#x} $ .reloc . - 2, R_AVR_{bits}_PCREL,"
    for opcodes, bits in ((_JUMPS, 13), (_BRANCHES, 7))
    for mnemonic, opcode in opcodes.items()
}


def relocated_branches(mnemonics: Collection[str]) -> list[str]:
    lines = [line for mnemonic, line in _DEFINITIONS.items() if mnemonic in mnemonics]
    about = "/* Clang gives a branch no relocation, which the linker needs if it shortens a call. */"
    return ["", about, "#if defined(__clang__)", *lines, "#endif"] if lines else []
