import pytest

from support.devices import overhear


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "ledger.db"


@pytest.fixture
def heard(monkeypatch):
    return overhear(monkeypatch)
