"""A tiny mode of each kind and shape, without its `cipher` line."""

_PERMUTATION = """
permutation p(x: u16[2]) {
    return [x[1] ^ 0x9E37, (x[0] + x[1]) <<< 8]
}
"""
_CIPHER = """
encrypt(x: u16[2] little, key: u16[2] little) {
    return [x[1] ^ key[0], ((x[0] <<< 8) + x[1]) ^ key[1]]
}
"""
_LARGE = """
fn mix(x: u16[2]) {
    for r in 0..18 {
        x = [x[1], x[0] + (x[1] <<< 8)]
    }
    return x
}
"""
_AEAD = "aead(key: u16[2] little, nonce: u16[2] little, {}) -> u16[2] little"


def _absorbing(message, call="p({})"):
    return f"while len({message}) > 0 {{\n x = {call.format(f'x ^ take({message}, 4, 1) as u16[2]')}\n }}\n"


def _streaming(message, call="p({})"):
    return f"while len({message}) > 0 {{\n y = {call.format('y')}\n yield take({message}, 4) ^ y as u8[4]\n }}\n"


_KEYED = "encrypt({}, key)"
_SQUEEZING = "while len(out) > 0 {\n x = p(x)\n yield x as u8[4]\n }\n"
TOY_MODES = {
    "hash": f"{_PERMUTATION}hash(message) -> u16[2] little {{\n let x = 1 as u16[2]\n{_absorbing('message')}"
    "return p(x)\n}",
    "large": f"{_LARGE}hash(message) -> u16[2] little {{\n let x = 1 as u16[2]\n{_absorbing('message', 'mix({})')}"
    "return x\n}",
    "xof": f"{_PERMUTATION}xof(custom, message, out) {{\n let x = 3 as u16[2]\n"
    f"{_absorbing('custom')}{_absorbing('message')}{_SQUEEZING}}}",
    "mac": f"{_CIPHER}mac(key: u16[2] little, message) -> u16[2] little {{\n let x = encrypt(0 as u16[2], key)\n"
    f"{_absorbing('message', _KEYED)}return encrypt(x, key)\n}}",
    "stream": f"{_CIPHER}stream(key: u16[2] little, nonce: u16[2] little, plain) {{\n let y = nonce\n"
    f"{_streaming('plain', _KEYED)}}}",
    "limited": f"{_CIPHER}{_AEAD.format('ad < 300, plain < 100')} {{\n let x = nonce\n{_absorbing('ad', _KEYED)}"
    f"let y = x\n{_streaming('plain', _KEYED)}return encrypt(y, key)\n}}",
    "measured": f"""{_CIPHER}{_AEAD.format("ad < 1 << 32, plain < 1 << 16")} {{
    let x = encrypt(nonce ^ [len(plain) as u16, 0], key)
    if len(ad) > 0 {{
        if len(ad) < 0xff00 {{
            x ^= [len(ad) as u16, take(ad, 2) as u16]
        }} else {{
            x ^= len(ad) as u32 as u16[2]
        }}
        x = encrypt(x, key)
        {_absorbing("ad", _KEYED)}
    }}
    let y = x
    {_streaming("plain", _KEYED)}
    return encrypt(y, key)
}}""",
    "synthetic": f"{_PERMUTATION}{_AEAD.format('ad, plain')} {{\n let x = nonce ^ key\n"
    f"{_absorbing('ad')}{_absorbing('plain')}let tag = p(x) ^ key\n let m = again(plain)\n let y = tag ^ key\n"
    f"{_streaming('m')}return tag\n}}",
    "field": """mac(key: u64 little, message) -> u64 little {
    let x = key
    while len(message) > 0 {
        x = gf_mul(x ^ take(message, 8) as u64, key, (1 << 64) + 0x1b)
    }
    return x
}""",
    "modular": """mac(key: u8 little, message) -> u32 little {
    let x = key as u64
    while len(message) > 0 {
        x = mul_mod(x ^ take(message, 1)[0] as u64, key, (1 << 61) - 1)
    }
    return x[0..32]
}""",
}
