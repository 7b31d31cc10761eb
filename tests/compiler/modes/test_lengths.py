from random_specs import loaded

from lwcc.compiler.ir.mode.form import Choice, Compute, Message, executed, walk
from lwcc.compiler.modes.messages import lengths

MODE = """
aead(key: u8[4] little, nonce: u8[4] little, ad, plain) -> u8[4] little {{
    let s = key ^ nonce
    for i in 0..{count} {{
        if len(ad) == i * i {{
            s[0] += 1
            if len(plain) == 3 * i + 1 {{ s[1] += s[0] }}
        }}
    }}
    while len(ad) > 0 {{ s += take(ad, 4) }}
    while len(plain) > 0 {{
        s ^= take(plain, 4)
        yield s
    }}
    return s
}}"""


def test_lengths_reach_every_branch_without_trying_every_pair(monkeypatch):
    mode, tried, ways = loaded(MODE.format(count=10)).mode, [], lengths._ways
    monkeypatch.setattr(lengths, "_ways", lambda mode, pair: tried.append(pair) or ways(mode, pair))
    chosen = lengths.covering_lengths(mode)
    arms = [arm for item in walk(mode.body) if isinstance(item, Choice) for arm in (item.then, item.otherwise)]
    wanted = {id(item) for arm in arms for item in arm if isinstance(item, Compute)}
    reached = {id(item) for pair in chosen for item in executed(mode.body, pair)}
    assert len(wanted) >= 20 and wanted <= reached
    assert len(tried) < len(lengths._candidates(mode, Message.AD)) * len(lengths._candidates(mode, Message.TEXT)) / 2
