"""The least versions in pyproject.toml, and the uses of dependencies that other quick tests pass by."""

import sys

import pytest
from least_versions import TESTS, least_versions

from lwcc.cli import main
from lwcc.compiler.cache import cache_folder


def test_every_dependency_has_a_least_version_and_tests_for_it():
    assert least_versions().keys() == TESTS.keys()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other folders")
def test_the_cache_is_in_the_users_folder(monkeypatch, tmp_path):
    monkeypatch.delenv("LWCC_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_folder() == tmp_path / "lwcc"


def test_the_templates_of_a_package_and_of_a_page_render(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LWCC_CACHE_DIR", str(tmp_path / "cache"))
    cipher = "speck --arch avr --effort 0.01"
    assert main(f"compile {cipher} --set rounds=2 --package cmake -o library".split()) == 0
    assert main(f"explore {cipher} --sweep rounds=2 --jobs 1 -o page.html".split()) == 0
    assert "add_library" in (tmp_path / "library" / "CMakeLists.txt").read_text()
    assert "speck" in (tmp_path / "page.html").read_text()
