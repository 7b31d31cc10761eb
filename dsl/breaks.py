"""What a spec's `broken` declarations say of the cipher as it is set."""

from __future__ import annotations

from lwcc.dsl import syntax
from lwcc.dsl.elaborate import Elaborator
from lwcc.dsl.interpreter import Frame
from lwcc.dsl.problems import Mistake
from lwcc.dsl.values import described

_TEXTS, _CONDITION = ("attack", "source"), "when"
_FORM = 'write `broken { when = rounds < 8, attack = "text", source = "text" }`; `when` is optional'


def known_break(elaborator: Elaborator, instance: str, calls_cipher: bool) -> str | None:
    """A sentence. A mode has the breaks of the block cipher that it calls."""
    main, sentences = elaborator.module, []
    instance += ", as set," if elaborator.changed else ""
    for module in dict.fromkeys([main, (calls_cipher and main.cipher) or main]):
        attacks: list[str] = []
        for declaration in module.breaks:
            with elaborator.entering(Frame(module, "")), elaborator.reporting(declaration.at):
                attacks += filter(None, [_attack(elaborator, declaration)])
        if attacks:
            used = module.name.text if module.name else "a cipher"
            subject = instance if module is main else f"{instance} is built on {used}, which"
            sentences.append(f"{subject} is broken: {'; '.join(attacks)}")
    return ". ".join(sentences) or None


def _attack(elaborator: Elaborator, declaration: syntax.Broken) -> str | None:
    texts, applies = {}, True
    for name, value in declaration.fields:
        if name.text in _TEXTS and isinstance(value, syntax.String):
            texts[name.text] = " ".join(value.text.split())
        elif name.text == _CONDITION and not isinstance(value, syntax.String):
            if not isinstance(condition := elaborator.evaluate(value), int):
                raise Mistake(f"`when` is a condition on params, and this is {described(condition)}", _FORM, value.at)
            applies = bool(condition)
        else:
            raise Mistake(f"`broken` takes no such `{name.text}`", _FORM, name.at)
    if missing := [name for name in _TEXTS if not texts.get(name)]:
        raise Mistake(f"this `broken` has no `{missing[0]}`", _FORM)
    return f"{texts['attack']} ({texts['source']})" if applies else None
