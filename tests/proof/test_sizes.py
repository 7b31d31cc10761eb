"""The prover's size of each form of instruction, against the assemblers."""

import pytest
from platforms import installed

from lwcc.proof.limits import ENCODERS
from lwcc.proof.listing import read_listing
from lwcc.proof.program import CORES
from lwcc.proof.sizes.layout import lay_out

FORMS = {
    "avr": "nop|jmp 1f|1:|call 1b|rcall 1b|mul r2, r3|ldd r0, Z+5|ret",
    "msp430": "mov r4, r5|mov #8, r5|mov #3, r5|mov #-1, 2(r5)|and.b #4, r5|mov 2(r4), 4(r5)|xor @r4+, r5|clr 2(r4)"
    "|rla r4|rla 2(r4)|rra 2(r4)|swpb @r4|add &512, r4|1:|jne 1b|br #1b|call #1b|br r4|push r4|.short 0x4cbb, 4|ret",
    "armv7m": "mov r8, r1|mov r0, #1|movs r0, #255|movs r8, r1|movs r0, r1, lsr #3|adds r0, r1, #7|adds r0, r1, #8"
    "|subs r0, #255|adds r0, r1, r2|add r0, r1, r2|add r8, r1|add r1, r8, r1|add r0, sp, #1020"
    "|add r0, sp, #2|sub sp, #508|sub sp, #512"
    "|eors r0, r1, r0|bics r0, r1, r0|eor r0, r0, r1|orrs r0, r0, r1, lsl #1|lsls r0, r1, #3|rors r0, r1"
    "|rors r0, r1, #3|rsbs r0, r1, #0|cmp r8, r1|cmp r8, #1|tst r0, r1|teq r0, r1|uxtb r0, r8|rev r0, r1|rbit r0, r1"
    "|ubfx r0, r1, #1, #2|movw r0, #1|ldr r0, [r1, #124]|ldr r0, [r1, #128]|ldrb r0, [r1, #31]|ldrh r0, [r1, #1]"
    "|ldr r0, [r1, r2]|ldrsb r0, [r1, r2]|ldrsb r0, [r1]|ldr r0, [r1], #4|str r0, [sp, #1020]|strb r0, [sp]"
    "|ldrd r0, r1, [r2]|ldr.w r0, [r1]|ldm r0!, {r1, r2}|ldm r0, {r0, r1}|ldm r0, {r1, r2}|stmdb r0!, {r1, r2}"
    f"|push {{r4, lr}}|pop {{r4, lr}}|pop {{r4, pc}}|1:|beq 1b|{'nop|' * 124}bne 1b|bne 1b|bne 1b"
    "|b 1b|bl 1b|cbz r0, 2f|nop|2:|ldr r0, .Lpool|ldr r8, .Lpool|bx lr|.balign 4|.Lpool:|.long 1, 2",
    "rv32": "li a0, 31|li a0, 32|li a0, 4096|li a0, 4097|li a0, 0x12345678|lui a0, 32|mv t0, t1|not a0, a0"
    "|add t0, t0, t1|add t0, t1, t0|add t0, t1, t2|sub a0, a0, a1|sub a0, a1, a0|xor a0, a1, a0"
    "|xor t0, t0, a0|addi t0, t0, -32"
    "|addi t0, t0, 32|addi sp, sp, -512|addi a0, sp, 8|addi t0, t1, 0|andi a0, a0, 7|andi t0, t0, 7|slli t0, t0, 1"
    "|srli t0, t0, 1|srai a0, a0, 31|lw t0, 252(sp)|sw a0, 124(a1)|lw a0, 128(a1)|lbu a0, 0(a1)|mul a0, a0, a1"
    f"|1:|beqz a0, 1b|beqz t0, 1b|bltu a0, a1, 1b|{'nop|' * 130}bnez a0, 1b|j 1b|jr t0|ret",
}


@pytest.mark.parametrize("arch", FORMS)
def test_sizes_are_the_assemblers(arch):
    platform, dialect, forms = installed(arch), CORES[arch].dialect, FORMS[arch].split("|")
    head = [*dialect.preamble, '.section .text.forms,"ax",%progbits', ".global forms"]
    text = "\n".join([*head, "forms:", *(f"{form}\nafter{at}:" for at, form in enumerate(forms)), ""])
    image, listing = platform.build({"forms.S": text}, ["forms"]), read_listing(text, dialect)
    (((size, _), encodings),) = lay_out(listing, ENCODERS[arch], platform.device.features)
    start = image.address("forms") & ~1
    for at, form in enumerate(forms):
        if form.startswith(".balign"):
            break
        before = sum(each.size for place, each in encodings.items() if place < listing.labels[f"after{at}"])
        assert before == image.address(f"after{at}") - start, form
    assert size == image.address(f"after{len(forms) - 1}") - start
