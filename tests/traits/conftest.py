import pytest


@pytest.fixture(autouse=True)
def fewer_people(monkeypatch):
    monkeypatch.setattr("hushbeat.trait_people.BUILT_IN_PEOPLE", 1500)


@pytest.fixture
def short_training(monkeypatch):
    """It costs accuracy, and none of the promises."""
    monkeypatch.setattr("hushbeat_privacy.traits.game.STEPS", 60)
