import pytest

from support.kafka import fresh_topic
from support.plans import make_lock
from support.publishing import HOSTILE, Feed, uncompacted_topic

REVISED = {"cohorts": HOSTILE, "time__window": "6h", "time__revisions": ["7h", "1d"]}


@pytest.fixture
def feed(tmp_path):
    """Windows of 6 hours with two revisions, for cohorts with awkward names."""
    return Feed.create(tmp_path / "store.db", make_lock(**REVISED))


@pytest.fixture
def new_target(request, tmp_path):
    def make(kind):
        name = fresh_topic()
        if kind == "postgres":
            return request.getfixturevalue("postgres").create_database()
        if kind == "kafka":
            return uncompacted_topic(request.getfixturevalue("broker"))
        return f"sqlite:///{tmp_path / name}.db" if kind == "sqlite" else str(tmp_path / name)

    return make


@pytest.fixture(params=["sqlite", "folder", "postgres", "kafka"])
def target(request, new_target):
    return new_target(request.param)
