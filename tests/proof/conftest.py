from functools import cache
from pathlib import Path

import pytest

import lwcc

MIXED = Path(__file__).with_name("mixed.lwc")


class Built:
    """The test cipher, compiled."""

    def __init__(self, folder, **options):
        self.cipher, self.options = lwcc.load(MIXED), lwcc.Options(effort=0.1, **options)
        self.compiled = lwcc.compile(self.cipher, self.options)
        self.path = self.compiled.write(folder)[0]
        self.source = self.path.read_text()

    def verify(self, source=None):
        self.path.write_text(source or self.source)
        return lwcc.verify(self.cipher, self.options, file=self.path)

    def starting_with(self, function, lines):
        """The source with these instructions, parted by `|`, at the start of a function."""
        entry = f"\n{self.compiled.functions[function].symbol}:\n"
        return self.source.replace(entry, entry + "".join(f"    {line}\n" for line in lines.split("|")))


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    @cache
    def build(arch, **options):
        return Built(tmp_path_factory.mktemp("built"), arch=arch, **options)

    return build
