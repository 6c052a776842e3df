import pytest

from hushbeat_privacy.traits.tables import learn_encoding


@pytest.fixture(autouse=True)
def fewer_people(monkeypatch):
    monkeypatch.setattr("hushbeat.trait_people.BUILT_IN_PEOPLE", 1500)


@pytest.fixture
def short_training(monkeypatch):
    """It costs accuracy, and none of the promises."""
    monkeypatch.setattr("hushbeat_privacy.traits.game.STEPS", 60)
    yield
    learn_encoding.cache_clear()  # or a later test would get a table of this training
