"""A target shows nothing of the pieces in which the job committed, or the publisher read."""

from pathlib import Path

import pytest

import hushbeat
from hushbeat_releases.publishing import folder
from hushbeat_releases.store import Store
from support.chains import DAY, HOUR, fever
from support.kafka import stored_batches
from support.plans import DAY_ONE, RESTING, make_lock
from support.publishing import COLUMNS, Feed, exported, published, published_flags, query
from support.secure import secure_lock

PLAN = {
    "version": 2,
    "time__window": "6h",
    "time__revisions": ["13h"],
    "question": [{**RESTING, "span": "period"}],
}
END = DAY_ONE + 6 * DAY + HOUR


def traces(target, request):
    """All that a reader of the target can learn of how it was written."""
    if target.startswith("postgresql://"):
        columns = {"releases": COLUMNS, "release_history": COLUMNS, "flags": "flags::text"}
        rows = [
            row
            for table, names in columns.items()
            for row in query(target, f"SELECT xmin::text::int, {names} FROM {table} ORDER BY ctid")
        ]
        # A vacuum may take a transaction id, or move where later rows go.
        ranks = {xmin: rank for rank, xmin in enumerate(sorted({row[0] for row in rows}))}
        return sorted((ranks[row[0]], repr(row[1:])) for row in rows)
    if target.startswith("sqlite://"):
        tables = ("releases", "release_history", "flags")
        return [query(target, f"SELECT rowid, * FROM {table}") for table in tables]
    if target.startswith("kafka://"):
        batches = stored_batches(request.getfixturevalue("broker"), target.rpartition("/")[2])
        stored = [(b.producer_id, [(r.timestamp, r.key, r.value) for r in b]) for b in batches]
        assert all(len({record[0] for record in batch}) == 1 for _, batch in stored)
        return [(producer, record) for producer, batch in stored for record in batch]
    return {
        str(path.relative_to(target)): (path.stat().st_mtime, path.is_file() and path.read_bytes())
        for path in Path(target).glob("date=*/**/*")
    }


@pytest.mark.parametrize("kind", ["sqlite", "folder", "postgres", "kafka"])
def test_the_target_is_the_same_however_the_job_cut_its_work(kind, new_target, tmp_path, request):
    lock, found = make_lock(**PLAN), []
    pieces = [
        (DAY_ONE + 2 * DAY, (0, 0)),
        (DAY_ONE + 4 * DAY + 13 * HOUR, None),
        (END, (0, 1)),
        (END, (0, 0)),
    ]
    for number, cuts in enumerate([[], pieces]):
        feed, target = Feed.create(tmp_path / f"{number}.db", lock, bpm=fever), new_target(kind)
        for clock, series in [*cuts, (END, None)]:
            hushbeat.publish(feed.until(clock, series).address, target)
        assert published(target) == exported(feed.address)
        assert kind in ("folder", "kafka") or published_flags(target)
        found.append(traces(target, request))
    assert found[0] and found[0] == found[1]


def test_a_days_folder_is_not_dated_by_the_last_round(feed, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_ROWS_A_FILE", 1)
    for hours in (26, 30):
        hushbeat.publish(feed.until(DAY_ONE + hours * HOUR + 60).address, tmp_path / "often")
    hushbeat.publish(feed.address, tmp_path / "once")
    for lake in ("often", "once"):
        day = tmp_path / lake / "date=2026-03-01"
        assert day.stat().st_mtime == max(file.stat().st_mtime for file in day.iterdir())


def test_a_share_store_is_refused_before_the_target_is_made(tmp_path):
    Store.create(tmp_path / "shares.db", secure_lock().shares).close()
    with pytest.raises(hushbeat.UserError, match="an aggregator's shares"):
        hushbeat.publish(tmp_path / "shares.db", tmp_path / "lake")
    assert not (tmp_path / "lake").exists()


def test_a_deadline_waits_for_every_series_and_says_so(feed, new_target, caplog):
    target = new_target("sqlite")
    hushbeat.publish(feed.until(DAY_ONE + 2 * DAY, (0, 0)).address, target)
    assert published(target) == exported(feed.address, until=DAY_ONE + 12 * HOUR)
    assert "wait until the job has finished" in caplog.text


def test_a_target_on_the_stores_server_is_warned_of(postgres, feed, caplog):
    on_postgres = Feed.create(postgres.create_database(), feed.store.lock)
    hushbeat.publish(on_postgres.address, postgres.create_database())
    assert "give analysts another server" in caplog.text
    on_postgres.store.close()
