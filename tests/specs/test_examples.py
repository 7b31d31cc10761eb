"""The programs in docs/modes.md, each built with a real toolchain and run in a simulator."""

import re
from pathlib import Path

from platforms import installed

import lwcc
from lwcc.backends.registry import find_device
from lwcc.cli.inputs import read_options
from lwcc.cli.parser import parse

PAGE = (Path(__file__).parents[2] / "docs" / "modes.md").read_text()


def built(heading, function):
    """What the section's command compiles, and a machine with its C program."""
    section = PAGE.partition(f"### {heading}\n")[2]
    words = re.search(r"lwcc (compile .*)", section)[1].split()
    options = read_options(parse(words))
    made, platform = lwcc.compile(lwcc.load(words[1]), options), installed(find_device(None, options.device))
    program = re.search(r"```c\n(.*?)```", section, re.DOTALL)[1]
    return made, platform.machine(platform.build({**made.files, "example.c": program}, [function], ["-Os"]))


def test_an_image_is_hashed_in_pieces_in_little_ram():
    made, machine = built("A hash of an image that is larger than the RAM", "hash_image")
    image, digest = bytes(range(256)) * 2 + b"odd", machine.place(bytes(32))
    machine.call("hash_image", digest, machine.place(image), len(image))
    assert machine.read(digest, 32) == lwcc.load("ascon_hash256").hash(image)
    assert made.ram_bytes < 200


def test_ccm_runs_on_a_cortex_m0_plus():
    _, machine = built("CCM with a key that is scheduled once", "protect")
    key, nonce, header, payload = bytes(range(16)), bytes(range(13)), b"head", b"a payload of some length"
    frame = machine.place(header + payload + bytes(8))
    machine.call("protect", frame, len(payload), machine.place(nonce), machine.place(key))
    sealed = lwcc.load("aes128_ccm8").seal(key, nonce, payload, ad=header)
    assert machine.read(frame, len(header + sealed)) == header + sealed
