"""From text to lark's tree, with syntax errors in the user's terms."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import cast

from lark import Lark, Token, UnexpectedInput, UnexpectedToken
from lark.lark import PostLex

from lwcc.compiler.errors import Diagnostic, InputError
from lwcc.dsl import limits
from lwcc.dsl.kinds import MODE_FORMS
from lwcc.dsl.problems import suggest
from lwcc.dsl.scan import scan
from lwcc.dsl.source import Source
from lwcc.dsl.syntax import Declaration, Expression
from lwcc.dsl.tree import TreeReader

_FORMS = {
    "cipher": "cipher NAME",
    "use": 'use "file.lwc"',
    "param": "param NAME = value",
    "const": "const NAME = value",
    "sbox": "sbox NAME: u4 -> u4 = [..]",
    "type": "type NAME = u8[4]",
    "fn": "fn NAME(a, b: u8) { .. }",
    "encrypt": "encrypt(block: TYPE little, key: TYPE little) { .. }",
    "decrypt": "decrypt(block: TYPE little, key: TYPE little) { .. }",
    "permutation": "permutation NAME(state: TYPE, rounds) { .. }",
    **{keyword: form.text for keyword, form in MODE_FORMS.items()},
    "instance": "instance NAME { param = value }",
    "test": 'test { key = "hex", plain = "hex", cipher = "hex" }',
    "broken": 'broken { when = condition, attack = "text", source = "text" }',
}
_STATEMENT_FORMS = {
    "let": "let NAME = value",
    "for": "for i in 0..n { .. }",
    "while": "while len(message) >= n { .. }",
    "if": "if a == b { .. } else { .. }",
    "return": "return value",
    "yield": "yield value",
}
_EXPECTED = {
    "RPAR": "`)`",
    "RSQB": "`]`",
    "COMMA": "`,`",
    "COLON": "`:`",
    "EQUAL": "`=`",
    "LBRACE": "`{`",
    "IN": "`in`",
    "_ARROW": "`->`",
    "STRING": "a string in double quotes",
    "NAME": "a name",
    "_NL": "the end of the line",
}


class _WholeWords(PostLex):
    """Has the lexer read a whole name everywhere, so that `x order` is not taken for `x or der`."""

    always_accept = ("NAME",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


@cache
def _parser() -> Lark:
    """Its tables take a tenth of a second to make, so they are kept beside this module's bytecode."""
    return Lark(
        (Path(__file__).parent / "grammar" / "lwc.lark").read_text(encoding="utf-8"),
        parser="lalr",
        start=["file", "setting"],
        propagate_positions=True,
        postlex=_WholeWords(),
        cache=f"{cache_from_source(__file__)}.tables",
    )


def parse_file(source: Source) -> list[Declaration]:
    text = scan(source)
    problems: list[Diagnostic] = []
    reread = 0  # each fault means parsing again from the top, which in a large file is slow
    while len(problems) < limits.ERRORS and reread < limits.FILE_BYTES // 4:
        try:
            tree = _parser().parse(text, start="file")
        except UnexpectedInput as error:
            position = _position(error, text)
            problems.append(_explain(error, source, text, position))
            text, reread = _without_fault(text, position), reread + len(text[:position].lstrip())
        else:
            return cast(list[Declaration], TreeReader(source, problems).read(tree))
    raise InputError(*problems)


def parse_expression(source: Source) -> Expression:
    text = scan(source)
    try:
        tree = _parser().parse(text, start="setting")
    except UnexpectedInput as error:
        raise InputError(_explain(error, source, text, _position(error, text))) from None
    return cast(Expression, TreeReader(source, []).read(tree))


def _position(error: UnexpectedInput, text: str) -> int:
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        return len(text.rstrip())
    return error.pos_in_stream or 0


def _depth(text: str, position: int) -> int:
    return text.count("{", 0, position) - text.count("}", 0, position)


def _without_fault(text: str, position: int) -> str:
    """Blank the faulty line, or its whole declaration if the line opens or closes a block."""
    lines = text + "\n"
    start, end = lines.rfind("\n", 0, position) + 1, lines.index("\n", position)
    if re.search("[{}]", text[start:end]):
        depth = _depth(text, end)
        while depth:
            previous, end = end, lines.index("\n", end + 1)
            depth += text.count("{", previous, end) - text.count("}", previous, end)
        start = 0
    return text[:start] + " " * (end - start) + text[end:]


def _explain(error: UnexpectedInput, source: Source, text: str, position: int) -> Diagnostic:
    found = str(error.token) if isinstance(error, UnexpectedToken) else text[position]
    span = source.span(position, position + max(1, len(found)))
    if found.startswith('"'):
        found = span.source_line[span.column - 1 : span.end - 1]
    line_start = text.rfind("\n", 0, position) + 1
    before = text[line_start:position].strip()
    first_word = next(iter(re.findall(r"^\w+", before or found)), "")
    shown = f"`{found[:40]}`" if found.strip() else "the end of the line"

    if not before and not _depth(text, position):
        hint = suggest(first_word, _FORMS, f"a declaration starts with one of {', '.join(_FORMS)}")
        return Diagnostic(f"expected a declaration, found {shown}", span, hint)

    accepted = set(error.accepts or error.expected) if isinstance(error, UnexpectedToken) else set()
    if "NUMBER" in accepted:
        wanted = "a value" if before else "a statement"
    else:
        wanted = " or ".join(words for terminal, words in _EXPECTED.items() if terminal in accepted)
    message = f"expected {wanted}, found {shown}" if wanted else f"did not expect {shown}"

    form = (_STATEMENT_FORMS if _depth(text, line_start) else _FORMS).get(first_word)
    if "NUMBER" in accepted and (not before or not found.strip()) and before != first_word:
        hint = "to continue an expression on the next line, put it in parentheses"
    elif not before:
        hint = "a newline ends a statement; to continue an expression, put it in parentheses"
    elif found == ":" and "RSQB" in accepted:
        hint = "a slice is written `x[i..j]`, with `j` excluded"
    elif form:
        hint = f"the form is `{form}`"
    elif first_word in _FORMS and before == first_word:
        hint = f"`{first_word}` stands outside functions; inside one, use `let`"
    else:
        hint = "a statement is a `let`, an assignment, a `for`, an `if`, a `return` or a `yield`"
    return Diagnostic(message, span, hint)
