"""Which modes can take their messages in pieces."""

import pytest
from random_kinds import HEAD, KEY, NONCE
from random_specs import loaded

import lwcc
from lwcc.compiler.modes.messages.waits import why_no_pieces

AEAD = f"""{HEAD}aead({KEY}, {NONCE}, ad, plain) -> u8[4] little {{
    let s = encrypt(concat(nonce, 0 as u8[9]), key)
    while len(ad) > 0 {{ s = encrypt(s ^ take(ad, 12), key) }}
    BODY
    return encrypt(s, key)[0..4]
}}"""
LOOP = "while len(plain) > 0 {\n s = encrypt(s, key)\n s ^= take(plain, 12)\n yield s\n }"
LAST_DIFFERS = """
    while len(plain) > 12 {
        s = encrypt(s, key)
        s ^= take(plain, 12)
        yield s
    }
    s = encrypt(~s, key)
    s ^= take(plain, 12)
    yield s"""


@pytest.mark.parametrize(
    ("name", "reason"),
    [("aes128_ccm8", "needs the length"), ("isap_a_128a", "reads the text twice"), ("aes128_ocb", "a whole block")],
)
def test_a_bundled_mode_says_why_it_has_no_pieces(name, reason):
    with pytest.raises(lwcc.InputError, match=reason):
        lwcc.compile(lwcc.load(name), lwcc.Options(arch="avr", emit=["seal_update"]))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (LOOP, None),
        (f"let n = len(plain) as u8\n {LOOP}\n s[0] ^= n", None),
        (f"s[0] ^= len(plain) as u8\n {LOOP}", "needs the length"),
        (LAST_DIFFERS, "depends on how many more follow"),
    ],
)
def test_pieces_need_each_byte_to_depend_only_on_those_before_it(body, reason):
    refusal = why_no_pieces(loaded(AEAD.replace("BODY", body)).mode)
    assert reason in str(refusal) if reason else refusal is None


@pytest.mark.parametrize("arch", ["avr", "armv6m", "portable"])
def test_a_limit_holds_in_pieces_and_in_whole_messages(arch):
    """The check that `compile` makes goes a byte past a limit this short."""
    cipher = lwcc.Cipher(loaded(AEAD.replace("BODY", LOOP).replace("plain)", "plain < 25)", 1)))
    made = lwcc.compile(cipher, lwcc.Options(arch=arch, emit=["seal", "seal_final", "open_final"], effort=0.1))
    assert "-1 at once if `bytes` is 25 or more" in "".join(made.files.values())
