"""What holds for every kind of target."""

import shutil
from contextlib import closing

import pytest

import hushbeat
from hushbeat_releases.chain import Chain
from hushbeat_releases.publishing.address import open_target
from hushbeat_releases.store import Store
from hushbeat_releases.succession import create_successor
from support.chains import DAY, HOUR
from support.plans import DAY_ONE, RESTING, make_lock
from support.publishing import Feed, every_revision, exported, history, published


def test_a_target_equals_export_through_revisions_gaps_and_the_end_of_a_log(feed, target):
    def publish():
        count = hushbeat.publish(feed.address, target)
        assert published(target) == exported(feed.address)
        return count

    assert publish() == 0
    feed.until(DAY_ONE + 40 * HOUR)
    assert publish() > 0
    assert publish() == 0
    if "://" in target:
        assert history(target) == every_revision(feed.address, 2)

    feed.store.skip(DAY_ONE + 2 * DAY, "lost")
    publish()
    assert {row[7:] for row in published(target)} == {(0, True), (1, True), (2, True)}

    feed.store.skip(DAY_ONE + 3 * DAY, "disagreed", only=(0, 1))
    feed.until(DAY_ONE + 4 * DAY).end_log(DAY_ONE + 4 * DAY)
    publish()


def test_one_table_runs_across_a_plan_with_a_dimension_and_a_question_more(tmp_path, target):
    base = {"version": 2, "time__window": "12h", "time__revisions": ["1d"]}
    regions = {"region": ["north", "south"]}
    old = Feed.create(tmp_path / "old.db", make_lock(**base, cohorts=regions))
    old.until(DAY_ONE + 30 * HOUR)
    hushbeat.publish(old.address, target, roll_ups=True)

    cells = {"region": ["north", "south", "=west"], "Value": ["x", "y"]}
    lock = make_lock(**base, name="new", cohorts=cells, question=[{**RESTING, "span": "period"}])
    new = Feed(create_successor(old.store, tmp_path / "new.db", lock, DAY_ONE + 2 * DAY))
    with pytest.raises(hushbeat.UserError, match="give the earlier stores too"):
        hushbeat.publish(new.address, target, roll_ups=True)
    for feed in (old, new):
        feed.until(DAY_ONE + 4 * DAY + HOUR)
    stores = [new.address, old.address]
    hushbeat.publish(stores, target, roll_ups=True)
    cohorts = ["north", "south", "", *lock.plan.cohorts, *lock.plan.cells.roll_ups]
    assert published(target) == exported(stores, cohort=cohorts)

    new.until(DAY_ONE + 5 * DAY)
    hushbeat.publish(new.address, target, roll_ups=True)
    assert published(target) == exported(stores, cohort=cohorts)
    with pytest.raises(hushbeat.UserError, match="Give --roll-ups"):
        hushbeat.publish(stores, target)


def test_an_old_store_that_is_left_out_too_early_is_missed(feed, tmp_path, caplog):
    lake, lock = str(tmp_path / "lake"), make_lock(name="new", time__window="6h")
    new = Feed(create_successor(feed.store, tmp_path / "new.db", lock, DAY_ONE + DAY))
    hushbeat.publish(feed.until(DAY_ONE + 25 * HOUR).address, lake)
    feed.until(DAY_ONE + 3 * DAY)
    hushbeat.publish(new.until(DAY_ONE + 3 * DAY).address, lake)
    assert "lacks releases or revisions of the plan 'test'" in caplog.text

    hushbeat.publish([feed.address, new.address], lake)
    caplog.clear()
    hushbeat.publish(new.until(DAY_ONE + 4 * DAY).address, lake)
    assert caplog.text == ""
    assert published(lake) == exported([feed.address, new.address])


def test_another_series_and_a_second_publisher_are_refused(feed, target, tmp_path):
    hushbeat.publish(feed.until(DAY_ONE + DAY).address, target)
    before = published(target)
    twin = Feed.create(tmp_path / "twin.db", feed.store.lock).until(DAY_ONE + 2 * DAY)
    with pytest.raises(hushbeat.UserError, match="holds another series"):
        hushbeat.publish(twin.address, target)
    feed.until(DAY_ONE + 2 * DAY)
    with (
        Chain.open(feed.address) as chain,
        closing(open_target(target, chain)),
        pytest.raises(hushbeat.UserError, match="Another publisher"),
    ):
        hushbeat.publish(feed.address, target)
    assert published(target) == before
    assert hushbeat.publish(feed.address, target) > 0


def test_a_restored_store_goes_on_only_after_giving_up_what_it_lost(feed, target, tmp_path, caplog):
    feed.until(DAY_ONE + 13 * HOUR).store.close()
    backup, careless = (shutil.copy(feed.address, tmp_path / x) for x in ("backup", "careless"))
    hushbeat.publish(feed.until(DAY_ONE + 31 * HOUR).address, target)
    seen = published(target)

    with pytest.raises(hushbeat.UserError, match="is an older copy"):
        hushbeat.publish(backup, target)
    Feed(Store(careless, writable=True), seed=2).until(DAY_ONE + 2 * DAY)
    with pytest.raises(hushbeat.UserError, match="has other noise"):
        hushbeat.publish(careless, target)
    assert published(target) == seen

    restored = Feed(Store(backup, writable=True), seed=2)
    restored.store.skip(DAY_ONE + 2 * DAY, "restored store")
    hushbeat.publish(restored.until(DAY_ONE + 3 * DAY).address, target)
    assert "keeps their rows" in caplog.text
    now = published(target)
    assert {row[:-1] for row in seen} <= {row[:-1] for row in now}
    assert set(exported(backup, since=DAY_ONE + 2 * DAY)) <= set(now)
