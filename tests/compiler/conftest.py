import pytest
from limb_target import LOW_EFFORT

from lwcc.compiler import tuning


@pytest.fixture
def quick_circuits(monkeypatch, tmp_path):
    """The effort is no part of a compilation's identity, so the results must stay out of the user's cache."""
    monkeypatch.setattr(tuning, "CIRCUIT_EFFORT", LOW_EFFORT)
    monkeypatch.setenv("LWCC_CACHE_DIR", str(tmp_path / "cache"))
