"""Tables, and their text for a terminal, Markdown, CSV and LaTeX."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from lwcc.harness.results.spreadsheet import write_row

_GAP = "  "
_LATEX = {
    **{letter: "\\" + letter for letter in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": "'"},
    **{
        "<": "$<$",
        ">": "$>$",
        "|": "$|$",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "--": "-{}-",
        "---": "-{}-{}-",
        '"': r"\texttt{\char34}",
        ">=": r"$\geq$",
        "<=": r"$\leq$",
    },
}
_LATEX_SPECIALS = re.compile("|".join(map(re.escape, sorted(_LATEX, key=len, reverse=True))))


class Column(NamedTuple):
    title: str
    group: str = ""  # a title over several neighbours
    is_text: bool = False  # and so set to the left


@dataclass(frozen=True)
class Sheet:
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = field(default_factory=tuple)


def figure(value: float | None, decimals: int = 0) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


def terminal(sheet: Sheet) -> str:
    lines = [[column.title for column in sheet.columns], *([_one_line(cell) for cell in row] for row in sheet.rows)]
    widths, spans, start = [max(map(len, cells)) for cells in zip(*lines, strict=True)], [], 0
    for group, size in _groups(sheet):
        room = sum(widths[start : start + size]) + len(_GAP) * (size - 1)
        widths[start] += max(0, len(group) - room)
        spans.append(f" {group} ".center(room, "-") if group and len(group) + 4 <= room else group.rjust(room))
        start += size
    aligners = [str.ljust if column.is_text else str.rjust for column in sheet.columns]
    body = [_GAP.join(pad(cell, w) for pad, cell, w in zip(aligners, line, widths, strict=True)) for line in lines]
    heading = [_GAP.join(spans)] if any(column.group for column in sheet.columns) else []
    table = "\n".join(line.rstrip() for line in (*heading, *body))
    return "\n\n".join(filter(None, [sheet.title, table, "\n".join(sheet.notes)]))


def markdown(sheet: Sheet) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(_markdown, cells))} |"

    titles = line(f"{column.group} {column.title}".strip() for column in sheet.columns)
    rule = line("---" if column.is_text else "---:" for column in sheet.columns)
    table = "\n".join([titles, rule, *map(line, sheet.rows)])
    return "\n\n".join([f"## {_markdown(sheet.title)}", table, *(_markdown(n, "") for n in sheet.notes)])


def latex(sheet: Sheet) -> str:
    """A `longtable`, since a report can run over pages."""

    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    groups = [rf"\multicolumn{{{size}}}{{c}}{{{_latex(group)}}}" for group, size in _groups(sheet)]
    lines = [
        r"% needs \usepackage{booktabs,longtable}",
        r"{\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{longtable}}{{{''.join('l' if column.is_text else 'r' for column in sheet.columns)}}}",
        rf"\caption{{{_latex(sheet.title)}}} \\",
        r"\toprule",
        *([line(groups)] if any(column.group for column in sheet.columns) else []),
        line(_latex(column.title) for column in sheet.columns),
        r"\midrule",
        r"\endhead",
        *(line(map(_latex, row)) for row in sheet.rows),
        r"\bottomrule",
        r"\end{longtable}",
        *(rf"\noindent {_latex(note)}\par" for note in sheet.notes),
        "}",
    ]
    return "\n".join(lines)


def csv_text(records: Sequence[Mapping[str, Any]], titles: Sequence[str] = ()) -> str:
    titles = titles or list(dict.fromkeys(title for record in records for title in record))
    return "\n".join(map(write_row, [titles, *(map(record.get, titles) for record in records)]))


RENDERERS: dict[str, Callable[[Sheet], str]] = {"terminal": terminal, "markdown": markdown, "latex": latex}


def _groups(sheet: Sheet) -> list[tuple[str, int]]:
    return [(group, len(list(members))) for group, members in groupby(column.group for column in sheet.columns)]


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _markdown(text: str, more: str = "`") -> str:
    """Only a note, whose words are lwcc's own, may hold code."""
    special = rf"[\\|*<\[~${more}]|&(?=#?\w+;)|(?<!\w)_+"
    return re.sub(special, lambda match: "".join(f"\\{letter}" for letter in match[0]), _one_line(text))


def _latex(text: str) -> str:
    return _LATEX_SPECIALS.sub(lambda match: _LATEX[match[0]], _one_line(text))
