"""Users' text stays text in every format of a table."""

import csv
import io
from pathlib import Path

import pytest

from lwcc.harness.reports.sheets import Column, Sheet, csv_text, latex, markdown

FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(1)", "-O2", "\tx", "\rx", " =1", "\uff1d1"]


def cells(text, delimiter=","):
    return [cell for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) for cell in row]


@pytest.mark.parametrize("text", FORMULAS)
def test_a_cell_or_a_title_is_marked_as_text(text):
    assert cells(csv_text([{text: text}])) == [f"'{text}"] * 2


def test_numbers_and_plain_text_are_left_alone():
    record = dict(enumerate([-5, -0.25, -1e-9, "-7", "a=b", "'tis", 'a "b", c', None, True]))
    assert csv_text([record]).split("\n")[1] == '-5,-0.25,-1e-09,-7,a=b,\'tis,"a ""b"", c",,true'


@pytest.mark.parametrize("separator", ";\t\r\n")
def test_no_separator_starts_a_cell(separator):
    text = csv_text([{"name": f"a{separator}=1"}])
    assert all(cells(text, delimiter) == ["name", f"a{separator}=1"] for delimiter in ",;\t")


def test_a_report_imports_back_to_the_same_text(answer):
    names = ["=1+1", "+cmd", "-2+3", "@SUM(1)", "'tis", "-5", "a;=1"]
    rows = "".join(f"{name},avr,cbc,1,2,3,{name}\n" for name in [*names, "''=marked"])
    Path("=in.csv").write_text(f"cipher,arch,scenario,code_bytes,ram_bytes,cycles,source\n{rows}")
    for source in ("=in.csv", "out.csv"):
        results = answer("report --all -o", "again.csv" if source == "out.csv" else "out.csv", "--import", source)
        assert [(row["cipher"], row["variant"]) for row in results["results"]] == [(n, n) for n in [*names, "'=marked"]]
    assert {cell for cell in cells(Path("out.csv").read_text()) if cell.startswith(tuple("=+-@"))} == {"-5"}


def test_the_labels_of_a_sweep(lwcc):
    Path("rounds.csv").write_text("name,value\n=A1,2\n")
    ran = lwcc("explore toy.lwc --arch none --jobs 1 --sweep rounds=@rounds.csv --format csv")
    assert next(csv.DictReader(ran.out.splitlines()))["rounds_label"] == "'=A1"


def test_markdown_and_latex():
    sheet = Sheet("t", [Column("c")], [["`a` ~~b~~ $c$ &lt; __d__ e_f <g> [h](i) j|k"], ['l---m "n \\o{%}']])
    assert r"| \`a\` \~\~b\~\~ \$c\$ \&lt; \_\_d__ e_f \<g> \[h](i) j\|k |" in markdown(sheet)
    assert r"l-{}-{}-m \texttt{\char34}n \textbackslash{}o\{\%\} \\" in latex(sheet)
