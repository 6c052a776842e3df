"""`hushbeat publish` as a process: behind a real job, following, killed, and given mistakes."""

import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from threading import Event

import psycopg
import pytest

import hushbeat
from hushbeat.broker import free_port
from hushbeat_releases.store import Store
from support import commands
from support.chains import DAY, HOUR
from support.crashing import Forked
from support.kafka import stored_batches
from support.plans import DAY_ONE, RESTING, write_plan
from support.processes import wait_for
from support.publishing import every_revision, exported, history, published, query


def caught_up(target, feed):
    with suppress(sqlite3.OperationalError, psycopg.Error):
        return published(target) == exported(feed.address)


@pytest.mark.slow
def test_what_a_real_job_released_is_published_mid_log_and_at_its_end(tmp_path):
    changes = {"time__window": "3h", "time__revisions": ["7h"], "version": 2}
    plan = write_plan(tmp_path / "p.toml", **changes, question=[{**RESTING, "span": "period"}])
    store, log, lake = (str(tmp_path / name) for name in ("store.db", "log", "lake"))
    hushbeat.init(plan, store)
    hushbeat.simulate(plan, devices=500, log=log, since=DAY_ONE, until=DAY_ONE + DAY + 9 * HOUR)
    hushbeat.run(plan, log=log, store=store, until=DAY_ONE + DAY + HOUR)
    hushbeat.publish(store, lake)
    assert published(lake) == exported(store) != []
    hushbeat.run(plan, log=log, store=store)
    done = commands.hushbeat("publish", store, "--to", lake)
    assert done.stdout == "" and done.stderr.startswith("Published ")
    assert published(lake) == exported(store)


@pytest.mark.parametrize(("kind", "kills"), [("postgres", 2), ("kafka", 1)])
def test_kills_with_revisions_arriving_lose_and_double_nothing(
    kind, kills, new_target, feed, request
):
    """A topic's next publisher waits out the lease of each one killed, so it has fewer kills."""
    target, port = new_target(kind), free_port()

    def size():
        if kind == "kafka":
            return len(stored_batches(request.getfixturevalue("broker"), target.split("/")[-1]))
        return query(target, "SELECT count(*) FROM release_history")[0][0]

    def rows_given():
        with suppress(OSError), closing(HTTPConnection("127.0.0.1", port)) as metrics:
            metrics.request("GET", "/metrics")
            lines = metrics.getresponse().read().decode().splitlines()
            return next(
                float(x.split()[1]) for x in lines if x.startswith("hushbeat_publish_rows_t")
            )

    follow = "publish", feed.address, "--to", target, "--follow", "--metrics-port", port
    hushbeat.publish(feed.address, target)
    for days in (3, 6)[-kills:]:
        before = size()
        feed.until(DAY_ONE + days * DAY)
        with Forked(*follow) as publisher:
            publisher.wait_for(lambda: size() > before, "a step")  # noqa: B023
    feed.until(DAY_ONE + 7 * DAY)
    with Forked(*follow) as publisher:
        publisher.wait_for(rows_given, "a round")
        publisher.wait_for(lambda: caught_up(target, feed), "catching up")
        assert publisher.stop(signal.SIGTERM) == 0
    assert history(target) == every_revision(feed.address, 2)


def test_a_follower_waits_out_its_target(postgres, postgres_url, feed, caplog):
    stop = Event()
    with ThreadPoolExecutor() as pool:
        following = pool.submit(
            hushbeat.publish, feed.address, postgres_url, follow=True, stop=stop
        )
        try:
            feed.until(DAY_ONE + DAY)
            wait_for(lambda: caught_up(postgres_url, feed), "the first day")
            postgres.stop()
            try:
                feed.until(DAY_ONE + 2 * DAY)
                wait_for(lambda: "Cannot publish to" in caplog.text, "the warning")
            finally:
                postgres.start()
            wait_for(lambda: caught_up(postgres_url, feed), "the second day")
        finally:
            stop.set()
    assert following.result() > 0


@pytest.mark.parametrize(
    ("to", "options", "message"),
    [
        ("", {}, "is empty"),
        ("out.db", {}, "has no scheme"),
        ("publisher:secret@127.0.0.1/releases", {}, "has no scheme"),
        ("publisher@127.0.0.1:5432/releases", {}, "has no scheme"),
        ("host=127.0.0.1 password=secret", {}, "has no scheme"),
        ("sqlite://out.db", {}, "not understood"),
        ("sqlite:///store.db", {}, "the store itself"),
        ("sqlite:///notes.txt", {}, "not a database"),
        ("notes.txt/lake", {}, "Cannot publish to the folder"),
        ("other://user:secret@127.0.0.1/db", {}, "not understood"),
        ("postgresql://user:secret@x@127.0.0.1/db", {}, "The target's address"),
        ("kafka://user:secret@127.0.0.1:1/topic", {}, "no credentials"),
        ("lake", {"schema_id": 1}, "for a kafka:// target"),
    ],
)
def test_a_mistaken_target_is_refused(to, options, message, feed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("mine " * 100)
    with pytest.raises(hushbeat.UserError, match=message) as refusal:
        hushbeat.publish(feed.address, to, **options)
    assert "secret" not in str(refusal.value)
    assert (tmp_path / "notes.txt").read_text() == "mine " * 100
    with Store(feed.address) as store:
        assert store.progress().since == DAY_ONE
