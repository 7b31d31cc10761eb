"""Options, and the job, symbols and heading that they give."""

from dataclasses import replace

import pytest

from lwcc import InputError, Options
from lwcc.dsl.load import load
from lwcc.output.options import FUNCTIONS
from lwcc.output.request import make_request


@pytest.fixture(scope="module")
def speck():
    return load("speck96_96")


def job_for(cipher, **options):
    return make_request(cipher, Options(**{"arch": "avr"} | options)).job


def test_the_default_is_every_function_under_its_plain_name(speck):
    job = job_for(speck)
    assert job.symbols == {name: f"speck96_96_{name}" for name in FUNCTIONS if name != "tweak_schedule"}
    assert (job.counter_bits, job.length, job.tables, job.aligned) == (96, None, True, False)


@pytest.mark.parametrize(
    ("options", "function", "symbol"),
    [
        ({"length": 128}, "cbc_encrypt", "p_cbc_encrypt_132"),
        ({"length": 128}, "ctr", "p_ctr_128"),
        ({"length": 128}, "encrypt", "p_encrypt"),
        ({"counter_bits": 32}, "ctr", "p_ctr_c32"),
        ({"counter_bits": 96}, "ctr", "p_ctr"),
        ({"keys_in": "flash"}, "decrypt", "p_decrypt_flash"),
        ({"aligned": True}, "key_schedule", "p_key_schedule_aligned"),
        ({"aligned": True}, "invert_keys", "p_invert_keys"),
        ({"scenario": "ctr"}, "ctr", "p_ctr_16_c8_flash_aligned"),
    ],
)
def test_a_symbol_shows_its_contract(speck, options, function, symbol):
    assert job_for(speck, prefix="p", **options).symbols[function] == symbol


def test_keys_in_flash_are_never_written(speck):
    assert set(job_for(speck).symbols) - set(job_for(speck, keys_in="flash").symbols) == {"key_schedule", "invert_keys"}


def test_every_spelling_of_a_request_is_the_same_job(speck):
    emit = ["cbc_decrypt", "key_schedule", "cbc_encrypt", "invert_keys", "cbc_decrypt"]
    spelt_out = job_for(speck, arch=None, device="ATmega128", emit=emit, length=128, aligned=True, lang="asm")
    assert spelt_out == job_for(speck, emit=sorted(set(emit)), length=128, aligned=True)
    benchmark = job_for(speck, scenario="cbc")
    assert benchmark == job_for(speck, scenario="cbc", length=128)
    assert spelt_out == replace(benchmark, counts_padding=True, heading=spelt_out.heading)
    assert not benchmark.counts_padding


def test_a_changed_cipher_gets_a_prefix_of_its_own():
    jobs = [job_for(load("speck64_128", settings={"alpha": alpha})) for alpha in (8, 7, "0x7", 9)]
    same, changed, respelt, other = (job.prefix for job in jobs)
    assert same == "speck64_128" and changed == respelt and len({same, changed, other}) == 3
    assert "--set alpha=7" in " ".join(jobs[1].heading)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"arch": None}, "--arch or --device"),
        ({"arch": "z80"}, "choose from avr"),
        ({"device": "cortex-m3"}, "contradicts --arch avr"),
        ({"device": "pic"}, "no device"),
        ({"arch": "portable", "lang": "asm"}, "contradicts --lang asm"),
        ({"opt": "fast"}, "choose from speed"),
        ({"emit": []}, "no function"),
        ({"emit": ["ecb"]}, "`ecb` is unknown"),
        ({"emit": ["key_schedule"], "keys_in": "flash"}, "contradicts `key_schedule`"),
        ({"scenario": "ctr", "keys_in": "ram"}, "contradicts --keys-in ram"),
        ({"scenario": "cbc", "length": 64}, "contradicts --length 64"),
        ({"length": 0}, "from 1 to"),
        ({"length": "16"}, "whole number"),
        ({"max_code": -1}, "0 or more"),
        ({"counter_bits": 97}, "from 1 to 96"),
        ({"counter_bits": 2, "length": 49}, "--counter-bits 3"),
        ({"prefix": "../x"}, "cannot start a C symbol"),
        ({"prefix": ""}, "cannot start a C symbol"),
    ],
)
def test_bad_options_are_explained(speck, options, complaint):
    with pytest.raises(InputError, match=complaint):
        job_for(speck, **options)
