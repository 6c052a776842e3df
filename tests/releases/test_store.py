"""Promise 6 at the store, on both databases."""

import pickle
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sqlalchemy

from hushbeat import UserError, read_releases, status
from hushbeat_core.times import DAY
from hushbeat_privacy.accounting import epsilon_of_rho
from hushbeat_releases.database import Database
from hushbeat_releases.store import Level, Store
from hushbeat_releases.succession import create_successor
from support.plans import DAY_ONE, make_lock
from support.stores import write_period

EMPTY_DAY = np.zeros((96, 2 * 4), np.int64)


@pytest.fixture(params=["sqlite", "postgresql"])
def address(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "odd name?#%.db")
    return request.getfixturevalue("postgres_url")


def begun(address, **changes):
    store = Store.create(address, make_lock(**changes))
    store.begin(DAY_ONE + 5)
    return store


def leaves(store):
    return store.nodes((0, 0), 0, 0, 2**40).sums


def test_opening_never_creates_a_store(address, tmp_path):
    with pytest.raises(UserError, match="no store"):
        Store(address, writable=True)
    assert list(tmp_path.iterdir()) == []


def test_a_store_is_created_once_and_for_one_plan(address):
    store = begun(address, cohorts=["'); DROP TABLE nodes; --", "Zürich, 65+"])
    assert Store(address).lock.plan.cohorts[0] == "'); DROP TABLE nodes; --"
    with pytest.raises(UserError, match="in use"):
        Store.create(address, store.lock)
    with pytest.raises(UserError, match="made for another plan"):
        store.require(make_lock())


def test_the_first_since_is_kept(address):
    store = begun(address)
    store.begin(DAY_ONE - DAY)
    assert store.progress().since == DAY_ONE


def test_the_first_write_wins(address):
    store = begun(address)
    write_period(store, DAY_ONE, EMPTY_DAY[:30])
    before = leaves(store)
    write_period(store, DAY_ONE, EMPTY_DAY[:50] + 10**12, first=10)
    np.testing.assert_array_equal(leaves(store)[:30], before)
    assert len(leaves(store)) == 50


def test_of_racing_writers_exactly_one_is_seen(address):
    begun(address)

    def write(value):
        with Store(address, writable=True) as store:
            level = Level(0, DAY_ONE + 900 * np.arange(20), np.full((20, 8), value))
            store.write((0, 0), DAY_ONE, DAY_ONE + 20 * 900, [level])
            return set(leaves(store).ravel().tolist())

    with ThreadPoolExecutor(6) as pool:
        assert len(set().union(*pool.map(write, range(6)))) == 1


def test_a_write_is_whole_or_absent_and_leaves_no_hole(address):
    store = begun(address)
    twice = Level(0, np.array([DAY_ONE, DAY_ONE]), np.full((2, 8), 987_654_321))
    with pytest.raises(UserError) as refusal:
        store.write((0, 0), DAY_ONE, DAY_ONE + 900, [twice])
    assert "987" not in str(refusal.value)
    assert len(leaves(store)) == 0
    with pytest.raises(UserError, match="has lost nodes"):
        write_period(store, DAY_ONE, EMPTY_DAY, first=1)


@pytest.mark.parametrize("statement", ["UPDATE nodes SET level = level + 9", "DELETE FROM nodes"])
def test_the_database_refuses_to_change_a_node(address, statement):
    write_period(begun(address), DAY_ONE, EMPTY_DAY[:1])
    database = Database(address, writable=True)
    with pytest.raises(UserError, match="written once"), database.transaction(write=True) as sql:
        sql.exec_driver_sql(statement)


def test_a_reader_cannot_write(address):
    begun(address)
    with pytest.raises(UserError, match=r"read.?only"):
        write_period(Store(address), DAY_ONE, EMPTY_DAY[:1])


def test_a_store_holds_no_offset_or_time_of_writing(address):
    begun(address)
    inspector = sqlalchemy.inspect(Database(address, writable=False).engine)
    columns = {c["name"] for t in inspector.get_table_names() for c in inspector.get_columns(t)}
    assert columns == {
        *("format", "store_id", "lock_file", "log_id", "successor_id", "reason"),
        *("inherited_local_epsilon", "inherited_rho", "question", "tier", "level", "sums"),
        "version_num",
        *("since", "start", "stop", "span_start", "next_span"),  # all on window boundaries
    }


def test_readers_see_a_gap(address):
    store = begun(address)
    write_period(store, DAY_ONE, EMPTY_DAY[:10])
    store.skip(DAY_ONE + 20 * 900, "retention")
    assert status(address)["newest_window_end"] == "2026-03-01T02:30:00Z"
    write_period(store, DAY_ONE + DAY, EMPTY_DAY[:6])
    facts = status(address)
    assert (facts["missing_windows"], facts["budget_spent"]["periods"]) == (86, 2)
    assert read_releases(address, cohort="a").num_rows == 2 * (10 + 6)
    assert read_releases(address, "trailing:1h", cohort="a").num_rows == 2 * (7 + 3)


def test_releases_stop_at_the_lifetime_cap(address):
    store = begun(address, release__lifetime_epsilon=1.6)
    for day in range(4):
        write_period(store, DAY_ONE + day * DAY, EMPTY_DAY)
    assert len(leaves(store)) == 2 * 96
    assert epsilon_of_rho(2 * store.lock.rho, 1e-8) < 1.6 < epsilon_of_rho(3 * store.lock.rho, 1e-8)
    assert store.progress().next_deadline is None


def test_a_successor_starts_where_the_old_store_stops(address, tmp_path):
    old, lock, at = begun(address), make_lock(name="next"), DAY_ONE + 2 * DAY
    write_period(old, DAY_ONE, EMPTY_DAY[:5])
    for wrong, message in ((at + 900, "not a period boundary"), (DAY_ONE, "later `--at`")):
        with pytest.raises(UserError, match=message):
            create_successor(old, tmp_path / "new.db", lock, wrong)
    with pytest.raises(UserError, match="leaves no period"):
        create_successor(old, tmp_path / "new.db", make_lock(release__lifetime_epsilon=1.6), at)
    for _ in range(2):  # an interrupted change is finished by repeating it
        progress = create_successor(old, tmp_path / "new.db", lock, at).progress()
    assert (progress.since, progress.spent.local_epsilon) == (at, 8)
    assert progress.spent.rho == 2 * old.lock.rho
    with pytest.raises(UserError, match="already hands over"):
        create_successor(old, tmp_path / "rival.db", make_lock(name="rival"), at)
    for day in range(3):
        write_period(old, DAY_ONE + day * DAY, EMPTY_DAY)
    assert len(leaves(old)) == 2 * 96


def test_a_newer_store_asks_for_an_upgrade(address):
    begun(address)
    with Database(address, writable=True).transaction(write=True) as sql:
        sql.exec_driver_sql("UPDATE deployment SET format = 2")
    with pytest.raises(UserError, match="Upgrade"):
        Store(address)


def test_a_password_is_in_no_message_or_pickle(postgres_url):
    url = sqlalchemy.make_url(postgres_url)
    secret = url.password or "s3cret"
    store = begun(url.set(password=secret).render_as_string(hide_password=False))
    assert f":{secret}@".encode() not in pickle.dumps(store)
    assert pickle.loads(pickle.dumps(store)) is store
    for address in (
        url.set(password="s3cret", database="absent").render_as_string(hide_password=False),
        f"{url.set(database='absent').render_as_string(hide_password=False)}?password=s3cret",
        "postgresql://user:p@s3cret@127.0.0.1/db",
        "mysql://user:s3cret@127.0.0.1/db",
    ):
        with pytest.raises(UserError) as refusal:
            Store(address)
        assert "s3cret" not in str(refusal.value)


def test_a_file_that_is_no_store_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("my notes, long enough to be mistaken for a header" * 9)
    with pytest.raises(UserError, match="not a database"):
        Store.create(tmp_path / "notes.txt", make_lock())
    assert (tmp_path / "notes.txt").read_text().startswith("my notes")


def test_sqlite_refuses_to_replace_a_node(tmp_path):
    write_period(begun(tmp_path / "store.db"), DAY_ONE, EMPTY_DAY[:1])
    with pytest.raises(sqlite3.IntegrityError, match="written once"):
        sqlite3.connect(tmp_path / "store.db").execute("REPLACE INTO nodes SELECT * FROM nodes")
