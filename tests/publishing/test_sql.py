"""The tables beside `releases`, and what only a database has."""

import json
import sqlite3
from contextlib import closing

import psycopg
import pytest

import hushbeat
from hushbeat_core.times import format_time
from hushbeat_releases.chain import Chain
from hushbeat_releases.publishing.address import open_target
from hushbeat_releases.publishing.publisher import Publisher
from hushbeat_releases.succession import create_successor
from support.chains import AT, DAY, GROWN, HOUR, OLD, fever
from support.plans import DAY_ONE, make_lock
from support.publishing import (
    COLUMNS,
    Feed,
    exported,
    in_order,
    listed_flags,
    published,
    published_flags,
    query,
)

each_database = pytest.mark.parametrize("kind", ["sqlite", "postgres"])


@each_database
def test_dimensions_plans_and_gaps_have_their_columns_and_tables(kind, new_target, tmp_path):
    base, target = {"version": 2, "time__window": "1d"}, new_target(kind)
    old = Feed.create(tmp_path / "old.db", make_lock(**base, cohorts={"group": ["a/b", "'; --"]}))
    hushbeat.publish(old.end_log(DAY_ONE + DAY).address, target, roll_ups=True)
    assert set(query(target, 'SELECT cohort, "group" FROM releases')) == {
        ("a/b", "a/b"),
        ("'; --", "'; --"),
        ("", None),
    }
    cells = {"group": ["'; --", "n"], "Value": ["x"], "age-band": ["y"], "age_band": ["z"]}
    lock = make_lock(**base, name="new", cohorts=cells)
    new = Feed(create_successor(old.store, tmp_path / "new.db", lock, DAY_ONE + DAY))
    new.end_log(DAY_ONE + 2 * DAY).store.skip(DAY_ONE + 3 * DAY, "lost")
    hushbeat.publish([old.address, new.address], target, roll_ups=True)

    days = [format_time(DAY_ONE + n * DAY) for n in range(4)]
    one_series = """
        SELECT window_start, cohort FROM releases WHERE statistic = 'mean_bpm'
        AND "group" = '''; --' AND coalesce(value_, age_band, age_band_) IS NULL ORDER BY 1"""
    assert query(target, one_series) == [(days[0], "'; --"), (days[1], "'; --/*/*/*")]
    plans = query(target, "SELECT name, since, until, guarantee, notes FROM plans ORDER BY since")
    assert [plan[:3] for plan in plans] == [("test", *days[:2]), ("new", days[1], None)]
    assert "one device" in plans[0][3] and "The cohorts change" in plans[1][4]
    ((facts,),) = query(target, "SELECT guarantee_json FROM plans WHERE name = 'new'")
    facts = json.loads(facts) if kind == "sqlite" else facts
    assert facts == hushbeat.status(new.address)["guarantee"]
    gaps = query(target, "SELECT * FROM release_gaps WHERE statistic = 'mean_bpm'")
    assert gaps == [("mean_bpm", *days[2:], 0)]


@each_database
def test_a_dimension_keeps_its_column_when_a_namesake_comes_before_it(kind, new_target, tmp_path):
    base, target = {"version": 2, "time__window": "1d"}, new_target(kind)
    old = Feed.create(tmp_path / "old.db", make_lock(**base, cohorts={"zone": ["north"]}))
    hushbeat.publish(old.end_log(DAY_ONE + DAY).address, target)
    lock = make_lock(**base, name="new", cohorts={"Zone": ["rest"], "zone": ["north"]})
    new = Feed(create_successor(old.store, tmp_path / "new.db", lock, DAY_ONE + DAY))
    for days in (2, 3):
        hushbeat.publish([old.address, new.end_log(DAY_ONE + days * DAY).address], target)
    found = query(target, "SELECT cohort, zone, zone_ FROM releases WHERE cohort <> ''")
    assert set(found) == {("north", "north", None), ("rest/north", "north", "rest")}
    assert dict(query(target, "SELECT * FROM dimensions")) == {"zone": "zone", "Zone": "zone_"}


@pytest.mark.parametrize(
    ("new_plan", "old_is_late"),
    [
        (GROWN, False),
        (GROWN, True),
        ({**OLD, "name": "new", "cohorts": {"kind": ["a", "b"], "age": ["x", "y"]}}, False),
    ],
)
@pytest.mark.slow
def test_the_flags_equal_those_listed_through_a_fever_across_a_hand_over(
    new_plan, old_is_late, new_target, tmp_path
):
    def bpm(cohort, start):
        return max(fever(cohort[0], start), fever(cohort[0], start + 6 * HOUR))

    target = new_target("sqlite")
    old = Feed.create(
        tmp_path / "old.db", make_lock(**OLD | {"cohorts": {"kind": ["a", "b"]}}), bpm=bpm
    )
    new = Feed(create_successor(old.store, tmp_path / "new.db", make_lock(**new_plan), AT), bpm)
    stores = [old.address, new.address]
    rounds = [(old, -2), (old, 1), (new, 7), (new, 49)]
    for feed, hours in [rounds[0], rounds[2], rounds[1], rounds[3]] if old_is_late else rounds:
        feed.until(AT + hours * HOUR)
        hushbeat.publish(stores, target)
        assert published_flags(target) == listed_flags(stores) != []
    whole = "", "mean_bpm", format_time(AT - 6 * HOUR), format_time(AT + DAY)
    assert whole in [flag[:4] for flag in published_flags(target)]


@each_database
def test_tables_of_others_are_left_alone(kind, new_target, feed):
    target = new_target(kind)
    connect = sqlite3.connect if kind == "sqlite" else psycopg.connect
    with closing(connect(target.removeprefix("sqlite:///"))) as connection:
        connection.execute("CREATE TABLE flags (mine int)")
        connection.commit()
    with pytest.raises(hushbeat.UserError, match="has a table `flags` that is not"):
        hushbeat.publish(feed.address, target)
    assert query(target, "SELECT mine FROM flags") == []


def test_a_users_own_schema_takes_a_second_series(postgres_url, feed, tmp_path):
    hushbeat.publish(feed.until(DAY_ONE + DAY).address, postgres_url)
    with psycopg.connect(postgres_url) as connection:
        connection.execute("CREATE SCHEMA AUTHORIZATION CURRENT_USER")
    other = Feed.create(tmp_path / "other.db", feed.store.lock, seed=2).until(DAY_ONE + 2 * DAY)
    hushbeat.publish(other.address, postgres_url)
    assert published(postgres_url) == exported(other.address)
    first = query(postgres_url, f"SELECT {COLUMNS} FROM public.releases")
    assert in_order(first) == exported(feed.address)


def test_a_publisher_that_lost_its_lock_cannot_repeat_a_step(postgres_url, feed):
    with Chain.open(feed.address) as chain, closing(open_target(postgres_url, chain)) as stale:
        publisher = Publisher(chain, stale)
        publisher.round()
        holders = """SELECT pg_terminate_backend(pid, 5000) FROM pg_locks JOIN pg_database d
            ON d.oid = database WHERE locktype = 'advisory' AND datname = current_database()"""
        assert query(postgres_url, holders) == [(True,)]
        hushbeat.publish(feed.until(DAY_ONE + 2 * DAY).address, postgres_url)
        with pytest.raises(hushbeat.UserError, match="changed by something else"):
            publisher.round()
    assert published(postgres_url) == exported(feed.address)


@pytest.mark.slow
def test_ten_thousand_cells_and_their_roll_ups(new_target, tmp_path):
    cells = {name: [f"{name}{n}" for n in range(100)] for name in ("x", "y")}
    lock = make_lock(
        version=2, cohorts=cells, time__window="1d", heart_rate__statistics=["mean_bpm"]
    )
    feed, target = Feed.create(tmp_path / "store.db", lock), new_target("sqlite")
    hushbeat.publish(feed.end_log(DAY_ONE + DAY).address, target, roll_ups=True)
    counts = "SELECT count(*), count(x), count(y) FROM releases WHERE statistic = 'mean_bpm'"
    assert query(target, counts) == [(10_201, 10_100, 10_100)]
