"""A place in a list of tokens."""

from __future__ import annotations

from collections.abc import Sequence

from lwcc.compiler.ir.limbs.calls import Fault

END = ""


class Tokens:
    def __init__(self, words: Sequence[str], lines: Sequence[str]) -> None:
        self._words, self._lines, self._at = [*words, END], lines, 0
        self.next = self._words[0]

    @property
    def line(self) -> str:
        """That of the last token taken."""
        return self._lines[max(0, self._at - 1)].strip()

    def take(self) -> str:
        word = self.next
        if word is END:
            raise Fault("the text ends too early")
        self._at += 1
        self.next = self._words[self._at]
        return word

    def skip(self, word: str) -> bool:
        return self.next == word and bool(self.take())

    def expect(self, *words: str) -> None:
        for word in words:
            if self.take() != word:
                raise Fault(f"`{word}` is missing")

    def name(self) -> str:
        word = self.take()
        if not (word.isidentifier() and word.isascii()):
            raise Fault(f"`{word}` is no name")
        return word

    def parenthesised(self) -> list[str]:
        self.expect("(")
        words, depth = [], 1
        while depth:
            words.append(self.take())
            depth += (words[-1] == "(") - (words[-1] == ")")
        return words[:-1]
