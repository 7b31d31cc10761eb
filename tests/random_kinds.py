"""Seeded modes of every kind that can take their messages in pieces, with loops and last blocks of many shapes."""

import random

HEAD = """
permutation p(s: u16[6]) {
    for r in 0..3 {
        s[0] ^= 37 * r + 1
        for i in 0..6 {
            s[i] ^= (~s[(i + 1) % 6] & s[(i + 2) % 6]) <<< 3
        }
    }
    return s
}
encrypt(x: u8[12] little, k: u8[4] little) {
    for r in 0..2 {
        x[r..r + 4] ^= k
        x = p(x as u16[6]) as u8[12]
    }
    return x
}
"""
KINDS = ("hash", "xof", "mac", "stream", "aead")
KEY, NONCE = "key: u8[4] little", "nonce: u8[3] little"


def random_kind(seed):
    """Its kind, and its spec."""
    dice, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    is_keyed = kind not in ("hash", "xof")
    calls = ["p(s as u16[6]) as u8[12]", "encrypt(s, s[4..8])", *["encrypt(s, key)"] * 2 * is_keyed]
    mix = f"s = {dice.choice(calls)}"

    def absorbed(name, gives=False):
        rate, mark, shape = dice.randint(1, 9), dice.choice([0, 1, 0x80]), dice.randrange(4)
        given = f"yield s[0..{rate}]" if gives else ""
        whole, last = (f"s[0..{rate}] ^= take({name}, {rate}{more})\n{given}" for more in ("", f", {mark}"))
        total = f"let {name}_bytes = len({name}) as u16\n" if dice.random() < 0.5 else ""
        loops = [
            f"while len({name}) >= {rate} {{\n{whole}\n{mix}\n}}\n{last}",
            f"while len({name}) > {rate} {{\n{whole}\n{mix}\n}}\nif len({name}) == {rate} {{ s[11] ^= 1 }}\n{last}",
            f"while len({name}) > 0 {{\n{mix}\n{last}\n}}",
            f"if len({name}) > 0 {{\n{last}\nwhile len({name}) > 0 {{\n{mix}\n{last}\n}}\ns[10] += 3\n}}",
        ]
        return f"{total}{loops[shape]}\n" + f"s[9..11] ^= {name}_bytes as u8[2]\n" * bool(total) + f"{mix}\n"

    start = "let s = 7 as u8[12]\n" + "s[0..4] ^= key\n" * is_keyed + f"{mix}\n"
    size, rate, has_more = dice.randint(1, 12), dice.randint(1, 12), dice.random() < 0.5
    tag, nonce = f"-> u8[{size}] little", f"s[4..7] ^= nonce\n{mix}\n"
    if kind == "xof":
        body = (
            absorbed("custom") * has_more
            + absorbed("message")
            + f"while len(out) > 0 {{\n{mix}\nyield s[0..{rate}]\n}}"
        )
        return kind, f"{HEAD}xof({'custom, ' * has_more}message, out) {{\n{start}{body}\n}}"
    if kind == "stream":
        block = (
            "let t = s\ns[8] ^= counter\ncounter += 1\n" * has_more
            + f"{mix}\nyield take(plain, {rate}) ^ s[0..{rate}]\n"
        )
        body = f"{nonce}while len(plain) > 0 {{\n{block}{'s = t' * has_more}\n}}"
        return kind, f"{HEAD}stream({KEY}, {NONCE}, {'counter: u8, ' * has_more}plain) {{\n{start}{body}\n}}"
    if kind == "aead":
        heading, body = f"aead({KEY}, {NONCE}, ad, plain)", nonce + absorbed("ad") + absorbed("plain", gives=True)
    else:
        heading, body = f"{kind}({f'{KEY}, ' * is_keyed}message)", absorbed("message")
    return kind, f"{HEAD}{heading} {tag} {{\n{start}{body}return s[0..{size}]\n}}"
