"""Every kind of file that users write is read alike."""

import pytest

from lwcc.backends.toml_tables import read_table
from lwcc.compiler.errors import InputError
from lwcc.compiler.text import decode, read_text
from lwcc.harness.results.spreadsheet import read_rows

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", ["a", "ab", "0f", "# é\n", "x = 1 # 暗号\n"])
def test_short_text_is_not_misread(encoding, text):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_kind_of_file_may_have_every_encoding(tmp_path, encoding):
    path = tmp_path / "file"
    path.write_bytes('format = 1\r\nname = "é"\r'.encode(encoding))
    assert read_text(path, 100) == 'format = 1\nname = "é"\n'
    assert read_table(path, "device file", 1, "") == {"name": "é"}
    path.write_bytes("name;table\r\né;1\r\n".encode(encoding))
    assert read_rows(path, ["name"], {}) == [(2, {"name": "é", "table": "1"})]


def test_a_cell_of_another_encoding_is_refused_and_not_stored_damaged(tmp_path):
    path = tmp_path / "file.csv"
    path.write_bytes("name,table\nplain,1\nGrøstl,2\n".encode("cp1252"))
    with pytest.raises(InputError, match=r"file\.csv:3: .* not UTF-8"):
        read_rows(path, ["name"], {})
