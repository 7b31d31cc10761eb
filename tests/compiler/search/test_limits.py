import pytest
from random_specs import ARCHITECTURES, loaded

import lwcc
from lwcc.compiler.search.search import Search

SPEC = """
encrypt(x: u16[2] little, key: u16[2] little) {
    for r in 0..8 {
        x = [x[1], ((x[0] >>> 7) + x[1]) ^ key[0]]
        key = [key[1] + (key[0] <<< 3), key[0] ^ r]
    }
    return x
}
"""
MEASURES = {"max_code": lambda made: made.code_bytes + made.padding_bytes, "max_ram": lambda made: made.ram_bytes}


def compiled(arch, **options):
    return lwcc.compile(lwcc.Cipher(loaded(SPEC)), lwcc.Options(arch=arch, emit=["key_schedule", "encrypt"], **options))


def least(arch, **options):
    with pytest.raises(lwcc.LimitError) as refusal:
        compiled(arch, **options)
    assert str(refusal.value.least) in str(refusal.value)
    return refusal.value.least


@pytest.mark.parametrize("opt", ["speed", "balanced"])
@pytest.mark.parametrize("limit", MEASURES)
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_least_fits_and_one_byte_less_does_not(arch, limit, opt):
    bound = least(arch, opt=opt, **{limit: 0})
    assert MEASURES[limit](compiled(arch, opt=opt, **{limit: bound})) == bound
    assert least(arch, opt=opt, **{limit: bound - 1}) == bound


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_speed_is_fastest_and_size_is_smallest(arch):
    results = {opt: compiled(arch, opt=opt) for opt in ("speed", "size", "ram")}
    cycles = {opt: sum(figures.cycles for figures in each.functions.values()) for opt, each in results.items()}
    assert cycles["speed"] == min(cycles.values())
    assert MEASURES["max_code"](results["size"]) == min(map(MEASURES["max_code"], results.values()))


@pytest.mark.parametrize("arch", ["avr", "msp430", "armv7m"])
def test_ram_needs_the_least_ram(arch):
    assert compiled(arch, opt="ram").ram_bytes <= min(compiled(arch, opt=opt).ram_bytes for opt in ("speed", "size"))


def test_tables_that_overflow_the_ram_stay_in_flash():
    cipher = lwcc.load("aes128", settings={"rounds": 3})
    options = {"arch": "avr", "opt": "speed", "emit": ["encrypt"], "effort": 0.1}
    roomy = lwcc.compile(cipher, lwcc.Options(ram_tables=True, **options))
    in_flash = lwcc.compile(cipher, lwcc.Options(**options))
    limit = roomy.static_ram - 1
    assert in_flash.ram_bytes < limit
    tight = lwcc.compile(cipher, lwcc.Options(ram_tables=True, max_ram=limit, **options))
    assert tight.ram_bytes <= limit
    assert tight.functions["encrypt"].cycles <= in_flash.functions["encrypt"].cycles


def test_a_limit_just_out_of_reach_costs_few_cycles():
    cipher = lwcc.load("speck64_128")

    def made(**limits):
        return lwcc.compile(cipher, lwcc.Options(arch="avr", opt="speed", scenario="ctr", **limits))

    rolled = made(max_code=400)
    tighter = made(max_code=rolled.code_bytes + rolled.keys_bytes - 2)
    assert tighter.functions["ctr"].cycles < 1.15 * rolled.functions["ctr"].cycles


@pytest.mark.parametrize(("share", "turns"), [(0.5, 2), (0.6, 1)])
def test_the_search_for_size_has_a_second_turn_only_after_a_short_first(share, turns, monkeypatch, tmp_path):
    taken, settle = [], Search._settle

    def with_work_spent(search):
        taken.append(settle(search))
        search.steps = share * search.steps_allowed
        return taken[-1]

    monkeypatch.setattr(Search, "_settle", with_work_spent)
    monkeypatch.setenv("LWCC_CACHE_DIR", str(tmp_path))
    lwcc.compile(lwcc.load("speck64_128"), lwcc.Options(arch="avr", opt="size", scenario="cbc"))
    assert len(taken) == turns
