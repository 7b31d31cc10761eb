"""The simulators against cycle counts from the manuals, against compiled C, and against code that misbehaves."""

import os
import random
import struct
from pathlib import Path

import pytest
from platforms import RISC, TOOLCHAINS, installed

from lwcc.compiler.ir.limbs.calls import Fault
from lwcc.harness.platforms.machine import OutOfRam
from lwcc.harness.platforms.msp430 import core
from lwcc.harness.platforms.registry import platform_for
from lwcc.harness.tools import ToolFailure

RETURNS = {"avr": "ret", "msp430": "ret", "armv7m": "bx lr", "armv6m": "bx lr", "rv32": "ret"}
CALL_AND_RETURN = {"avr": 8, "msp430": 8, "armv7m": 4, "armv6m": 5, "rv32": 4}


def load(platform, body):
    """A machine with a function `f` of these instructions, which are separated by ` | `."""
    opening = [".syntax unified", ".thumb", ".p2align 2", ".thumb_func"] if "arm" in platform.arch else [".p2align 1"]
    lines = ['.section .text.f,"ax"', ".global f", *opening, "f:", *body.split(" | "), RETURNS[platform.arch], ""]
    return platform.machine(platform.build({"f.S": "\n".join(lines)}, ["f"]))


@pytest.mark.parametrize(
    ("arch", "body", "cycles", "stack"),
    [
        ("avr", "movw r30, r24 | ld r0, Z+ | st Z, r0 | lpm r0, Z", 1 + 2 + 2 + 3, 2),
        ("avr", "push r28 | push r29 | pop r29 | pop r28", 8, 4),
        ("avr", "ldi r18, 3 | 1: dec r18 | brne 1b", 1 + 3 + 2 + 2 + 1, 2),
        ("avr", "cpse r1, r1 | adiw r24, 12 | nop", 2 + 1, 2),  # which simavr would skip twice
        ("msp430", "mov #1, r13 | add #8, r13 | and #-1, r13 | xor #3, r13", 1 + 1 + 1 + 2, 2),
        ("msp430", "mov @r12+, r13 | add 2(r12), r13 | mov r13, 2(r12) | xor 2(r12), 4(r12)", 2 + 3 + 4 + 6, 2),
        ("msp430", "push r10 | push #300 | rra @r1 | swpb 2(r12) | incd r1 | pop r10", 3 + 4 + 3 + 4 + 1 + 2, 6),
        ("msp430", "mov #2, r13 | 1: dec r13 | jne 1b", 1 + 2 * (1 + 2), 2),
        ("armv7m", "ldr r1, [r0] | ldr r2, [r0, #4] | str r1, [r0]", 2 + 1 + 0, 0),
        ("armv7m", "ldr r1, [r0] | ldr r2, [r0], #4 | str r1, [r0, #-4]!", 2 + 2 + 2, 0),
        ("armv7m", "movs r1, #4 | ldr r2, [r0, r1] | nop | str r2, [r0, r1]", 1 + 3 + 1 + 2, 0),
        ("armv7m", "ldr r1, [r0, #1] | nop | ldr r1, [r0, #2] | nop | ldrh r1, [r0, #1]", 4 + 1 + 3 + 1 + 3, 0),
        ("armv7m", "cmp r0, r0 | ite ne | ldrne r1, [r0] | moveq r1, #0", 1 + 0 + 1 + 1, 0),
        ("armv7m", "push {r4, lr} | ldrd r2, r3, [r0] | pop {r4, lr}", 3 + 3 + 3 + 1, 8),
        ("armv7m", "b 1f | 1: add.w r1, r1, r1 | umull r1, r2, r1, r1 | mla r1, r1, r1, r1", 3 + 1 + 5 + 2, 0),
        ("armv7m", "movs r1, #0 | cbz r1, 1f | nop | 1: cbnz r1, 2f | nop | 2:", 1 + 3 + 1 + 1, 0),
        ("armv6m", "ldr r1, [r0] | ldm r0!, {r2, r3} | strb r1, [r0] | muls r1, r2 | mov ip, r1", 2 + 3 + 2 + 1 + 1, 0),
        ("armv6m", "movs r1, #2 | 1: subs r1, #1 | bne 1b | b 2f | 2:", 1 + (1 + 2) + (1 + 1) + 2, 0),
        ("armv6m", "mov ip, lr | bl 1f | mov lr, ip | b 2f | 1: push {r4, lr} | pop {r4, pc} | 2:", 7 + 3 + 5, 8),
        ("rv32", "lw a1, 0(a0) | lbu t0, 5(a0) | sh a1, 2(a0) | mul a1, a1, a1 | mulhu a1, a1, a1", 6 + 3 + 4, 0),
        ("rv32", "li a1, 2 | 1: addi a1, a1, -1 | bnez a1, 1b | bgeu a0, a0, 2f | nop | 2:", 1 + 4 + 2 + 3, 0),
        ("rv32", "addi sp, sp, -16 | jal t0, 1f | j 2f | 1: jr t0 | 2: addi sp, sp, 16", 1 + 2 + 2 + 2 + 1, 16),
    ],
)
def test_cycles_and_stack_follow_the_manuals(arch, body, cycles, stack):
    machine = load(installed(arch), body)
    assert machine.call("f", machine.place(bytes(16)))[:2] == (CALL_AND_RETURN[arch] + cycles, stack)


def test_a_half_written_avr_stack_pointer_is_not_counted():
    def move(instruction):
        return f"{instruction} | in r0, 0x3f | cli | out 0x3e, r31 | out 0x3f, r0 | out 0x3d, r30"

    # The second step crosses a page, so between its writes the pointer reads 256 too low.
    steps = ["in r30, 0x3d | in r31, 0x3e", move("subi r30, 250"), move("sbiw r30, 10"), move("adiw r30, 10")]
    machine = load(installed("avr"), " | ".join([*steps, move("subi r30, -250")]))
    assert machine.call("f").stack == 2 + 260


@pytest.mark.parametrize(
    ("arch", "body", "complaint"),
    [
        ("avr", "inc r17", "r17:r16"),
        ("avr", "inc r1", "r1 zero"),
        ("avr", "movw r30, r24 | ldd r0, Z+8 | com r0 | std Z+8, r0", "outside its buffers"),
        ("avr", "movw r30, r22 | ld r0, Z | com r0 | st Z, r0", "constant"),
        ("avr", "lds r0, 0x1000 | com r0 | sts 0x1000, r0", "below the stack"),
        ("avr", "sts 0xf000, r0", "invalid"),
        ("avr", "jmp 0x8000", "out of the code"),
        ("msp430", "inc r4", "r4"),
        ("msp430", "mov 1(r12), r13", "read of 2 bytes"),
        ("msp430", "mov r12, &0x130", "2 bytes at 0x130"),
        ("msp430", "clr -2(r1)", "below the stack"),
        ("msp430", "inv 8(r12)", "outside its buffers"),
        ("msp430", ".short 0x1222", "CPU4"),
        ("armv7m", "add r9, #1", "r9"),
        ("armv7m", "adds r0, #2 | ldm r0, {r0, r1}", "misaligned"),
        ("armv7m", "str r0, [sp, #-8]", "below the stack"),
        ("armv7m", "sub sp, #8", "sp"),
        ("armv7m", "movs r0, #0 | ldr r0, [r0]", "UNMAPPED"),
        ("armv6m", "adds r0, #2 | ldr r0, [r0]", "misaligned|CPU exception"),
        ("armv6m", ".inst.w 0xea4f0170", "ARMv6-M lacks"),  # mov.w r1, r0, ror #1
        ("armv6m", "mov r9, r0", "r9"),
        ("rv32", "lh a0, 1(a0)", "misaligned"),
        ("rv32", "addi sp, sp, -8 | addi sp, sp, 8", "aligned to 16"),
        ("rv32", "addi s11, s11, 1", "s11"),
        ("rv32", "sw a0, -8(sp)", "below the stack"),
    ],
)
def test_misbehaviour_is_a_fault(arch, body, complaint):
    machine = load(installed(arch), body)
    with pytest.raises(Fault, match=complaint):
        machine.call("f", machine.place(bytes(8)), machine.place(bytes(8), writable=False))


def test_an_endless_loop_is_a_fault(monkeypatch):
    monkeypatch.setattr(core, "MAX_CYCLES", 1000)
    with pytest.raises(Fault, match="no return"):
        load(installed("msp430"), "1: jmp 1b").call("f")


def test_mspdebug_catches_a_wrong_core(monkeypatch):
    machine, compute = load(installed("msp430"), "inv 0(r12)"), core._compute
    monkeypatch.setattr(core, "_compute", lambda name, *rest: compute("and" if name == "xor" else name, *rest))
    with pytest.raises(Fault, match="mspdebug"):
        machine.call("f", machine.place(bytes(2)))


def test_the_msp430_core_agrees_with_mspdebug_on_random_instructions():
    dice, body = random.Random(1), []
    for step in range(300):
        width, register = dice.choice(["", ".b"]), f"r{dice.randrange(13, 16)}"
        memory = f"{2 * dice.randrange(1, 4)}(r12)"
        source = dice.choice([f"r{dice.randrange(13, 16)}", memory, "@r12", "#1", "#8", "#-1", "#77"])
        binary = dice.choice(["mov", "add", "addc", "sub", "subc", "cmp", "bit", "bic", "bis", "xor", "and"])
        unary = dice.choice([f"rra{width}", f"rrc{width}", "swpb", "sxt"])
        body.append(f"{binary}{width} {source}," if dice.random() < 0.8 else unary)
        body[-1] += f" {dice.choice([register, memory])}"
        jump = dice.choice(["jne", "jeq", "jnc", "jc", "jn", "jge", "jl"])
        body += [f"{jump} 1f", f"add #{step + 9}, r11", "1:"]
    machine = load(installed("msp430"), " | ".join(body))
    for _ in range(3):
        before = dice.randbytes(8)
        buffer = machine.place(before)
        machine.call("f", buffer)  # which faults if the two disagree
        assert machine.read(buffer, 8) != before


WORKLOAD = """
#include <stdint.h>
static uint8_t salt[4] = {3, 141, 59, 26};
static uint16_t calls;
unsigned mix(uint8_t *data, unsigned n) {
    uint32_t hash = ++calls;
    for (unsigned i = 0; i < n; i++) {
        hash = (hash << (data[i] & 7) ^ hash >> (i & 15)) * 77777 + salt[i & 3]++;
        data[i] = (uint8_t)((int8_t)data[i] < 3 ? hash % (i + 1000) : (uint16_t)hash / (i + 3));
    }
    return hash & 0xffff;
}
"""


def mix(data):
    salt, value = [3, 141, 59, 26], 1
    for i, byte in enumerate(data):
        value = ((value << (byte & 7) ^ value >> (i & 15)) * 77777 + salt[i & 3] + i // 4) % 2**32
        data[i] = (value % (i + 1000) if not 3 <= byte < 128 else value % 2**16 // (i + 3)) % 256
    return value & 0xFFFF


def run_workload(platform, level):
    image = platform.build({"mix.c": WORKLOAD}, ["mix"], [level])
    machine, data = platform.machine(image), bytearray(random.Random(2).randbytes(24))
    buffer = machine.place(bytes(data), misalignment=1)
    call = machine.call("mix", buffer, len(data))
    assert (call.result, machine.read(buffer, len(data))) == (mix(data), data)
    assert 6 <= image.static_ram <= 8
    return call


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("toolchain", TOOLCHAINS + RISC)
def test_compiled_c_gives_its_results(toolchain, level):
    assert run_workload(installed(toolchain), level).cycles > 100


LONG_WORDS = """#include <stdint.h>
void f(uint64_t *x, int n) { x[1] *= x[0], x[2] = x[0] << n, x[3] = x[0] >> n, x[4] = (int64_t)x[0] >> n; }
"""


def test_the_msp430s_runtime_has_arithmetic_of_64_bits():
    platform, first, second = installed("msp430"), 0xFEDCBA9876543210, 0x123456789ABCDEF1
    machine = platform.machine(platform.build({"f.c": LONG_WORDS}, ["f"], ["-Os"]))
    words = machine.place(struct.pack("<5Q", first, second, 0, 0, 0))
    machine.call("f", words, 21)
    wanted = (first, first * second, first << 21, first >> 21, (first - 2**64) >> 21)
    assert machine.read(words, 40) == struct.pack("<5Q", *(word % 2**64 for word in wanted))


@pytest.mark.skipif("AVRORA_JAR" not in os.environ, reason="AVRORA_JAR names no jar")
def test_avrora_agrees_with_simavr():
    avrora = platform_for("avr", Path(os.environ["AVRORA_JAR"]))
    assert run_workload(avrora, "-O2") == run_workload(installed("avr"), "-O2")


@pytest.mark.parametrize("toolchain", TOOLCHAINS + RISC)
def test_only_what_the_roots_reach_is_counted(toolchain):
    platform, source = installed(toolchain), {"two.c": WORKLOAD + "void idle(void) {}"}
    small = platform.build(source, ["idle"], ["-O2"])
    assert small.code_bytes <= 4 and not small.static_ram
    with pytest.raises(ToolFailure, match="absent"):
        platform.build(source, ["idle", "absent"])


def test_buffers_beyond_ram_are_refused():
    with pytest.raises(OutOfRam):
        load(installed("avr"), "nop").place(bytes(5000))
