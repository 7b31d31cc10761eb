"""`lwcc bench --board`, on emulated boards."""

import json
import os
import sys
from contextlib import ExitStack, nullcontext
from pathlib import Path

import pytest
from emulated_boards import OPTIBOOT, build_uno, modelled, need, run_due, run_launchpad, stm32, uno
from platforms import installed

from lwcc.harness import boards, tools
from lwcc.harness.boards.files import read_board, templates

pytest.importorskip("serial")
pytest.importorskip("filelock")

BENCH = "bench toy.lwc --effort 0.1 --jobs 1"
UNO_SOURCE = (Path(boards.__file__).with_name("templates") / "uno.c").read_text()
FIGURES = ("code_bytes", "ram_bytes", "cycles", "stack_bytes", "functions")


def board_file(name, keys, **more):
    def value(given):
        return (
            f"{{ {', '.join(f'{k} = {value(v)}' for k, v in given.items())} }}"
            if isinstance(given, dict)
            else json.dumps(given)
        )

    lines = [f"{key} = {value(given)}\n" for key, given in ({"format": 1} | keys | more).items() if given is not None]
    Path(f"{name}.toml").write_text("".join(lines))
    return f"{name}.toml"


@pytest.fixture(scope="module")
def uno_program(tmp_path_factory):
    installed("avr")
    need("avrdude", OPTIBOOT)
    return build_uno(tmp_path_factory.mktemp("uno"))


@pytest.fixture
def plug_in(uno_program):
    with ExitStack() as plugged:
        yield lambda: plugged.enter_context(uno(uno_program))


def figures(row, names=FIGURES):
    return {name: row[name] for name in names}


@pytest.mark.parametrize(
    "more", [pytest.param("--scenario cbc --set rounds=110", marks=pytest.mark.slow), "--scenario ctr --lang c"]
)
def test_an_emulated_uno_gives_the_simulators_figures(answer, plug_in, more):
    simulated, measured = answer(f"{BENCH} {more} --device atmega328p --board", board_file("left", plug_in()))[
        "results"
    ]
    assert figures(measured) == figures(simulated)
    assert figures(measured, ("board", "timing", "seconds")) == {"board": "left", "timing": "board", "seconds": None}
    if "cbc" in more:  # so long that the timer wraps
        assert measured["functions"]["cbc_encrypt"]["cycles"] > 1 << 16
    assert {row["target"] for row in answer("report")["results"]} == {"atmega328p", "left"}


def test_an_authenticated_cipher_on_an_emulated_uno(answer, plug_in):
    line = "bench sponge.lwc --effort 0.1 --jobs 1 --no-baselines --lengths 0+2000 --device atmega328p --board"
    simulated, measured = answer(line, board_file("left", plug_in()))["results"]
    assert figures(measured, (*FIGURES, "lengths")) == figures(simulated, (*FIGURES, "lengths"))
    assert [bool(cost["encrypt_cycles"]) for cost in measured["lengths"]] == [False, True]


@pytest.mark.slow
@pytest.mark.parametrize("spec", ["chaskey12_mac", "chacha20", "ascon_cxof128"])
def test_other_kinds_of_mode_on_an_emulated_uno(answer, plug_in, spec):
    line = f"bench {spec} --effort 0.1 --jobs 1 --lengths 0 --device atmega328p --board"
    simulated, measured = answer(line, board_file("left", plug_in()))["results"]
    assert figures(measured, (*FIGURES, "lengths")) == figures(simulated, (*FIGURES, "lengths"))


@pytest.mark.slow
@pytest.mark.parametrize("template", ["uno", "stm32f103"])
def test_outside_code_and_the_baselines_on_a_board(answer, plug_in, template):
    line = f"bench --external {Path(__file__).with_name('mixer_aead')} --effort 0.1 --jobs 1 --lengths 0+0 --board"
    with nullcontext(plug_in()) if template == "uno" else stm32() as keys:
        file = board_file("b", keys)
        rows = answer(line, file, "--device", "atmega328p" if template == "uno" else "stm32f100.toml")["results"]
    assert [row["instance"] for row in rows[::2]] == ["mixer_aead", "aes_gcm", "nocrypt"]
    for simulated, measured in (rows[:2], rows[4:]):  # a board's monitor leaves the compiler less RAM
        names = (*FIGURES, "lengths") if template == "uno" else ("code_bytes", "ram_bytes")
        assert figures(measured, names) == figures(simulated, names)


def test_an_stm32_on_qemu(answer):
    installed("armv7m")
    with stm32() as keys:
        file = board_file("pill", keys)
        simulated, measured = answer(f"{BENCH} --scenario ctr --device stm32f100.toml --board", file)["results"]
    assert figures(measured, ("code_bytes", "ram_bytes")) == figures(simulated, ("code_bytes", "ram_bytes"))
    instructions = measured["cycles"] * 1e9 / 24e6 / 32  # QEMU's SysTick has 24 MHz, and an instruction takes 32 ns
    assert 1 < simulated["cycles"] / instructions < 1.5


@pytest.mark.slow
@pytest.mark.parametrize("rounds", [4, 250])
def test_a_launchpad_on_the_harnesss_core(answer, rounds):
    installed("msp430")
    line = (
        f"{BENCH} --set rounds={rounds} --scenario {'ctr' if rounds == 4 else 'cbc'} --max-ram 99 --device msp430g2553"
    )
    with modelled("msp430", run_launchpad) as keys:
        simulated, measured = answer(line, "--board", board_file("pad", keys))["results"]
    assert figures(measured) == figures(simulated)


@pytest.mark.slow
def test_a_due_on_unicorn(answer):
    installed("armv7m")
    with modelled("due", run_due) as keys:
        file = board_file("due", keys)
        simulated, measured = answer(f"{BENCH} --scenario ctr --device sam3x8e --board", file)["results"]
    assert measured["ram_bytes"] == simulated["ram_bytes"]
    assert measured["cycles"] and simulated["cycles"] is None  # whose wait states no model has


@pytest.mark.slow
def test_boards_run_side_by_side_and_each_has_one_job_at_a_time(lwcc, plug_in):
    """Each flash command waits for the other board's, and fails if its own board is being flashed already."""
    Path("flash").write_text(
        "mkdir $1.busy || exit 1\ntouch $1.began\nuntil [ -f $2.began ]; do sleep 0.05; done\n"
        "avrdude -p atmega328p -c arduino -P $3 -D -U flash:w:$4:i && rmdir $1.busy\n"
    )
    files = [
        board_file(name, plug_in(), flash=["sh", "flash", name, other, "{port}", "{hex}"], flash_timeout=60)
        for name, other in ("ab", "ba")
    ]
    ran = lwcc("bench toy.lwc --effort 0.1 --scenario ctr --opt speed,size --csv --board", *files)
    assert ran.status == 0, ran.err
    assert [row.split(",")[-2] for row in ran.out.split("\n")[:5]] == ["board", *"aabb"]


@pytest.mark.slow
def test_another_run_waits_its_turn(lwcc, plug_in, monkeypatch):
    from lwcc.harness.boards import flashing

    monkeypatch.setattr(flashing, "_TURN_SECONDS", 0.1)
    file = board_file("uno", plug_in())
    with flashing.reserved(read_board(Path(file))):
        assert "another run of lwcc kept" in lwcc(f"{BENCH} --scenario ctr --board {file}").err


# What the board's source does wrong, once it has been greeted; and what lwcc then says.
SENDING, CALLING = "    UDR0 = byte;", "PORTB |= _BV(PB0);"
MISHAPS = {
    "silent": (SENDING, "", "silent for 1 s"),
    "babbling": (SENDING, "for (;;) { UDR0 = 'x'; loop_until_bit_is_set(UCSR0A, UDRE0); }", "answers are garbled"),
    "garbled": (SENDING, "static int sent; UDR0 = byte ^ (++sent == 200);", "answer is garbled"),
    "deaf": ("return UDR0;", "static int got; return UDR0 ^ (++got == 150);", "garbled request"),
    "resetting": (CALLING, '__asm__("jmp 0");', "was reset"),
    "hanging": (CALLING, "for (;;) {}", "fell silent"),
    "forgetful": (CALLING, "extern uint8_t _end[]; _end[9]++;", "buffers differ"),
    "unsteady": (CALLING, "TCCR2B = 3; TIMSK2 = 1; sei();", "timer cannot be trusted"),
}


COMMON = ("silent", "garbled", "resetting")


@pytest.mark.parametrize("mishap", [m if m in COMMON else pytest.param(m, marks=pytest.mark.slow) for m in MISHAPS])
def test_a_faulty_board_is_a_failed_row(lwcc, plug_in, mishap):
    right, wrong, complaint = MISHAPS[mishap]
    assert right in UNO_SOURCE
    handler = "#include <avr/interrupt.h>\nISR(TIMER2_OVF_vect) { TCNT1 += TCNT2 + (GPIOR0 += 77); TCNT2 = 250; }\n"
    Path("faulty.c").write_text(handler + UNO_SOURCE.replace(right, wrong))
    file = board_file(
        "uno", plug_in(), source="faulty.c", timeout={"silent": 1, "babbling": 3, "hanging": 5}.get(mishap)
    )
    ran = lwcc(f"{BENCH} --scenario ctr --json --board {file}")
    (failure,) = ran.document["failures"]
    assert (ran.status, ran.document["results"], failure["board"]) == (1, [], "uno")
    assert complaint in failure["message"]


@pytest.mark.slow
def test_flashing_that_fails_or_misses_gives_no_figure_not_even_a_stored_one(lwcc, plug_in):
    keys, line = plug_in(), f"{BENCH} --scenario ctr --json --board uno.toml"
    board_file("uno", keys)
    assert lwcc(line).status == 0
    for changes, more, complaint in (
        ({"flash": ["sh", "-c", "echo no probe; exit 3"]}, "", "failed with status 3\nno probe"),
        ({"flash": ["sleep", "60"], "flash_timeout": 0.1}, "", "did not finish"),
        ({"flash": ["true"], "port": "./unplugged", "timeout": 0.1}, "", "cannot open"),
        ({"flash": ["true"]}, "--set turn=3", "other firmware"),
    ):
        board_file("uno", keys, **changes)
        ran = lwcc(f"{line} {more}")
        assert (ran.status, ran.document["results"]) == (1, []) and complaint in ran.document["message"]


# It stands for the analyser's driver: the real sigrok-cli makes the capture from what the pin did meanwhile.
PROBE = """#!{python}
import os, sys, time
words = sys.argv[1:]
if "--time" in words:
    with open("pin.log") as log:
        log.read()
        changes = []
        while len(changes) < 12:
            time.sleep(0.05)
            changes += log.readlines()
    changes = [list(map(int, line.split())) for line in changes[1:12]]
    lines = ["$timescale 100 ns $end", "$var wire 1 ! D0 $end", "$var wire 1 % D3 $end", "$enddefinitions $end"]
    lines += [f"#{{round((cycle - changes[0][0]) / 1.6)}} {{level}}%" for cycle, level in changes]
    open("pin.vcd", "w").write("\\n".join(lines) + "\\n")
    words = ["--input-format", "vcd", "--input-file", "pin.vcd", *words[-2:]]
os.execv({real!r}, ["sigrok-cli", *words])
"""


def test_the_time_from_a_logic_analyser(lwcc, answer, plug_in, monkeypatch, tmp_path):
    need(tools.SIGROK)
    keys, line = plug_in(), f"{BENCH} --scenario ctr --board uno.toml"
    analyser = {"driver": "demo", "channel": "D3", "samplerate": 10_000_000}
    board_file("uno", keys, analyser=analyser | {"samplerate": 100_000})
    assert "the analyser" in lwcc(line).err  # sigrok's own demonstration device shows a pattern, and not the pin

    Path("sigrok-cli").write_text(PROBE.format(python=sys.executable, real=tools.SIGROK.find()))
    Path("sigrok-cli").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    board_file("uno", keys, analyser=analyser)
    (row,) = answer(line)["results"]
    assert row["seconds"] == pytest.approx(row["cycles"] / 16e6, abs=2e-7)
    board_file("uno", keys, analyser=analyser | {"channel": "D0"})
    assert "saw no pulse" in lwcc(line).err


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"format": None}, "`format` is missing"),
        ({"format": 2}, "upgrade lwcc"),
        ({"port": None}, "`port` is missing"),
        ({"prot": "x"}, "did you mean `port`"),
        ({"template": "nano"}, "choose from due, msp430, stm32f103, uno"),
        ({"template": None, "device": "atmega328p"}, "`clock_mhz` and `baud` and `source` and `flash` are missing"),
        ({"baud": "fast"}, "`baud` takes a whole number"),
        ({"timeout": 0}, "`timeout` takes seconds"),
        ({"flash": "avrdude -P x"}, "a program and its arguments"),
        ({"flash": ["cp", "{image}"]}, "`{image}` stands for nothing"),
        ({"flash": ["no-such-flasher"]}, "was not found"),
        ({"source": "lost.c"}, "cannot read lost.c"),
        ({"device": "esp32"}, "no firmware for portable"),
        ({"device": "cortex-m3"}, "`flash_start` and `ram_start` are missing"),
        ({"analyser": {"driver": "demo"}}, "`channel` and `samplerate` are missing"),
    ],
)
def test_a_wrong_board_file(lwcc, keys, complaint):
    installed("avr")
    ran = lwcc(BENCH, "--board", board_file("b", {"template": "uno", "port": "./p"} | keys))
    assert ran.status == 2 and complaint in ran.err


def test_boards_need_names_of_their_own_and_this_machine(lwcc):
    keys = {"template": "uno", "port": "./p", "name": "twin"}
    first, second = board_file("a", keys), board_file("b", keys)
    assert "two boards are named `twin`" in lwcc(f"{BENCH} --board {first},{second}").err
    assert "contradicts --scheduler" in lwcc(f"bench toy.lwc --board {first} --scheduler somewhere").err


def test_a_board_file_may_come_from_windows():
    for template in templates():
        Path("b.toml").write_text(f'format = 1\r\ntemplate = "{template}"\r\nport = "COM3"\r\n', "utf-16", newline="")
        assert read_board(Path("b.toml")).port == "COM3"
